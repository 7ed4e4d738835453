package nodedb

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// switches are what the SQL functions of a fence return.
type switches struct {
	// gate is true once after each opening: for the statement's own row.
	gate bool
	// lenient turns the triggers' RAISE off.
	lenient bool
	// off is the number of the trigger that does not fire, or one of the two below.
	off int64
}

const (
	noTrigger    = 0
	everyTrigger = -1
)

func (s *switches) pass() bool {
	open := s.gate
	s.gate = false
	return open
}

func (d *DB) registerSwitches() error {
	if d.switches != nil {
		return nil
	}
	s := &switches{}
	functions := map[string]any{
		"satchel_gate":   s.pass,
		"satchel_raises": func() bool { return !s.lenient },
		"satchel_fires":  func(trigger int64) bool { return s.off != trigger && s.off != everyTrigger },
	}
	for name, function := range functions {
		if err := d.conn.Raw().RegisterFunc(name, function, false); err != nil {
			return err
		}
	}
	d.switches = s
	return d.conn.Script("PRAGMA trusted_schema = ON") // or no trigger may call them
}

// TriggerFilter stands between post-comms and the node's own triggers. It keeps them from
// changing what the hub sends, and from queueing requests. All else that they do
// still happens, to the node's own columns too. While it stands, every write to a
// sent table must go through it, and there must be no Reshape.
type TriggerFilter struct {
	d *DB
	// skipped has an error for each trigger that Satchel's SQLite cannot run, and
	// that so does not fire, by the name of its table.
	skipped map[string][]error
	// switched has the numbers of the triggers that can be turned off, by their table.
	switched map[string][]int64
	// triggered has the sent tables on which the node has triggers.
	triggered map[txfile.TableID]bool
	// lift is the script that takes the fence away.
	lift strings.Builder
}

// noticeTables are those of Satchel's on which an application may well put triggers, each
// with the columns that post-comms updates.
var noticeTables = []*schema.Table{
	{Name: "satchel_rejects", Columns: []schema.Column{
		{Name: "state"}, {Name: "kind"}, {Name: "label"}, {Name: "message"}, {Name: "changes"},
	}},
	{Name: "satchel_requests", Columns: []schema.Column{{Name: "state"}, {Name: "result"}}},
	{Name: "satchel_renumbered", Columns: []schema.Column{{Name: "new_id"}}},
}

// FilterTriggers sets one up. Replay works only with replays set, or on a table with columns of
// the node's own. Capture must follow SuspendCapture.
func (d *DB) FilterTriggers(s *schema.Node, replays bool) (store.TriggerFilter, error) {
	f := &TriggerFilter{
		d: d, skipped: map[string][]error{}, switched: map[string][]int64{}, triggered: map[txfile.TableID]bool{},
	}
	if err := d.registerSwitches(); err != nil {
		return nil, err
	}
	*d.switches = switches{}
	objects, err := d.catalog()
	if err != nil {
		return nil, err
	}
	for _, t := range s.Tables {
		triggers := ownTriggers(objects.attached(t.Name))
		if len(triggers) == 0 {
			continue
		}
		_, own, err := d.LocalTable(t)
		if err != nil {
			return nil, err
		}
		f.triggered[t.ID] = true
		if err := f.replaceTriggers(t, triggers, replays || len(own) > 0); err != nil {
			return nil, err
		}
	}
	for _, t := range noticeTables {
		if err := f.replaceTriggers(t, ownTriggers(objects.attached(t.Name)), true); err != nil {
			return nil, err
		}
	}
	for _, t := range fenced(s, ownTriggers(objects.all)) {
		if err := f.shut(t); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Skipped is that of store.TriggerFilter.
func (f *TriggerFilter) Skipped() map[string][]error { return f.skipped }

// Triggered reports whether the node has triggers on a sent table.
func (f *TriggerFilter) Triggered(t *schema.Table) bool { return f.triggered[t.ID] }

// Remove takes the fence away, and puts the node's triggers back as they were.
func (f *TriggerFilter) Remove() error {
	script := f.lift.String()
	f.lift.Reset()
	if script == "" {
		return nil
	}
	return f.d.conn.Script(script)
}

// Write runs a statement that writes one row of a sent table. The node's triggers
// may refuse it.
func (f *TriggerFilter) Write(write func() error) error {
	f.d.switches.gate = true
	err := write()
	f.d.switches.gate = false
	if engine.Trouble(err) == nil && err != nil && !f.d.conn.InTransaction() {
		return &engine.Refusal{Detail: err.Error()} // all is rolled back, so no clash can be put off
	}
	return err
}

// Replay is Write for a change that takes back or repeats the application's own
// work, which no trigger may stop. The triggers run without their RAISE, and one
// that fails even so does not fire for this change. If one rolls back the whole
// transaction, start again, and set quiet.
func (f *TriggerFilter) Replay(t *schema.Table, quiet bool, write func() error) error {
	triggers := f.switched[value.Fold(t.Name)]
	if len(triggers) == 0 {
		return f.Write(write)
	}
	defer func() { *f.d.switches = switches{} }()
	if quiet {
		return f.try(everyTrigger, true, write)
	}
	if err := f.try(noTrigger, true, write); !f.stopped(err) {
		return err
	}
	if err := f.try(everyTrigger, false, write); err != nil {
		return err // no trigger is to blame
	}
	for _, trigger := range triggers {
		if err := f.try(trigger, true, write); !f.stopped(err) {
			return err
		}
	}
	return f.try(everyTrigger, true, write)
}

// Notify is Replay for a statement on satchel_rejects, satchel_requests or satchel_renumbered.
func (f *TriggerFilter) Notify(table string, quiet bool, write func() error) error {
	return f.Replay(&schema.Table{Name: table}, quiet, func() error {
		f.d.switches.gate = false // it writes no sent row
		return write()
	})
}

// stopped reports whether a trigger may have stopped a write, and left the transaction open.
func (f *TriggerFilter) stopped(err error) bool {
	return (refused(err) || errors.Is(err, engine.ErrMissed)) && f.d.conn.InTransaction()
}

// try writes with a trigger turned off, and leaves no trace unless it succeeds and keep is set.
func (f *TriggerFilter) try(off int64, keep bool, write func() error) error {
	if err := f.d.conn.Savepoint(); err != nil {
		return err
	}
	*f.d.switches = switches{lenient: true, off: off}
	err := f.Write(write)
	if err == nil && keep {
		return f.d.conn.Release()
	}
	if err != nil && !f.d.conn.InTransaction() {
		return err
	}
	if failed := f.d.conn.Undo(); failed != nil {
		return failed
	}
	return err
}

func ownTriggers(objects []object) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return o.kind != "trigger" || o.satchels() })
}

