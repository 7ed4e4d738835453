package postgres

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
)

// fewRows is the most rows for which a set's size is kept from the planner. It
// then takes the set for a small one, goes by index, and can reuse its plan.
const fewRows = 256

// rowSet sends rows with a statement, as an array for each column. The statement reads them
// as the relation satchel_set.
type rowSet struct {
	// stmt has the arrays as its parameters. The caller gives it its SQL.
	stmt  boundStatement
	count int
	// terms has the select list of the relation.
	terms []string
}

func newRowSet(count int) *rowSet {
	return &rowSet{stmt: boundStatement{once: count > fewRows}, count: count}
}

// addColumn adds a column of canonical values, and returns the SQL that reads it.
func (s *rowSet) addColumn(t *pgvalue.Type, at func(row int) any) (string, error) {
	wire, cast := t.WireArray()
	array, ok := wire.Encode(s.count, at)
	if !ok {
		detail := t.Declared + " cannot hold the value: it is not of that type"
		return "", &engine.Refusal{Cause: engine.BadValue, Detail: detail}
	}
	term := s.stmt.add(wire.OID, array)
	switch {
	case s.count == 1: // for the ten rows that it takes a set to have, the planner would scan a smallish table
		term = "(" + term + ")[1]"
	case s.stmt.once:
		term = "unnest(" + term + ")"
	default:
		term = "unnest((SELECT " + term + "))"
	}
	name := numbered("v", len(s.terms))
	s.terms = append(s.terms, term+" AS "+name)
	return "satchel_set." + name + cast, nil
}

// relation returns the set as an item for FROM.
func (s *rowSet) relation() string { return "(SELECT " + commas(s.terms) + ") satchel_set" }
