package nodedb

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// noticeTables are Satchel's tables on which an application may well put triggers, each with the
// columns that post-comms updates.
var noticeTables = []*schema.Table{
	{Name: "satchel_rejects", Columns: []schema.Column{
		{Name: "state"}, {Name: "kind"}, {Name: "label"}, {Name: "message"}, {Name: "changes"},
	}},
	{Name: "satchel_requests", Columns: []schema.Column{{Name: "state"}, {Name: "result"}}},
	{Name: "satchel_renumbered", Columns: []schema.Column{{Name: "new_id"}}},
	{Name: "satchel_provisional", Columns: []schema.Column{{Name: "cycle"}}},
}

// FilterTriggers sets up a filter. Its Replay works only with replays set, or on a table with
// columns of the node's own. InstallCapture must follow its Remove.
func (d *DB) FilterTriggers(s *schema.NodeSchema, replays bool) (store.TriggerFilter, error) {
	f := &triggerFilter{
		d:         d,
		skipped:   map[string][]error{},
		switched:  map[string][]int64{},
		triggered: map[txfile.TableID]bool{},
	}
	if err := d.registerSwitches(); err != nil {
		return nil, err
	}
	*d.switches = filterSwitches{}
	objects, err := d.readCatalog()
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
	for _, t := range filteredTables(s, ownTriggers(objects.all)) {
		if err := f.ignoreTriggerWrites(t); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// replaceTriggers replaces the node's triggers on t by copies that have switches, in the same order,
// and leaves out those that cannot run. Without replays, it does nothing if all can run.
func (f *triggerFilter) replaceTriggers(t *schema.Table, triggers []object, replays bool) error {
	if len(triggers) == 0 {
		return nil
	}
	compiles := f.d.compileWrites(t) == nil
	if compiles && !replays {
		return nil
	}
	for _, o := range triggers {
		if err := f.d.drop(o); err != nil {
			return err
		}
		fmt.Fprintf(&f.removal, "DROP TRIGGER IF EXISTS main.%s; %s\n;", sqlite.Quote(o.name), o.sql)
	}
	// If the table cannot be written even now, the first write to it says why.
	hasBrokenTrigger := !compiles && f.d.compileWrites(t) == nil
	table := value.Fold(t.Name)
	for i, o := range triggers {
		number := int64(i + 1)
		if err := f.d.conn.Script(withSwitches(o.sql, number)); err != nil {
			return fmt.Errorf("set the node's trigger %s aside: %w", o.name, err)
		}
		f.switched[table] = append(f.switched[table], number)
		if hasBrokenTrigger {
			if err := f.skipIfBroken(t, o); err != nil {
				return err
			}
		}
	}
	return nil
}

// skipIfBroken drops the trigger that was last created on t, if writes to t no longer compile.
func (f *triggerFilter) skipIfBroken(t *schema.Table, trigger object) error {
	err := f.d.compileWrites(t)
	if !isRefusal(err) {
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
		"UPDATE " + table + " SET " + quoteList(set, " = NULL", ", "),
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

// ignoreTriggerWrites makes a table ignore what triggers write to it, except to the node's own columns.
func (f *triggerFilter) ignoreTriggerWrites(t *schema.Table) error {
	const nested = "NOT satchel_gate()"
	conditions := map[string]string{"insert": nested}
	if t.ID != 0 { // satchel_requests has no id, and ignores only inserts
		update := "CASE WHEN satchel_gate() THEN 0"
		for i := range t.Columns {
			if t.Columns[i].Expression == "" {
				update += " WHEN " + sqlite.Changed(&t.Columns[i]) + " THEN 1"
			}
		}
		conditions["update"] = update + " END"
		conditions["delete"] = nested
	}
	for event, condition := range conditions {
		name := fmt.Sprintf("satchel_fence_%d_%s", t.ID, event)
		drop := "DROP TRIGGER IF EXISTS temp." + name + ";"
		f.removal.WriteString(drop)
		err := f.d.conn.Script(fmt.Sprintf(
			"%s CREATE TEMP TRIGGER %s BEFORE %s ON %s WHEN %s BEGIN SELECT RAISE(IGNORE); END",
			drop, name, event, sqlite.InMain(t.Name), condition))
		if err != nil {
			return err
		}
	}
	return nil
}

// filteredTables returns the tables that need ignoreTriggerWrites: those that the node's triggers write
// to. If there are any, the tables that have triggers need it too, so that a statement's own row uses up allowRow.
func filteredTables(s *schema.NodeSchema, triggers []object) []*schema.Table {
	written := map[string]bool{}
	triggered := map[string]bool{}
	for _, o := range triggers {
		triggered[value.Fold(o.table)] = true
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
		return !written[value.Fold(t.Name)] && !triggered[value.Fold(t.Name)]
	})
}
