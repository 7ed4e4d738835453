package nodedb

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// ScanKeys implements store.Rows.
func (d *DB) ScanKeys(t *schema.Table, each engine.Each) error {
	local, _, err := d.LocalTable(t)
	if err != nil {
		return err
	}
	order, err := d.storedOrder(t.Name)
	if err != nil {
		return err
	}
	if order.columns == nil {
		return d.conn.Select(engine.Selection{Table: local, Columns: local.Key}, each)
	}
	var key []string
	for _, name := range local.Names(local.Key) {
		key = append(key, "t."+sqlite.Quote(name))
	}
	place := strings.Join(order.columns, ", ")
	start := fmt.Sprintf("SELECT %s, %s FROM main.%s AS t", place, strings.Join(key, ", "), sqlite.Quote(t.Name))
	after := fmt.Sprintf(" WHERE (%s) > (%s)", place, order.collated(func(string) string { return "?" }))
	end := " ORDER BY " + order.collated(func(column string) string { return column })

	batch, more, err := d.readBatch(start+end, nil)
	for ; err == nil; batch, more, err = d.readBatch(start+after+end, batch[len(batch)-1][:len(order.columns)]) {
		for _, row := range batch {
			if err := each(row[len(order.columns):]); err != nil {
				return err
			}
		}
		if !more {
			return nil
		}
	}
	return err
}

// rowOrder is the order in which a table, called t, stores its rows.
type rowOrder struct {
	// columns is nil if the table's own columns hide its rowid.
	columns    []string
	collations []string
}

func (d *DB) storedOrder(table string) (order rowOrder, err error) {
	t, err := d.describe(table)
	if err != nil {
		return rowOrder{}, err
	}
	if rowid := sqlite.RowIDName(t); rowid != "" {
		return rowOrder{columns: []string{"t." + rowid}, collations: []string{""}}, nil
	}
	if !t.WithoutRowID {
		return rowOrder{}, nil
	}
	for _, column := range t.Key {
		order.columns = append(order.columns, "t."+sqlite.Quote(t.Columns[column].Name))
		order.collations = append(order.collations, sqlite.Collate(t.Columns[column].Collation))
	}
	return order, nil
}

// collated lists a term for each column, with that column's collation.
func (o rowOrder) collated(term func(column string) string) string {
	var terms []string
	for i, column := range o.columns {
		terms = append(terms, term(column)+o.collations[i])
	}
	return strings.Join(terms, ", ")
}
