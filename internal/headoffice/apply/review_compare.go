package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/schema"
)

// This file sets survivors beside the hub's rows and their history.

// comparedSurvivor is a survivor with what the hub has of its row.
type comparedSurvivor struct {
	*ledger.Survivor
	// table is nil if the hub lacks the survivor's table.
	table *table
	// row is nil if the hub has no row with the survivor's key.
	row *row
	// edits has the edits under that key after the last cycle that both histories surely share.
	edits []history.Edit
	// doubt says what is uncertain because other pasts had the row too, or is "".
	doubt string
}

// survivorScope says which survivors to visit.
type survivorScope int

const (
	allSurvivors survivorScope = iota
	openSurvivors
)

// eachSurvivor visits, for each row of a table, the copy that its last reject was made for, or else the latest copy.
func (r *review) eachSurvivor(table string, visit func(comparedSurvivor) error) error {
	return r.eachRow(table, allSurvivors, func(copies rowCopies) error { return visit(copies.current()) })
}

// eachRow visits the copies of a table's rows. It reads them a page at a time, and may commit between pages.
func (r *review) eachRow(table string, scope survivorScope, visit func(rowCopies) error) error {
	var after []byte
	for {
		page, err := r.ledger.Survivors().Page(table, after, scope == openSurvivors)
		if err != nil || len(page) == 0 {
			return err
		}
		after = page[len(page)-1].Row
		compared, err := r.compareWithHub(page)
		if err != nil {
			return err
		}
		for _, copies := range groupByRow(compared) {
			if err := visit(copies); err != nil {
				return err
			}
		}
		if err := r.commitIfDue(); err != nil {
			return err
		}
	}
}

// commitIfDue goes on in a new transaction, if the open transaction has lasted long enough.
func (r *review) commitIfDue() error {
	if !r.session.commitIsDue() {
		return nil
	}
	if err := r.session.Commit(); err != nil {
		return err
	}
	return r.session.begin(engine.ReadWrite)
}

// compareWithHub reads the hub's rows of some survivors, and the edits of those rows.
func (r *review) compareWithHub(survivors []*ledger.Survivor) ([]comparedSurvivor, error) {
	compared := make([]comparedSurvivor, len(survivors))
	keysByTable := map[*table][][]any{}
	for at, s := range survivors {
		s.Change = lostSchema{r.session.Plan, s.Names}.resolve(s.Change)
		compared[at].Survivor = s
		if t := r.catalog.tables[s.Change.Table]; t != nil && len(s.Change.Key) == len(t.Key) {
			compared[at].table = t
			keysByTable[t] = append(keysByTable[t], s.Change.Key)
		}
	}
	for t, keys := range keysByTable {
		rows, err := r.readRows(t, keys)
		if err != nil {
			return nil, err
		}
		recent, err := r.session.router.Undistributed(t.Table, keys)
		if err != nil {
			return nil, err
		}
		for at := range compared {
			s := &compared[at]
			if s.table != t {
				continue
			}
			s.row = rows[t.Row(s.Change.Key)]
			s.edits, err = r.session.editsAfter(t, s.Change.Key, s.Parting.Shared, recent)
			if err != nil {
				return nil, err
			}
		}
	}
	return compared, nil
}

// readRows returns the hub's rows with the given keys, in all the columns that can be read.
func (r *review) readRows(t *table, keys [][]any) (map[schema.Row]*row, error) {
	var columns []int
	for _, id := range t.columnIDs() {
		columns = append(columns, t.ColumnByID(id))
	}
	rows := map[schema.Row]*row{}
	selection := engine.Selection{Table: t.Table.Table, Columns: columns, By: t.Key, Values: keys}
	err := r.ledger.Tx.Select(selection, func(selected []any) error {
		found := t.rowFrom(columns, selected)
		rows[t.Row(found.pick(t.Key))] = found
		return nil
	})
	return rows, err
}
