package ledger

import (
	"bytes"
	"encoding/json"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Survivor is a row as it was in a past that the hub has lost, or a report that the row was gone.
type Survivor struct {
	// Table is the name of the row's table.
	Table string `json:"-"`
	// Row names the row within its table. It is the same for all the row's copies.
	Row []byte `json:"-"`
	// Change is an Insert of the row, or a Delete.
	Change txfile.Change `json:"-"`
	// Names has the names for the ids in Change that the hub did not know.
	Names *protocol.Names `json:"Names,omitempty"`
	// Node is the node that had the row.
	Node string `json:"Node"`
	// Seen is the lost cycle as of which Node had the row.
	Seen txfile.Cycle `json:"Seen"`
	// Past is the epoch of that cycle.
	Past protocol.Epoch `json:"Past,omitzero"`
	// Parting is where that past left the hub's.
	Parting Parting `json:"Branch"`
	// Certain has the places in Change of columns that the hub's applications are known to have written.
	Certain []int `json:"Certain,omitempty"`
	// CopyDropped is set once a trigger has made the row a second time, and that copy has been removed.
	CopyDropped bool `json:"CopyDropped,omitempty"`
	// Reject is the id of the last reject that was made for the copy, or 0.
	Reject int64 `json:"-"`
	// Open is set until the copy is known to need no reject, or its reject is known to be closed.
	Open bool `json:"-"`
	// Unreviewed is set until this copy has been reviewed.
	Unreviewed bool `json:"-"`
}

// MaxSeen is the Seen of an old hub, which has all of its past.
const MaxSeen = 1<<44 - 1

// rank orders the copies of one row from one past: a row before a report that it is gone, since the row
// may only have left that node; then by cycle.
func (s *Survivor) rank() int64 {
	present := boolToInt(s.Change.Op == txfile.Insert || s.Seen == MaxSeen)
	return present<<45 | int64(min(s.Seen, MaxSeen))
}

// Key names the row by its key as that is spelled, for a table that the hub may lack.
func (s *Survivor) Key() []byte {
	parts := make([]value.Key, len(s.Change.Key))
	for i, v := range s.Change.Key {
		parts[i] = value.Kind{Affinity: value.None}.Key(v)
	}
	return value.Join(parts).Bytes()
}

func encodeChanges(changes ...txfile.Change) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := txfile.NewEncoder(&encoded)
	for _, c := range changes {
		if err := encoder.Write(c); err != nil {
			return nil, err
		}
	}
	err := encoder.Flush()
	return encoded.Bytes(), err
}

// SurvivorStore holds the best known copy of each survivor from each lost epoch.
type SurvivorStore struct{ db engine.Ledger }

func (s SurvivorStore) counters() CounterStore { return CounterStore(s) }

// Offer stores a survivor, unless its past has given a better copy. An equal copy that has had no reject is
// reviewed again, since its node's work, which has come meanwhile, may have hidden a loss of the same size.
func (s SurvivorStore) Offer(survivor *Survivor, state *State) error {
	change, err := encodeChanges(survivor.Change)
	if err != nil {
		return err
	}
	return s.db.ExecQueued(`INSERT INTO satchel_survivors (name, key, past, rank, cycle, open, reject, data, change) `+
		`VALUES (?, ?, ?, ?, ?, 2, 0, ?, ?)
		ON CONFLICT (name, key, past) DO UPDATE SET rank = excluded.rank, cycle = excluded.cycle, open = 2,
		data = excluded.data, change = excluded.change WHERE excluded.rank > satchel_survivors.rank
		OR excluded.rank = satchel_survivors.rank AND satchel_survivors.open = 0 AND satchel_survivors.reject = 0`,
		survivor.Table, survivor.Row, survivor.Past[:], survivor.rank(), state.Cycle, encode(survivor), change)
}

// Tables names the tables that have survivors, or with onlyOpen, open survivors.
func (s SurvivorStore) Tables(onlyOpen bool) ([]string, error) {
	const sql = "SELECT DISTINCT name FROM satchel_survivors WHERE open >= ? ORDER BY name"
	return queryTexts(s.db, sql, boolToInt(onlyOpen))
}

// Page returns the copies of the next few rows of a table: of all rows, or of those with an open copy. The copies of
// one row are together, the latest past first.
func (s SurvivorStore) Page(table string, after []byte, onlyOpen bool) (found []*Survivor, err error) {
	const sql = `SELECT reject, data, change, open, key FROM satchel_survivors WHERE name = ? AND key IN (
		SELECT key FROM satchel_survivors WHERE name = ? AND key > ? AND open >= ? ORDER BY key LIMIT 256)
		ORDER BY key, past DESC`
	err = s.db.Query(sql, func(row []any) error {
		survivor := &Survivor{
			Table: table, Row: row[4].([]byte), Reject: row[0].(int64),
			Open: row[3] != int64(0), Unreviewed: row[3] == int64(2),
		}
		found = append(found, survivor)
		if err := json.Unmarshal([]byte(row[1].(string)), survivor); err != nil {
			return err
		}
		return txfile.Each(txfile.Read(bytes.NewReader(row[2].([]byte))), func(c txfile.Change) error {
			survivor.Change = c
			return nil
		})
	}, table, table, append([]byte{}, after...), boolToInt(onlyOpen))
	return found, err
}

// SaveReview records a survivor's reject, and whether that is open.
func (s SurvivorStore) SaveReview(survivor *Survivor, open bool) error {
	const sql = "UPDATE satchel_survivors SET reject = ?, open = ? WHERE name = ? AND key = ? AND past = ?"
	return s.db.ExecQueued(sql, survivor.Reject, boolToInt(open), survivor.Table, survivor.Row, survivor.Past[:])
}

// MarkCopyDropped sets and stores a survivor's CopyDropped.
func (s SurvivorStore) MarkCopyDropped(survivor *Survivor) error {
	survivor.CopyDropped = true
	const sql = "UPDATE satchel_survivors SET data = ? WHERE name = ? AND key = ? AND past = ?"
	return s.db.ExecQueued(sql, encode(survivor), survivor.Table, survivor.Row, survivor.Past[:])
}

// Purge drops the survivors that came by a cycle, and whose rejects are closed.
func (s SurvivorStore) Purge(horizon txfile.Cycle) error {
	return s.db.ExecQueued(`DELETE FROM satchel_survivors WHERE cycle <= ? AND (open = 0
		OR reject > 0 AND NOT EXISTS (SELECT 1 FROM satchel_rejects WHERE id = reject AND state = 'open'))`, horizon)
}

const reviewCounter = "review"

// RequireReview records that survivors may need rejects, or need them no more.
func (s SurvivorStore) RequireReview() error {
	return s.db.ExecQueued(`INSERT INTO satchel_counters (name, n) SELECT ?, 1
		WHERE EXISTS (SELECT 1 FROM satchel_survivors WHERE open > 0) ON CONFLICT DO NOTHING`, reviewCounter)
}

// ReviewDue reports whether RequireReview has been called since EndReview.
func (s SurvivorStore) ReviewDue() (bool, error) {
	asked, err := s.counters().Get(reviewCounter)
	return asked > 0, err
}

// EndReview records that all open survivors have been reviewed.
func (s SurvivorStore) EndReview() error {
	return s.db.ExecQueued("DELETE FROM satchel_counters WHERE name = ?", reviewCounter)
}
