package nodedb

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// CheckCapture reports whether changes may have gone unlogged, or been lost from the log, since
// the last InstallCapture. The error wraps store.ErrSchema if a table, column or key is no longer
// as s has it. It only reads.
func (d *DB) CheckCapture(s *schema.NodeSchema) (lapsed bool, err error) {
	objects, err := d.readCatalog()
	if err != nil {
		return false, err
	}
	state, err := d.inspectCapture(s, objects)
	if err != nil {
		return false, err
	}
	if state.lapsed {
		return true, nil
	}
	return d.isLogDamaged(objects)
}

// Uncaptured returns the tables that a lapse concerns, or nil if it may concern any.
func (d *DB) Uncaptured(s *schema.NodeSchema) ([]txfile.TableID, error) {
	objects, err := d.readCatalog()
	if err != nil {
		return nil, err
	}
	damaged, err := d.isLogDamaged(objects)
	if err != nil {
		return nil, err
	}
	if damaged {
		return nil, nil
	}
	state, err := d.inspectCapture(s, objects)
	if err != nil {
		return nil, err
	}
	return state.uncaptured, nil
}

// RebuiltTables returns the tables that have lost all their triggers, as in a rebuild. It returns
// none if the log is damaged, since the log then does not show when they lost them.
func (d *DB) RebuiltTables(s *schema.NodeSchema) (map[txfile.TableID]bool, error) {
	objects, err := d.readCatalog()
	if err != nil {
		return nil, err
	}
	damaged, err := d.isLogDamaged(objects)
	if err != nil {
		return nil, err
	}
	if damaged {
		return nil, nil
	}
	rebuilt := map[txfile.TableID]bool{}
	for _, t := range s.Tables {
		rebuilt[t.ID] = !objects.hasCapture(t.Name)
	}
	return rebuilt, nil
}

// isLogDamaged reports whether the log, or a transaction that was cut from it, has lost rows.
func (d *DB) isLogDamaged(objects *catalog) (bool, error) {
	if _, found := objects.find("table", "satchel_log"); !found {
		return true, nil
	}
	intact, err := d.isLogIntact()
	if err != nil {
		return false, err
	}
	if !intact {
		return true, nil
	}
	return d.hasLostChanges()
}

// hasLostChanges reports whether a Cut has met damage, or a transaction has lost changes since its Cut.
func (d *DB) hasLostChanges() (bool, error) {
	lost, err := d.conn.Int(`SELECT lapsed OR
		(SELECT count(*) FROM satchel_changes) < (SELECT total(changes) FROM satchel_txs) FROM satchel_capture`)
	return lost == 1, err
}

// captureState is how the installed capture differs from what a schema needs.
type captureState struct {
	// lapsed is set if a change may have gone unlogged.
	lapsed bool
	// uncaptured has the tables whose triggers may have missed a change.
	uncaptured []txfile.TableID
	// logWidth is the number of slots that the log needs, or 0 if it is known to have them.
	logWidth int
	// toDrop and toCreate are the objects that a repair drops, and then creates in order.
	toDrop, toCreate []object
	// expected has the names of the triggers that capture needs.
	expected map[string]bool
}

// fingerprint is a digest of all that inspectCapture depends on.
func fingerprint(s *schema.NodeSchema, objects *catalog) []byte {
	sum := sha256.New()
	fmt.Fprint(sum, captureVersion)
	_ = json.NewEncoder(sum).Encode(s) // neither a schema nor a hash can fail
	for _, o := range objects.all {
		fmt.Fprint(sum, o.sql, "\x00")
	}
	return sum.Sum(nil)
}

