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

// fewRows is the most rows for which a set's size is kept from the planner. It
// then takes the set for a small one, goes by index, and can reuse its plan.
const fewRows = 256

// set is a request that brings rows as the relation satchel_set, an array for each column.
type set struct {
	request
	count  int
	arrays []string
}

func newSet(count int) *set { return &set{request: request{once: count > fewRows}, count: count} }

// column adds a column of canonical values, and returns its SQL.
func (s *set) column(t *pgvalue.Type, at func(row int) any) (string, error) {
	carrier, cast := t.Carrier()
	array, ok := carrier.Encode(s.count, at)
	if !ok {
		return "", &engine.Refusal{Cause: engine.BadValue, Detail: t.Declared + " cannot hold the value: it is not of that type"}
	}
	placeholder := s.add(carrier.OID, array)
	switch {
	case s.count == 1: // for the ten rows that it takes a set to have, the planner would scan a smallish table
		placeholder = "(" + placeholder + ")[1]"
	case s.once:
		placeholder = "unnest(" + placeholder + ")"
	default:
		placeholder = "unnest((SELECT " + placeholder + "))"
	}
	name := numbered("v", len(s.arrays))
	s.arrays = append(s.arrays, placeholder+" AS "+name)
	return "satchel_set." + name + cast, nil
}

func (s *set) relation() string { return "(SELECT " + commas(s.arrays) + ") satchel_set" }

func (tx *transaction) Select(s engine.Selection, each engine.Each) error {
	each = normalising(s.Table, s.Columns, 0, each)
	err := engine.Evaluator{Tx: tx, Failure: failsForRow}.Select(s, each, tx.selectRows)
	if code(err) == lockNotAvailable && !s.Lock && !tx.waits.yielding {
		return fmt.Errorf("read %s: %w", s.Table.FullName(), err)
	}
	return err
}

// failsForRow reports whether an error is that of an expression over some values.
func failsForRow(err error) bool {
	refusal, refused := errors.AsType[*engine.Refusal](err)
	return refused && refusal.Cause == engine.BadValue
}

func (tx *transaction) selectRows(s engine.Selection, each engine.Each) error {
	alias := quote(s.Table.Name)
	column := func(c int) string { return alias + "." + quote(s.Table.Columns[c].Name) }
	head := "SELECT " + commas(slices.Concat(mapped(s.Columns, column), mapped(s.Expressions, enclosed), mapped(s.Tests, truth))) +
		" FROM " + qualified(s.Table) + " AS " + alias
	tail := ""
	if s.Lock {
		strength := "UPDATE"
		if s.KeepKeys {
			strength = "NO KEY UPDATE"
		}
		var err error
		tail, err = tx.lockingClause(s.Table, strength)
		if err != nil {
			return err
		}
	}
	if len(s.By) == 0 {
		_, err := tx.query(request{sql: head + tail, locking: s.Lock}, pgvalue.Decode, each)
		return err
	}
	types, err := tx.typesOf(s.Table, s.By)
	if err != nil {
		return err
	}
	groups, err := tx.byNulls(s, types)
	if err != nil {
		return err
	}
	for _, nulls := range slices.Sorted(maps.Keys(groups)) {
		tuples := groups[nulls]
		values := newSet(len(tuples))
		var conditions, held, sought []string
		for i, c := range s.By {
			if tuples[0][i] == nil {
				conditions = append(conditions, column(c)+" IS NULL")
				continue
			}
			given, err := values.column(types[i], func(row int) any { return tuples[row][i] })
			if err != nil {
				return err
			}
			collate := equatable(types[i])
			if i < len(s.Collations) && !comparesSo(&s.Table.Columns[c], s.Collations[i]) {
				collate = collated(types[i], s.Collations[i])
			}
			held, sought = append(held, collate(column(c))), append(sought, collate(given))
		}
		if len(held) > 0 {
			conditions = append(conditions, "("+commas(held)+") IN (SELECT "+commas(sought)+" FROM "+values.relation()+")")
		}
		values.locking = s.Lock
		values.sql = head + " WHERE " + strings.Join(conditions, " AND ") + tail
		if _, err := tx.query(values.request, pgvalue.Decode, each); err != nil {
			return err
		}
	}
	return nil
}

// byNulls makes the tuples canonical, and groups them by where they have NULL,
// since no index serves a comparison in which NULL matches NULL.
func (tx *transaction) byNulls(s engine.Selection, types []*pgvalue.Type) (map[string][][]any, error) {
	groups := map[string][][]any{}
	width := len(s.By)
	all, nulls := make([]any, width*len(s.Values)), make([]byte, width)
	var whole [][]any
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
			if err != nil && refused(err) {
				continue tuples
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
			whole = append(whole, tuple)
		}
	}
	if len(whole) > 0 {
		groups[""] = whole
	}
	return groups, nil
}

// equatable returns what makes an operand of the type fit for =.
func equatable(t *pgvalue.Type) func(operand string) string {
	if t.Unordered {
		return func(operand string) string { return operand + "::text" }
	}
	return func(operand string) string { return operand }
}

// comparesSo reports whether the column's own = serves for a collation of package value.
func comparesSo(c *schema.Column, collation string) bool {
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
	row, err := tx.row("SELECT max("+key+") FROM "+qualified(t)+" WHERE "+key+" >= $1 AND "+key+" < $2", from, to)
	if err != nil {
		return 0, false, err
	}
	return integer(row[0]), row[0] != nil, nil
}
