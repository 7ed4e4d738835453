package ledger

import (
	"bytes"
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/merge"
	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/txfile"
)

// sumsTable has the values that `add` columns had where an epoch branched off. History has no
// values, so only these tell what the lost hub added to a sum from what the new one has.
const sumsTable = `
CREATE TABLE satchel_sums (epoch BIGINT NOT NULL, tbl BIGINT NOT NULL, part BIGINT NOT NULL, cycle BIGINT NOT NULL,
  content BLOB NOT NULL, PRIMARY KEY (epoch, tbl, part));
`

// rowsPerPart bounds a row of that table.
const rowsPerPart = 4096

// SaveSums records the sums as of a branch's Shared cycle, which must be the last. It leaves
// out the tables that have been written since.
func (l Ledger) SaveSums(p *plan.Plan, b Branch) error {
	for _, t := range p.Tables {
		if err := l.saveSumsOf(t, b); err != nil {
			return err
		}
	}
	written, err := l.Logged(p.Capture())
	if err != nil {
		return err
	}
	for _, id := range written {
		err := l.Post("DELETE FROM satchel_sums WHERE epoch = ? AND tbl = ?", int64(b.Epoch.Number()), int64(id))
		if err != nil {
			return err
		}
	}
	return nil
}

func (l Ledger) saveSumsOf(t *plan.Table, b Branch) error {
	selection := engine.Selection{Table: t.Table, Columns: slices.Clone(t.Key)}
	var ids []txfile.ColumnID
	for _, f := range t.Fields {
		if f.Merge.Rule == merge.Add && f.Column >= 0 {
			selection.Columns = append(selection.Columns, f.Column)
			ids = append(ids, f.ID)
		}
	}
	if len(ids) == 0 || len(t.Rules) == 0 {
		return nil
	}
	var rows []txfile.Change
	part := 0
	flush := func() error {
		content, err := encodeChanges(rows...)
		if err != nil {
			return err
		}
		rows = nil
		part++
		return l.Post("INSERT INTO satchel_sums (epoch, tbl, part, cycle, content) VALUES (?, ?, ?, ?, ?)",
			int64(b.Epoch.Number()), int64(t.ID), part, b.Shared, content)
	}
	err := l.Select(selection, func(row []any) error {
		row = slices.Clone(row)
		key, sums := row[:len(t.Key)], row[len(t.Key):]
		rows = append(rows, txfile.Change{Op: txfile.Insert, Table: t.ID, Key: key, Columns: ids, New: sums})
		if len(rows) < rowsPerPart {
			return nil
		}
		return flush()
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	return flush()
}

// SumsAt gives a table's sums at a branch, as inserts, if SaveSums has recorded them.
func (l Ledger) SumsAt(b Branch, table txfile.TableID, each func(txfile.Change) error) error {
	return l.Query("SELECT content FROM satchel_sums WHERE epoch = ? AND tbl = ? AND cycle = ?", func(row []any) error {
		return txfile.Each(txfile.Read(bytes.NewReader(row[0].([]byte))), each)
	}, int64(b.Epoch.Number()), int64(table), b.Shared)
}

// purgeSums drops those of branches that history no longer reaches.
func (l Ledger) purgeSums(horizon uint64) error {
	return l.Post("DELETE FROM satchel_sums WHERE cycle < ?", horizon)
}
