package distribute

import (
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file has the work that takes all of a node's rows: refreshes, reloads and comparisons.

// needsSubset reports whether this cycle reads all of an incarnation's rows, to send or to compare them.
func needsSubset(i *ledger.Incarnation) bool {
	return i.Refreshing() || !i.Detached() && (i.NeedsDigests || len(i.Next.Reloads) > 0)
}

// readSubsets reads the rows of the recipients that need it, and readies the seeds.
func (d *Distribution) readSubsets() error {
	nodes := d.seedNodes()
	var readers []*recipient
	for _, r := range d.recipients {
		if needsSubset(r.incarnation) {
			readers = append(readers, r)
			nodes = append(nodes, r.incarnation.Node)
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	subsets, err := d.router.Subsets(nodes)
	if err != nil {
		return err
	}
	for _, r := range readers {
		if err := d.readSubset(subsets, r); err != nil {
			return err
		}
	}
	return d.prepareSeeds(subsets)
}

// readSubset gives a recipient a piece of its own with the rows that it is to get anew, and any digests.
func (d *Distribution) readSubset(subsets *routing.Subsets, r *recipient) error {
	i := r.incarnation
	isResent := resentRows(i)
	digesters := d.newDigesters(i)
	changedSums, err := d.sumsChangedSinceRestore(i)
	if err != nil {
		return err
	}
	r.kept, err = d.findKept(subsets, i)
	if err != nil {
		return err
	}
	own := d.outbox.newPiece(nil)
	own.recipients = []*recipient{r}
	rowIndex := 0
	err = subsets.Each(i.Node, func(t *plan.Table, key value.Key, c txfile.Change) error {
		hasChangedSum := changedSums[schema.Row{Table: t.ID, Key: key}]
		key, c = d.converter.convertRow(key, c)
		if i.NeedsDigests {
			digesters[t.ID].Add(key, c.Key, c.New)
		}
		if err := d.copier.add(c); err != nil {
			return err
		}
		if !isResent(t.ID, key) {
			return nil
		}
		own.highest.note(d.outbox.risingTables, &c)
		if hasChangedSum {
			r.changedSums = r.changedSums.With(rowIndex)
		} else if r.kept[t.ID].Covers(key) {
			return nil
		}
		rowIndex++
		return own.encoder.Write(c)
	})
	if err != nil {
		return err
	}
	r.digests = map[txfile.TableID]protocol.Digests{}
	for table, digester := range digesters {
		r.digests[table] = digester.Digests(0)
	}
	return own.encoder.Flush()
}

// resentRows returns a test for the rows that an incarnation gets anew: all in a refresh, or else those of its reloads.
func resentRows(i *ledger.Incarnation) func(txfile.TableID, value.Key) bool {
	reloads := map[txfile.TableID]func(value.Key) bool{}
	for _, reload := range i.Next.Reloads {
		reloads[reload.Table] = reload.Covers()
	}
	return func(table txfile.TableID, key value.Key) bool {
		covers := reloads[table]
		return i.NeedsRefresh || covers != nil && covers(key)
	}
}

// newDigesters returns a digester for each table if the incarnation's rows are to be compared, and otherwise none.
func (d *Distribution) newDigesters(i *ledger.Incarnation) map[txfile.TableID]*protocol.Digester {
	if !i.NeedsDigests {
		return nil
	}
	digesters := map[txfile.TableID]*protocol.Digester{}
	for _, t := range d.plan.Tables {
		digesters[t.ID] = &protocol.Digester{}
	}
	return digesters
}

// sumsChangedSinceRestore returns the rows whose sums have changed since the last cycle that the incarnation shares
// with the hub. It returns none unless the incarnation is to get the refresh that follows a restore of the hub.
func (d *Distribution) sumsChangedSinceRestore(i *ledger.Incarnation) (map[schema.Row]bool, error) {
	if !i.NeedsRefresh || i.Acked.Cycle() >= i.LostBefore || !i.Recovery.Accounted {
		return nil, nil
	}
	shared := i.Recovery.Parting.Shared
	if d.changedSums[shared] != nil {
		return d.changedSums[shared], nil
	}
	rows := map[schema.Row]bool{}
	for _, t := range d.plan.Tables {
		if len(t.Sums) == 0 {
			continue
		}
		if err := d.addChangedSums(rows, t.ID, shared); err != nil {
			return nil, err
		}
	}
	if d.changedSums == nil {
		d.changedSums = map[txfile.Cycle]map[schema.Row]bool{}
	}
	d.changedSums[shared] = rows
	return rows, nil
}

// addChangedSums adds the rows of a table whose sums have changed after a cycle, in stored cycles or in this one.
func (d *Distribution) addChangedSums(rows map[schema.Row]bool, table txfile.TableID, after txfile.Cycle) error {
	add := func(key value.Key, e history.Edit) {
		if len(e.Sums) > 0 {
			rows[schema.Row{Table: table, Key: key}] = true
		}
	}
	if err := d.ledger.History().Edits(table, false, after, d.state.Cycle, add); err != nil {
		return err
	}
	current := d.outbox.edits[table]
	if current == nil {
		return nil
	}
	return current.All.EachPart(func(part []byte) error {
		history.Unpack(part, d.cycle(), add)
		return nil
	})
}
