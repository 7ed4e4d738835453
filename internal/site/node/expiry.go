package node

// A node's clock expires nothing. The hub names the last cycle that is both past `retain`
// and in its last backup, and the node drops what it had been keeping since then.

// acknowledged records how far the hub has got as of the node's cycle, which after the
// hub's restore is less far than before.
func (n *Node) acknowledged(number uint64) error {
	before := n.state.Acked
	n.state.Acked = number
	if number < before {
		return n.exec("UPDATE satchel_files SET acked = NULL WHERE number > ?", number)
	}
	return n.exec("UPDATE satchel_files SET acked = ? WHERE number > ? AND number <= ?",
		n.state.Cycle.Number, before, number)
}

// countAcksInCycles migrates satchel_files.acked, which was a time in format 1.
func (n *Node) countAcksInCycles() error {
	return n.exec("UPDATE satchel_files SET acked = ? WHERE acked IS NOT NULL", n.state.Cycle.Number)
}

// expire drops what the node has kept since the given cycle or longer. 0 names none.
func (n *Node) expire(cycle uint64) error {
	if cycle > 0 {
		if err := n.expireFiles(cycle); err != nil {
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
	const expired = " FROM satchel_renumbered WHERE until <= ? AND by_trigger"
	if first, err := p.conn.Row("SELECT 1"+expired+" LIMIT 1", cycle); first == nil {
		return err // so the table does not count as written
	}
	_, err = p.notify("satchel_renumbered", "DELETE"+expired, cycle)
	return err
}

func (n *Node) expireFiles(cycle uint64) error {
	// The last one that the hub has stays, to be recognised in the hub's files.
	oldest, err := n.conn.Int(`SELECT number FROM satchel_files WHERE acked IS NULL OR acked > ? OR number >= ?
		ORDER BY number LIMIT 1`, cycle, n.state.Acked)
	if err != nil {
		return err
	}
	if err := n.exec("DELETE FROM satchel_files WHERE number < ?", oldest); err != nil {
		return err
	}
	return n.exec("DELETE FROM satchel_file_parts WHERE part < ?", oldest<<partBits)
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
		err := n.exec("DELETE FROM satchel_overwritten WHERE rowid <= ? AND at < datetime(?, 'unixepoch')",
			s.Aging.Row, n.Now().Add(-s.Retain).Unix())
		if err != nil {
			return err
		}
	}
	last, err := n.conn.Int("SELECT coalesce(max(rowid), 0) FROM satchel_overwritten")
	s.Aging = aging{}
	if last > 0 {
		s.Aging = aging{Row: last, Cycle: s.Cycle.Number}
	}
	return err
}
