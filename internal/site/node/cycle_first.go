package node

import (
	"cmp"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// This file writes the first rows of a node that joins. It does so in bulk, as Create does, since there is
// nothing to compare them with.

// firstFill is a download whose rows are all written with its tables.
type firstFill struct {
	download *download
	// endsChain is set if no later download can outdate the checksums that the fill makes.
	endsChain bool
	// rest is what is left to do of the download: nothing.
	rest *remainder
}

// errNotPlainRows says that a first refresh has changes which must be applied one by one.
var errNotPlainRows = errors.New("the refresh has more than whole rows")

// fillBatchBytes is about how many bytes of rows are inserted at once, counting fillRowOverhead for each row.
const (
	fillBatchBytes  = 256 << 10
	fillRowOverhead = 128
)

// planFill returns a fill if a chain starts with the node's first tables, and no trigger can see their rows come.
func (p *postComms) planFill(chain []*download) *firstFill {
	s, d := p.node.state, chain[0]
	control := &d.control
	isNew := p.node.schema.Version == 0 && !s.Adopt && !s.Lapsed && p.net == nil
	isPlain := control.Refresh && len(control.Reloads)+len(control.Kept) == 0
	if !isNew || !isPlain || control.Schema == nil || control.Schema.SQL != "" || p.exclusions.noFill {
		return nil
	}
	rest := &remainder{changes: spool.NewChanges(), unsent: newRowList()}
	return &firstFill{download: d, endsChain: len(chain) == 1, rest: rest}
}

// fillTables makes the first tables, with their rows and checksums. If a row does not go in as it is,
// post-comms starts again without a fill.
func (p *postComms) fillTables() error {
	d := p.fill.download
	p.rebuildSums = !p.fill.endsChain
	err := p.db.Fill(d.control.Schema, func() error {
		var readErr error
		rows := func(yield func([]txfile.Change) bool) { readErr = p.eachBatchOfRows(d, yield) }
		fillErr := fill(p.db, Seed{Control: d.control, Rows: rows})
		return cmp.Or(fillErr, readErr)
	})
	if isRefusal(err) || errors.Is(err, errNotPlainRows) {
		p.exclusions.noFill = true
		return errRestart
	}
	return err
}

// eachBatchOfRows gives a download's rows in batches, each of one table, until yield returns false.
func (p *postComms) eachBatchOfRows(d *download, yield func([]txfile.Change) bool) error {
	var batch []txfile.Change
	size := 0
	flush := func() error {
		if len(batch) > 0 && !yield(batch) {
			return errNotPlainRows // the error of the fill comes first
		}
		batch, size = batch[:0], 0
		return p.ctx.Err()
	}
	err := p.node.inbox.eachChange(d, func(c txfile.Change) error {
		t := d.control.Schema.Table(c.Table)
		if c.Op != txfile.Copy || t == nil || len(c.Key) != len(t.Key) {
			return errNotPlainRows
		}
		fits := len(batch) > 0 && c.Table == batch[0].Table && slices.Equal(c.Columns, batch[0].Columns)
		if !fits || size >= fillBatchBytes {
			if err := flush(); err != nil {
				return err
			}
			if slices.ContainsFunc(c.Columns, func(id txfile.ColumnID) bool { return t.ColumnByID(id) < 0 }) {
				return errNotPlainRows
			}
			p.writer.wrote[t.Name] = true
		}
		batch = append(batch, c)
		size += fillRowOverhead + value.Size(c.New)
		p.fill.rest.settled++
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
