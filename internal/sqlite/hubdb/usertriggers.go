package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqltext"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// userTriggers is what the user's triggers can do, as their text shows. It errs towards
// more. Tables go by their folded names.
type userTriggers struct {
	// inserted, deleted and written have the tables and views that their statements name.
	inserted, deleted, written map[string]bool
	// replaces is set if a statement says REPLACE, which passes on to all that it sets off.
	replaces bool
	// fed lists the logs of the tables in inserted.
	fed []txfile.TableID
	// losers lists the ordinary tables that can lose rows to a trigger, once knowsLosers is set.
	losers      []*schema.Table
	knowsLosers bool
}

// readUserTriggers reads the schema once in a transaction that has the write lock.
func (tx *transaction) readUserTriggers() (*userTriggers, error) {
	if tx.userTriggers != nil {
		return tx.userTriggers, nil
	}
	texts, err := tx.texts("SELECT sql FROM sqlite_master WHERE type = 'trigger' AND name NOT GLOB ?", triggerPrefix+"*")
	if err != nil {
		return nil, err
	}
	u := &userTriggers{inserted: map[string]bool{}, deleted: map[string]bool{}, written: map[string]bool{}}
	for _, sql := range texts {
		u.read(sql)
	}
	if len(u.inserted) > 0 {
		u.fed, err = tx.logsOf(u.inserted)
	}
	if err == nil {
		tx.userTriggers = u
	}
	return u, err
}

// forgetUserTriggers comes before a change of the schema, and before a commit.
func (tx *transaction) forgetUserTriggers() error {
	u := tx.userTriggers
	tx.userTriggers, tx.watch = nil, nil
	if u == nil || len(u.losers) == 0 {
		return nil
	}
	return tx.dropTallies()
}

// read notes the statements of one trigger.
func (u *userTriggers) read(sql string) {
	w := words(sqltext.Solid(sqltext.SQLite.Tokens(sql)))
	for len(w) > 0 {
		if w.take("BEGIN") || w.take(";") {
			u.readStatement(&w)
		} else {
			w = w[1:]
		}
	}
}

// readStatement takes the words of a statement up to the name of the table that it writes.
func (u *userTriggers) readStatement(w *words) {
	if w.take("DELETE", "FROM") {
		u.deleted[value.Fold(w.name())] = true
		return
	}
	switch {
	case w.take("REPLACE"), w.take("INSERT", "OR", "REPLACE"), w.take("UPDATE", "OR", "REPLACE"):
		u.replaces = true
	case w.take("INSERT", "OR"), w.take("UPDATE", "OR"):
		w.name() // the conflict clause
	case w.take("INSERT"), w.take("UPDATE"):
	default:
		return
	}
	inserts := w.take("INTO")
	table := value.Fold(w.name())
	u.written[table] = true
	if inserts {
		u.inserted[table] = true
	}
}

// logsOf returns the logs of those tables that are captured.
func (tx *transaction) logsOf(tables map[string]bool) (logs []txfile.TableID, err error) {
	const ofLog = triggerPrefix + "log_"
	sql := "SELECT name, tbl_name FROM sqlite_master WHERE type = 'trigger' AND name GLOB '" + ofLog + "*_delete'"
	err = tx.conn.Query(sql, func(row []any) error {
		if !tables[value.Fold(row[1].(string))] {
			return nil
		}
		var id txfile.TableID
		_, err := fmt.Sscanf(strings.TrimSuffix(row[0].(string), "_delete"), ofLog+"%d", &id)
		logs = append(logs, id)
		return err
	})
	return logs, err
}

// losers returns the ordinary tables whose rows the user's triggers can delete, by
// themselves or through foreign keys.
func (tx *transaction) losers() ([]*schema.Table, error) {
	u, err := tx.readUserTriggers()
	if err != nil {
		return nil, err
	}
	if u.knowsLosers || len(u.deleted)+len(u.written) == 0 {
		return u.losers, nil
	}
	reached := map[string]bool{}
	const notVirtual = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
	err = tx.conn.Query(notVirtual, func(row []any) error {
		name := value.Fold(row[0].(string))
		if u.deleted[name] || u.written[name] && (u.replaces || replacesOnConflict(row[1].(string))) {
			reached[name] = true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(reached) > 0 {
		db, err := tx.conn.Definitions()
		if err != nil {
			return nil, err
		}
		u.losers = withCascades(db.Tables, reached)
	}
	u.knowsLosers = true
	return u.losers, nil
}

// replacesOnConflict reports whether a CREATE TABLE statement has ON CONFLICT REPLACE.
func replacesOnConflict(sql string) bool {
	for w := words(sqltext.Solid(sqltext.SQLite.Tokens(sql))); len(w) > 0; w = w[1:] {
		if w.take("CONFLICT", "REPLACE") {
			return true
		}
	}
	return false
}

// withCascades returns the tables that are reached, and those to which their deletes cascade.
func withCascades(tables []*schema.Table, reached map[string]bool) []*schema.Table {
	cascades := func(r schema.Reference) bool { return r.OnDelete == "CASCADE" && reached[value.Fold(r.Table)] }
	for grown := true; grown; {
		grown = false
		for _, t := range tables {
			if name := value.Fold(t.Name); !reached[name] && slices.ContainsFunc(t.References, cascades) {
				reached[name], grown = true, true
			}
		}
	}
	return slices.DeleteFunc(tables, func(t *schema.Table) bool { return !reached[value.Fold(t.Name)] })
}
