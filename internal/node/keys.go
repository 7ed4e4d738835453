package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/schema"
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

func (n *Node) blocks() (map[txfile.TableID][]sequence.Block, error) {
	blocks := map[txfile.TableID][]sequence.Block{}
	return blocks, n.conn.Query("SELECT tbl, next, stop FROM satchel_blocks ORDER BY tbl, stop", func(row []any) error {
		table := txfile.TableID(row[0].(int64))
		blocks[table] = append(blocks[table], sequence.Block{Next: row[1].(int64), Stop: row[2].(int64)})
		return nil
	})
}

func (n *Node) measureUsage() error {
	blocks, err := n.blocks()
	for _, table := range n.schema.Leased {
		u, inHand := n.usage(table), sequence.InHand(blocks[table])
		if inHand < u.Had {
			// A quiet spell lowers the estimate slowly, so that frequent syncs do not hide a busy day.
			u.Used = max(u.Had-inHand, u.Used-(u.Had-inHand)/4)
		}
		u.Had = inHand
	}
	return err
}

// wishes returns what the node asks of the hub.
func (n *Node) wishes() (up protocol.Up, err error) {
	blocks, err := n.blocks()
	for _, id := range n.schema.Leased {
		t, u, inHand := n.schema.Table(id), n.usage(id), sequence.InHand(blocks[id])
		bits := 32
		if u.Stop > 1<<32 {
			bits = 64
		}
		need := sequence.SpaceOf(bits, t.Columns[t.Key[0]].MaxInteger).Need(inHand, u.Used)
		if need > 0 || n.state.Restored {
			up.Wants = append(up.Wants, protocol.Want{Table: id, Count: need, Stop: u.Stop})
		}
		if up.Keys == nil || inHand < *up.Keys {
			up.Keys = &inHand
		}
	}
	return up, err
}

func (n *Node) addLeases(control protocol.Down) error {
	if control.NewBlocks {
		if err := n.exec("DELETE FROM satchel_blocks"); err != nil {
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
		if err := n.addBlock(t, lease.Block); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) addBlock(t *schema.Table, b sequence.Block) error {
	return n.exec("INSERT OR IGNORE INTO satchel_blocks (tbl, name, next, stop) VALUES (?, ?, ?, ?)", t.ID, t.Name, b.Next, b.Stop)
}

// passTakenKeys moves each block past the rows that have come down with keys in
// it, and files the blocks under their tables' present names.
func (n *Node) passTakenKeys() error {
	blocks, err := n.blocks()
	for table, held := range blocks {
		t := n.schema.Table(table)
		for _, b := range held {
			var key int64
			var taken bool
			if err == nil && slices.Contains(n.schema.Leased, table) {
				if key, taken, err = n.conn.Highest(t, b.Next, b.Stop); taken {
					n.usage(table).Had -= key + 1 - b.Next
					b.Next = key + 1
				}
			} else {
				b.Next = b.Stop
			}
			if err == nil && b.Size() == 0 {
				err = n.exec("DELETE FROM satchel_blocks WHERE tbl = ? AND stop = ?", table, b.Stop)
			} else if err == nil {
				err = n.exec("UPDATE satchel_blocks SET next = ?1, name = ?2 WHERE tbl = ?3 AND stop = ?4 AND (next <> ?1 OR name <> ?2)",
					b.Next, t.Name, table, b.Stop)
			}
		}
	}
	return err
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
		blocks, err := n.blocks()
		if err != nil {
			return err
		}
		var left []sequence.Block
		if taken, left, err = sequence.Take(blocks[t.ID], count); err != nil {
			n.usage(t.ID).Used = max(n.usage(t.ID).Used, count)
			short = fmt.Errorf("%w for %s; the next sync asks the hub for more", err, t.Name)
			return nil
		}
		err = n.exec("DELETE FROM satchel_blocks WHERE tbl = ?", t.ID)
		for i := 0; err == nil && i < len(left); i++ {
			err = n.addBlock(t, left[i])
		}
		return err
	})
	if err = errors.Join(err, short); err != nil {
		return nil, err
	}
	return taken, nil
}
