package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// userTriggers is what the user's triggers can do, as their text shows. It errs towards
// more. Tables go by their folded names.
type userTriggers struct {
	// inserted has the tables and views that the triggers insert into.
	inserted map[string]bool
	// deleted has the tables and views that they delete from.
	deleted map[string]bool
	// written has the tables and views that they insert into or update.
	written map[string]bool
	// replaces is set if a statement says REPLACE, which passes on to all that it sets off.
	replaces bool
	// insertTargets lists the logs of the tables in inserted.
	insertTargets []txfile.TableID
	// deleteTargets lists the ordinary tables that can lose rows to a trigger, once knowsDeleteTargets is set.
	deleteTargets      []*schema.Table
	knowsDeleteTargets bool
}

// readUserTriggers reads the schema once in a transaction that has the write lock.
func (tx *transaction) readUserTriggers() (*userTriggers, error) {
	if tx.userTriggers != nil {
		return tx.userTriggers, nil
	}
	triggers, err := tx.UserTriggers()
	if err != nil {
		return nil, err
	}
	u := &userTriggers{inserted: map[string]bool{}, deleted: map[string]bool{}, written: map[string]bool{}}
	for _, trigger := range triggers {
		u.add(trigger)
	}
	if len(u.inserted) > 0 {
		u.insertTargets, err = tx.logsOf(u.inserted)
		if err != nil {
			return nil, err
		}
	}
	tx.userTriggers = u
	return u, nil
}

// forgetUserTriggers comes before a change of the schema, and before a commit.
func (tx *transaction) forgetUserTriggers() error {
	u := tx.userTriggers
	tx.userTriggers, tx.watch = nil, nil
	if u == nil || len(u.deleteTargets) == 0 {
		return nil
	}
	return tx.dropTallies()
}

// add notes the statements of one trigger.
func (u *userTriggers) add(trigger schema.Trigger) {
	for _, w := range trigger.Writes {
		table := value.Fold(w.Table)
		u.inserted[table] = u.inserted[table] || w.Op == txfile.Insert
		u.deleted[table] = u.deleted[table] || w.Op == txfile.Delete
		u.written[table] = u.written[table] || w.Op != txfile.Delete
		u.replaces = u.replaces || w.Replaces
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

// deleteTargets returns the ordinary tables whose rows the user's triggers can delete, by
// themselves or through foreign keys.
func (tx *transaction) deleteTargets() ([]*schema.Table, error) {
	u, err := tx.readUserTriggers()
	if err != nil {
		return nil, err
	}
	if u.knowsDeleteTargets || len(u.deleted)+len(u.written) == 0 {
		return u.deleteTargets, nil
	}
	reached := map[string]bool{}
	const notVirtual = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
	err = tx.conn.Query(notVirtual, func(row []any) error {
		name := value.Fold(row[0].(string))
		replaced := u.written[name] && (u.replaces || replacesOnConflict(row[1].(string)))
		if u.deleted[name] || replaced {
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
		u.deleteTargets = withCascades(db.Tables, reached)
	}
	u.knowsDeleteTargets = true
	return u.deleteTargets, nil
}

// replacesOnConflict reports whether a CREATE TABLE statement has ON CONFLICT REPLACE.
func replacesOnConflict(sql string) bool {
	for w := tokenReader(sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql))); len(w) > 0; w = w[1:] {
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
