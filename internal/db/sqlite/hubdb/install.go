package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/db/sqlite/nodedb"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

func (tx *transaction) Describe() (*schema.Database, error) {
	if err := tx.usable(); err != nil {
		return nil, err
	}
	db, err := tx.conn.Describe()
	if err != nil {
		return nil, err
	}
	for _, t := range db.Tables {
		markStrict(t)
	}
	return db, nil
}

func (tx *transaction) Install(c engine.Capture) error {
	if err := tx.writable(); err != nil {
		return err
	}
	if err := tx.forgetUserTriggers(); err != nil {
		return err
	}
	if err := tx.dropAll("trigger", triggerPrefix+"*"); err != nil {
		return err
	}
	err := tx.script(createRegistry,
		"CREATE TABLE IF NOT EXISTS satchel_writer (id INTEGER PRIMARY KEY, node INTEGER)",
		"CREATE TABLE IF NOT EXISTS satchel_watched (id INTEGER PRIMARY KEY, name TEXT, changes INTEGER)")
	if err != nil {
		return err
	}
	if err := tx.dropUncaptured(c); err != nil {
		return err
	}
	if err := tx.installKeyHelp(c); err != nil {
		return err
	}
	for _, captured := range c.Tables {
		s, err := tx.describeCaptured(captured)
		if err != nil {
			return err
		}
		if err := tx.installLog(s); err != nil {
			return fmt.Errorf("make the log of %s: %w", s.Table.Name, err)
		}
		if err := tx.installTriggers(s); err != nil {
			return fmt.Errorf("capture %s: %w", s.Table.Name, err)
		}
	}
	return tx.installWatches(c.Watched)
}

// installKeyHelp installs what keeps the applications' keys out of the leases. At a branch, the node half has that.
func (tx *transaction) installKeyHelp(c engine.Capture) error {
	if tx.isBranch {
		return nil
	}
	if err := tx.script("DROP VIEW IF EXISTS satchel_next_id", sqlite.HubNextIDView); err != nil {
		return err
	}
	return tx.installJournalTriggers(c)
}

// dropUncaptured drops the logs and the tables of queries that c does not have,
// and the records of all triggers.
func (tx *transaction) dropUncaptured(c engine.Capture) error {
	keep := map[string]bool{}
	for _, captured := range c.Tables {
		keep[logName(captured.Table.ID)] = true
		keep[value.Fold(captured.Table.Name)] = true
	}
	tables, err := tx.logs()
	if err != nil {
		return err
	}
	records, err := tx.records()
	if err != nil {
		return err
	}
	for owner := range records {
		if name, isQuery := strings.CutPrefix(owner, queryOwner); isQuery {
			tables = append(tables, name)
			if keep[name] {
				continue
			}
		}
		if _, err := tx.conn.Exec("DELETE FROM satchel_installed WHERE owner = ?", owner); err != nil {
			return err
		}
	}
	tables = slices.DeleteFunc(tables, func(name string) bool { return keep[name] })
	drop := func(name string) string { return "DROP TABLE IF EXISTS " + sqlite.InMain(name) }
	return tx.script(mapped(tables, drop)...)
}

// installLog makes the log of s, and carries over the entries of an earlier one.
func (tx *transaction) installLog(s capturedTable) error {
	log := logName(s.Table.ID)
	columns := mapped(s.Columns, func(i int) string { return logColumn(s.Table, i) + tx.storage(*s.column(i)) })
	columns = append(columns, mapped(s.keepable(), func(i int) string { return oldColumn(s.Table, i) })...)
	create := "CREATE TABLE " + log + " (id INTEGER PRIMARY KEY, op, writer, mask, " + strings.Join(columns, ", ") + ")"
	was, err := tx.texts("SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ?", log)
	if err != nil {
		return err
	}
	switch {
	case was == nil:
		err = tx.script(create)
	case was[0] != create:
		err = tx.rebuildLog(s, create)
	}
	if err != nil {
		return err
	}
	return tx.script("INSERT OR IGNORE INTO "+log+" (id) VALUES (0)",
		"CREATE INDEX IF NOT EXISTS "+log+deletesSuffix+" ON "+log+" (op) WHERE "+isDelete)
}

