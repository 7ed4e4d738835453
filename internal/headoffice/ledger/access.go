package ledger

import (
	"bytes"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// AccessStore holds the frozen lists, and the access that nodes have lost.
type AccessStore struct{ db engine.Ledger }

func (s AccessStore) counters() CounterStore { return CounterStore(s) }

func (s AccessStore) meta() MetaStore { return MetaStore(s) }

// Pairs implements access.Records.
func (s AccessStore) Pairs(list string, values []value.Key, each func(value.Key, []byte)) error {
	if values == nil {
		return s.pairs("SELECT value, nodes FROM satchel_pairs WHERE list = ?", []any{list}, each)
	}
	stored := make([][]byte, len(values))
	for i, v := range values {
		stored[i] = v.Bytes()
	}
	return inChunks(stored, "SELECT value, nodes FROM satchel_pairs WHERE list = ? AND value IN (%s)",
		func(sql string, args []any) error { return s.pairs(sql, args, each) }, list)
}

// CountPairs implements access.Records.
func (s AccessStore) CountPairs(list string, limit int) (int64, error) {
	const sql = "SELECT count(*) FROM (SELECT 1 FROM satchel_pairs WHERE list = ? LIMIT ?) counted"
	return queryInt(s.db, sql, list, limit)
}

// PairsAt is Pairs for all values, as an earlier cycle froze them. A value may
// come several times, and the last counts.
func (s AccessStore) PairsAt(list string, cycle txfile.Cycle, each func(value.Key, []byte)) error {
	if err := s.Pairs(list, nil, each); err != nil {
		return err
	}
	const sql = "SELECT value, nodes FROM satchel_past_pairs WHERE cycle > ? AND list = ? ORDER BY cycle DESC"
	return s.pairs(sql, []any{cycle, list}, each)
}

func (s AccessStore) pairs(sql string, args []any, each func(value.Key, []byte)) error {
	return s.db.Query(sql, func(row []any) error {
		key, _ := value.ReadKey(row[0].([]byte))
		each(key, row[1].([]byte))
		return nil
	}, args...)
}

// SavePairs stores how a cycle changed a list. Unless the list is new, it keeps
// what the values had before.
func (s AccessStore) SavePairs(list string, cycle txfile.Cycle, changed []access.Pairing, isNew bool) error {
	// In the order of the index, a long list is stored several times faster.
	sorted := make([]storedPairing, len(changed))
	for i := range changed {
		sorted[i] = storedPairing{changed[i].Value.Bytes(), &changed[i]}
	}
	slices.SortFunc(sorted, func(a, b storedPairing) int { return bytes.Compare(a.stored, b.stored) })
	for some := range slices.Chunk(sorted, pairsAtOnce) {
		if err := s.savePairs(list, cycle, some, isNew); err != nil {
			return err
		}
	}
	return nil
}

const pairsAtOnce = 16 << 10

type storedPairing struct {
	stored  []byte
	pairing *access.Pairing
}

func (s AccessStore) savePairs(list string, cycle txfile.Cycle, changed []storedPairing, isNew bool) error {
	var gone [][]byte
	var now, past [][]any
	for _, p := range changed {
		stored := p.stored
		if p.pairing.Before != nil {
			gone = append(gone, stored)
		}
		if p.pairing.Now != nil {
			now = append(now, []any{list, stored, p.pairing.Now.Bytes()})
		}
		if !isNew {
			past = append(past, []any{int64(cycle), list, stored, p.pairing.Before.Bytes()})
		}
	}
	err := execInChunks(s.db, gone, "DELETE FROM satchel_pairs WHERE list = ? AND value IN (%s)", list)
	if err != nil {
		return err
	}
	err = insertRows(s.db, "satchel_pairs", []string{"list", "value", "nodes"}, now)
	if err != nil {
		return err
	}
	return insertRows(s.db, "satchel_past_pairs", []string{"cycle", "list", "value", "nodes"}, past)
}

// DropList forgets a list that the rules no longer have.
func (s AccessStore) DropList(list string) error {
	return s.db.ExecQueued("DELETE FROM satchel_pairs WHERE list = ?", list)
}

// Loss is access that ended in a cycle.
type Loss struct {
	Subject access.Subject
	Key     value.Key
	Nodes   *access.Audience
	Rights  access.Rights
}

// SaveLosses stores the losses of a cycle.
func (s AccessStore) SaveLosses(cycle txfile.Cycle, losses []Loss) error {
	rows := make([][]any, len(losses))
	for i, loss := range losses {
		rows[i] = []any{string(loss.Subject), loss.Key.Bytes(), int64(cycle), int64(loss.Rights), loss.Nodes.Bytes()}
	}
	return insertRows(s.db, "satchel_losses", []string{"subject", "key", "cycle", "rights", "nodes"}, rows)
}

// Losses implements access.Records.
func (s AccessStore) Losses(
	subject access.Subject, key value.Key, after txfile.Cycle, each func([]byte, access.Rights),
) error {
	const sql = "SELECT nodes, rights FROM satchel_losses WHERE subject = ? AND key = ? AND cycle + 0 > ?"
	return s.db.Query(sql, func(row []any) error {
		each(row[0].([]byte), access.Rights(row[1].(int64)))
		return nil
	}, string(subject), key.Bytes(), after)
}

// AudiencesAfter gives the nodes that cycles after a given one recorded under a subject and a key, with each cycle.
func (s AccessStore) AudiencesAfter(
	subject access.Subject, key value.Key, after txfile.Cycle, each func(txfile.Cycle, *access.Audience),
) error {
	const sql = "SELECT cycle, nodes FROM satchel_losses WHERE subject = ? AND key = ? AND cycle + 0 > ?"
	return s.db.Query(sql, func(row []any) error {
		each(txfile.Cycle(row[0].(int64)), access.ReadAudience(row[1].([]byte)))
		return nil
	}, string(subject), key.Bytes(), after)
}

// unmarkedUntil names the counter with the cycle that distributes the last of a log of format 1.
const unmarkedUntil = "unmarked until"

// LogIsUnmarked implements access.Records.
func (s AccessStore) LogIsUnmarked() (bool, error) {
	until, err := s.counters().Get(unmarkedUntil)
	if err != nil {
		return false, err
	}
	if until == 0 {
		return false, nil
	}
	state, err := s.meta().State()
	if err != nil {
		return false, err
	}
	return state.Cycle < txfile.Cycle(until), nil
}
