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
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// usage is what a node knows of its keys for one table.
type usage struct {
	// Had is how many it had at its last sync, with those leased since.
	Had int64 `json:"Had"`
	// Used is how many it has lately needed between two syncs.
	Used int64 `json:"Used,omitempty"`
	// Stop is the end of the highest block that it has ever had.
	Stop int64 `json:"Stop"`
	// Size is that of its block, if that is a rising one. Rooms counts the times that it has
	// left keys of that block to the hub.
	Size  int64 `json:"Size,omitempty"`
	Rooms int64 `json:"Rooms,omitempty"`
	// raised is set from the arrival of a rising block until the end of that post-comms.
	raised bool
}

func (n *Node) usage(table txfile.TableID) *usage {
	if n.state.Keys == nil {
		n.state.Keys = map[txfile.TableID]*usage{}
	}
	if n.state.Keys[table] == nil {
		n.state.Keys[table] = &usage{}
	}
	return n.state.Keys[table]
}

// measureUsage comes between a cut and the packing of its transactions. It also mends
// the counters, which an application may have reset.
func (n *Node) measureUsage() error {
	blocks, err := n.db.Blocks()
	if err != nil {
		return err
	}
	for _, table := range n.schema.Leased {
		u, inHand := n.usage(table), sequence.InHand(blocks[table])
		taken := u.Had - inHand
		u.Had = inHand
		if taken <= 0 {
			continue
		}
		// A quiet spell lowers the estimate slowly, so that frequent syncs do not hide a busy day.
		u.Used = max(taken, u.Used-taken/4)
		if u.Size == 0 || n.schema.Table(table).Generator {
			continue
		}
		if err := n.leaveRoom(table, u); err != nil {
			return err
		}
	}
	return n.pointCounters()
}

// leaveRoom skips keys of a rising block. A hub without a generator continues above the
// keys that it is about to be sent.
func (n *Node) leaveRoom(table txfile.TableID, u *usage) error {
	room := sequence.Room(u.Had, u.Size, u.Rooms)
	u.Had -= room
	u.Rooms++
	return n.db.SkipKeys(table, room)
}

// wishes returns what the node asks of the hub.
func (n *Node) wishes() (up protocol.Up, err error) {
	blocks, err := n.db.Blocks()
	for _, id := range n.schema.Leased {
		u, inHand := n.usage(id), sequence.InHand(blocks[id])
		if count, needs := u.need(n.schema.Table(id), inHand); needs || n.state.Restored {
			up.Wants = append(up.Wants, protocol.Want{Table: id, Count: count, Stop: u.Stop})
		}
		if up.Keys == nil || inHand < *up.Keys {
			up.Keys = &inHand
		}
	}
	return up, err
}

// need returns whether the node should ask for keys, and for how many.
func (u *usage) need(t *schema.Table, inHand int64) (count int64, needs bool) {
	if u.Size != 0 {
		count, needs = sequence.NeedRise(inHand, u.Size, u.Used)
		return count, needs || u.Rooms > 0 // the hub is to have the rest of that block
	}
	bits := 32
	if u.Stop > math.MaxInt32 {
		bits = 64
	}
	count = sequence.SpaceOf(bits, t.SerialColumn().MaxInteger).Need(inHand, u.Used)
	return count, count > 0
}

func (n *Node) addLeases(control protocol.Down) error {
	if control.NewBlocks {
		if err := n.db.DropAllBlocks(); err != nil {
			return err
		}
		for _, u := range n.state.Keys {
			u.Had = 0
		}
	}
	for _, lease := range control.Leases {
		t := n.schema.Table(lease.Table)
		if t == nil {
			continue
		}
		u := n.usage(t.ID)
		u.Had, u.Stop = u.Had+lease.Size(), max(u.Stop, lease.Stop)
		u.Size, u.Rooms = 0, 0
		if err := n.db.AddBlock(t, lease.Block); err != nil {
			return err
		}
	}
	for _, raised := range control.Raised {
		if err := n.raise(raised); err != nil {
			return err
		}
	}
	return nil
}

// raise takes a rising block in the place of the table's others.
func (n *Node) raise(raised protocol.Raised) error {
	t := n.schema.Table(raised.Table)
	if t == nil {
		return nil
	}
	if err := n.dropBlocks(t.ID, math.MaxInt64); err != nil {
		return err
	}
	u := n.usage(t.ID)
	u.Had, u.Stop = u.Had+raised.Size(), max(u.Stop, raised.Stop)
	u.Size, u.Rooms, u.raised = raised.Size(), 0, true
	return n.db.AddBlock(t, raised.Block)
}

