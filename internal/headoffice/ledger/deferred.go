package ledger

import (
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/txfile"
)

// absenceTables has what the hub keeps for absent nodes. An incarnation's served is its Silence.Served, or
// servedDormant, and its turns is NeedsTurns. A file's since is the first cycle whose changes it has. A deferred
// piece's owner stands for it in satchel_segment_uses.
const absenceTables = `
ALTER TABLE satchel_incarnations ADD COLUMN served BIGINT NOT NULL DEFAULT 0;
CREATE INDEX satchel_incarnations_served ON satchel_incarnations (served, node);
ALTER TABLE satchel_incarnations ADD COLUMN turns BIGINT NOT NULL DEFAULT 0;
CREATE INDEX satchel_incarnations_turns ON satchel_incarnations (served, node) WHERE turns = 1;
ALTER TABLE satchel_files ADD COLUMN since BIGINT NOT NULL DEFAULT 0;
UPDATE satchel_files SET since = cycle;
DROP INDEX satchel_files_cycle;
CREATE INDEX satchel_files_since ON satchel_files (since);
CREATE TABLE satchel_deferred (cycle BIGINT NOT NULL, part BIGINT NOT NULL, owner TEXT NOT NULL, data TEXT NOT NULL,
  PRIMARY KEY (cycle, part));
`

const servedDormant = -1

func addAbsenceTables(l Ledger, _ *State) error { return l.Tx.Define(absenceTables) }

// servedColumn returns the value of the column served.
func (i *Incarnation) servedColumn() int64 {
	if i.Dormant {
		return servedDormant
	}
	return int64(i.Silence.Served)
}

// DeferredPiece is some changes of one cycle for many nodes. It is stored once, for the absent nodes that the cycle
// has passed over.
type DeferredPiece struct {
	Position txfile.Position `json:"Position"`
	// Audience is an access.Audience in its stored form.
	Audience []byte         `json:"Audience"`
	Segment  txfile.Segment `json:"Segment"`
	// Highest has the highest key that the piece has of each table whose blocks rise.
	Highest map[txfile.TableID]int64 `json:"Highest,omitempty"`
	// HasOldRows is set if the piece has rows that earlier cycles wrote.
	HasOldRows bool `json:"HasOldRows,omitempty"`
	HasDeletes bool `json:"HasDeletes,omitempty"`

	nodes *access.Audience
}

// IsFor reports whether an incarnation has yet to be sent the piece.
func (p *DeferredPiece) IsFor(i *Incarnation) bool {
	if p.nodes == nil {
		p.nodes = access.ReadAudience(p.Audience)
	}
	served := i.Silence.Served
	return served != 0 && p.Position.Cycle() > served && p.nodes.Has(i.Node)
}

// DeferredStore holds the deferred pieces until every absent incarnation has been sent them.
type DeferredStore struct{ db engine.Ledger }

// Deferred gives access to the changes that wait for absent nodes.
func (l Ledger) Deferred() DeferredStore { return DeferredStore{l.Tx} }

// Save stores one of a cycle's pieces, and keeps its segment, which has that name.
func (s DeferredStore) Save(p *DeferredPiece, part int, segment string) error {
	owner := fmt.Sprintf("deferred %d %d", p.Position.Number, part)
	err := s.db.ExecQueued("INSERT INTO satchel_segment_uses (file, segment) VALUES (?, ?)", owner, segment)
	if err != nil {
		return err
	}
	const sql = "INSERT INTO satchel_deferred (cycle, part, owner, data) VALUES (?, ?, ?, ?)"
	return s.db.ExecQueued(sql, p.Position.Number, int64(part), owner, encode(p))
}

// After returns the pieces of the cycles after the given one, oldest first.
func (s DeferredStore) After(cycle txfile.Cycle) ([]*DeferredPiece, error) {
	const sql = "SELECT data FROM satchel_deferred WHERE cycle > ? ORDER BY cycle, part"
	return queryAll[DeferredPiece](s.db, sql, cycle)
}

// LastCycle returns the last cycle that has a piece, or 0.
func (s DeferredStore) LastCycle() (txfile.Cycle, error) {
	cycle, err := queryInt(s.db, "SELECT max(cycle) FROM satchel_deferred")
	return txfile.Cycle(cycle), err
}

// Purge drops the pieces that no incarnation lacks, and lists their segments as garbage. last is the hub's last cycle.
func (s DeferredStore) Purge(last txfile.Cycle) error {
	served, err := queryInt(s.db, "SELECT min(served) FROM satchel_incarnations WHERE served > 0")
	if err != nil {
		return err
	}
	if served == 0 {
		served = int64(last)
	}
	const uses = "satchel_segment_uses WHERE file IN (SELECT owner FROM satchel_deferred WHERE cycle <= ?)"
	for _, sql := range []string{
		"INSERT INTO satchel_litter (name) SELECT segment FROM " + uses,
		"DELETE FROM " + uses,
		"DELETE FROM satchel_deferred WHERE cycle <= ?",
	} {
		if err := s.db.ExecQueued(sql, served); err != nil {
			return err
		}
	}
	return nil
}

// MayHaveAnyFor reports whether a cycle may have passed over one of a node's incarnations.
func (s DeferredStore) MayHaveAnyFor(node string) (bool, error) {
	const sql = `SELECT count(*) FROM satchel_incarnations WHERE node = (SELECT id FROM satchel_nodes WHERE name = ?)
		AND served + 0 > 0 AND served + 0 < (SELECT max(cycle) FROM satchel_deferred)`
	count, err := queryInt(s.db, sql, node)
	return count > 0, err
}

// PresentNodes returns the nodes that have an incarnation which is neither absent nor dormant.
func (s IncarnationStore) PresentNodes() ([]engine.NodeID, error) {
	return s.nodeIDs("SELECT node FROM satchel_incarnations WHERE served = 0")
}

// LongestWaiting returns the nodes of at most limit absent incarnations that were last served before a cycle.
// Those that have waited longest come first.
func (s IncarnationStore) LongestWaiting(before txfile.Cycle, limit int) ([]engine.NodeID, error) {
	const sql = "SELECT node FROM satchel_incarnations WHERE served > 0 AND served < ? ORDER BY served, node LIMIT ?"
	return s.nodeIDs(sql, before, limit)
}

// LongestWaitingForTurns is LongestWaiting, among the incarnations that have NeedsTurns.
func (s IncarnationStore) LongestWaitingForTurns(before txfile.Cycle, limit int) ([]engine.NodeID, error) {
	const sql = `SELECT node FROM satchel_incarnations WHERE turns = 1 AND served > 0 AND served < ?
		ORDER BY served, node LIMIT ?`
	return s.nodeIDs(sql, before, limit)
}

func (s IncarnationStore) nodeIDs(sql string, args ...any) (nodes []engine.NodeID, err error) {
	err = s.db.Query(sql, func(row []any) error {
		nodes = append(nodes, engine.NodeID(row[0].(int64)))
		return nil
	}, args...)
	return nodes, err
}
