package node

import (
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// At a branch, the hub half's triggers log all that post-comms writes. Most of that is pending work, which is taken
// back and then comes again. The nodes below must not take it for changes from above: their work would clash with it.
// So the log keeps only the net change of each row.

// netChanges follows the rows that one post-comms writes at a branch. Its methods do nothing on a nil receiver.
type netChanges struct {
	post *postComms
	log  store.HubLog
	// from is the node's cycle before post-comms.
	from txfile.Cycle
	seed maphash.Seed
	// takenBack has the rows that pending work had written.
	takenBack map[schema.Row]*rowBefore
	// ended has the rows that the hub above has deleted, or given other keys.
	ended map[schema.Row]bool
}

// rowBefore describes a row as it was before post-comms.
type rowBefore struct {
	key []any
	// hashes has a hash of the value of each of fields. It is nil if there was no such row.
	hashes []uint64
	fields []txfile.ColumnID
	// madeBy is the pending transaction that gave the row its key, or 0.
	madeBy txfile.TxNumber
	// written has the columns that pending work had written, and sent those that the hub's updates have named.
	written, sent []txfile.ColumnID
}

// openNetChanges returns nil unless the node is a branch.
func openNetChanges(p *postComms) (*netChanges, error) {
	log, err := p.db.OpenHubLog()
	if err != nil || log == nil {
		return nil, err
	}
	return &netChanges{
		post: p, log: log, from: p.node.state.cycle(), seed: maphash.MakeSeed(),
		takenBack: map[schema.Row]*rowBefore{}, ended: map[schema.Row]bool{},
	}, nil
}

// noteTakingBack comes before a change of a transaction is taken back. key is the key that the change left its row.
func (n *netChanges) noteTakingBack(t *localTable, tx txfile.TxNumber, c txfile.Change, key []any) error {
	if n == nil {
		return nil
	}
	if _, err := n.remember(t, c.Key); err != nil {
		return err
	}
	before, err := n.remember(t, key)
	if err != nil {
		return err
	}
	if before.madeBy == 0 && t.Writes(c, t.Key) {
		before.madeBy = tx
	}
	before.written = withColumns(before.written, c.Columns)
	return nil
}

func withColumns(columns, further []txfile.ColumnID) []txfile.ColumnID {
	for _, id := range further {
		if !slices.Contains(columns, id) {
			columns = append(columns, id)
		}
	}
	return columns
}

// remember returns a row as it was when it was first asked for.
func (n *netChanges) remember(t *localTable, key []any) (*rowBefore, error) {
	if before := n.takenBack[t.Row(key)]; before != nil {
		return before, nil
	}
	row, there, err := n.post.writer.readWhole(t, key)
	if err != nil {
		return nil, err
	}
	before := &rowBefore{key: key, fields: t.fields}
	if there {
		before.key = row.Key
		before.hashes = make([]uint64, len(row.New))
		for i, v := range row.New {
			before.hashes[i] = n.hash(v)
		}
	}
	n.takenBack[t.Row(key)] = before
	return before, nil
}

func (n *netChanges) hash(v any) uint64 {
	if blob, isBlob := v.([]byte); isBlob {
		return maphash.Bytes(n.seed, blob)
	}
	return maphash.Comparable(n.seed, v) ^ maphash.Comparable(n.seed, reflect.TypeOf(v))
}

// noteSent takes one of the hub's changes.
func (n *netChanges) noteSent(t *localTable, c txfile.Change) {
	switch {
	case n == nil:
	case c.Op == txfile.Delete && protocol.RemovalOf(c) != protocol.Left:
		n.ended[t.Row(c.Key)] = true
	case c.Op == txfile.Update:
		if before := n.takenBack[t.Row(c.Key)]; before != nil {
			before.sent = withColumns(before.sent, c.Columns)
		}
	}
}

// finish follows the last write of post-comms, and rewrites the log.
func (n *netChanges) finish() error {
	if n == nil {
		return nil
	}
	fallen, err := n.findFallen()
	if err != nil {
		return err
	}
	net := map[schema.Row]store.NetChange{}
	tables := map[txfile.TableID]bool{}
	for row := range n.ended {
		net[row] = store.NetChange{Replaced: true}
		tables[row.Table] = true
	}
	for row, before := range n.takenBack {
		change, known, err := n.netOf(row, before, n.ended[row] || fallen[before.madeBy])
		if err != nil {
			return err
		}
		if known {
			net[row] = change
			tables[row.Table] = true
		}
	}
	for _, t := range n.post.node.schema.Tables {
		if !tables[t.ID] {
			continue
		}
		if err := n.log.Rewrite(t, net); err != nil {
			return err
		}
	}
	return n.log.Close()
}

// findFallen returns the transactions that are no longer in the tables. It adds to ended the rows that were
// renumbered.
func (n *netChanges) findFallen() (map[txfile.TxNumber]bool, error) {
	p := n.post
	keys, err := p.db.NewKeysAfter(n.from)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if t := p.node.schema.Table(key.Table); t != nil && len(t.Key) == 1 {
			n.ended[t.Row([]any{key.Old})] = true
		}
	}
	rejected, err := p.db.RejectedSpans(n.from + 1)
	if err != nil {
		return nil, err
	}
	fallen := map[txfile.TxNumber]bool{}
	for tx, spans := range rejected {
		fallen[tx] = slices.ContainsFunc(spans, func(s store.RejectedSpan) bool { return s.State != rejects.Applied })
	}
	for _, tx := range p.leftOut {
		fallen[tx] = true
	}
	return fallen, nil
}

// netOf returns the net change of a row that was taken back. It is not known, and so stays as it was logged, for a row
// that has come or gone. mayBeAnother is set if a row that has the key now need not be the one that had it.
func (n *netChanges) netOf(row schema.Row, before *rowBefore, mayBeAnother bool) (store.NetChange, bool, error) {
	t, err := n.post.writer.table(row.Table)
	if err != nil || t == nil {
		return store.NetChange{}, false, err
	}
	now, there, err := n.post.writer.readWhole(t, before.key)
	wasThere := before.hashes != nil
	switch {
	case err != nil || there != wasThere:
		return store.NetChange{}, false, err
	case !there:
		return store.NetChange{}, true, nil
	case mayBeAnother:
		return store.NetChange{Replaced: true}, true, nil
	case !slices.EqualFunc(before.key, now.Key, value.Same): // the key is spelled anew
		return store.NetChange{}, false, nil
	}
	return store.NetChange{Columns: n.changedColumns(t, before, now)}, true, nil
}

// changedColumns returns the columns of a row that have another value, or that others have written above.
func (n *netChanges) changedColumns(t *localTable, before *rowBefore, now txfile.Change) (changed []txfile.ColumnID) {
	for i, id := range now.Columns {
		was := slices.Index(before.fields, id)
		byOthers := slices.Contains(before.sent, id) && !slices.Contains(before.written, id)
		if byOthers || was < 0 || before.hashes[was] != n.hash(now.New[i]) {
			changed = append(changed, id)
		}
	}
	for _, c := range t.sent.Columns {
		if c.Generated && changed != nil {
			changed = append(changed, c.ID)
		}
	}
	return changed
}
