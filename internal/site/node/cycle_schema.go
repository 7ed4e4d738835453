package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// changeSchema takes the node to a schema. Rows that do not fit the schema come again with the
// same cycle. They are deleted first, as the hub's removals are, so that the node's
// own triggers see them go and its own columns keep their values.
func (p *postComms) changeSchema(to *schema.NodeSchema) error {
	from := p.node.schema
	if err := p.saveReplacedTables(to); err != nil {
		return err
	}
	if err := p.writer.removeFilter(); err != nil {
		return err
	}
	if err := p.findAddedColumns(to); err != nil {
		return err
	}
	if err := p.changeTables(to); err != nil {
		return err
	}
	if err := p.node.setSchema(to); err != nil {
		return err
	}
	if err := p.node.migrations.markFirstJournalsOwn(from); err != nil {
		return err
	}
	if err := p.writer.open(); err != nil {
		return err
	}
	if err := p.respellKeys(from); err != nil {
		return err
	}
	p.node.migrations.recordAltered(from)
	return nil
}

// changeTables changes the tables once if all rows fit. Otherwise it takes that back, deletes the
// rows that do not fit, and changes the tables again.
func (p *postComms) changeTables(to *schema.NodeSchema) error {
	from := p.node.schema
	if from.Version == 0 {
		if p.fill != nil {
			return p.fillTables()
		}
		from = nil
	}
	if err := p.db.Savepoint(); err != nil {
		return err
	}
	unfit, err := p.db.Reshape(from, to, p.node.state.Adopt)
	if err != nil {
		return err
	}
	if len(unfit) == 0 {
		return p.db.ReleaseSavepoint()
	}
	if p.survey != nil {
		return p.restartWithoutSurvey()
	}
	if err := p.db.RollbackSavepoint(); err != nil {
		return err
	}
	if err := p.writer.open(); err != nil {
		return err
	}
	if err := p.writer.replay(func() error { return p.removeUnfitRows(unfit) }); err != nil {
		return err
	}
	if err := p.writer.removeFilter(); err != nil {
		return err
	}
	_, err = p.db.Reshape(from, to, p.node.state.Adopt)
	return err
}

// removeUnfitRows deletes rows, and keeps what was attached to them for when the cycle brings them again.
func (p *postComms) removeUnfitRows(unfit store.UnfitRows) error {
	for _, sent := range p.node.schema.Tables {
		for _, key := range unfit[sent.ID] {
			t, err := p.writer.table(sent.ID)
			if err != nil {
				return err
			}
			own, err := p.writer.takeOut(t, key)
			if err != nil {
				return err
			}
			p.writer.arriving[t.Row(key)] = own
		}
	}
	return nil
}

// respellKeys gives rows their keys in the forms of a new schema, so that they stay the same
// rows, with all that the node has attached to them. Their other values come with the cycle.
func (p *postComms) respellKeys(from *schema.NodeSchema) error {
	for _, sent := range p.node.schema.Tables {
		old := from.Table(sent.ID)
		if old == nil || !keyChangesForm(old, sent) {
			continue
		}
		if err := p.writer.replay(func() error { return p.respellKeysOf(sent) }); err != nil {
			return err
		}
	}
	return p.saved.respell()
}

func keyChangesForm(old, t *schema.Table) bool {
	sameForm := func(was, is int) bool { return old.Columns[was].Form == t.Columns[is].Form }
	return !slices.EqualFunc(old.Key, t.Key, sameForm)
}

func (p *postComms) respellKeysOf(sent *schema.Table) error {
	t, err := p.writer.table(sent.ID)
	if err != nil {
		return err
	}
	var columns []txfile.ColumnID
	for _, column := range sent.Key {
		columns = append(columns, sent.Columns[column].ID)
	}
	var updates []txfile.Change
	err = p.writer.scanKeys(t, func(key []any) error {
		if respelled := keyInForms(p.node.schema, t.ID, key); !slices.EqualFunc(key, respelled, value.Same) {
			update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: key, Columns: columns, New: respelled}
			updates = append(updates, update)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, update := range updates {
		// Two spellings of one key, as in an adopted database, are left for the cycle to sort out.
		if err := p.writer.set(t, update); err != nil && !isUniqueViolation(err) {
			return err
		}
	}
	return nil
}

// keyInForms returns a key as a schema spells it.
func keyInForms(s *schema.NodeSchema, table txfile.TableID, key []any) []any {
	return s.InForms(txfile.Change{Table: table, Key: key}).Key
}
