package node

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// leases keeps the blocks of keys that the hub has leased to a node. Package sequence makes the decisions.
type leases struct{ node *Node }

// Reserve takes count keys of a table, which are never given again. If there are
// too few, it takes none, and the next sync asks for enough.
func (n *Node) Reserve(ctx context.Context, table string, count int64) (taken []sequence.Block, err error) {
	if count < 1 {
		return nil, fmt.Errorf("cannot reserve %d keys; ask for at least 1", count)
	}
	// A shortage does not fail the transaction, which must record the need.
	var shortage error
	err = n.update(ctx, "node keys", func() error {
		t, err := n.leases.tableNamed(table)
		if err != nil {
			return err
		}
		blocks, err := n.leases.freeBlocks(t)
		if err != nil {
			return err
		}
		var left []sequence.Block
		taken, left, err = sequence.Take(blocks, count)
		if err != nil {
			n.leases.usage(t.ID).Lacked(count)
			shortage = fmt.Errorf("%w for %s; the next sync asks the hub for more", err, t.Name)
			return nil
		}
		if err := n.leases.replaceBlocks(t, left); err != nil {
			return err
		}
		return n.db.PassCounter(t, taken[len(taken)-1].Stop)
	})
	if err := errors.Join(err, shortage); err != nil {
		return nil, err
	}
	return taken, nil
}

// AddRisingBlocks gives rising blocks to a database that Create has written.
func AddRisingBlocks(ctx context.Context, path string, blocks []protocol.RisingBlock, options Options) error {
	n, err := Open(path, options)
	if err != nil {
		return err
	}
	err = n.update(ctx, "node keys", func() error {
		if err := n.leases.add(&protocol.Down{RisingBlocks: blocks}); err != nil {
			return err
		}
		if err := n.leases.skipTakenKeys(); err != nil {
			return err
		}
		return n.db.SetVerified()
	})
	return errors.Join(err, n.Close())
}

// tableNamed returns the leased table of that name, or an error that lists the leased tables.
func (l leases) tableNamed(name string) (*schema.Table, error) {
	s := l.node.schema
	if t := s.Named(name); t != nil && slices.Contains(s.Leased, t.ID) {
		return t, nil
	}
	var names []string
	for _, id := range s.Leased {
		names = append(names, s.Table(id).Name)
	}
	return nil, fmt.Errorf("no keys are leased for %q: "+
		"only for tables with one integer key that nodes may insert into (%s)", name, strings.Join(names, ", "))
}

// freeBlocks returns a table's blocks, moved past the keys that rows have. A table that has been
// rebuilt has no trigger to move them.
func (l leases) freeBlocks(t *schema.Table) ([]sequence.Block, error) {
	blocks, err := l.node.db.Blocks()
	if err != nil {
		return nil, err
	}
	if err := l.skipTakenKeysOf(t.ID, blocks[t.ID]); err != nil {
		return nil, err
	}
	blocks, err = l.node.db.Blocks()
	if err != nil {
		return nil, err
	}
	return blocks[t.ID], nil
}

func (l leases) replaceBlocks(t *schema.Table, blocks []sequence.Block) error {
	if err := l.node.db.DropBlocks(t.ID); err != nil {
		return err
	}
	for _, b := range blocks {
		if err := l.node.db.AddBlock(t, b); err != nil {
			return err
		}
	}
	return nil
}

// usage returns a table's entry in the state, which it adds if need be.
func (l leases) usage(table txfile.TableID) *sequence.Usage {
	s := l.node.state
	if s.Keys == nil {
		s.Keys = map[txfile.TableID]*sequence.Usage{}
	}
	if s.Keys[table] == nil {
		s.Keys[table] = &sequence.Usage{}
	}
	return s.Keys[table]
}

// resetUsage keeps the keys that the node has given up from counting as used.
func (l leases) resetUsage() {
	for _, u := range l.node.state.Keys {
		u.Had = 0
	}
}

// measureUsage comes between a cut and the packing of its transactions. It also repairs
// the counters, which an application may have reset.
func (l leases) measureUsage() error {
	n := l.node
	blocks, err := n.db.Blocks()
	if err != nil {
		return err
	}
	for _, table := range n.schema.Leased {
		room := l.usage(table).Measure(sequence.InHand(blocks[table]), n.schema.Table(table).Generator)
		if room == 0 {
			continue
		}
		if err := n.db.SkipKeys(table, room); err != nil {
			return err
		}
	}
	return l.pointCounters()
}