// dropBlocks gives up those of a table's blocks that end below a key. Their keys do not count as used.
func (n *Node) dropBlocks(table txfile.TableID, below int64) error {
	unused, err := n.db.DropBlocksBelow(table, below)
	if err != nil {
		return err
	}
	n.usage(table).Had -= unused
	return nil
}

// Raise gives rising blocks to a database that Create has written.
func Raise(ctx context.Context, path string, blocks []protocol.Raised, options Options) error {
	n, err := Open(path, options)
	if err != nil {
		return err
	}
	add := func() error { return n.addLeases(protocol.Down{Raised: blocks}) }
	err = n.update(ctx, "node keys", func() error { return steps.Run(add, n.passTakenKeys, n.db.SetVerified) })
	return errors.Join(err, n.Close())
}

// passTakenKeys moves each block past the rows that have come down with keys in it, files
// the blocks under their tables' present names, and has the database choose its keys from them.
func (n *Node) passTakenKeys() error {
	blocks, err := n.db.Blocks()
	if err != nil {
		return err
	}
	choosing, err := n.db.ChoosesKeys()
	if err != nil {
		return err
	}
	for table, held := range blocks {
		if err := n.passKeysOf(table, held); err != nil {
			return err
		}
		// The database never comes back to a lower block, whose keys would keep the node from asking in time.
		if choosing[table] && len(held) > 1 {
			if err := n.dropBlocks(table, held[len(held)-1].Stop); err != nil {
				return err
			}
		}
	}
	for _, u := range n.state.Keys {
		if u.raised { // a large rising block is spent again and again, so a need for one fades
			u.Used, u.raised = u.Used-u.Used/8, false
		}
	}
	return n.declareCounters()
}

func (n *Node) passKeysOf(table txfile.TableID, held []sequence.Block) error {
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
			n.usage(table).Had -= key + 1 - b.Next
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

// declareCounters is pointCounters, and readies the schema for it. SetVerified must follow.
func (n *Node) declareCounters() error {
	if err := n.db.DeclareCounters(n.schema); err != nil {
		return err
	}
	return n.pointCounters()
}

// pointCounters has the database choose each table's keys from its highest block.
func (n *Node) pointCounters() error {
	blocks, err := n.db.Blocks()
	if err != nil {
		return err
	}
	next := map[txfile.TableID]int64{}
	for table, held := range blocks {
		next[table] = held[len(held)-1].Next
	}
	return n.db.PointCounters(n.schema, next)
}

// Reserve takes count keys of a table, which are never given again. If there are
// too few, it takes none, and the next sync asks for enough.
func (n *Node) Reserve(ctx context.Context, table string, count int64) (taken []sequence.Block, err error) {
	if count < 1 {
		return nil, fmt.Errorf("cannot reserve %d keys; ask for at least 1", count)
	}
	var short error
	err = n.update(ctx, "node keys", func() error {
		t := n.schema.Named(table)
		if t == nil || !slices.Contains(n.schema.Leased, t.ID) {
			var names []string
			for _, id := range n.schema.Leased {
				names = append(names, n.schema.Table(id).Name)
			}
			return fmt.Errorf("no keys are leased for %q: only for tables with one integer key that nodes may insert into (%s)",
				table, strings.Join(names, ", "))
		}
		blocks, err := n.db.Blocks()
		if err == nil { // a table that has been rebuilt has no trigger to move its blocks
			err = n.passKeysOf(t.ID, blocks[t.ID])
		}
		if err == nil {
			blocks, err = n.db.Blocks()
		}
		if err != nil {
			return err
		}
		var left []sequence.Block
		taken, left, err = sequence.Take(blocks[t.ID], count)
		if err != nil {
			n.usage(t.ID).Used = max(n.usage(t.ID).Used, count)
			short = fmt.Errorf("%w for %s; the next sync asks the hub for more", err, t.Name)
			return nil
		}
		err = n.db.DropBlocks(t.ID)
		for i := 0; err == nil && i < len(left); i++ {
			err = n.db.AddBlock(t, left[i])
		}
		if err != nil {
			return err
		}
		return n.db.PassCounter(t, taken[len(taken)-1].Stop)
	})
	err = errors.Join(err, short)
	if err != nil {
		return nil, err
	}
	return taken, nil
}