// inspectCapture compares the installed objects with those that s needs. It finds nothing to do if
// neither has changed since the last InstallCapture.
func (d *DB) inspectCapture(s *schema.NodeSchema, objects *catalog) (*captureState, error) {
	row, err := d.conn.Row("SELECT fingerprint FROM satchel_capture")
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, fmt.Errorf("satchel_capture is empty; restore the node from a backup, or make it again: %w",
			store.ErrLogDamaged)
	}
	if recorded, _ := row[0].([]byte); bytes.Equal(recorded, fingerprint(s, objects)) {
		return &captureState{}, nil
	}
	state := &captureState{logWidth: len(requestLayout.slots), expected: map[string]bool{}}
	state.addFixedObjects(objects)
	writing := findWritingTriggers(s, objects)
	for _, t := range s.Tables {
		local, own, err := d.LocalTable(t)
		if err != nil {
			return nil, err
		}
		layout := layoutOf(t)
		if len(layout.slots) > maxSlots {
			return nil, fmt.Errorf("table %s has %d columns, and a node can capture %d; leave some out with `omit`",
				t.Name, len(layout.slots), maxSlots)
		}
		state.logWidth = max(state.logWidth, layout.width())
		triggers := slices.Concat(
			layout.loggingTriggers(local, slices.Contains(s.Leased, t.ID)),
			layout.signalTriggers(s, local, own),
			layout.brackets(writing[t.ID]),
		)
		state.addTriggers(t, triggers, objects)
		state.addBlobGuard(blobGuard(t, local), objects)
	}
	state.addSurplusTriggers(objects)
	return state, nil
}

// recreate has a repair drop the objects and create them again.
func (c *captureState) recreate(objects ...object) {
	c.toDrop = append(c.toDrop, objects...)
	c.toCreate = append(c.toCreate, objects...)
}

// addFixedObjects compares the views and triggers that no schema affects.
func (c *captureState) addFixedObjects(objects *catalog) {
	for _, o := range fixedObjects() {
		c.expected[o.name] = true
		installed, _ := objects.find(o.kind, o.name)
		losesView := slices.ContainsFunc(c.toDrop, func(view object) bool { return view.name == o.table })
		if installed.sql == o.sql && !losesView {
			continue
		}
		c.recreate(o)
		if o.table == "satchel_requests" && withPresentStamp(installed.sql) != o.sql {
			c.lapsed = true
		}
	}
}

// addTriggers compares one table's triggers. They must also be newer than the node's own, so that they fire first.
func (c *captureState) addTriggers(t *schema.Table, triggers []captureTrigger, objects *catalog) {
	var outdated, lapsed bool
	for _, trigger := range triggers {
		c.expected[trigger.object.name] = true
		installed, _ := objects.find("trigger", trigger.object.name)
		outdated = outdated || installed.sql != trigger.object.sql
		lapsed = lapsed || !trigger.isCoveredBy(installed)
	}
	attached := objects.attached(t.Name)
	for _, own := range newerOwnTriggers(attached) {
		outdated = true
		lapsed = lapsed || canHideChange(own.sql)
	}
	if outdated {
		c.recreate(triggersToRecreate(triggers, attached)...)
	}
	if lapsed {
		c.lapsed = true
		c.uncaptured = append(c.uncaptured, t.ID)
	}
}

// newerOwnTriggers returns the node's own triggers on one table that are newer than one of Satchel's,
// and so fire before it. Closing brackets do not count, since they are meant to be the oldest.
func newerOwnTriggers(attached []object) []object {
	first := slices.IndexFunc(attached, func(o object) bool { return isSatchelsTrigger(o) && !o.isClosingBracket() })
	if first < 0 {
		return nil
	}
	return ownTriggers(attached[first:])
}

// canHideChange reports whether one of the node's own triggers can keep a change, and yet stop the
// triggers that would log it.
func canHideChange(sql string) bool {
	_, after := schema.ReadSQLiteTrigger("", sql)
	return after && sqlite.StopsLaterTriggers(sql)
}

// addBlobGuard compares one table's guard against incremental blob writes.
func (c *captureState) addBlobGuard(guard object, objects *catalog) {
	if installed, _ := objects.find(guard.kind, guard.name); installed.sql == guard.sql {
		return
	}
	c.toDrop = append(c.toDrop, guard)
	if guard.sql != "" {
		c.toCreate = append(c.toCreate, guard)
	}
}

// addSurplusTriggers has a repair drop the logging triggers that capture no longer needs. It comes last.
func (c *captureState) addSurplusTriggers(objects *catalog) {
	for _, o := range objects.all {
		if o.kind == "trigger" && strings.HasPrefix(o.name, "satchel_log_") && !c.expected[o.name] {
			c.toDrop = append(c.toDrop, o)
		}
	}
}
