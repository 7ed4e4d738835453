package office

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// runMigration runs a script, and notes what it renames, what it drops, and what it changes unlogged.
func runMigration(l ledger.Ledger, script []engine.ScriptStatement, capture engine.Capture, in *plan.Input) error {
	for i, statement := range script {
		err := runStatement(l, statement, capture, in)
		if errors.Is(err, engine.ErrTransient) {
			return err
		}
		if err != nil {
			start, _, _ := strings.Cut(statement.SQL, "\n")
			return fmt.Errorf("statement %d of the migration (%s) failed, and nothing has changed: %w",
				i+1, value.Printable(start), err)
		}
	}
	return nil
}

// runStatement runs one statement of a migration, and adds to in what the statement did to the schema.
func runStatement(l ledger.Ledger, statement engine.ScriptStatement, capture engine.Capture, in *plan.Input) error {
	var before *schema.Database
	var err error
	if statement.MayDrop {
		before, err = l.Tx.Describe()
		if err != nil {
			return err
		}
	}
	renames, unlogged, err := l.Tx.Alter(statement.SQL, capture)
	if err != nil {
		return err
	}
	in.Renames = append(slices.Clip(in.Renames), renames...)
	in.Lapsed = append(in.Lapsed, unlogged...)
	if before == nil {
		return nil
	}
	after, err := l.Tx.Describe()
	if err != nil {
		return err
	}
	in.ScriptDropped = append(in.ScriptDropped, findDrops(before, after)...)
	return nil
}

// findDrops returns the tables that are gone, and the columns that are gone from the others.
// So a script that rebuilds a table has not said what became of its columns.
func findDrops(before, after *schema.Database) (drops []Drop) {
	for _, was := range before.Tables {
		t := after.Table(was.FullName())
		if t == nil {
			drops = append(drops, Drop{Table: was.FullName()})
			continue
		}
		for _, c := range was.Columns {
			if t.Column(c.Name) < 0 {
				drops = append(drops, Drop{Table: was.FullName(), Column: c.Name})
			}
		}
	}
	return drops
}