// requests returns the node's requests for keys, and the fewest keys that it has in hand for any table.
func (l leases) requests() (protocol.Up, error) {
	n := l.node
	blocks, err := n.db.Blocks()
	if err != nil {
		return protocol.Up{}, err
	}
	var up protocol.Up
	for _, id := range n.schema.Leased {
		inHand := sequence.InHand(blocks[id])
		want, needs := l.usage(id).Want(inHand, n.schema.Table(id).SerialColumn().MaxInteger)
		if needs || n.state.Restored {
			up.KeyRequests = append(up.KeyRequests, protocol.KeyRequest{Table: id, Count: want.Count, Stop: want.Stop})
		}
		if up.Keys == nil || inHand < *up.Keys {
			up.Keys = &inHand
		}
	}
	return up, nil
}

// add stores the blocks that a cycle brings.
func (l leases) add(control *protocol.Down) error {
	n := l.node
	if control.NewBlocks {
		if err := n.db.DropAllBlocks(); err != nil {
			return err
		}
		l.resetUsage()
	}
	for _, lease := range control.Leases {
		t := n.schema.Table(lease.Table)
		if t == nil {
			continue
		}
		l.usage(t.ID).Add(lease.Block)
		if err := n.db.AddBlock(t, lease.Block); err != nil {
			return err
		}
	}
	for _, rising := range control.RisingBlocks {
		if err := l.addRising(rising); err != nil {
			return err
		}
	}
	return nil
}

// addRising takes a rising block in the place of the table's other blocks.
func (l leases) addRising(rising protocol.RisingBlock) error {
	t := l.node.schema.Table(rising.Table)
	if t == nil {
		return nil
	}
	if err := l.dropBlocksBelow(t.ID, math.MaxInt64); err != nil {
		return err
	}
	l.usage(t.ID).AddRising(rising.Block)
	return l.node.db.AddBlock(t, rising.Block)
}

// dropBlocksBelow gives up a table's blocks that end below a key. Their keys do not count as used.
func (l leases) dropBlocksBelow(table txfile.TableID, below int64) error {
	unused, err := l.node.db.DropBlocksBelow(table, below)
	if err != nil {
		return err
	}
	l.usage(table).Discard(unused)
	return nil
}

// skipTakenKeys moves each block past the rows that have come down with keys in it, files the blocks
// under their tables' present names, and has the database choose its keys from them. It may alter
// the schema, so SetVerified must follow.
func (l leases) skipTakenKeys() error {
	n := l.node
	blocks, err := n.db.Blocks()
	if err != nil {
		return err
	}
	choosesKeys, err := n.db.ChoosesKeys()
	if err != nil {
		return err
	}
	for table, held := range blocks {
		if err := l.skipTakenKeysOf(table, held); err != nil {
			return err
		}
		// The database never comes back to a lower block, whose keys would keep the node from asking in time.
		if choosesKeys[table] && len(held) > 1 {
			if err := l.dropBlocksBelow(table, held[len(held)-1].Stop); err != nil {
				return err
			}
		}
	}
	for _, u := range n.state.Keys {
		u.Fade()
	}
	if err := n.db.DeclareCounters(n.schema); err != nil {
		return err
	}
	return l.pointCounters()
}

// skipTakenKeysOf moves one table's blocks past its rows, or drops them if the table is no longer leased.
func (l leases) skipTakenKeysOf(table txfile.TableID, held []sequence.Block) error {
	n := l.node
	if !slices.Contains(n.schema.Leased, table) {
		return n.db.DropBlocks(table)
	}
	t := n.schema.Table(table)
	for _, b := range held {
		key, taken, err := n.db.Highest(t, b.Next, b.Stop)
		if err != nil {
			return err
		}
		if taken {
			l.usage(table).Discard(key + 1 - b.Next)
			b.Next = key + 1
		}
		if b.Size() == 0 {
			err = n.db.DropBlock(table, b)
		} else {
			err = n.db.UpdateBlock(t, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pointCounters has the database choose each table's keys from the table's highest block.
func (l leases) pointCounters() error {
	blocks, err := l.node.db.Blocks()
	if err != nil {
		return err
	}
	next := map[txfile.TableID]int64{}
	for table, held := range blocks {
		next[table] = held[len(held)-1].Next
	}
	return l.node.db.PointCounters(l.node.schema, next)
}
