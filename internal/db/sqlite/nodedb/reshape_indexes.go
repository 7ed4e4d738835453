package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// indexesOf returns the index of t's undeclared key, if it has one, and its named indexes.
func indexesOf(t *schema.Table) (indexes []object) {
	if t.KeyUndeclared {
		indexes = append(indexes, object{name: keyIndexName(t)})
	}
	for _, index := range t.Indexes {
		if index.Name != "" {
			indexes = append(indexes, object{name: index.Name})
		}
	}
	for i, sql := range sqlite.CreateIndexes(t) {
		indexes[i] = object{"index", indexes[i].name, t.Name, sql}
	}
	return indexes
}

// keptIndexes returns the names of the indexes of a table that stay as they are.
func (r *schemaChange) keptIndexes(t *schema.Table) map[string]bool {
	kept := map[string]bool{}
	if before, after := r.from.Table(t.ID), r.to.Table(t.ID); before != nil && after != nil {
		old := indexesOf(namedByIDs(r.from, before))
		for _, index := range indexesOf(namedByIDs(r.to, after)) {
			kept[index.name] = slices.Contains(old, index)
		}
	}
	return kept
}

// dropIndexes drops the old schema's indexes that go or change.
func (r *schemaChange) dropIndexes() error {
	for _, old := range r.from.Tables {
		kept := r.keptIndexes(old)
		for _, index := range indexesOf(old) {
			if !kept[index.name] {
				if err := r.d.drop(index); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// createIndexes creates the new schema's indexes that the node lacks.
func (r *schemaChange) createIndexes() error {
	for _, t := range r.to.Tables {
		kept := r.keptIndexes(t)
		for _, index := range indexesOf(t) {
			if err := r.createIndex(t, index, kept[index.name]); err != nil {
				return fmt.Errorf("create index %s: %w", index.name, err)
			}
		}
	}
	return nil
}

// createIndex creates an index of t, unless the node has it. kept says that the old schema had it too.
// If rows of a table that was there before are duplicates by the index, a rebuild drops them.
func (r *schemaChange) createIndex(t *schema.Table, index object, kept bool) error {
	existing, taken, err := r.d.lookup("index", index.name)
	if err != nil {
		return err
	}
	onSameTable := existing.kind == "index" && sqlite.SameName(existing.table, t.Name)
	if taken && (kept || r.adopt && onSameTable || strings.TrimSpace(existing.sql) == index.sql) {
		return nil
	}
	if onSameTable { // the node's own migration has made it, with other SQL
		if err := r.d.drop(existing); err != nil {
			return err
		}
	}
	if err := r.freeName("index", index.name); err != nil {
		return err
	}
	err = r.d.conn.Script(index.sql)
	if !isDataRefusal(err) {
		return err
	}
	if r.from.Table(t.ID) != nil {
		return r.rebuild(t, t)
	}
	if r.adopt {
		return schemaError("rows of table %s are duplicates by the hub's rules (%w); delete or change them",
			t.Name, err)
	}
	return err
}

// createBlobGuards creates the indexes against blob writes while the tables are empty. They hold no
// row, but creating one reads the whole table.
func (r *schemaChange) createBlobGuards() error {
	for _, t := range r.to.Tables {
		guard := blobGuard(t, t)
		if guard.sql == "" {
			continue
		}
		if err := r.d.conn.Script(guard.sql); err != nil {
			return err
		}
	}
	return nil
}
