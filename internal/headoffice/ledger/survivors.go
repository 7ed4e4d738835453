package ledger

import (
	"bytes"
	"encoding/json"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// survivorsTable has the best copy of each row that differed from a restored hub's. Its
// open is 2 until it has been reviewed, and then 1 while it has a reject that is open.
const survivorsTable = `
CREATE TABLE satchel_survivors (name TEXT NOT NULL, key BLOB NOT NULL, rank BIGINT NOT NULL, cycle BIGINT NOT NULL,
  open BIGINT NOT NULL, reject BIGINT NOT NULL, data TEXT NOT NULL, change BLOB NOT NULL, PRIMARY KEY (name, key));
`

func addSurvivorsTable(l Ledger, _ *State) error { return l.Tx.Define(survivorsTable) }

// Survivor is a row as it was in a past that the hub has lost, or word that it was gone.
type Survivor struct {
	// Table is the name of its table, and Change an Insert of the row, or a Delete.
	Table  string        `json:"-"`
	Change txfile.Change `json:"-"`
	// Names has those of the ids in Change that the hub did not know.
	Names *protocol.Names `json:"Names,omitempty"`
	// Node had it as of the lost cycle Seen.
	Node string `json:"Node"`
	Seen uint64 `json:"Seen"`
	// Branch is where that past left the hub's.
	Branch Branch `json:"Branch"`
	// Found is the epoch in which the row was found to differ.
	Found protocol.Epoch `json:"-"`
	// Certain has the places in Change of columns that the hub's applications are known to have written.
	Certain []int `json:"Certain,omitempty"`
	// CopyDropped is set once a trigger has made the row a second time, and that copy has been removed.
	CopyDropped bool `json:"CopyDropped,omitempty"`
	// Reject is the last that was made for the row, or 0.
	Reject int64 `json:"-"`
	// Fresh is set until this copy has been reviewed.
	Fresh bool `json:"-"`
}

// MaxSeen is the Seen of an old hub, which has all of its past.
const MaxSeen = 1<<44 - 1

// rank orders the copies of one row: by epoch; then a row before word of none, since the row
// may only have left that node; then the later.
func (s *Survivor) rank() int64 {
	present := flag(s.Change.Op == txfile.Insert || s.Seen == MaxSeen)
	return int64(s.Found.Number())<<46 | present<<45 | int64(min(s.Seen, MaxSeen))
}

// Key names the row within its table, whether or not the hub has that table.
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

// OfferSurvivor stores one, unless a better copy of its row is there. An equal one that has had no reject
// is reviewed again, since its node's work, which has come meanwhile, may have hidden a loss of the same size.
func (l Ledger) OfferSurvivor(s *Survivor, state *State) error {
	change, err := encodeChanges(s.Change)
	if err != nil {
		return err
	}
	return l.Tx.Post(`INSERT INTO satchel_survivors (name, key, rank, cycle, open, reject, data, change) VALUES (?, ?, ?, ?, 2, 0, ?, ?)
		ON CONFLICT (name, key) DO UPDATE SET rank = excluded.rank, cycle = excluded.cycle, open = 2,
		data = excluded.data, change = excluded.change WHERE excluded.rank > satchel_survivors.rank
		OR excluded.rank = satchel_survivors.rank AND satchel_survivors.open = 0 AND satchel_survivors.reject = 0`,
		s.Table, s.Key(), s.rank(), state.Cycle, encode(s), change)
}

// SurvivorTables names those with any, or only with open ones.
func (l Ledger) SurvivorTables(onlyOpen bool) ([]string, error) {
	return l.texts("SELECT DISTINCT name FROM satchel_survivors WHERE open >= ? ORDER BY name", flag(onlyOpen))
}

// Survivors returns the next few of a table after a key: all, or only the open.
func (l Ledger) Survivors(table string, after []byte, onlyOpen bool) (found []*Survivor, err error) {
	const sql = "SELECT reject, data, change, open FROM satchel_survivors WHERE name = ? AND key > ? AND open >= ? ORDER BY key LIMIT 256"
	err = l.Tx.Query(sql, func(row []any) error {
		s := &Survivor{Table: table, Reject: row[0].(int64), Fresh: row[3] == int64(2)}
		found = append(found, s)
		if err := json.Unmarshal([]byte(row[1].(string)), s); err != nil {
			return err
		}
		return txfile.Each(txfile.Read(bytes.NewReader(row[2].([]byte))), func(c txfile.Change) error {
			s.Change = c
			return nil
		})
	}, table, append([]byte{}, after...), flag(onlyOpen))
	return found, err
}

// SaveReview records a survivor's reject, and whether that is open.
func (l Ledger) SaveReview(s *Survivor, open bool) error {
	return l.Tx.Post("UPDATE satchel_survivors SET reject = ?, open = ? WHERE name = ? AND key = ?",
		s.Reject, flag(open), s.Table, s.Key())
}

// NoteCopyDropped sets that field.
func (l Ledger) NoteCopyDropped(s *Survivor) error {
	s.CopyDropped = true
	return l.Tx.Post("UPDATE satchel_survivors SET data = ? WHERE name = ? AND key = ?", encode(s), s.Table, s.Key())
}

// PurgeSurvivors drops those that came by a cycle, and whose rejects are closed.
func (l Ledger) PurgeSurvivors(horizon uint64) error {
	return l.Tx.Post(`DELETE FROM satchel_survivors WHERE cycle <= ? AND (open = 0
		OR reject > 0 AND NOT EXISTS (SELECT 1 FROM satchel_rejects WHERE id = reject AND state = 'open'))`, horizon)
}

const reviewCounter = "review"

// AskReview records that survivors may need rejects, or need them no more.
func (l Ledger) AskReview() error {
	return l.Tx.Post(`INSERT INTO satchel_counters (name, n) SELECT ?, 1
		WHERE EXISTS (SELECT 1 FROM satchel_survivors WHERE open > 0) ON CONFLICT DO NOTHING`, reviewCounter)
}

// ReviewDue reports whether AskReview has been called since EndReview.
func (l Ledger) ReviewDue() (bool, error) {
	asked, err := l.Counter(reviewCounter)
	return asked > 0, err
}

// EndReview records that all open survivors have been reviewed.
func (l Ledger) EndReview() error {
	return l.Tx.Post("DELETE FROM satchel_counters WHERE name = ?", reviewCounter)
}
