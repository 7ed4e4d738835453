package nodedb

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// survey is how capture stands, and what would put it right.
type survey struct {
	lapsed bool
	// uncaptured has the tables whose triggers are to blame for that.
	uncaptured []txfile.TableID
	// slots is the width that the log needs, or 0 if it is known to have it.
	slots         int
	stale, wanted []object
}

// CheckCapture reports whether changes may have gone unlogged, or been lost from the
// log, since the last InstallCapture. The error wraps ErrSchema if a table, column or
// key is no longer as s has it. Check only reads.
func (d *DB) CheckCapture(s *schema.Node) (lapsed bool, err error) {
	objects, err := d.catalog()
	if err != nil {
		return false, err
	}
	found, err := d.survey(s, objects)
	if err != nil {
		return false, err
	}
	if found.lapsed {
		return true, nil
	}
	return d.logDamaged(objects)
}

// Uncaptured returns the tables that a lapse concerns, or nil if it may concern any.
func (d *DB) Uncaptured(s *schema.Node) ([]txfile.TableID, error) {
	objects, err := d.catalog()
	if err != nil {
		return nil, err
	}
	if damaged, err := d.logDamaged(objects); err != nil || damaged {
		return nil, err
	}
	found, err := d.survey(s, objects)
	if err != nil {
		return nil, err
	}
	return found.uncaptured, nil
}

// RebuiltTables returns the tables that have lost all their triggers, as in a rebuild. It returns
// none if the log is damaged, since that then says nothing of when they lost them.
func (d *DB) RebuiltTables(s *schema.Node) (map[txfile.TableID]bool, error) {
	objects, err := d.catalog()
	if err != nil {
		return nil, err
	}
	if damaged, err := d.logDamaged(objects); err != nil || damaged {
		return nil, err
	}
	dropped := map[txfile.TableID]bool{}
	for _, t := range s.Tables {
		dropped[t.ID] = !slices.ContainsFunc(objects.attached(t.Name), func(o object) bool {
			return o.kind == "trigger" && o.satchels()
		})
	}
	return dropped, nil
}

func (d *DB) logDamaged(objects *catalog) (bool, error) {
	if _, found := objects.find("table", "satchel_log"); !found {
		return true, nil
	}
	if intact, err := d.logIntact(); err != nil || !intact {
		return err == nil, err
	}
	return d.lostChanges()
}

// lostChanges reports damage that a Cut has met, or that has been done to
// transactions since theirs.
func (d *DB) lostChanges() (bool, error) {
	lost, err := d.conn.Int(`SELECT lapsed OR (SELECT count(*) FROM satchel_changes) < (SELECT total(changes) FROM satchel_txs)
		FROM satchel_capture`)
	return lost == 1, err
}

// InstallCapture installs the triggers and views that are missing, changed, or older
// than one of the node's own, and ends a lapse. It only reads when all is well.
func (d *DB) InstallCapture(s *schema.Node) error {
	if err := d.restoreKeys(s); err != nil {
		return err
	}
	objects, err := d.catalog()
	if err != nil {
		return err
	}
	found, err := d.survey(s, objects)
	if err != nil {
		return err
	}
	if found.stale != nil {
		if err := d.followRenames(s, objects); err != nil {
			return err
		}
	}
	for _, o := range found.stale {
		if err := d.drop(o); err != nil {
			return err
		}
	}
	if err := d.prepareLog(found.slots); err != nil {
		return err
	}
	for _, o := range found.wanted {
		if err := d.conn.Script(o.sql); err != nil {
			return fmt.Errorf("install capture on %s: %w", o.table, err)
		}
	}
	if found.stale != nil || found.wanted != nil {
		objects, err = d.catalog()
		if err != nil {
			return err
		}
		if err := d.exec("UPDATE satchel_capture SET fingerprint = ?", fingerprint(s, objects)); err != nil {
			return err
		}
	}
	if err := d.recordVersion(); err != nil {
		return err
	}
	return d.endLapse()
}

func (d *DB) recordVersion() error {
	version, err := d.installedVersion()
	if err != nil || version == captureVersion {
		return err
	}
	return d.exec("UPDATE satchel_captured SET version = ?", captureVersion)
}

// followRenames lets the kept values of the node's own columns follow these. It must
// come between the Cut and the renewal of the triggers.
func (d *DB) followRenames(s *schema.Node, objects *catalog) error {
	for _, t := range s.Tables {
		trigger, _ := objects.find("trigger", triggerName(t.ID, "note_delete"))
		names := renamedOwn(trigger.sql)
		if len(names) == 0 {
			continue
		}
		if err := d.renameKept(t.ID, names); err != nil {
			return err
		}
	}
	return nil
}

