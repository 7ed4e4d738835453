package hubdb

import (
	"errors"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// migration is what a Migrate transaction remembers between statements.
type migration struct {
	// violations are the broken foreign keys that were there before the script.
	violations violations
	// tables follows the captured and watched tables through the script, by
	// their folded names. It is nil until the first Alter.
	tables map[string]*followedTable
	// formerNames has the names that followed tables have left.
	formerNames map[string]*followedTable
	// created has the tables that the script made, whose renames are not reported.
	created map[string]bool
}

// followedTable is a captured or watched table in the course of a migration.
type followedTable struct {
	// name is the name that Alter last reported.
	name string
	// captured has the current names. It is nil where changes are not logged.
	captured *engine.Captured
	// dropped has the folded names that columns have left by being dropped.
	dropped []string
}

// beforeChange comes before a change to the user's tables. It fails unless the transaction is
// writable, and in a migration first notes the foreign keys that are already broken.
func (tx *transaction) beforeChange() error {
	if err := tx.writable(); err != nil {
		return err
	}
	if tx.mode != engine.Migrate || tx.migration != nil {
		return nil
	}
	found, err := findViolations(tx.conn)
	if err != nil {
		return err
	}
	tx.migration = &migration{violations: found, formerNames: map[string]*followedTable{}, created: map[string]bool{}}
	return nil
}

func (m *migration) follow(c engine.Capture) {
	m.tables = map[string]*followedTable{}
	for _, t := range c.Watched {
		m.tables[value.Fold(t.Name)] = &followedTable{name: t.Name}
	}
	for _, captured := range c.Tables {
		clone := captured.Clone()
		name := clone.Table.Name
		m.tables[value.Fold(name)] = &followedTable{name: name, captured: &clone}
	}
}

// alteration is one statement of a script, and what it did.
type alteration struct {
	migration *migration
	step      step
	tx        *transaction
	// subject is the table of the step, if it is followed.
	subject  *followedTable
	renames  []engine.Rename
	unlogged []string
}

// Alter takes c as it was before the script. Tables go by the names that the
// renames so far, this statement's included, have given them. A script that
// moves a table aside and builds another under its name gets a second Rename,
// which undoes the first.
func (tx *transaction) Alter(statement string, c engine.Capture) ([]engine.Rename, []string, error) {
	if err := tx.beforeChange(); err != nil {
		return nil, nil, err
	}
	if tx.migration == nil {
		return nil, nil, errors.New("a migration needs a transaction of its own kind")
	}
	if err := tx.forgetUserTriggers(); err != nil {
		return nil, nil, err
	}
	if tx.migration.tables == nil {
		tx.migration.follow(c)
	}
	a := &alteration{migration: tx.migration, step: readStep(statement), tx: tx}
	a.subject = a.migration.tables[value.Fold(a.step.table)]
	if err := a.run(statement); err != nil {
		return nil, nil, sqlite.WithRemedy(err)
	}
	return a.renames, a.unlogged, nil
}

func (a *alteration) run(statement string) error {
	switch a.step.action {
	case skip:
		return nil
	case rollback:
		return errors.New("a migration runs as one transaction, and cannot ROLLBACK; take that statement out")
	case vacuum:
		return errors.New("a migration runs as one transaction, and cannot VACUUM; " +
			"take that statement out, and run it afterwards")
	case createTable:
		there, err := a.tx.exists(a.step.table)
		if err != nil {
			return err
		}
		if there {
			a.step.action = otherAction
		}
	}
	dropped, err := a.dropAffectedTriggers()
	if err != nil {
		return err
	}
	if err := a.tx.runGuarded(statement); err != nil {
		return err
	}
	if err := a.note(); err != nil {
		return err
	}
	if !dropped || a.subject.captured == nil {
		return nil
	}
	s, err := a.tx.describeCaptured(*a.subject.captured)
	if err != nil {
		// The table was changed before the script, so that only Install can capture it.
		a.markUnlogged(a.subject)
		return nil
	}
	return a.tx.installTriggers(s)
}

// dropAffectedTriggers drops the triggers that the step would fail on, or leave out of date,
// and reports whether it did.
func (a *alteration) dropAffectedTriggers() (bool, error) {
	isCaptured := a.subject != nil && a.subject.captured != nil
	action := a.step.action
	affectsTriggers := action == dropColumn || action == renameColumn || action == addTriggerOrUnique
	if !isCaptured || !affectsTriggers {
		return false, nil
	}
	c := *a.subject.captured
	s, err := a.tx.readCaptureState()
	if err != nil {
		return false, err
	}
	// New triggers must not hide a lapse.
	complete, err := s.isFullyLogged(c)
	if err != nil {
		return false, err
	}
	if !complete {
		a.markUnlogged(a.subject)
	}
	return true, a.dropTriggers(c.Table)
}

func (a *alteration) dropTriggers(t *schema.Table) error {
	return a.tx.dropAll("trigger", triggerPrefix+logOwner(t.ID)+"_*")
}

func (a *alteration) markUnlogged(t *followedTable) {
	t.captured = nil
	if !slices.Contains(a.unlogged, t.name) {
		a.unlogged = append(a.unlogged, t.name)
	}
}

// note records what the statement did.
func (a *alteration) note() error {
	name := value.Fold(a.step.table)
	t := a.subject
	switch {
	case a.step.action == createTable:
		return a.noteNewTable(a.step.table)
	case a.step.action == renameTable:
		return a.noteRenamedTable()
	case a.step.action == renameColumn && !a.migration.created[name]:
		a.noteRenamedColumn()
	case t == nil:
	case a.step.action == dropTable:
		delete(a.migration.tables, name)
		a.migration.formerNames[name] = t
		a.markUnlogged(t)
	case a.step.action == dropColumn:
		t.dropped = append(t.dropped, value.Fold(a.step.column))
		if t.captured == nil {
			break
		}
		keepsKey := removeColumn(t.captured, a.step.column)
		if !keepsKey {
			a.markUnlogged(t)
		}
	case a.step.action == addColumn && slices.Contains(t.dropped, value.Fold(a.step.column)):
		a.markUnlogged(t) // the old column's name now has values that were never logged
	}
	return nil
}

func (a *alteration) noteRenamedColumn() {
	rename := engine.Rename{Table: a.step.table, Column: a.step.column, To: a.step.to}
	if t := a.subject; t != nil {
		rename.Table = t.name
		if slices.Contains(t.dropped, value.Fold(a.step.to)) {
			a.markUnlogged(t)
		}
		if t.captured != nil {
			if i := t.captured.Table.Column(a.step.column); i >= 0 {
				column := &t.captured.Table.Columns[i]
				rename.Column = column.Name
				column.Name = a.step.to
			}
		}
	}
	a.renames = append(a.renames, rename)
}

func (a *alteration) noteRenamedTable() error {
	from, to := value.Fold(a.step.table), value.Fold(a.step.to)
	t := a.subject
	if t == nil {
		if a.migration.created[from] || a.migration.formerNames[to] != nil {
			delete(a.migration.created, from)
			return a.noteNewTable(a.step.to)
		}
		a.renames = append(a.renames, engine.Rename{Table: a.step.table, To: a.step.to})
		return nil
	}
	a.renames = append(a.renames, engine.Rename{Table: t.name, To: a.step.to})
	delete(a.migration.tables, from)
	delete(a.migration.formerNames, to)
	delete(a.migration.created, to)
	t.name = a.step.to
	a.migration.tables[to] = t
	a.migration.formerNames[from] = t
	if t.captured != nil {
		t.captured.Table.Name = a.step.to
	}
	return nil
}

// noteNewTable notes a table that has come to be called name. If a followed table had
// that name, the new table replaces it, and the old table is only a copy.
func (a *alteration) noteNewTable(name string) error {
	folded := value.Fold(name)
	t := a.migration.formerNames[folded]
	a.migration.created[folded] = t == nil
	if t == nil {
		return nil
	}
	maps.DeleteFunc(a.migration.formerNames, func(_ string, left *followedTable) bool { return left == t })
	if aside := value.Fold(t.name); aside != folded {
		a.renames = append(a.renames, engine.Rename{Table: t.name, To: name})
		if a.migration.tables[aside] == t {
			delete(a.migration.tables, aside)
			a.migration.created[aside] = true
		}
	}
	was := t.captured
	t.name = name
	a.migration.tables[folded] = t
	a.markUnlogged(t)
	if was == nil {
		return nil
	}
	return a.dropTriggers(was.Table)
}

// removeColumn takes a column out of c, and reports whether c still has its key.
func removeColumn(c *engine.Captured, name string) bool {
	gone := c.Table.Column(name)
	if gone < 0 || slices.Contains(c.Table.Key, gone) {
		return gone < 0
	}
	renumber := func(columns []int) (kept []int) {
		for _, i := range columns {
			if i < gone {
				kept = append(kept, i)
			} else if i > gone {
				kept = append(kept, i-1)
			}
		}
		return kept
	}
	c.Table.Columns = slices.Delete(c.Table.Columns, gone, gone+1)
	c.Table.Key, c.Columns = renumber(c.Table.Key), renumber(c.Columns)
	return true
}
