package ledger

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/ownwork"
	"github.com/satchel/satchel/txfile"
)

const ownWorkTable = `
CREATE TABLE satchel_own_work (node BIGINT NOT NULL, incarnation BIGINT NOT NULL, first BIGINT NOT NULL,
  last BIGINT NOT NULL, writes BLOB NOT NULL, PRIMARY KEY (node, incarnation, first));
`

func addOwnWorkTable(l Ledger, _ *State) error { return l.Tx.Define(ownWorkTable) }

// OwnWorkStore holds what nodes have written since the last cycle, so that the next need not send it back to them.
// Whatever it lacks is simply sent.
type OwnWorkStore struct{ db engine.Ledger }

// Save stores a run of an incarnation's transactions that have their verdicts.
func (s OwnWorkStore) Save(i *Incarnation, run ownwork.Run) error {
	const sql = "INSERT INTO satchel_own_work (node, incarnation, first, last, writes) VALUES (?, ?, ?, ?, ?) " +
		"ON CONFLICT (node, incarnation, first) DO UPDATE SET last = excluded.last, writes = excluded.writes"
	return s.db.ExecQueued(sql, i.Node, int64(i.ID), run.First, run.Last, []byte(run.Writes))
}

// Each gives all the runs, by incarnation and in order.
func (s OwnWorkStore) Each(each func(engine.NodeID, txfile.Incarnation, ownwork.Run)) error {
	const sql = "SELECT node, incarnation, first, last, writes FROM satchel_own_work ORDER BY node, incarnation, first"
	return s.db.Query(sql, func(row []any) error {
		first, last := txfile.TxNumber(row[2].(int64)), txfile.TxNumber(row[3].(int64))
		run := ownwork.Run{First: first, Last: last, Writes: row[4].([]byte)}
		each(engine.NodeID(row[0].(int64)), txfile.Incarnation(row[1].(int64)), run)
		return nil
	})
}

// Clear drops all the runs.
func (s OwnWorkStore) Clear() error { return s.db.ExecQueued("DELETE FROM satchel_own_work") }
