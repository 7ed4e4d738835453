package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// catalog has the plan's tables, prepared for applying, and converts nodes' values to the hub's types.
// It reads no rows, so it needs no database transaction.
type catalog struct {
	plan   *plan.Plan
	types  engine.Types
	tables map[txfile.TableID]*table
	// dependencies says how changes to those tables depend on each other.
	dependencies *depend.Schema
}

func newCatalog(p *plan.Plan, types engine.Types) *catalog {
	tables, dependencies := prepareTables(p)
	return &catalog{plan: p, types: types, tables: tables, dependencies: dependencies}
}

// tableOf returns the table of a well-formed change to a row, if the key fits that table. For any other
// change it returns nil.
func (cat *catalog) tableOf(c txfile.Change) *table {
	t := cat.tables[c.Table]
	if t == nil || len(c.Key) != len(t.Key) || !wellFormed(c) {
		return nil
	}
	return t
}

// canonicalKey returns a node's key as the hub's columns hold it. The result may be key itself.
func (cat *catalog) canonicalKey(t *table, key []any) ([]any, error) {
	canonical := slices.Clip(key)
	for i, column := range t.Key {
		v, err := cat.types.Canonical(&t.Columns[column], key[i])
		if err != nil {
			return nil, err
		}
		if !value.Same(v, key[i]) {
			canonical = slices.Clone(canonical)
			canonical[i] = v
		}
	}
	return canonical, nil
}

// canonicalRow names a row by its canonical key, or by the key as it is if the hub's columns cannot hold that.
func (cat *catalog) canonicalRow(t *table, key []any) schema.Row {
	canonical, err := cat.canonicalKey(t, key)
	if err != nil {
		return t.Row(key)
	}
	return t.Row(canonical)
}

// baseValue returns a value that a node saw, in the hub's spelling if the hub's column can hold it.
func (cat *catalog) baseValue(t *table, f *plan.Field, seen any) (any, error) {
	if seen == (correct.Unseen{}) {
		return seen, nil
	}
	canonical, err := cat.types.Canonical(&t.Columns[f.Column], seen)
	if err != nil {
		return seen, engine.IgnoreRefusal(err)
	}
	return canonical, nil
}

// rowOf names the row of a change, whether or not the hub has its table.
func (cat *catalog) rowOf(c txfile.Change) schema.Row {
	if t := cat.tables[c.Table]; t != nil && len(c.Key) == len(t.Key) {
		return t.Row(c.Key)
	}
	key, _ := value.ReadKey((&ledger.Survivor{Change: c}).Key())
	return schema.Row{Table: c.Table, Key: key}
}

// Table finds the table that a correction names, by its name at the hub or at nodes. It returns nil for none.
func (cat *catalog) Table(name string) *schema.Table {
	if t := cat.plan.Named(name); t != nil {
		return t.Table
	}
	return nil
}

// Column finds the index of the column that a correction names, or returns -1.
func (cat *catalog) Column(described *schema.Table, name string) int {
	t := cat.tables[described.ID]
	atHub := t.Column(name)
	if atHub >= 0 && t.fieldAt(atHub) != nil {
		return atHub
	}
	if atNode := cat.plan.Node.Table(t.ID); atNode != nil {
		if column := atNode.Column(name); column >= 0 {
			return t.ColumnByID(atNode.Columns[column].ID)
		}
	}
	if atHub >= 0 && t.Columns[atHub].Unusable == "" {
		return atHub // nodes lack the column, but the hub may require it
	}
	return -1
}
