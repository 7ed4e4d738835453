package postgres

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

func (tx *transaction) Write(writes []engine.Write) error {
	for len(writes) > 0 {
		count := fitting(len(writes), func(i int) int {
			return value.Size(writes[i].Key) + value.Size(writes[i].Values) + value.Size(writes[i].Expect)
		})
		if err := tx.write(writes[:count]); err != nil {
			return err
		}
		writes = writes[count:]
	}
	return nil
}

// write makes the changes in one round trip.
func (tx *transaction) write(writes []engine.Write) error {
	shapes := newShapes(tx, writes)
	plan := schedule{last: make(map[mark]int, 2*len(writes))}
	for i := range writes {
		shape, err := shapes.of(&writes[i])
		if err != nil {
			return err
		}
		plan.add(&writes[i], shape)
	}
	var requests []request
	var counts []int64
	for _, whole := range plan.groups {
		if err := tx.watch.beforeWrite(whole.shape); err != nil {
			return err
		}
		var own []string
		if whole.op == txfile.Insert {
			own = []string{whole.table.Name}
		}
		notes, err := tx.noteRules(own...)
		if err != nil {
			return err
		}
		for _, note := range notes {
			requests, counts = append(requests, note), append(counts, 1)
		}
		for writes := whole.writes; len(writes) > 0; {
			g := group{whole.shape, writes[:whole.alike(writes)]}
			r, err := g.request()
			if err != nil {
				return err
			}
			requests, counts, writes = append(requests, r), append(counts, int64(len(g.writes))), writes[len(g.writes):]
		}
	}
	tx.replan(shapes.small)
	var tags []pgconn.CommandTag
	perform := func() (err error) {
		tags, err = tx.perform(requests...)
		return err
	}
	var err error
	if tx.db.hasTriggers() {
		err = tx.limited(perform)
	} else {
		err = perform()
	}
	for i, tag := range tags {
		if tag.RowsAffected() != counts[i] && (err == nil || refused(err)) {
			return engine.ErrMissed
		}
	}
	return err
}

// alike returns how many of the first writes leave the same columns to their defaults.
func (s *shape) alike(writes []*engine.Write) int {
	for i, w := range writes {
		if slices.ContainsFunc(s.defaulted, func(place int) bool { return (w.Values[place] == nil) != (writes[0].Values[place] == nil) }) {
			return i
		}
	}
	return len(writes)
}

func (g group) request() (request, error) {
	rows := newSet(len(g.writes))
	var names, values []string
	for place, c := range g.columns {
		if g.table.Columns[c].Generated || g.writes[0].Values[place] == nil && slices.Contains(g.defaulted, place) {
			continue
		}
		given, err := rows.column(g.types[place], func(row int) any { return g.writes[row].Values[place] })
		if err != nil {
			return request{}, err
		}
		names, values = append(names, quote(g.table.Columns[c].Name)), append(values, given)
	}
	table := qualified(g.table)
	if g.op == txfile.Insert {
		if len(names) == 0 {
			return request{sql: "INSERT INTO " + table + numbered(" SELECT FROM generate_series(1, ", len(g.writes)) + ")"}, nil
		}
		rows.sql = "INSERT INTO " + table + " (" + commas(names) + ") OVERRIDING SYSTEM VALUE SELECT " + commas(values) + " FROM " + rows.relation()
		return rows.request, nil
	}
	where, err := g.where(rows)
	switch {
	case g.op == txfile.Delete:
		rows.sql = "DELETE FROM " + table + " t USING " + rows.relation() + where
	case len(names) == 0:
		rows.sql = "SELECT FROM " + table + " t, " + rows.relation() + where
	default:
		for i := range names {
			names[i] += " = " + values[i]
		}
		rows.sql = "UPDATE " + table + " t SET " + commas(names) + " FROM " + rows.relation() + where
	}
	return rows.request, err
}

// where finds the rows of the table t by their keys, and by what is expected of them.
func (g group) where(rows *set) (string, error) {
	var conditions []string
	for i, c := range g.table.Key {
		column := "t." + quote(g.table.Columns[c].Name)
		if g.writes[0].Key[i] == nil { // such a write is alone
			conditions = append(conditions, column+" IS NULL")
			continue
		}
		given, err := rows.column(g.keyTypes[i], func(row int) any { return g.writes[row].Key[i] })
		if err != nil {
			return "", err
		}
		operand := equatable(g.keyTypes[i])
		conditions = append(conditions, operand(column)+" = "+operand(given))
	}
	for place, c := range g.columns {
		if !g.expects {
			break
		}
		expected, err := rows.column(g.types[place], func(row int) any { return g.writes[row].Expect[place] })
		if err != nil {
			return "", err
		}
		operand := equatable(g.types[place])
		conditions = append(conditions, operand("t."+quote(g.table.Columns[c].Name))+" IS NOT DISTINCT FROM "+operand(expected))
	}
	return " WHERE " + strings.Join(conditions, " AND "), nil
}
