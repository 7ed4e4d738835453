package node

import (
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// A node's clock expires nothing. The hub names the last cycle that is both past `retain`
// and in its last backup, and the node drops what it had been keeping since then.

// recordAck records the last file that the hub had as of the node's cycle. After a restore of the
// hub, that is an earlier file than before.
func (n *Node) recordAck(file uint64) error {
	before := n.state.Acked
	n.state.Acked = file
	if file < before {
		return n.db.UnacknowledgeFiles(file)
	}
	return n.db.AcknowledgeFiles(before, file, n.state.cycle())
}

// expire drops what the node has kept since the given cycle or longer. 0 names none.
func (n *Node) expire(cycle txfile.Cycle) error {
	if cycle > 0 {
		// The last file that the hub has stays, to be recognised in the hub's files.
		if err := n.db.ExpireFiles(cycle, n.state.Acked); err != nil {
			return err
		}
	}
	return n.expireOverwritten(cycle)
}

// expireTriggerKeys drops the new keys of triggers' rows that came by that cycle. It spares the keys of
// rows that pending work may know by their old keys.
func (p *postComms) expireTriggerKeys(cycle txfile.Cycle) error {
	if cycle == 0 {
		return nil
	}
	kept, err := p.db.Txs(0)
	if err != nil {
		return err
	}
	for _, tx := range kept {
		cycle = min(cycle, tx.Base)
	}
	expired, err := p.db.HasTriggerKeys(cycle)
	if err != nil {
		return err
	}
	if !expired {
		return nil // so the table does not count as written
	}
	return p.writer.notify(store.RenumberedTable, func() error { return p.db.DropTriggerKeys(cycle) })
}

// expiryMark says that the rows of satchel_overwritten up to Row were there by Cycle.
type expiryMark struct {
	Row   int64        `json:"Row"`
	Cycle txfile.Cycle `json:"Cycle"`
}

// expireOverwritten drops the copies that were there by that cycle, and marks the rest to expire next.
func (n *Node) expireOverwritten(cycle txfile.Cycle) error {
	s := n.state
	if s.NextExpiry.Cycle > cycle {
		return nil
	}
	if s.NextExpiry.Row > 0 {
		// The time counts too, since a row id may have been given again after the application emptied the table.
		if err := n.db.ExpireOverwritten(s.NextExpiry.Row, n.now().Add(-s.Retain)); err != nil {
			return err
		}
	}
	last, err := n.db.LastOverwritten()
	if err != nil {
		return err
	}
	s.NextExpiry = expiryMark{}
	if last > 0 {
		s.NextExpiry = expiryMark{Row: last, Cycle: s.cycle()}
	}
	return nil
}
