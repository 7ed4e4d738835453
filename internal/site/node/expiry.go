package node

import "github.com/satchel/satchel/internal/site/store"

// A node's clock expires nothing. The hub names the last cycle that is both past `retain`
// and in its last backup, and the node drops what it had been keeping since then.

// acknowledged records how far the hub has got as of the node's cycle, which after the
// hub's restore is less far than before.
func (n *Node) acknowledged(number uint64) error {
	before := n.state.Acked
	n.state.Acked = number
	if number < before {
		return n.db.UnacknowledgeFiles(number)
	}
	return n.db.AcknowledgeFiles(before, number, n.state.Cycle.Number)
}

// expire drops what the node has kept since the given cycle or longer. 0 names none.
func (n *Node) expire(cycle uint64) error {
	if cycle > 0 {
		// The last file that the hub has stays, to be recognised in the hub's files.
		if err := n.db.ExpireFiles(cycle, n.state.Acked); err != nil {
			return err
		}
	}
	return n.expireOverwritten(cycle)
}

// expireTriggerKeys drops the new keys of triggers' rows that came by that cycle, but for those
// that pending work may know by their old ones.
func (p *postComms) expireTriggerKeys(cycle uint64) error {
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
	return p.notify(store.RenumberedTable, func() error { return p.db.DropTriggerKeys(cycle) })
}

// aging says that the rows of satchel_overwritten up to Row were there by Cycle.
type aging struct {
	Row   int64  `json:"Row"`
	Cycle uint64 `json:"Cycle"`
}

// expireOverwritten drops the copies that were there by that cycle, and starts on the rest.
func (n *Node) expireOverwritten(cycle uint64) error {
	s := n.state
	if s.Aging.Cycle > cycle {
		return nil
	}
	if s.Aging.Row > 0 {
		// A row id may have been given again, if the application has emptied the table.
		if err := n.db.ExpireOverwritten(s.Aging.Row, n.Now().Add(-s.Retain)); err != nil {
			return err
		}
	}
	last, err := n.db.LastOverwritten()
	s.Aging = aging{}
	if last > 0 {
		s.Aging = aging{Row: last, Cycle: s.Cycle.Number}
	}
	return err
}
