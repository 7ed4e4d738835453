package ledger

import (
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Incarnation is the hub's end of the exchange with one database of a node. A
// node has more than one after it is restored or copied. transitions.go and recovery.go
// have the ways in which it changes.
type Incarnation struct {
	Node int64              `json:"Node"`
	Name string             `json:"Name"`
	ID   txfile.Incarnation `json:"ID"`
	// Heard is when a file of its own last arrived.
	Heard   time.Time `json:"Heard,omitzero"`
	Contact Contact   `json:"Contact,omitzero"`

	// Up is its last file that is applied, and Partial the next, if some of it is.
	Up      txfile.Position `json:"Up,omitzero"`
	Partial txfile.Position `json:"Partial,omitzero"`
	// Early is a file that came before its turn, and has been noted.
	Early txfile.Position `json:"Early,omitzero"`
	// Txs counts the node's transactions with a verdict. The first First of them
	// came from earlier incarnations.
	Txs   uint64 `json:"Txs,omitempty"`
	First uint64 `json:"First,omitempty"`
	// Base is the lowest that its next transaction can have.
	Base uint64 `json:"Base,omitempty"`
	// Bases below LostBefore name cycles that a restore of the hub took away, and
	// count as LostTo at most.
	LostBefore uint64 `json:"LostBefore,omitempty"`
	LostTo     uint64 `json:"LostTo,omitempty"`
	// Out is from its last such report.
	Out []uint64 `json:"Out,omitempty"`

	// Acked is the last cycle that it has applied, and Last the last sent to it.
	Acked txfile.Position `json:"Acked,omitzero"`
	Last  txfile.Position `json:"Last,omitzero"`
	// Withdrawn has the files after Acked that a refresh has replaced. It may have applied some.
	Withdrawn []txfile.Position `json:"Withdrawn,omitempty"`
	// Rejoined is set if files after Acked may have been dropped, and a new chain starts there.
	Rejoined bool `json:"Rejoined,omitempty"`
	// Told is the id of the last notice sent to it.
	Told int64 `json:"Told,omitempty"`
	// Schema is the version that it has, and SentSchema the last sent to it.
	Schema     uint32 `json:"Schema,omitempty"`
	SentSchema uint32 `json:"SentSchema,omitempty"`

	// Format is the version of its own files, and so the latest that it reads. It
	// is 0 until this Satchel has had one. Release is the last that it reported.
	Format  int    `json:"Format,omitempty"`
	Release string `json:"Release,omitempty"`

	// Retain is the last that it was told.
	Retain time.Duration `json:"Retain,omitempty"`

	// Dormant is set while it gets no files: until it calls in, after a ticket or
	// a long silence.
	Dormant bool `json:"Dormant,omitempty"`
	// Owed is set when the next cycle must send it a file, rows or no rows.
	Owed bool `json:"Owed,omitempty"`
	// Lacking is set when it may have missed files that it was sent.
	Lacking bool `json:"Lacking,omitempty"`
	// Refresh is set when it needs all its rows anew. They go once its file
	// numbered Await is applied, so that they hold its work.
	Refresh bool   `json:"Refresh,omitempty"`
	Await   uint64 `json:"Await,omitempty"`
	// Restored is set when it has shown that the hub was, until an epoch has begun.
	Restored bool `json:"Restored,omitempty"`
	// Recovery is that of its last loss. Recalled has those of its transactions that were rejects
	// in a past which the hub has lost.
	Recovery Recovery              `json:"Recovery,omitzero"`
	Recalled []protocol.PastReject `json:"Recalled,omitempty"`
	// Corrections has the decisions by which operators applied some of those.
	Corrections []Decision `json:"Corrections,omitempty"`
	// Rerun is set while its transactions are those of a request that a copy of it has run already.
	Rerun bool `json:"Rerun,omitempty"`
	// Epoch is the latest that it has named.
	Epoch protocol.Epoch `json:"Epoch,omitzero"`
	// Next is what its next file will carry beside rows and notices.
	Next protocol.Down `json:"Next,omitzero"`
	// Verify is set to send it digests. Check is the comparison under way.
	Verify bool   `json:"Verify,omitempty"`
	Check  *Check `json:"Check,omitempty"`
	// Refusal is the open reject for the changes that it has set aside.
	Refusal int64 `json:"Refusal,omitempty"`
	// Missed has the cycles of those changes.
	Missed rejects.Missed `json:"Missed,omitzero"`

	Wants []protocol.Want `json:"Wants,omitempty"`
	// Granted has the end of the highest block leased to it, by table.
	Granted map[txfile.TableID]int64 `json:"Granted,omitempty"`
	// Rising has its last block of each table of which it gets rising ones instead.
	Rising map[txfile.TableID]RisingBlock `json:"Rising,omitempty"`
	// Keys is the fewest that it last had in hand for a table.
	Keys *int64 `json:"Keys,omitempty"`
	// Tally counts its work since the last cycle.
	Tally Tally `json:"Tally,omitzero"`
}

// Check is a comparison of a node's rows with the hub's.
type Check struct {
	Repair   bool      `json:"Repair,omitempty"`
	Started  time.Time `json:"Started"`
	Finished time.Time `json:"Finished,omitzero"`
	// Overtaken is set if a refresh ended it before its result had come.
	Overtaken bool `json:"Overtaken,omitempty"`
	protocol.Compared
}

// Tally counts work that has come up.
type Tally struct {
	Files        int   `json:"Files,omitempty"`
	Transactions int   `json:"Transactions,omitempty"`
	Changes      int   `json:"Changes,omitempty"`
	Rejects      int   `json:"Rejects,omitempty"`
	Bytes        int64 `json:"Bytes,omitempty"`
}

// Add adds another to it.
func (t *Tally) Add(other Tally) {
	t.Files += other.Files
	t.Transactions += other.Transactions
	t.Changes += other.Changes
	t.Rejects += other.Rejects
	t.Bytes += other.Bytes
}

// Detached reports whether a cycle's changes are of no use to it.
func (i *Incarnation) Detached() bool { return i.Dormant || i.Refresh && !i.RefreshRepairs() }

// Refreshing reports whether the next cycle sends it all its rows.
func (i *Incarnation) Refreshing() bool {
	return i.Refresh && !i.Dormant && i.Up.Number >= i.Await && !i.awaitsAccount()
}

// Address returns that of the hub's files to it.
func (i *Incarnation) Address(hub txfile.HubID) txfile.Address {
	return txfile.Address{Hub: hub, Node: i.Name, Incarnation: i.ID, Direction: txfile.Down}
}

// IncarnationStore holds the incarnations of all nodes.
type IncarnationStore struct{ db engine.Ledger }

func (s IncarnationStore) files() FileStore { return FileStore{s.db} }

func (s IncarnationStore) nodes() NodeStore { return NodeStore{s.db} }

// OfNodes returns the incarnations of the given nodes.
func (s IncarnationStore) OfNodes(nodes ...int64) (found []*Incarnation, err error) {
	err = inChunks(nodes, "SELECT data FROM satchel_incarnations WHERE node IN (%s) ORDER BY node, id", func(sql string, args []any) error {
		some, err := queryAll[Incarnation](s.db, sql, args...)
		found = append(found, some...)
		return err
	})
	return found, err
}

// All returns the incarnations of every node.
func (s IncarnationStore) All() ([]*Incarnation, error) {
	return queryAll[Incarnation](s.db, "SELECT data FROM satchel_incarnations ORDER BY node, id")
}

// Due returns the incarnations that need a file, or that may have missed one.
func (s IncarnationStore) Due() ([]*Incarnation, error) {
	return queryAll[Incarnation](s.db, "SELECT data FROM satchel_incarnations WHERE due = 1")
}

// Save stores an incarnation.
func (s IncarnationStore) Save(i *Incarnation) error {
	return s.db.Post(`INSERT INTO satchel_incarnations (node, id, due, data) VALUES (?, ?, ?, ?)
		ON CONFLICT (node, id) DO UPDATE SET due = excluded.due, data = excluded.data`,
		i.Node, int64(i.ID), flag(i.Owed && !i.Dormant || i.Lacking), encode(i))
}

// drop deletes a node's incarnations, with their files.
func (s IncarnationStore) drop(node int64) error {
	if err := s.files().drop("node = ?", node); err != nil {
		return err
	}
	return s.db.Post("DELETE FROM satchel_incarnations WHERE node = ?", node)
}

// RequireFileForAll has the next cycle send every incarnation a file.
func (s IncarnationStore) RequireFileForAll() error {
	all, err := s.All()
	if err != nil {
		return err
	}
	for _, i := range all {
		i.Owe()
		if err := s.Save(i); err != nil {
			return err
		}
	}
	return nil
}
