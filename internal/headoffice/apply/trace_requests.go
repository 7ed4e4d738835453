package apply

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A request's SQL may write anything. A trial shows what it does to the rows that the request's `holds` names.

// namedRow is a row that an argument of a request names.
type namedRow struct {
	table *table
	key   []any
}

// rowsNamedBy returns the rows that a request's `holds` names. It returns none for any other change,
// and for a request that cannot run.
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

// addNamedRows adds an effect for each row that a request names, unless the row has an effect already.
func (d *describer) addNamedRows(c tracedChange) {
	for _, named := range d.attempt.rowsNamedBy(c.Change) {
		if d.before.rows[d.catalog.canonicalRow(named.table, named.key)] == nil {
			continue
		}
		e := &rowEffect{
			effect:    rejects.Effect{Change: c.number, Table: named.table.Label, Key: rejects.KeyText(named.key)},
			onlyNamed: true,
		}
		d.attachRow(e, named.table, named.key)
		d.effects = append(d.effects, e)
	}
}
