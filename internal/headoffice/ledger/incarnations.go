package ledger

import (
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// Incarnation is the hub's end of the exchange with one database of a node. A
// node has more than one after it is restored or copied.
//
// The files incarnation_*.go have the transitions of the record. Each reads and writes only the
// record, which its caller saves.
type Incarnation struct {
	// Node and Name are the id and the name of the node.
	Node engine.NodeID      `json:"Node"`
	Name string             `json:"Name"`
	ID   txfile.Incarnation `json:"ID"`
	// LastContact is when a file from the node last arrived.
	LastContact time.Time `json:"Heard,omitzero"`
	Contact     Contact   `json:"Contact,omitzero"`

	// Up is the node's last file that is wholly applied.
	Up txfile.Position `json:"Up,omitzero"`
	// Partial is the file after Up, if some of that file is applied, or the hub waits for it whole.
	Partial txfile.Position `json:"Partial,omitzero"`
	// Early is a file that came before its turn, and has been noted.
	Early txfile.Position `json:"Early,omitzero"`
	// Stranded is the last file to be found stranded ahead of Up. A file that follows it is stranded too.
	Stranded txfile.Position `json:"Stranded,omitzero"`
	// WantedWhole is the file after Up, if that has come as a thin copy whose patches the hub cannot use.
	WantedWhole txfile.Position `json:"WantedWhole,omitzero"`
	// WantedSince is when the hub first asked for WantedWhole.
	WantedSince time.Time `json:"WantedSince,omitzero"`
	// Incomplete is set once the hub has given up waiting for a whole file, and has rejected work that lacks values.
	Incomplete bool `json:"Incomplete,omitempty"`
	// Txs counts the node's transactions that have a verdict.
	Txs txfile.TxNumber `json:"Txs,omitempty"`
	// InheritedTxs is how many of Txs came from earlier incarnations.
	InheritedTxs txfile.TxNumber `json:"First,omitempty"`
	// Base is the lowest base that the next transaction can have.
	Base txfile.Cycle `json:"Base,omitempty"`
	// LostBefore is set after a restore of the hub: a lower base names a cycle that the restore took away.
	LostBefore txfile.Cycle `json:"LostBefore,omitempty"`
	// LostTo is the most that a base below LostBefore counts as.
	LostTo txfile.Cycle `json:"LostTo,omitempty"`
	// TakenOut lists the pending transactions that are not in the node's tables, as it last reported them.
	TakenOut []txfile.TxNumber `json:"Out,omitempty"`
	// Unapplied has the latest transactions that the node, as a branch, has relayed unapplied.
	Unapplied Unapplied `json:"Unapplied,omitzero"`
	// PassedUpUntil is set at a branch: work with a lower base may build on some that was relayed unapplied.
	PassedUpUntil txfile.Cycle `json:"PassedUpUntil,omitempty"`
	// Provisional is set at a branch, while the node has verdicts that it does not know to be final.
	Provisional Provisional `json:"Provisional,omitzero"`

	// Acked is the last cycle that the node has applied.
	Acked txfile.Position `json:"Acked,omitzero"`
	// LastSent is the last cycle that was sent to the node.
	LastSent txfile.Position `json:"Last,omitzero"`
	// Silence describes the files that the node has been sent since it last called.
	Silence Silence `json:"Silence,omitzero"`
	// NeedsTurns is set once the node has called after cycles had passed it over, by a way on which the hub could
	// not make up for them during the call.
	NeedsTurns bool `json:"Turns,omitempty"`
	// Withdrawn has the files after Acked that a refresh has replaced. The node may have applied some.
	Withdrawn []txfile.Position `json:"Withdrawn,omitempty"`
	// Rejoined is set if files after Acked may have been dropped, and a new chain starts there.
	Rejoined bool `json:"Rejoined,omitempty"`
	// LastNoticeSent is the id of the last notice that was sent.
	LastNoticeSent int64 `json:"Told,omitempty"`
	// Schema is the version of the schema that the node has.
	Schema uint32 `json:"Schema,omitempty"`
	// SentSchema is the last version that was sent.
	SentSchema uint32 `json:"SentSchema,omitempty"`
	// SentTerms is the digest of the last terms that were sent.
	SentTerms uint32 `json:"SentTerms,omitempty"`

	// Format is the version of the node's files, and so the latest that the node reads. It is 0 until this Satchel has
	// had a file.
	Format int `json:"Format,omitempty"`
	// Release is the release of Satchel that the node last reported.
	Release string `json:"Release,omitempty"`

	// Retain is the value of `retain` that was last sent.
	Retain time.Duration `json:"Retain,omitempty"`

	// Dormant is set while the node gets no files: until it calls in, after a ticket or a long silence.
	Dormant bool `json:"Dormant,omitempty"`
	// NeedsFile is set when the next cycle must send the node a file, rows or no rows.
	NeedsFile bool `json:"Owed,omitempty"`
	// NeedsRedelivery is set when the node may have missed files that it was sent.
	NeedsRedelivery bool `json:"Lacking,omitempty"`
	// NeedsRefresh is set when the node needs all its rows anew.
	NeedsRefresh bool `json:"Refresh,omitempty"`
	// Outlines describes the rows that the node has, while it needs a refresh.
	Outlines map[txfile.TableID]protocol.Outline `json:"Outlines,omitempty"`
	// AwaitedFile is the number of the node's file that must be applied before the refresh goes, so that the
	// refresh holds the node's work.
	AwaitedFile uint64 `json:"Await,omitempty"`
	// ClaimsRestore is set when the node has shown that the hub was restored, until an epoch has begun.
	ClaimsRestore bool `json:"Restored,omitempty"`
	// Recovery is the state of the node's recovery from the hub's last restore.
	Recovery Recovery `json:"Recovery,omitzero"`
	// Relabelled has the schemas whose ids the hub above a branch has changed, oldest first. Work with a base below
	// an entry's Before was written under that schema.
	Relabelled []protocol.Names `json:"Relabelled,omitempty"`
	// Recalled has the node's transactions that were rejects in a past which the hub has lost.
	Recalled []protocol.PastReject `json:"Recalled,omitempty"`
	// Corrections has the decisions by which operators applied some of Recalled.
	Corrections []Decision `json:"Corrections,omitempty"`
	// Rerun is set while the node's transactions belong to a request that a copy of the node has run already.
	Rerun bool `json:"Rerun,omitempty"`
	// Epoch is the latest epoch that the node has named.
	Epoch protocol.Epoch `json:"Epoch,omitzero"`
	// Next is what the next file down will carry beside rows and notices.
	Next protocol.Down `json:"Next,omitzero"`
	// NeedsDigests is set to send the node digests of its rows.
	NeedsDigests bool `json:"Verify,omitempty"`
	// Check is the comparison under way, or the last to finish.
	Check *Check `json:"Check,omitempty"`
	// RefusalID is the id of the open reject for the changes that the node has set aside.
	RefusalID int64 `json:"Refusal,omitempty"`
	// Missed has the cycles of the changes that the node has set aside.
	Missed depend.Missed `json:"Missed,omitzero"`

	// Wants has the blocks of keys that the node has asked for.
	Wants []protocol.KeyRequest `json:"Wants,omitempty"`
	// IsBranch is set once the node has said that it is a hub for further nodes.
	IsBranch bool `json:"IsBranch,omitempty"`
	// Renewals has a branch's requests for keys, by table, until a cycle has answered them.
	Renewals map[txfile.TableID]sequence.Want `json:"Renewals,omitempty"`
	// Asked has, by table, the size that the node's rising blocks are to have. It is kept for a branch, and at one.
	Asked map[txfile.TableID]int64 `json:"Asked,omitempty"`
	// Granted has the end of the highest block leased to the node, by table.
	Granted map[txfile.TableID]int64 `json:"Granted,omitempty"`
	// Rising has the node's last block of each table whose blocks rise. Those tables are not in Granted.
	Rising map[txfile.TableID]RisingBlock `json:"Rising,omitempty"`
	// KeysInHand is the fewest keys that the node last had in hand for any table.
	KeysInHand *int64 `json:"Keys,omitempty"`
	// Tally counts the node's work since the last cycle.
	Tally Tally `json:"Tally,omitzero"`
}

// Tally counts work that has come up.
type Tally struct {
	Files        int   `json:"Files,omitempty"`
	Transactions int   `json:"Transactions,omitempty"`
	Changes      int   `json:"Changes,omitempty"`
	Rejects      int   `json:"Rejects,omitempty"`
	Bytes        int64 `json:"Bytes,omitempty"`
}

// Add adds another tally to t.
func (t *Tally) Add(other Tally) {
	t.Files += other.Files
	t.Transactions += other.Transactions
	t.Changes += other.Changes
	t.Rejects += other.Rejects
	t.Bytes += other.Bytes
}

// Detached reports whether a cycle's changes are of no use to the incarnation.
func (i *Incarnation) Detached() bool { return i.Dormant || i.NeedsRefresh && !i.RefreshRepairs() }

// Refreshing reports whether the next cycle sends the incarnation all its rows.
func (i *Incarnation) Refreshing() bool {
	return i.NeedsRefresh && !i.Dormant && i.Up.Number >= i.AwaitedFile && !i.awaitsAccount()
}

// Address returns the address of the hub's files to the incarnation.
func (i *Incarnation) Address(hub txfile.HubID) txfile.Address {
	return txfile.Address{Hub: hub, Node: i.Name, Incarnation: i.ID, Direction: txfile.Down}
}

// IncarnationStore holds the incarnations of all nodes.
type IncarnationStore struct{ db engine.Ledger }

func (s IncarnationStore) files() FileStore { return FileStore(s) }

func (s IncarnationStore) nodes() NodeStore { return NodeStore(s) }

// OfNodes returns the incarnations of the given nodes.
func (s IncarnationStore) OfNodes(nodes ...engine.NodeID) (found []*Incarnation, err error) {
	const sql = "SELECT data FROM satchel_incarnations WHERE node IN (%s) ORDER BY node, id"
	err = inChunks(nodes, sql, func(sql string, args []any) error {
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
	due := i.NeedsFile && !i.Dormant || i.NeedsRedelivery
	const sql = `INSERT INTO satchel_incarnations (node, id, due, served, turns, data) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (node, id) DO UPDATE
		SET due = excluded.due, served = excluded.served, turns = excluded.turns, data = excluded.data`
	return s.db.ExecQueued(sql,
		i.Node, int64(i.ID), boolToInt(due), i.servedColumn(), boolToInt(i.NeedsTurns), encode(i))
}

// drop deletes a node's incarnations, with their files.
func (s IncarnationStore) drop(node engine.NodeID) error {
	if err := s.files().drop("node = ?", node); err != nil {
		return err
	}
	return s.db.ExecQueued("DELETE FROM satchel_incarnations WHERE node = ?", node)
}

// RequireFileForAll has the next cycle send every incarnation a file.
func (s IncarnationStore) RequireFileForAll() error {
	all, err := s.All()
	if err != nil {
		return err
	}
	return s.requireFile(all)
}

// RequireFileFor has the next cycle send a file to each incarnation of some nodes.
func (s IncarnationStore) RequireFileFor(nodes []engine.NodeID) error {
	incarnations, err := s.OfNodes(nodes...)
	if err != nil {
		return err
	}
	return s.requireFile(incarnations)
}

func (s IncarnationStore) requireFile(incarnations []*Incarnation) error {
	for _, i := range incarnations {
		i.RequireFile()
		if err := s.Save(i); err != nil {
			return err
		}
	}
	return nil
}
