package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/schema"
)

// This file sets survivors beside the hub's rows and their history.

// comparison is a survivor beside what the hub has of its row.
type comparison struct {
	*ledger.Survivor
	// table is nil if the hub lacks it, and row if it lacks that.
	table *table
	row   *row
	// edits are the row's since the histories surely parted.
	edits []history.Edit
}

// eachSurvivor visits the survivors of a table, a few at a time.
func (r *review) eachSurvivor(name string, onlyOpen bool, visit func(comparison) error) error {
	var after []byte
	for {
		some, err := r.ledger.Survivors().Page(name, after, onlyOpen)
		if err != nil || len(some) == 0 {
			return err
		}
		after = some[len(some)-1].Key()
		findings, err := r.compareWithHub(some)
		if err != nil {
			return err
		}
		for _, f := range findings {
			if err := visit(f); err != nil {
				return err
			}
		}
		if !r.session.commitIsDue() {
			continue
		}
		if err := r.session.Commit(); err != nil {
			return err
		}
		if err := r.session.begin(engine.ReadWrite); err != nil {
			return err
		}
	}
}

// compareWithHub reads the hub's rows and their edits.
func (r *review) compareWithHub(survivors []*ledger.Survivor) ([]comparison, error) {
	findings := make([]comparison, len(survivors))
	keys := map[*table][][]any{}
	for at, s := range survivors {
		s.Change = lostSchema{r.session.Plan, s.Names}.resolve(s.Change)
		findings[at].Survivor = s
		if t := r.catalog.tables[s.Change.Table]; t != nil && len(s.Change.Key) == len(t.Key) {
			findings[at].table, keys[t] = t, append(keys[t], s.Change.Key)
		}
	}
	for t, keys := range keys {
		rows, err := r.readRows(t, keys)
		if err != nil {
			return nil, err
		}
		recent, err := r.session.router.Undistributed(t.Table, keys)
		if err != nil {
			return nil, err
		}
		for at := range findings {
			f := &findings[at]
			if f.table != t {
				continue
			}
			f.row = rows[t.Row(f.Change.Key)]
			f.edits, err = r.session.editsAfter(t, f.Change.Key, f.Branch.Shared, recent)
			if err != nil {
				return nil, err
			}
		}
	}
	return findings, nil
}

func (r *review) readRows(t *table, keys [][]any) (map[schema.Row]*row, error) {
	var columns []int
	for _, id := range t.columnIDs() {
		columns = append(columns, t.ColumnByID(id))
	}
	rows := map[schema.Row]*row{}
	selection := engine.Selection{Table: t.Table.Table, Columns: columns, By: t.Key, Values: keys}
	return rows, r.ledger.Tx.Select(selection, func(selected []any) error {
		found := t.rowFrom(columns, selected)
		rows[t.Row(found.pick(t.Key))] = found
		return nil
	})
}
