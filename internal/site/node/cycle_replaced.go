package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// replacedTable has the node's own values from a table that is no longer sent.
type replacedTable struct {
	old *schema.Table
	// successor is the new table that takes the old table's name, or 0.
	successor txfile.TableID
	rows      []*store.OwnData
}

// saveReplacedTables takes the node's own values out of the tables that a new schema lacks.
func (p *postComms) saveReplacedTables(to *schema.NodeSchema) error {
	for _, old := range p.node.schema.Tables {
		if to.Table(old.ID) != nil {
			continue
		}
		if err := p.saveReplacedTable(old, store.Successor(p.node.schema, to, old)); err != nil {
			return err
		}
	}
	return nil
}

// saveReplacedTable saves one table's values. A successor keeps the old table's triggers, so
// those must see the rows go. successor may be nil.
func (p *postComms) saveReplacedTable(old, successor *schema.Table) error {
	t, err := p.writer.table(old.ID)
	if err != nil {
		return err
	}
	replaced := replacedTable{old: old}
	if successor != nil {
		replaced.successor = successor.ID
	}
	take := p.writer.readOwnValues
	if successor != nil && t.triggered {
		take = p.writer.takeOut
	} else if len(t.own) == 0 {
		return nil
	}
	var keys [][]any
	err = p.writer.scanKeys(t, func(key []any) error {
		keys = append(keys, key)
		return nil
	})
	if err != nil {
		return err
	}
	for _, key := range keys {
		p.writer.takenBack[t.Row(key)] = true // no trigger may refuse
		own, err := take(t, key)
		if err != nil {
			return err
		}
		replaced.rows = append(replaced.rows, own)
	}
	p.replaced = append(p.replaced, replaced)
	return nil
}

// restoreReplacedTables gives the saved values to the successors' rows that have the values of the
// old keys, where there is just one such row. It copies the rest to satchel_overwritten.
func (p *postComms) restoreReplacedTables() error {
	for _, replaced := range p.replaced {
		successor, err := p.writer.table(replaced.successor)
		if err != nil {
			return err
		}
		keys, err := p.keysByOldKey(successor, replaced.old)
		if err != nil {
			return err
		}
		for _, own := range replaced.rows {
			matches := keys[replaced.old.Row(own.Key).Key]
			if err := p.restoreReplacedRow(successor, matches, replaced.old, own); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *postComms) restoreReplacedRow(t *localTable, matches [][]any, old *schema.Table, own *store.OwnData) error {
	if len(matches) != 1 {
		return p.writer.copyOwn(old.Name, own.Key, own)
	}
	if err := p.writer.setOwnOrCopy(t, matches[0], own); err != nil {
		return err
	}
	return p.writer.copyReferrers(own.Gone())
}

// keysByOldKey returns the keys of a successor's rows, by their values in the columns of the old table's key.
// successor may be nil.
func (p *postComms) keysByOldKey(successor *localTable, old *schema.Table) (map[value.Key][][]any, error) {
	keys := map[value.Key][][]any{}
	if successor == nil {
		return keys, nil
	}
	columns := slices.Clone(successor.Key)
	for _, name := range old.Names(old.Key) {
		columns = append(columns, successor.Column(name))
	}
	if slices.Contains(columns, -1) {
		return keys, nil
	}
	err := p.db.Select(engine.Selection{Table: successor.Table, Columns: columns}, func(row []any) error {
		oldKey := old.Row(row[len(successor.Key):]).Key
		keys[oldKey] = append(keys[oldKey], row[:len(successor.Key)])
		return nil
	})
	return keys, err
}
