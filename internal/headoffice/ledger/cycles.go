package ledger

import (
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// CycleRecord is the record of a cycle.
type CycleRecord struct {
	txfile.Position
	At       time.Time     `json:"At"`
	Duration time.Duration `json:"Duration"`
	// Up counts the work that nodes sent.
	Up Tally `json:"Up"`
	// Rows counts the changes routed.
	Rows int `json:"Rows"`
	// Files counts the files written.
	Files int `json:"Files"`
	// Refreshes counts those of the files that refresh a node.
	Refreshes int `json:"Refreshes,omitempty"`
	// Bytes is the size of the files and their segments.
	Bytes int64 `json:"Bytes"`
	// Above is, at a branch, the last cycle of the hub above that this cycle had the changes of.
	Above txfile.Cycle `json:"Above,omitempty"`
}

// CycleStore holds a record of each cycle, for `retain`.
type CycleStore struct{ db engine.Ledger }

// Save stores the record of a cycle, to expire by the clock's steady time.
func (s CycleStore) Save(c *CycleRecord, clock Clock) error {
	const sql = "INSERT INTO satchel_cycles (number, at, data) VALUES (?, ?, ?)"
	return s.db.ExecQueued(sql, c.Number, clock.Steady, encode(c))
}

// ByNumber returns the record of a cycle, or nil.
func (s CycleStore) ByNumber(number txfile.Cycle) (*CycleRecord, error) {
	return queryFirst[CycleRecord](s.db, "SELECT data FROM satchel_cycles WHERE number = ?", number)
}

// Latest returns the records of the latest cycles, newest first.
func (s CycleStore) Latest(limit int) ([]*CycleRecord, error) {
	return queryAll[CycleRecord](s.db, "SELECT data FROM satchel_cycles ORDER BY number DESC LIMIT ?", limit)
}

// LastBefore returns the number of the last kept cycle before a steady time, or 0.
func (s CycleStore) LastBefore(t time.Time) (txfile.Cycle, error) {
	const sql = "SELECT number FROM satchel_cycles WHERE at < ? ORDER BY at DESC, number DESC LIMIT 1"
	n, err := queryInt(s.db, sql, t.UnixMilli())
	return txfile.Cycle(n), err
}

// SetDuration replaces the duration in a cycle's record, if there is a record.
func (s CycleStore) SetDuration(number txfile.Cycle, took time.Duration) error {
	c, err := s.ByNumber(number)
	if err != nil {
		return err
	}
	if c == nil {
		return nil
	}
	c.Duration = took
	return s.db.ExecQueued("UPDATE satchel_cycles SET data = ? WHERE number = ?", encode(c), number)
}

// AfterCopies returns, for each parting whose copy had entries in its log, the cycle that distributed those
// entries, or 0 if none has yet. The key is the copy's last cycle.
func (s CycleStore) AfterCopies(state *State) (map[txfile.Cycle]txfile.Cycle, error) {
	cycles := map[txfile.Cycle]txfile.Cycle{}
	for _, b := range state.Partings {
		if b.Copy.Logged == 0 {
			continue
		}
		next, err := queryInt(s.db, "SELECT min(number) FROM satchel_cycles WHERE number > ?", b.Copy.Cycle)
		if err != nil {
			return nil, err
		}
		cycles[b.Copy.Cycle] = txfile.Cycle(next)
	}
	return cycles, nil
}
