package node

import (
	"fmt"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
)

// reshape takes the node to a schema. Rows that do not fit it come again with the
// same cycle. They are deleted first, as the hub's removals are, so that the node's
// own triggers see them go and its own columns keep their values.
func (p *postComms) reshape(to *schema.Node) error {
	from := p.schema
	err := steps.Run(
		func() error { return p.leaveTables(to) },
		p.tables.unfence,
		func() error { return p.findLacking(to) },
		func() error { return p.changeTables(to) },
		func() error { return p.adoptSchema(to) },
		func() error { return p.noteFirstJournals(from) },
		p.tables.open,
		func() error { return p.respellKeys(from) },
	)
	if err != nil {
		return fmt.Errorf("change to schema version %d: %w", to.Version, err)
	}
	p.noteAltered(from)
	return nil
}

// changeTables changes them once if all rows fit. Else it takes that back, deletes the
// misfits, and changes them again.
func (p *postComms) changeTables(to *schema.Node) error {
	from := p.schema
	if from.Version == 0 {
		from = nil
	}
	var misfits store.UnfitRows
	change := func() (err error) {
		misfits, err = p.db.Reshape(from, to, p.state.Adopt)
		return err
	}
	if err := steps.Run(p.db.Savepoint, change); err != nil {
		return err
	}
	if len(misfits) == 0 {
		return p.db.ReleaseSavepoint()
	}
	remove := func() error { return p.tables.replay(func() error { return p.removeMisfits(misfits) }) }
	return steps.Run(p.db.RollbackSavepoint, p.tables.open, remove, p.tables.unfence, change)
}

func (p *postComms) removeMisfits(misfits store.UnfitRows) error {
	for _, sent := range p.schema.Tables {
		for _, key := range misfits[sent.ID] {
			t, err := p.tables.table(sent.ID)
			if err != nil {
				return err
			}
			own, err := p.tables.takeOut(t, key)
			if err != nil {
				return err
			}
			p.tables.arriving[t.Row(key)] = own
		}
	}
	return nil
}
