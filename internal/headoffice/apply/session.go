package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Config is what a Session works with. The caller holds the hub's lock, so no
// cycle is distributed while the Session lives.
type Config struct {
	DB     engine.DB
	Plan   *plan.Plan
	State  *ledger.State
	Now    func() time.Time
	Retain time.Duration
	// MaxTransaction bounds the size of a transaction in an upload, or is 0 for the default.
	MaxTransaction int64
	// Resolve and Validate are the embedding program's hooks. Either may be nil.
	Resolve  func(Clash) (v any, decided bool)
	Validate func(Change) error
}

// Clash is a column that a node and the hub both changed. Its values are of the
// types of txfile.Value.
type Clash struct {
	Node, Table, Column string
	Key                 []any
	// Base is what the node saw, Hub what the hub has, and Incoming what the node wrote.
	Base, Hub, Incoming any
}

// Change is a node's change to a row, after merging, by the hub's names.
type Change struct {
	Node, Table string
	// Op is "insert", "update" or "delete".
	Op  string
	Key []any
	// Old has the hub's values of the columns that change, and New their new values.
	Old, New map[string]any
}

// Findings are what uploads have shown about the hub itself, for the session's caller to act on.
type Findings struct {
	// Successor is the latest epoch that an upload has named. If it is after the hub's, the hub is to be fenced.
	Successor protocol.Epoch
	// Claimed is set if a node has shown a restore that the hub did not know of. That node's work
	// waits until an epoch has begun.
	Claimed bool
	// Accounted is set if a node has given the account that its files were waiting for.
	Accounted bool
	// Ended has the ids of keys that nodes know to have been ended, and the hub may not.
	Ended []uint32
}

// Merge adds the findings of another session.
func (f *Findings) Merge(other Findings) {
	f.Successor = f.Successor.Later(other.Successor)
	f.Claimed = f.Claimed || other.Claimed
	f.Accounted = f.Accounted || other.Accounted
	f.Ended = sortedUnion(f.Ended, other.Ended)
}

