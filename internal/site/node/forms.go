package node

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// respellKeys gives rows their keys in the forms of a new schema, so that they stay the same
// rows, with all that the node has attached to them. Their other values come with the cycle.
func (p *postComms) respellKeys(from *schema.Node) error {
	for _, sent := range p.schema.Tables {
		old := from.Table(sent.ID)
		if old == nil || !keyChangesForm(old, sent) {
			continue
		}
		if err := p.tables.replay(func() error { return p.respellKeysOf(sent) }); err != nil {
			return err
		}
	}
	return p.own.respell()
}

func keyChangesForm(old, t *schema.Table) bool {
	return !slices.EqualFunc(old.Key, t.Key, func(was, is int) bool { return old.Columns[was].Form == t.Columns[is].Form })
}

func (p *postComms) respellKeysOf(sent *schema.Table) error {
	t, err := p.tables.table(sent.ID)
	if err != nil {
		return err
	}
	var columns []txfile.ColumnID
	for _, column := range sent.Key {
		columns = append(columns, sent.Columns[column].ID)
	}
	var updates []txfile.Change
	err = p.tables.scan(t, false, func(key []any) error {
		if now := p.keyInForms(t.ID, key); !slices.EqualFunc(key, now, value.Same) {
			updates = append(updates, txfile.Change{Op: txfile.Update, Table: t.ID, Key: key, Columns: columns, New: now})
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, update := range updates {
		// Two spellings of one key, as in an adopted database, are left for the cycle to sort out.
		if err := p.tables.set(t, update); err != nil && !clashes(err) {
			return err
		}
	}
	return nil
}

func (n *Node) keyInForms(table txfile.TableID, key []any) []any {
	return n.schema.InForms(txfile.Change{Table: table, Key: key}).Key
}

// respell files each entry under its key in the schema's forms.
func (k *keeper) respell() error {
	var all []*store.SavedRow
	for _, rows := range k.byTx {
		all = slices.AppendSeq(all, maps.Values(rows))
	}
	clear(k.byTx)
	for _, kept := range all {
		key := k.keyInForms(kept.Table, kept.Key)
		unchanged := slices.EqualFunc(key, kept.Key, value.Same)
		kept.Key = key
		k.index(kept)
		if unchanged {
			continue
		}
		if err := k.db.UpdateSavedRow(kept); err != nil {
			return err
		}
	}
	return nil
}
