package apply

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A request's SQL may write anything. A trial shows what it does to the rows that its holds names.

type namedRow struct {
	table *table
	key   []any
}

// rowsNamedBy returns those of a request's holds. Another change names none, nor does a request that cannot run.
func (a *attempt) rowsNamedBy(c txfile.Change) (rows []namedRow) {
	if c.Op != txfile.Request || len(c.New) != 2 {
		return nil
	}
	request, args, err := a.work.bindRequest(a.tx, c)
	if err != nil {
		return nil
	}
	for _, arg := range slices.Sorted(maps.Keys(request.Holds)) {
		if args[arg] != nil {
			rows = append(rows, namedRow{a.catalog.tables[request.Holds[arg]], []any{args[arg]}})
		}
	}
	return rows
}

// addNamedRows adds an effect for each row that a request names, unless it has one.
func (d *describer) addNamedRows(c tracedChange) {
	for _, named := range d.attempt.rowsNamedBy(c.Change) {
		name := d.catalog.canonicalRow(named.table, named.key)
		before := d.before.rows[name]
		if before == nil {
			continue
		}
		e := &rowEffect{
			Effect: rejects.Effect{Change: c.number, Table: named.table.Label, Key: rejects.KeyText(named.key)},
			table:  named.table, key: named.key, before: before, written: map[int]rejects.Result{}, onlyNamed: true,
		}
		delete(d.before.rows, name)
		d.effects, d.byRow[name] = append(d.effects, e), e
	}
}
