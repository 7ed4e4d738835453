package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// replacedTable has the own values from a table that is no longer sent, for its heir, if any.
type replacedTable struct {
	old  *schema.Table
	heir txfile.TableID
	rows []*store.OwnData
}

// leaveTables takes the node's own values out of the tables that a new schema lacks. Where one
// has an heir, which keeps its triggers, these see its rows go.
func (p *postComms) leaveTables(to *schema.Node) error {
	for _, old := range p.schema.Tables {
		if to.Table(old.ID) != nil {
			continue
		}
		t, err := p.tables.table(old.ID)
		if err != nil {
			return err
		}
		replaced, take := replacedTable{old: old}, p.tables.ownValues
		if heir := store.Successor(p.schema, to, old); heir != nil {
			replaced.heir = heir.ID
			if t.triggered {
				take = p.tables.takeOut
			}
		}
		if len(t.own) == 0 && (!t.triggered || replaced.heir == 0) {
			continue
		}
		var keys [][]any
		if err := p.tables.scan(t, false, func(key []any) error {
			keys = append(keys, key)
			return nil
		}); err != nil {
			return err
		}
		for _, key := range keys {
			p.tables.takenBack[t.Row(key)] = true // no trigger may refuse
			own, err := take(t, key)
			if err != nil {
				return err
			}
			replaced.rows = append(replaced.rows, own)
		}
		p.replaced = append(p.replaced, replaced)
	}
	return nil
}

// followTables gives those values to the heirs' rows that have their old keys' values, where
// there is just one, and copies the rest.
func (p *postComms) followTables() error {
	for _, replaced := range p.replaced {
		heir, err := p.tables.table(replaced.heir)
		if err != nil {
			return err
		}
		keys, err := p.keysByOldKey(heir, replaced.old)
		if err != nil {
			return err
		}
		for _, own := range replaced.rows {
			if err := p.inherit(heir, keys[replaced.old.Row(own.Key).Key], replaced.old, own); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *postComms) inherit(heir *table, keys [][]any, old *schema.Table, own *store.OwnData) error {
	if len(keys) != 1 {
		return p.tables.copyOwn(old.Name, own.Key, own)
	}
	if err := p.tables.setOwnOrCopy(heir, keys[0], own); err != nil {
		return err
	}
	return p.tables.copyReferrers(own.Gone())
}

func (p *postComms) keysByOldKey(heir *table, old *schema.Table) (map[value.Key][][]any, error) {
	keys := map[value.Key][][]any{}
	if heir == nil {
		return keys, nil
	}
	columns := slices.Clone(heir.Key)
	for _, name := range old.Names(old.Key) {
		columns = append(columns, heir.Column(name))
	}
	if slices.Contains(columns, -1) {
		return keys, nil
	}
	err := p.db.Select(engine.Selection{Table: heir.Table, Columns: columns}, func(row []any) error {
		was := old.Row(row[len(heir.Key):]).Key
		keys[was] = append(keys[was], row[:len(heir.Key)])
		return nil
	})
	return keys, err
}