func (d *DB) endLapse() error {
	sentinels, err := d.conn.Int("SELECT count(*) FROM satchel_log WHERE id = 0")
	if err == nil && sentinels == 0 {
		err = d.exec(restoreSentinel)
	}
	if err != nil {
		return err
	}
	if lost, err := d.lostChanges(); !lost {
		return err
	}
	return d.conn.Script(fmt.Sprintf(`UPDATE satchel_capture SET lapsed = 0;
		UPDATE satchel_txs SET damaged = 1, changes = %[1]s WHERE changes > %[1]s`,
		fmt.Sprintf("(SELECT count(*) FROM satchel_changes WHERE id > number << %[1]d AND id < (number + 1) << %[1]d)", orderBits)))
}

// restoreKeys puts back the index of an undeclared key, which is lost when an
// application rebuilds the table.
func (d *DB) restoreKeys(s *schema.Node) error {
	for _, t := range s.Tables {
		if !t.KeyUndeclared {
			continue
		}
		if _, ok, err := d.lookup("index", keyIndexName(t)); err != nil {
			return err
		} else if ok {
			continue
		}
		if _, _, err := d.LocalTable(t); err != nil {
			return err
		}
		var refusal *engine.Refusal
		if err := d.conn.Script(sqlite.CreateIndexes(t)[0]); errors.As(err, &refusal) {
			return drift("rows of table %s share a key (%s); delete or change the duplicates", t.Name, strings.Join(t.Names(t.Key), ", "))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func keyIndexName(t *schema.Table) string { return fmt.Sprintf("satchel_key_%d", t.ID) }

// fingerprint stands for all that a survey looks at.
func fingerprint(s *schema.Node, objects *catalog) []byte {
	sum := sha256.New()
	fmt.Fprint(sum, captureVersion)
	_ = json.NewEncoder(sum).Encode(s) // neither a schema nor a hash can fail
	for _, o := range objects.all {
		fmt.Fprint(sum, o.sql, "\x00")
	}
	return sum.Sum(nil)
}

func (d *DB) survey(s *schema.Node, objects *catalog) (*survey, error) {
	found := &survey{}
	row, err := d.conn.Row("SELECT fingerprint FROM satchel_capture")
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, fmt.Errorf("satchel_capture is empty; restore the node from a backup, or make it again: %w", store.ErrLogDamaged)
	}
	if known, _ := row[0].([]byte); bytes.Equal(known, fingerprint(s, objects)) {
		return found, nil
	}
	found.slots = len(requestShape.slots)
	names := map[string]bool{}
	for _, o := range fixtures() {
		names[o.name] = true
		installed, _ := objects.find(o.kind, o.name)
		if installed.sql != o.sql || slices.ContainsFunc(found.stale, func(view object) bool { return view.name == o.table }) {
			found.stale, found.wanted = append(found.stale, o), append(found.wanted, o)
			found.lapsed = found.lapsed || o.table == "satchel_requests" && timed(installed.sql) != o.sql
		}
	}
	writing := findWritingTriggers(s, objects)
	for _, t := range s.Tables {
		local, own, err := d.LocalTable(t)
		if err != nil {
			return nil, err
		}
		shape := shapeOf(t)
		if len(shape.slots) > maxSlots {
			return nil, fmt.Errorf("table %s has %d columns, and a node can capture %d; leave some out with `omit`", t.Name, len(shape.slots), maxSlots)
		}
		found.slots = max(found.slots, shape.width())
		triggers := shape.triggers(local, slices.Contains(s.Leased, t.ID))
		triggers = slices.Concat(triggers, shape.signalTriggers(s, local, own), shape.brackets(writing[t.ID]))
		if !found.compare(triggers, objects) {
			found.lapsed, found.uncaptured = true, append(found.uncaptured, t.ID)
		}
		found.compareGuard(blobGuard(t, local), objects)
		for _, trigger := range triggers {
			names[trigger.name] = true
		}
	}
	for _, o := range objects.all {
		if o.kind == "trigger" && strings.HasPrefix(o.name, "satchel_log_") && !names[o.name] {
			found.stale = append(found.stale, o)
		}
	}
	return found, nil
}

// compareGuard adds one table's guard against blob writes to the survey.
func (found *survey) compareGuard(guard object, objects *catalog) {
	if installed, _ := objects.find(guard.kind, guard.name); installed.sql == guard.sql {
		return
	}
	found.stale = append(found.stale, guard)
	if guard.sql != "" {
		found.wanted = append(found.wanted, guard)
	}
}

// compare adds one table's triggers to the survey, and reports whether they have logged everything.
func (found *survey) compare(triggers []trigger, objects *catalog) bool {
	renew, whole := false, true
	for _, t := range triggers {
		installed, _ := objects.find(t.kind, t.name)
		renew = renew || installed.sql != t.sql
		whole = whole && t.coveredBy(installed)
	}
	newer := false
	attached := objects.attached(triggers[0].table)
	for _, o := range attached {
		switch {
		case o.kind != "trigger" || o.closes():
		case o.satchels():
			newer = true
		case newer:
			renew = true
			whole = whole && !silences(o.sql)
		}
	}
	if renew {
		renewed := renewal(triggers, attached)
		found.stale, found.wanted = append(found.stale, renewed...), append(found.wanted, renewed...)
	}
	return whole
}
