package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
)

// The user's expression may fail for a row, as a division by zero does, and that fails the
// whole statement. The error is then an *ExpressionError. Once the table has RulesMayFail,
// it is read more slowly, so that such an expression is NULL and such a test is not passed.

// ExpressionError says that one of the Expressions or Tests fails for a row of a table.
type ExpressionError struct {
	Table *schema.Table
	Cause string
}

func (e *ExpressionError) Error() string {
	return fmt.Sprintf("a `where` or `compute` of %s fails for a row: %s; `satchel hub cycle` gets past that",
		e.Table.FullName(), e.Cause)
}

// Evaluator gives an engine's Select and Entries the handling of failing expressions described above.
type Evaluator struct {
	Tx Tx
	// Failure reports whether an error is that of an expression over some values.
	Failure func(error) bool
	// NeedsNoSavepoint is set if such an error leaves the transaction usable without a savepoint.
	NeedsNoSavepoint bool
	// Typed returns SQL that makes a parameter, which holds v, compare as the column does.
	Typed func(c *schema.Column, v any, parameter string) string
}

// evaluatedTogether is how many rows of a table with RulesMayFail are tried at once.
const evaluatedTogether = 256

// Select is Rows.Select, by way of a read that fails if an expression does.
func (e Evaluator) Select(s Selection, each Each, read func(Selection, Each) error) error {
	if len(s.Expressions)+len(s.Tests) == 0 {
		return read(s, each)
	}
	if !s.Table.RulesMayFail {
		return asExpressionError(e, s.Table, each, func(each func([]any) error) error { return read(s, each) })
	}
	onlyKeys := s
	onlyKeys.Columns = s.Table.Key
	onlyKeys.Expressions, onlyKeys.Tests = nil, nil
	var keys [][]any
	flush := func() error {
		defer func() { keys = nil }()
		return e.selectKeys(s, keys, each, read)
	}
	err := read(onlyKeys, func(key []any) error {
		keys = append(keys, key)
		if len(keys) < evaluatedTogether {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// asExpressionError turns an expression's failure in read, but no error of each, into an *ExpressionError.
func asExpressionError[T any](e Evaluator, t *schema.Table, each func(T) error, read func(func(T) error) error) error {
	var eachFailed error
	err := read(func(item T) error {
		eachFailed = each(item)
		return eachFailed
	})
	if err != nil && eachFailed == nil && e.Failure(err) {
		return &ExpressionError{t, err.Error()}
	}
	return err
}

// selectKeys halves the keys until each failure is that of one row.
func (e Evaluator) selectKeys(s Selection, keys [][]any, each Each, read func(Selection, Each) error) error {
	if len(keys) == 0 {
		return nil
	}
	s.By, s.Values = s.Table.Key, keys
	s.Collations = nil
	s.Lock = false
	rows, failed, err := e.try(func(each Each) error { return read(s, each) })
	if err != nil {
		return err
	}
	if failed && len(keys) > 1 {
		if err := e.selectKeys(s, keys[:len(keys)/2], each, read); err != nil {
			return err
		}
		return e.selectKeys(s, keys[len(keys)/2:], each, read)
	}
	if failed {
		rows, err = e.selectParts(s, read)
		if err != nil {
			return err
		}
	}
	for _, row := range rows {
		if err := each(row); err != nil {
			return err
		}
	}
	return nil
}

// selectParts reads one row's columns, and then each expression and test by itself.
func (e Evaluator) selectParts(s Selection, read func(Selection, Each) error) ([][]any, error) {
	part := Selection{Table: s.Table, Columns: s.Columns, By: s.By, Values: s.Values}
	readPart := func(each Each) error { return read(part, each) }
	rows, _, err := e.try(readPart)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, nil
	}
	row := rows[0]
	for i, sql := range slices.Concat(s.Expressions, s.Tests) {
		var result any
		part.Expressions, part.Tests = []string{sql}, nil
		if i >= len(s.Expressions) {
			part.Expressions, part.Tests = nil, []string{sql}
			result = int64(0)
		}
		rows, _, err := e.try(readPart)
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 {
			result = rows[0][len(s.Columns)]
		}
		row = append(row, result)
	}
	return [][]any{row}, nil
}

// try returns all the rows of a query, or reports that an expression has failed.
func (e Evaluator) try(query func(Each) error) (rows [][]any, failed bool, err error) {
	if !e.NeedsNoSavepoint {
		if err := e.Tx.Savepoint(); err != nil {
			return nil, false, err
		}
	}
	err = query(func(row []any) error {
		rows = append(rows, row)
		return nil
	})
	if err != nil && e.Failure(err) {
		rows, failed, err = nil, true, nil
	}
	if !e.NeedsNoSavepoint {
		err = errors.Join(err, e.Tx.Undo())
	}
	return rows, failed, err
}

// Entries is Log.Entries, by way of a read that fails if a test does.
func (e Evaluator) Entries(c Captured, each func(Entry) error, read func(Captured, func(Entry) error) error) error {
	if len(c.Tests) == 0 {
		return read(c, each)
	}
	if !c.Table.RulesMayFail {
		return asExpressionError(e, c.Table, each, func(each func(Entry) error) error { return read(c, each) })
	}
	untested := c
	untested.Tests = nil
	return read(untested, func(entry Entry) error {
		entry.Row = slices.Clip(entry.Row)
		for _, test := range c.Tests {
			passed, err := e.test(c, entry.Row, test)
			if err != nil {
				return err
			}
			entry.Row = append(entry.Row, passed)
		}
		return each(entry)
	})
}

// test returns 1 if the values of c.Columns pass, and else 0.
func (e Evaluator) test(c Captured, values []any, test string) (int64, error) {
	args := map[string]any{}
	var columns []string
	for i, index := range c.Columns {
		column := &c.Table.Columns[index]
		name := fmt.Sprint("v", i)
		args[name] = values[i]
		columns = append(columns, e.Typed(column, values[i], ":"+name)+" AS "+quote(column.Name))
	}
	sql := fmt.Sprintf("SELECT 1 FROM (SELECT %s) AS %s WHERE (%s\n)",
		strings.Join(columns, ", "), quote(c.Table.Name), test)
	rows, _, err := e.try(func(each Each) error {
		_, err := e.Tx.Run(sql, args, each)
		return err
	})
	return int64(len(rows)), err
}