// replaceTriggers leaves out the triggers on t that cannot run, and with replays,
// gives the others their switches. Their order stays.
func (f *TriggerFilter) replaceTriggers(t *schema.Table, triggers []object, replays bool) error {
	if len(triggers) == 0 {
		return nil
	}
	sound := f.d.compileWrites(t) == nil
	if sound && !replays {
		return nil
	}
	for _, o := range triggers {
		if err := f.d.drop(o); err != nil {
			return err
		}
		fmt.Fprintf(&f.lift, "DROP TRIGGER IF EXISTS main.%s; %s\n;", sqlite.Quote(o.name), o.sql)
	}
	// If the table cannot be written even now, the first write to it says why.
	suspect := !sound && f.d.compileWrites(t) == nil
	table := value.Fold(t.Name)
	for i, o := range triggers {
		number := int64(i + 1)
		if err := f.d.conn.Script(withSwitches(o.sql, number)); err != nil {
			return fmt.Errorf("set the node's trigger %s aside: %w", o.name, err)
		}
		f.switched[table] = append(f.switched[table], number)
		if suspect {
			if err := f.skipIfBroken(t, o); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *TriggerFilter) skipIfBroken(t *schema.Table, trigger object) error {
	err := f.d.compileWrites(t)
	if !refused(err) {
		return err
	}
	f.skipped[t.Name] = append(f.skipped[t.Name], fmt.Errorf(
		"the node's trigger %s cannot run, so it did not fire for what this sync wrote to %s: %w",
		trigger.name, t.Name, sqlite.WithRemedy(err)))
	return f.d.drop(trigger)
}

// compileWrites reports why SQLite cannot compile a write to t, with all its triggers.
func (d *DB) compileWrites(t *schema.Table) error {
	var set []string
	for _, c := range t.Columns {
		if c.Expression == "" {
			set = append(set, c.Name)
		}
	}
	table := sqlite.InMain(t.Name)
	for _, sql := range []string{
		"INSERT INTO " + table + " DEFAULT VALUES",
		"UPDATE " + table + " SET " + list(set, " = NULL", ", "),
		"DELETE FROM " + table,
	} {
		statement, err := d.conn.Raw().Prepare(sql)
		if err != nil {
			return err
		}
		if err := statement.Close(); err != nil {
			return err
		}
	}
	return nil
}

// shut makes a table ignore what triggers write to it, but for the node's own columns.
func (f *TriggerFilter) shut(t *schema.Table) error {
	const nested = "NOT satchel_gate()"
	conditions := map[string]string{"insert": nested}
	if t.ID != 0 {
		update := "CASE WHEN satchel_gate() THEN 0"
		for i := range t.Columns {
			if t.Columns[i].Expression == "" {
				update += " WHEN " + sqlite.Changed(&t.Columns[i]) + " THEN 1"
			}
		}
		conditions["update"], conditions["delete"] = update+" END", nested
	}
	for event, condition := range conditions {
		name := fmt.Sprintf("satchel_fence_%d_%s", t.ID, event)
		drop := "DROP TRIGGER IF EXISTS temp." + name + ";"
		f.lift.WriteString(drop)
		err := f.d.conn.Script(fmt.Sprintf(
			"%s CREATE TEMP TRIGGER %s BEFORE %s ON %s WHEN %s BEGIN SELECT RAISE(IGNORE); END",
			drop, name, event, sqlite.InMain(t.Name), condition))
		if err != nil {
			return err
		}
	}
	return nil
}

// fenced returns the tables that the node's triggers write to, if any, and with
// them those that have triggers: there, the statement's own row shuts the gate.
func fenced(s *schema.Node, triggers []object) []*schema.Table {
	written, watched := map[string]bool{}, map[string]bool{}
	for _, o := range triggers {
		watched[value.Fold(o.table)] = true
		trigger, _ := schema.ReadSQLiteTrigger(o.table, o.sql)
		for _, w := range trigger.Writes {
			written[value.Fold(w.Table)] = true
		}
	}
	tables := append(slices.Clone(s.Tables), &schema.Table{Name: "satchel_requests"})
	if !slices.ContainsFunc(tables, func(t *schema.Table) bool { return written[value.Fold(t.Name)] }) {
		return nil
	}
	return slices.DeleteFunc(tables, func(t *schema.Table) bool {
		return !written[value.Fold(t.Name)] && !watched[value.Fold(t.Name)]
	})
}