// rebuildLog replaces the log of s by the one that create makes.
func (tx *transaction) rebuildLog(s capturedTable, create string) error {
	log := logName(s.Table.ID)
	had, err := tx.logColumns(s.Table.ID)
	if err != nil {
		return err
	}
	lacks := func(i int) bool { return !had[logColumn(s.Table, i)] }
	if slices.ContainsFunc(s.Table.Key, lacks) {
		// Under another key the entries name no row.
		return tx.script("DROP TABLE "+log, create)
	}
	values := mapped(s.Columns, func(i int) string {
		if lacks(i) {
			return "(SELECT t." + sqlite.Quote(s.column(i).Name) + rowOfEntry(s.Table) + ")"
		}
		return logColumn(s.Table, i)
	})
	for _, i := range s.keepable() {
		old := oldColumn(s.Table, i)
		if !had[old] {
			old = "CASE WHEN " + isDelete + " THEN " + sqlite.Literal(notKept) + " END"
		}
		values = append(values, old)
	}
	refill := "INSERT INTO " + log + " SELECT id, op, writer, mask, " + strings.Join(values, ", ") +
		" FROM satchel_relog AS entry WHERE id > 0"
	// A copy, because SQLite renames no table while any view is broken.
	return tx.script("CREATE TABLE satchel_relog AS SELECT * FROM "+log, "DROP TABLE "+log, create, refill,
		"DROP TABLE satchel_relog")
}

// installTriggers makes triggers that fit the log as it is, which in the course of a
// migration may be as an earlier release made it.
func (tx *transaction) installTriggers(s capturedTable) (err error) {
	s.kept, err = tx.keptColumns(s.Table)
	if err != nil {
		return err
	}
	r := record{Table: s.actual.Name, Columns: plainColumns(s.actual), Uniques: s.uniques, Version: captureVersion}
	return tx.createTriggers(logOwner(s.Table.ID), s.triggers(), r)
}

// createTriggers makes an owner's triggers, and records them.
func (tx *transaction) createTriggers(owner string, triggers []sqlite.Trigger, r record) error {
	r.Triggers = map[string]string{}
	for _, trigger := range triggers {
		if err := tx.script(trigger.SQL); err != nil {
			return err
		}
		r.Triggers[trigger.Name] = triggerDigest(trigger.SQL)
	}
	return tx.register(owner, r)
}

// installWatches counts every table as touched, since any may have lapsed.
func (tx *transaction) installWatches(tables []*schema.Table) error {
	if err := tx.script("DELETE FROM satchel_watched"); err != nil {
		return err
	}
	for i, t := range tables {
		id := int64(i + 1)
		if _, err := tx.conn.Exec("INSERT INTO satchel_watched VALUES (?, ?, 1)", id, t.Name); err != nil {
			return err
		}
		if err := tx.createTriggers(watchOwner(id), watchTriggers(id, t.Name), record{Table: t.Name}); err != nil {
			return fmt.Errorf("watch %s: %w", t.Name, err)
		}
	}
	return nil
}

var _ engine.CaptureRemover = (*transaction)(nil)

func (tx *transaction) RemoveCapture() error {
	if err := tx.writable(); err != nil {
		return err
	}
	return tx.dropAll("trigger", triggerPrefix+"*")
}

func (tx *transaction) Uninstall() error {
	if err := tx.writable(); err != nil {
		return err
	}
	if err := tx.forgetUserTriggers(); err != nil {
		return err
	}
	tx.attributed = false
	clear(tx.atCommit)
	if tx.isBranch {
		return nodedb.NewHalf(tx.conn).UninstallHub()
	}
	for _, kind := range []string{"trigger", "view", "index", "table"} {
		if err := tx.dropAll(kind, "satchel_*"); err != nil {
			return err
		}
	}
	return nil
}

func (tx *transaction) dropAll(kind, glob string) error {
	const query = "SELECT name FROM sqlite_master WHERE type = ? AND name GLOB ? ORDER BY rowid DESC"
	names, err := tx.texts(query, kind, glob)
	if err != nil {
		return err
	}
	drop := func(name string) string { return "DROP " + kind + " " + sqlite.InMain(name) }
	return tx.script(mapped(names, drop)...)
}
