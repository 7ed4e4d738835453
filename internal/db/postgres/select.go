package postgres

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

func (tx *transaction) Select(s engine.Selection, each engine.Each) error {
	each = withCanonicalSpellings(s.Table, s.Columns, 0, each)
	err := engine.Evaluator{Tx: tx, Failure: failsForRow}.Select(s, each, tx.selectRows)
	if sqlState(err) == lockNotAvailable && !s.Lock && !tx.session.waits.yielding {
		return fmt.Errorf("read %s: %w", s.Table.FullName(), err)
	}
	return err
}

// failsForRow reports whether an error is that of an expression over some values.
func failsForRow(err error) bool {
	refusal, refused := errors.AsType[*engine.Refusal](err)
	return refused && refusal.Cause == engine.BadValue
}

// selectRows is Select, but fails if an expression fails for any row.
func (tx *transaction) selectRows(s engine.Selection, each engine.Each) error {
	columns := mapped(s.Columns, func(c int) string { return aliasedColumn(s.Table, c) })
	results := slices.Concat(columns, mapped(s.Expressions, enclosed), mapped(s.Tests, testResult))
	head := "SELECT " + commas(results) + " FROM " + qualified(s.Table) + " AS " + quote(s.Table.Name)
	tail, err := tx.selectTail(s)
	if err != nil {
		return err
	}
	if len(s.By) == 0 {
		_, err := tx.session.query(boundStatement{sql: head + tail, locksRows: s.Lock}, pgvalue.Decode, each)
		return err
	}
	types, err := tx.typesOf(s.Table, s.By)
	if err != nil {
		return err
	}
	groups, err := tx.groupByNulls(s, types)
	if err != nil {
		return err
	}
	for _, nulls := range slices.Sorted(maps.Keys(groups)) {
		stmt, condition, err := matchTuples(s, types, groups[nulls])
		if err != nil {
			return err
		}
		stmt.sql = head + " WHERE " + condition + tail
		stmt.locksRows = s.Lock
		if _, err := tx.session.query(stmt, pgvalue.Decode, each); err != nil {
			return err
		}
	}
	return nil
}

// aliasedColumn names a column in a query in which its table goes by its Name.
func aliasedColumn(t *schema.Table, column int) string {
	return quote(t.Name) + "." + quote(t.Columns[column].Name)
}

// selectTail returns the clauses that lock the chosen rows, if the selection asks for that.
func (tx *transaction) selectTail(s engine.Selection) (string, error) {
	switch {
	case !s.Lock:
		return "", nil
	case s.KeepKeys:
		return tx.session.lockingClause(s.Table, "NO KEY UPDATE")
	}
	return tx.session.lockingClause(s.Table, "UPDATE")
}

// matchTuples returns the condition that the columns s.By, which have the given types, match any of
// the tuples, and a statement with its parameters. All the tuples must have NULL in the same places.
func matchTuples(s engine.Selection, types []*pgvalue.Type, tuples [][]any) (boundStatement, string, error) {
	set := newRowSet(len(tuples))
	var conditions, stored, sought []string
	for i, c := range s.By {
		column := aliasedColumn(s.Table, c)
		if tuples[0][i] == nil {
			conditions = append(conditions, column+" IS NULL")
			continue
		}
		given, err := set.addColumn(types[i], func(row int) any { return tuples[row][i] })
		if err != nil {
			return boundStatement{}, "", err
		}
		operand := equatable(types[i])
		if i < len(s.Collations) && !usesOwnEquality(&s.Table.Columns[c], s.Collations[i]) {
			operand = collated(types[i], s.Collations[i])
		}
		stored = append(stored, operand(column))
		sought = append(sought, operand(given))
	}
	if len(stored) > 0 {
		conditions = append(conditions, "("+commas(stored)+") IN (SELECT "+commas(sought)+" FROM "+set.relation()+")")
	}
	return set.stmt, strings.Join(conditions, " AND "), nil
}

// groupByNulls makes the tuples canonical, and groups them by where they have NULL,
// since no index serves a comparison in which NULL matches NULL.
func (tx *transaction) groupByNulls(s engine.Selection, types []*pgvalue.Type) (map[string][][]any, error) {
	groups := map[string][][]any{}
	width := len(s.By)
	all := make([]any, width*len(s.Values)) // one allocation for every tuple
	nulls := make([]byte, width)
	var withoutNulls [][]any
tuples:
	for n, given := range s.Values {
		tuple := all[n*width:][:width]
		for i, c := range s.By {
			var err error
			if types[i].Kind == pgvalue.Integer { // by far the most common
				tuple[i], err = types[i].Canonical(given[i], nil)
			} else {
				tuple[i], err = tx.db.Canonical(&s.Table.Columns[c], given[i])
			}
			if err != nil && isRefusal(err) {
				continue tuples // a value that the column cannot hold matches nothing
			}
			if err != nil {
				return nil, err
			}
			nulls[i] = 0
			if tuple[i] == nil {
				nulls[i] = 1
			}
		}
		if slices.Contains(nulls, 1) {
			groups[string(nulls)] = append(groups[string(nulls)], tuple)
		} else {
			withoutNulls = append(withoutNulls, tuple)
		}
	}
	if len(withoutNulls) > 0 {
		groups[""] = withoutNulls
	}
	return groups, nil
}

// equatable returns a function that makes SQL for a value of the type fit to be an operand of =.
func equatable(t *pgvalue.Type) func(operand string) string {
	if t.Unordered {
		return func(operand string) string { return operand + "::text" }
	}
	return func(operand string) string { return operand }
}

// usesOwnEquality reports whether the column's own = serves for a collation of package value.
func usesOwnEquality(c *schema.Column, collation string) bool {
	return collation == c.Collation || collation == c.RuleKind().Collation
}

// collated is equatable, under a collation of package value.
func collated(t *pgvalue.Type, collation string) func(operand string) string {
	if t.Kind != pgvalue.Text && t.Kind != pgvalue.Padded && t.Kind != pgvalue.Caseless {
		return equatable(t)
	}
	if collation == value.Caseless {
		upper, lower := value.CasedLetters()
		return func(operand string) string {
			return "translate(" + operand + `::text COLLATE "C", ` + literal(upper) + ", " + literal(lower) + ")"
		}
	}
	function := map[string]string{"NOCASE": "lower", "RTRIM": "rtrim"}[collation]
	return func(operand string) string { return function + "(" + operand + `::text COLLATE "C")` }
}

func (tx *transaction) Highest(t *schema.Table, from, to int64) (int64, bool, error) {
	key := quote(t.SerialColumn().Name)
	query := "SELECT max(" + key + ") FROM " + qualified(t) + " WHERE " + key + " >= $1 AND " + key + " < $2"
	row, err := tx.session.row(query, from, to)
	if err != nil {
		return 0, false, err
	}
	return asInt(row[0]), row[0] != nil, nil
}