// sortedUnion returns the elements of both lists in order, each once.
func sortedUnion[E cmp.Ordered](a, b []E) []E {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// deferredMode is the mode in which foreign keys are checked last. Its commits are not synced one by one:
// the session's last commit makes them all durable.
const deferredMode = engine.ReadWrite | engine.NoSync | engine.DeferForeignKeys

// Session applies the work of many nodes, which share commits. It has at most one database transaction open.
type Session struct {
	// DB, Plan, State and Now come from the session's Config.
	DB    engine.DB
	Plan  *plan.Plan
	State *ledger.State
	Now   func() time.Time

	// Commits counts the session's commits.
	Commits int
	// Tally counts the work that has been committed.
	Tally    ledger.Tally
	Findings Findings

	ctx            context.Context
	retain         time.Duration
	maxTransaction int64
	resolver       func(Clash) (v any, decided bool)
	validator      func(Change) error
	router         *routing.Router
	catalog        *catalog
	capture        engine.Capture
	tracer         tracer
	// decidesCascades is set if table.decidesCascades holds for any table.
	decidesCascades bool
	// cascadesKeys is set if any foreign key between listed tables has ON UPDATE CASCADE.
	cascadesKeys bool

	// ledger has the open transaction. Its Tx is nil between transactions.
	ledger *ledger.Ledger
	// mode is the mode of the open transaction, and began is when it began.
	mode  engine.Mode
	began time.Time
	// pendingTally counts the work in the open transaction.
	pendingTally ledger.Tally
	// rejectIDs hands out the ids of the rejects that the open transaction adds.
	rejectIDs ledger.RejectIDs
	// unsynced is set if the last commit was not synced to disk.
	unsynced bool
	// lastSender is the incarnation whose file came last. The files of one incarnation come together.
	lastSender txfile.Incarnation

	// priorities caches the priority of each node, once one is needed.
	priorities map[engine.NodeID]string
	// triggers caches the hub's triggers, once a transaction needs them.
	triggers *hubTriggers
	// laterUpdates caches what updatedLater has last read.
	laterUpdates *laterUpdates
	// referenceBuffer and writeBuffer are reused for each attempt's references and queued writes, to save allocations.
	referenceBuffer []rowReference
	writeBuffer     []engine.Write
}

// NewSession returns a session that has no transaction open yet. The caller must close it.
func NewSession(ctx context.Context, c Config) *Session {
	s := newReader(c, &ledger.Ledger{})
	s.ctx = ctx
	s.capture = c.Plan.Capture()
	s.router = routing.New(c.Plan, c.DB, openTables{s.ledger}, s.ledger)
	for _, t := range s.catalog.tables {
		s.decidesCascades = s.decidesCascades || t.decidesCascades()
		s.cascadesKeys = s.cascadesKeys || slices.ContainsFunc(t.children, cascadesUpdates)
	}
	return s
}

// newReader returns a session that can only read, in the transaction that the caller has given the ledger.
func newReader(c Config, l *ledger.Ledger) *Session {
	return &Session{
		DB: c.DB, Plan: c.Plan, State: c.State, Now: c.Now,
		retain: c.Retain, maxTransaction: c.MaxTransaction, resolver: c.Resolve, validator: c.Validate,
		ledger: l, catalog: newCatalog(c.Plan, c.DB),
	}
}

// Close rolls back what is not committed. The session can begin another transaction afterwards.
func (s *Session) Close() {
	if s.ledger.Tx != nil {
		s.ledger.Tx.Rollback()
	}
	s.ledger.Tx = nil
	s.pendingTally = ledger.Tally{}
	s.rejectIDs = ledger.RejectIDs{}
}

// begin makes sure that a transaction is open in the given mode. It commits an open transaction of another mode.
func (s *Session) begin(mode engine.Mode) error {
	if s.ledger.Tx != nil && s.mode == mode {
		return nil
	}
	if err := s.Commit(); err != nil {
		return err
	}
	tx, err := s.DB.Begin(s.ctx, mode)
	if err != nil {
		return err
	}
	s.ledger.Tx = tx
	s.mode = mode
	s.began = time.Now()
	tx.YieldLocks()
	if mode == engine.ReadWrite || s.Commits == 0 {
		return s.detectListChanges()
	}
	return nil
}

// detectListChanges tells the router whether the next cycle may find a list changed.
func (s *Session) detectListChanges() error {
	if len(s.Plan.Lists) == 0 || s.router.ListsBehind {
		return nil
	}
	touched, err := s.ledger.Tx.Touched(true)
	if err != nil {
		return err
	}
	registry, err := s.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil {
		return err
	}
	tablesChanged := len(touched)+len(s.State.Stale) > 0
	nodesChanged := registry != s.State.Registry
	anyVolatile := slices.ContainsFunc(s.Plan.Lists, func(l *plan.List) bool { return l.Volatile })
	s.router.ListsBehind = tablesChanged || nodesChanged || anyVolatile
	return nil
}

// countReject counts a new reject in the open transaction.
func (s *Session) countReject() { s.pendingTally.Add(ledger.Tally{Rejects: 1}) }

// addUnannouncedReject stores and counts a reject of which its node is not told.
func (s *Session) addUnannouncedReject(r *ledger.Reject, changes ledger.Changes) error {
	r.Site = rejects.AtHub
	r.Created = s.Now()
	if err := s.ledger.Rejects().Add(r, &s.rejectIDs, changes); err != nil {
		return err
	}
	s.countReject()
	return nil
}

// commitIsDue reports whether the open transaction has lasted long enough.
func (s *Session) commitIsDue() bool {
	return s.ledger.Tx != nil && time.Since(s.began) > s.DB.CommitInterval()
}

// Commit ends the open transaction, if there is one. If the database refuses the commit, or the commit meets a
// lock, the error includes errRolledBack.
func (s *Session) Commit() error {
	if s.ledger.Tx == nil {
		return nil
	}
	defer s.Close()
	err := s.commitTransaction()
	_, isRefusal := errors.AsType[*engine.Refusal](err)
	if isRefusal || errors.Is(err, engine.ErrLocked) {
		return errors.Join(errRolledBack, err)
	}
	if err != nil {
		return err
	}
	s.Commits++
	s.Tally.Add(s.pendingTally)
	s.unsynced = s.mode.Has(engine.NoSync)
	return nil
}

// commitTransaction makes the open transaction's last writes, and commits it.
func (s *Session) commitTransaction() error {
	if err := s.rejectIDs.Save(*s.ledger); err != nil {
		return err
	}
	if err := s.ledger.Tx.Attribute(engine.Writer{}); err != nil {
		return err
	}
	return s.ledger.Tx.Commit()
}

// Finish commits, and makes all the session's commits durable.
func (s *Session) Finish() error {
	if err := s.Commit(); err != nil {
		return err
	}
	if !s.unsynced {
		return nil
	}
	// A synced commit also syncs the commits before it.
	if err := s.begin(engine.ReadWrite); err != nil {
		return err
	}
	return s.Commit()
}
