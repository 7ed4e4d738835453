package ledger

import (
	"bytes"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Cycle is the record of one.
type Cycle struct {
	txfile.Position
	At       time.Time     `json:"At"`
	Duration time.Duration `json:"Duration"`
	Up       Tally         `json:"Up"`
	// Rows counts the changes routed, Files those written, and Bytes their size
	// with that of their segments.
	Rows  int   `json:"Rows"`
	Files int   `json:"Files"`
	Bytes int64 `json:"Bytes"`
}

// SaveCycle stores it, to expire by the clock's steady time.
func (l Ledger) SaveCycle(c *Cycle, clock Clock) error {
	return l.Tx.Post("INSERT INTO satchel_cycles (number, at, data) VALUES (?, ?, ?)", c.Number, clock.Steady, encode(c))
}

// Cycle returns the one with that number, or nil.
func (l Ledger) Cycle(number uint64) (*Cycle, error) {
	return first[Cycle](l, "SELECT data FROM satchel_cycles WHERE number = ?", number)
}

// Cycles returns the latest, newest first.
func (l Ledger) Cycles(limit int) ([]*Cycle, error) {
	return all[Cycle](l, "SELECT data FROM satchel_cycles ORDER BY number DESC LIMIT ?", limit)
}

// LastCycleBefore returns the number of the last kept cycle before a steady time, or 0.
func (l Ledger) LastCycleBefore(t time.Time) (uint64, error) {
	n, err := l.integer("SELECT number FROM satchel_cycles WHERE at < ? ORDER BY at DESC, number DESC LIMIT 1", t.UnixMilli())
	return uint64(n), err
}

// Purge drops the history of the cycles up to horizon, and the decisions from before
// the given time. A decision that lost a value stays.
func (l Ledger) Purge(horizon uint64, before time.Time) error {
	for _, sql := range []string{
		"DELETE FROM satchel_cycles WHERE number <= ?",
		"DELETE FROM satchel_digests WHERE cycle <= ?",
		"DELETE FROM satchel_past_pairs WHERE cycle <= ?",
		"DELETE FROM satchel_losses WHERE cycle <= ?",
	} {
		if err := l.Tx.Post(sql, horizon); err != nil {
			return err
		}
	}
	if err := l.purgeEdits(horizon); err != nil {
		return err
	}
	return l.Tx.Post("DELETE FROM satchel_conflicts WHERE rule IN ('add', 'cascade') AND at < ?", before.UnixMilli())
}

// Pairs implements routing.Records.
func (l Ledger) Pairs(list string, values []value.Key, each func(value.Key, []byte)) error {
	if values == nil {
		return l.pairs("SELECT value, nodes FROM satchel_pairs WHERE list = ?", []any{list}, each)
	}
	stored := make([][]byte, len(values))
	for i, v := range values {
		stored[i] = v.Bytes()
	}
	return inChunks(stored, "SELECT value, nodes FROM satchel_pairs WHERE list = ? AND value IN (%s)",
		func(sql string, args []any) error { return l.pairs(sql, args, each) }, list)
}

// CountPairs implements routing.Records.
func (l Ledger) CountPairs(list string, limit int) (int64, error) {
	return l.integer("SELECT count(*) FROM (SELECT 1 FROM satchel_pairs WHERE list = ? LIMIT ?) counted", list, limit)
}

// PairsAt is Pairs for all values, as an earlier cycle froze them. A value may
// come several times, and the last counts.
func (l Ledger) PairsAt(list string, cycle uint64, each func(value.Key, []byte)) error {
	if err := l.Pairs(list, nil, each); err != nil {
		return err
	}
	return l.pairs("SELECT value, nodes FROM satchel_past_pairs WHERE cycle > ? AND list = ? ORDER BY cycle DESC", []any{cycle, list}, each)
}

func (l Ledger) pairs(sql string, args []any, each func(value.Key, []byte)) error {
	return l.Tx.Query(sql, func(row []any) error {
		key, _ := value.ReadKey(row[0].([]byte))
		each(key, row[1].([]byte))
		return nil
	}, args...)
}

// SavePairs stores how a cycle changed a list. Unless the list is new, it keeps
// what the values had before.
func (l Ledger) SavePairs(list string, cycle uint64, changed []routing.Pairing, isNew bool) error {
	// In the order of the index, a long list is stored several times faster.
	sorted := make([]storedPairing, len(changed))
	for i := range changed {
		sorted[i] = storedPairing{changed[i].Value.Bytes(), &changed[i]}
	}
	slices.SortFunc(sorted, func(a, b storedPairing) int { return bytes.Compare(a.stored, b.stored) })
	for some := range slices.Chunk(sorted, pairsAtOnce) {
		if err := l.savePairs(list, cycle, some, isNew); err != nil {
			return err
		}
	}
	return nil
}

const pairsAtOnce = 16 << 10

type storedPairing struct {
	stored []byte
	*routing.Pairing
}

func (l Ledger) savePairs(list string, cycle uint64, changed []storedPairing, isNew bool) error {
	var gone [][]byte
	var now, past [][]any
	for _, p := range changed {
		stored := p.stored
		if p.Before != nil {
			gone = append(gone, stored)
		}
		if p.Now != nil {
			now = append(now, []any{list, stored, p.Now.Bytes()})
		}
		if !isNew {
			past = append(past, []any{cycle, list, stored, p.Before.Bytes()})
		}
	}
	err := inChunks(gone, "DELETE FROM satchel_pairs WHERE list = ? AND value IN (%s)",
		func(sql string, args []any) error { return l.Tx.Post(sql, args...) }, list)
	if err == nil {
		err = l.insert("satchel_pairs", []string{"list", "value", "nodes"}, now)
	}
	if err == nil {
		err = l.insert("satchel_past_pairs", []string{"cycle", "list", "value", "nodes"}, past)
	}
	return err
}

// DropList forgets a list that the rules no longer have.
func (l Ledger) DropList(list string) error {
	return l.Tx.Post("DELETE FROM satchel_pairs WHERE list = ?", list)
}

// Loss is access that ended in a cycle.
type Loss struct {
	Subject routing.Subject
	Key     value.Key
	Nodes   *routing.Audience
	Rights  routing.Rights
}

// SaveLosses stores those of a cycle.
func (l Ledger) SaveLosses(cycle uint64, losses []Loss) error {
	rows := make([][]any, len(losses))
	for i, loss := range losses {
		rows[i] = []any{string(loss.Subject), loss.Key.Bytes(), cycle, int64(loss.Rights), loss.Nodes.Bytes()}
	}
	return l.insert("satchel_losses", []string{"subject", "key", "cycle", "rights", "nodes"}, rows)
}

// Losses implements routing.Records.
func (l Ledger) Losses(subject routing.Subject, key value.Key, after uint64, each func([]byte, routing.Rights)) error {
	return l.Tx.Query("SELECT nodes, rights FROM satchel_losses WHERE subject = ? AND key = ? AND cycle + 0 > ?", func(row []any) error {
		each(row[0].([]byte), routing.Rights(row[1].(int64)))
		return nil
	}, string(subject), key.Bytes(), after)
}

func (l Ledger) insert(table string, columns []string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	return l.Tx.Insert(table, columns, rows)
}
