package ledger

import (
	"encoding/binary"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file has the steps of the migration to format 2.

// rebuilder is a transaction of an engine that stores a table by the order of its columns.
type rebuilder interface {
	// Rebuild gives one of Satchel's tables another definition, with the same columns and rows.
	Rebuild(table, ddl string) error
}

// reorderBlocks puts the key of satchel_blocks first. See blocksTable.
func reorderBlocks(l Ledger, _ *State) error {
	if tx, ok := l.Tx.(rebuilder); ok {
		return tx.Rebuild("satchel_blocks", blocksTable)
	}
	return nil
}

// repairNodeSchema takes from the nodes' schema what some version of SQLite would find corrupt.
func repairNodeSchema(l Ledger, _ *State) error {
	p, err := l.Meta().Plan()
	if err != nil {
		return err
	}
	if p == nil {
		return nil
	}
	if !p.RepairNodeSchema() {
		return nil
	}
	return l.Meta().SavePlan(p)
}

// convertEdits moves the history of format 1, which kept nothing of what it purged.
func convertEdits(l Ledger, state *State) error {
	if err := l.Tx.Define(historyTables); err != nil {
		return err
	}
	var records [][]any
	err := l.Tx.Query("SELECT DISTINCT cycle, tbl FROM satchel_edits", func(row []any) error {
		records = append(records, row)
		return nil
	})
	if err != nil {
		return err
	}
	for _, row := range records {
		if err := convertRecord(l, txfile.Cycle(row[0].(int64)), txfile.TableID(row[1].(int64))); err != nil {
			return err
		}
	}
	if err := markPurgedThrough(l, state.Horizon); err != nil {
		return err
	}
	if _, err := l.Counters().Add(unmarkedUntil, int64(state.Cycle)+1); err != nil {
		return err
	}
	return l.Tx.ExecQueued("DROP TABLE satchel_edits")
}

// convertRecord reads edits of format 1: a key, a node, and a Mask plus 1. An empty
// Mask stood for an arrival, and a full one for an insert, be it of a new row or not.
func convertRecord(l Ledger, cycle txfile.Cycle, table txfile.TableID) error {
	var record history.Record
	const sql = "SELECT edits FROM satchel_edits WHERE cycle = ? AND tbl = ? ORDER BY part"
	err := l.Tx.Query(sql, func(row []any) error {
		for rest := row[0].([]byte); len(rest) > 0; {
			var key value.Key
			key, rest = value.ReadKey(rest)
			node, nodeSize := binary.Varint(rest)
			mask, maskSize := binary.Uvarint(rest[nodeSize:])
			rest = rest[nodeSize+maskSize:]
			e := history.Edit{
				Writer:  engine.Writer{Node: engine.NodeID(node)},
				Changed: engine.Columns{Mask: engine.Mask(mask-1) & engine.Every},
			}
			switch e.Changed.Mask {
			case 0:
				e.Kind = history.Arrived
			case engine.Every:
				e.Kind = history.Unclear
			}
			record.Add(key, e)
		}
		return nil
	}, cycle, table)
	if err != nil {
		return err
	}
	return l.History().Save(cycle, table, &record)
}

// markPurgedThrough records that anything may have happened to any table up to a cycle.
func markPurgedThrough(l Ledger, horizon txfile.Cycle) error {
	p, err := l.Meta().Plan()
	if err != nil {
		return err
	}
	if p == nil || horizon == 0 {
		return nil
	}
	var anything history.PurgeSummary
	anything.Add(horizon, engine.Every, true)
	for _, t := range p.Tables {
		if err := l.History().savePurged(t.ID, &anything); err != nil {
			return err
		}
	}
	return nil
}

func addCallDefault(l Ledger, _ *State) error { return l.Tx.AddCallDefault() }

func addSurvivorsTable(l Ledger, _ *State) error { return l.Tx.Define(survivorsTable) }

func addOperatorTables(l Ledger, _ *State) error { return l.Tx.Define(operatorTables) }

func addRevokedTable(l Ledger, _ *State) error { return l.Tx.Define(revokedTable) }

// addRevocations gives a Revocation to each node that format 1 revoked, and of which it kept nothing.
func addRevocations(l Ledger, _ *State) error {
	nodes, err := l.Nodes().All()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.State != Revoked || n.Revocation(n.KeyID) != nil {
			continue
		}
		n.Revocations = append(n.Revocations, &Revocation{KeyID: n.KeyID, Unrecorded: true})
		if err := l.Nodes().Save(n); err != nil {
			return err
		}
	}
	return nil
}
