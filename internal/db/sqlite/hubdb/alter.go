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
	// violations are those that it found, and so is not to blame for.
	violations violations
	// tables follows the captured and watched tables through the script, by
	// their folded names. It is nil until the first Alter.
	tables map[string]*followed
	// vacated has the names that followed tables have left.
	vacated map[string]*followed
	// created has the tables that the script made, whose renames are no news.
	created map[string]bool
}

type followed struct {
	// name is the one that Alter last reported.
	name string
	// captured has the names of now. It is nil where changes are not logged.
	captured *engine.Captured
	// dropped has the folded names that columns have left by being dropped.
	dropped []string
}

// changing is writable, before a change to the user's tables.
func (tx *transaction) changing() error {
	if err := tx.writable(); err != nil || tx.mode != engine.Migrate || tx.migration != nil {
		return err
	}
	found, err := findViolations(tx.conn.Conn)
	if err == nil {
		tx.migration = &migration{violations: found, vacated: map[string]*followed{}, created: map[string]bool{}}
	}
	return err
}

func (m *migration) follow(c engine.Capture) {
	m.tables = map[string]*followed{}
	for _, t := range c.Watched {
		m.tables[value.Fold(t.Name)] = &followed{name: t.Name}
	}
	for _, captured := range c.Tables {
		t := *captured.Table
		t.Columns, captured.Table = slices.Clone(t.Columns), &t
		m.tables[value.Fold(t.Name)] = &followed{name: t.Name, captured: &captured}
	}
}

// alteration is one statement of a script, and what it did.
type alteration struct {
	*migration
	step
	tx *transaction
	// subject is the table of the step, if it is followed.
	subject  *followed
	renames  []engine.Rename
	unlogged []string
}

// Alter takes c as it was before the script. Tables go by the names that the
// renames so far, this statement's included, have given them. A script that
// moves a table aside and builds another under its name gets a second Rename,
// which undoes the first.
func (tx *transaction) Alter(statement string, c engine.Capture) ([]engine.Rename, []string, error) {
	if err := tx.changing(); err != nil {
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
	a.subject = a.tables[value.Fold(a.table)]
	if err := a.run(statement); err != nil {
		return nil, nil, sqlite.WithRemedy(err)
	}
	return a.renames, a.unlogged, nil
}

func (a *alteration) run(statement string) error {
	switch a.action {
	case skip:
		return nil
	case abandon:
		return errors.New("a migration runs as one transaction, and cannot ROLLBACK; take that statement out")
	case vacuum:
		return errors.New("a migration runs as one transaction, and cannot VACUUM; take that statement out, and run it afterwards")
	case createTable:
		if there, err := a.tx.exists(a.table); err != nil {
			return err
		} else if there {
			a.action = other
		}
	}
	lifted, err := a.lift()
	if err != nil {
		return err
	}
	if err := a.tx.runGuarded(statement); err != nil {
		return err
	}
	if err := a.note(); err != nil || !lifted || a.subject.captured == nil {
		return err
	}
	s, err := a.tx.source(*a.subject.captured)
	if err != nil {
		// It was changed before the script, so that only Install can capture it.
		a.lose(a.subject)
		return nil
	}
	return a.tx.installTriggers(s)
}

// lift drops the triggers that the step would fail on, or leave out of date.
func (a *alteration) lift() (bool, error) {
	if a.subject == nil || a.subject.captured == nil || a.action != dropColumn && a.action != renameColumn && a.action != outrank {
		return false, nil
	}
	c := *a.subject.captured
	s, err := a.tx.survey()
	if err != nil {
		return false, err
	}
	// New triggers must not hide a lapse.
	if sound, err := s.logging(c); err != nil {
		return false, err
	} else if !sound {
		a.lose(a.subject)
	}
	return true, a.dropTriggers(c.Table)
}

func (a *alteration) dropTriggers(t *schema.Table) error {
	return a.tx.dropAll("trigger", triggerPrefix+logOwner(t.ID)+"_*")
}

func (a *alteration) lose(t *followed) {
	t.captured = nil
	if !slices.Contains(a.unlogged, t.name) {
		a.unlogged = append(a.unlogged, t.name)
	}
}

// note records what the statement did.
func (a *alteration) note() error {
	name, t := value.Fold(a.table), a.subject
	switch {
	case a.action == createTable:
		return a.arrive(a.table)
	case a.action == renameTable:
		return a.noteRenamedTable()
	case a.action == renameColumn && !a.created[name]:
		a.noteRenamedColumn()
	case t == nil:
	case a.action == dropTable:
		delete(a.tables, name)
		a.vacated[name] = t
		a.lose(t)
	case a.action == dropColumn:
		t.dropped = append(t.dropped, value.Fold(a.column))
		if t.captured != nil && !without(t.captured, a.column) {
			a.lose(t)
		}
	case a.action == addColumn && slices.Contains(t.dropped, value.Fold(a.column)):
		a.lose(t) // the old column's name now has values that were never logged
	}
	return nil
}

func (a *alteration) noteRenamedColumn() {
	rename := engine.Rename{Table: a.table, Column: a.column, To: a.to}
	if t := a.subject; t != nil {
		rename.Table = t.name
		if slices.Contains(t.dropped, value.Fold(a.to)) {
			a.lose(t)
		}
		if t.captured != nil {
			if i := t.captured.Table.Column(a.column); i >= 0 {
				column := &t.captured.Table.Columns[i]
				rename.Column, column.Name = column.Name, a.to
			}
		}
	}
	a.renames = append(a.renames, rename)
}

func (a *alteration) noteRenamedTable() error {
	from, to, t := value.Fold(a.table), value.Fold(a.to), a.subject
	if t == nil {
		if a.created[from] || a.vacated[to] != nil {
			delete(a.created, from)
			return a.arrive(a.to)
		}
		a.renames = append(a.renames, engine.Rename{Table: a.table, To: a.to})
		return nil
	}
	a.renames = append(a.renames, engine.Rename{Table: t.name, To: a.to})
	delete(a.tables, from)
	delete(a.vacated, to)
	delete(a.created, to)
	t.name, a.tables[to], a.vacated[from] = a.to, t, t
	if t.captured != nil {
		t.captured.Table.Name = a.to
	}
	return nil
}

// arrive notes a table that has come to be called name. If a followed table had
// that name, this is its rebuilt self, and whatever is left of it a mere copy.
func (a *alteration) arrive(name string) error {
	folded := value.Fold(name)
	t := a.vacated[folded]
	a.created[folded] = t == nil
	if t == nil {
		return nil
	}
	maps.DeleteFunc(a.vacated, func(_ string, left *followed) bool { return left == t })
	if aside := value.Fold(t.name); aside != folded {
		a.renames = append(a.renames, engine.Rename{Table: t.name, To: name})
		if a.tables[aside] == t {
			delete(a.tables, aside)
			a.created[aside] = true
		}
	}
	was := t.captured
	t.name, a.tables[folded] = name, t
	a.lose(t)
	if was == nil {
		return nil
	}
	return a.dropTriggers(was.Table)
}

// without takes a column out of c, and reports whether c still has its key.
func without(c *engine.Captured, name string) bool {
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
