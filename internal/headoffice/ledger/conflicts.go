package ledger

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// Conflict is an entry of the conflict log: what a merge rule decided.
type Conflict struct {
	At     time.Time         `json:"at"`
	Node   string            `json:"node"`
	Table  string            `json:"table"`
	Key    []rejects.Literal `json:"key"`
	Column string            `json:"column"`
	// Rule is the merge rule, "handler", or an operator's "prefer hub", "prefer node" or "set".
	Rule     string          `json:"rule"`
	Base     rejects.Literal `json:"base"`
	Hub      rejects.Literal `json:"hub"`
	Incoming rejects.Literal `json:"incoming"`
	Result   rejects.Literal `json:"result"`
	// Lost has each of Hub and Incoming that the result does not keep.
	Lost []rejects.Literal `json:"lost"`
	// Untouched is set if the node left the column alone, and an operator set it. Base and Incoming then say nothing.
	Untouched bool `json:"untouched,omitempty"`
}

// HubLost reports whether the hub's value is among the Lost.
func (c Conflict) HubLost() bool { return c.lost(c.Hub) }

// NodeLost reports whether the node's value is among the Lost.
func (c Conflict) NodeLost() bool { return !c.Untouched && c.lost(c.Incoming) }

func (c Conflict) lost(side rejects.Literal) bool {
	return slices.ContainsFunc(c.Lost, func(l rejects.Literal) bool { return value.Same(l.Value, side.Value) })
}

// ConflictStore is the conflict log.
type ConflictStore struct{ db engine.Ledger }

// Add adds to the conflict log.
func (s ConflictStore) Add(conflicts []Conflict) error {
	rows := make([][]any, len(conflicts))
	for i, c := range conflicts {
		rows[i] = []any{c.At.UnixMilli(), c.Node, c.Rule, encode(c)}
	}
	if len(rows) == 1 { // as for a transaction that is applied by itself, which then need not wait
		return s.db.ExecQueued("INSERT INTO satchel_conflicts (at, node, rule, data) VALUES (?, ?, ?, ?)", rows[0]...)
	}
	return insertRows(s.db, "satchel_conflicts", []string{"at", "node", "rule", "data"}, rows)
}

// Since returns the conflicts since a time, oldest first.
func (s ConflictStore) Since(since time.Time) ([]*Conflict, error) {
	const sql = "SELECT data FROM satchel_conflicts WHERE at >= ? ORDER BY at"
	return queryAll[Conflict](s.db, sql, max(since.UnixMilli(), 0))
}
