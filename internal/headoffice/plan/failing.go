package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

func (b *binder) findFailingRows() {
	if b.input.SkipsFailingRows {
		return
	}
	warnings, err := b.plan.MarkFailingTables(b.tx)
	b.warnings = append(b.warnings, warnings...)
	b.failure = err
}

// MarkFailingTables marks each table with a row for which a `where` or a `compute` fails, and warns of it.
func (p *Plan) MarkFailingTables(tx engine.Tx) (warnings []string, err error) {
	for _, t := range p.Tables {
		if t.Query != nil {
			continue // it may have no rows yet
		}
		warning, err := t.FindFailingRow(tx)
		if err != nil {
			return nil, err
		}
		if warning != "" {
			t.RulesMayFail = true
			warnings = append(warnings, warning)
		}
	}
	return warnings, nil
}

// FindFailingRow reads the whole table, and returns a warning that names a row for which a `where` or a
// `compute` fails. It returns "" if there is no such row.
func (t *Table) FindFailingRow(tx engine.Tx) (warning string, err error) {
	tests := collect(t.expressions(), tx.Syntax().Evaluates)
	if len(tests) == 0 {
		return "", nil
	}
	table := *t.Table
	table.RulesMayFail = false
	s := engine.Selection{Table: &table, Columns: t.Key, Tests: tests}
	if err := tx.Savepoint(); err != nil {
		return "", err
	}
	err = tx.Select(s, func([]any) error { return nil })
	if undoErr := tx.Undo(); undoErr != nil {
		return "", undoErr
	}
	failure, fails := errors.AsType[*engine.ExpressionError](err)
	if !fails {
		return "", err
	}
	table.RulesMayFail = true // a test that fails now gives false, and not an error
	count, firstKey, err := countFailingRows(tx, s)
	warning = fmt.Sprintf("a `where` or `compute` fails for %d of the rows of %s, such as %s: %s; "+
		"that `where` gives the row to no node, and that `compute` is NULL; "+
		"correct the rows or the SQL, and run `satchel hub setup`",
		count, t.Label, value.ShowKey(firstKey), failure.Cause)
	return warning, err
}

// countFailingRows counts the rows for which one of the selection's Tests is false, and returns the
// selected columns of the first.
func countFailingRows(tx engine.Tx, s engine.Selection) (count int, firstKey []any, err error) {
	err = tx.Select(s, func(row []any) error {
		key, results := row[:len(s.Columns)], row[len(s.Columns):]
		if !slices.Contains(results, any(int64(0))) {
			return nil
		}
		count++
		if firstKey == nil {
			firstKey = key
		}
		return nil
	})
	return count, firstKey, err
}

// expressions returns each `where` of the table's Rules, and each `compute`.
func (t *Table) expressions() (all []string) {
	for _, rule := range t.Rules {
		if rule.Test >= 0 {
			all = append(all, t.Tests[rule.Test])
		}
	}
	for _, f := range t.Fields {
		if f.Compute != "" {
			all = append(all, f.Compute)
		}
	}
	return all
}

// QueryFailures returns the errors of all queries that cannot be run, joined.
func (p *Plan) QueryFailures() (err error) {
	for _, t := range p.Tables {
		if t.QueryFailure != "" {
			err = errors.Join(err, fmt.Errorf("run the query of %s: %s; nodes keep its earlier rows until you correct "+
				"the data, or the query or its `key` and run `satchel hub setup`", t.Label, t.QueryFailure))
		}
	}
	return err
}
