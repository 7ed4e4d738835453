package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/protocol"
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
	// Resolve and Validate are the embedding program's, or nil.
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
	// Old has the hub's values of the columns that change, and New their new ones.
	Old, New map[string]any
}

// Findings are what uploads have shown about the hub itself, for its caller to act on.
type Findings struct {
	// Successor is the latest epoch that any has named. If it is after the hub's, the hub is to be fenced.
	Successor protocol.Epoch
	// Claimed is set if a node has shown a restore that the hub did not know of. Its work
	// waits until an epoch has begun.
	Claimed bool
	// Accounted is set if a node has given the account that its files were waiting for.
	Accounted bool
	// Ended has the ids of keys that nodes know to have been ended, and the hub may not.
	Ended []uint32
}

// Merge takes in those of another session.
func (f *Findings) Merge(other Findings) {
	f.Successor = f.Successor.Later(other.Successor)
	f.Claimed = f.Claimed || other.Claimed
	f.Accounted = f.Accounted || other.Accounted
	f.Ended = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.Ended, other.Ended))))
}

// deferredMode is the mode in which foreign keys are checked last. Its commits are not synced one by one:
// the session's last commit makes them all durable.
const deferredMode = engine.ReadWrite | engine.NoSync | engine.DeferForeignKeys

// Session applies the work of many nodes, which share commits.
type Session struct {
	// DB, Plan, State and Now are those of the session's Config.
	DB    engine.DB
	Plan  *plan.Plan
	State *ledger.State
	Now   func() time.Time

	retain    time.Duration
	resolver  func(Clash) (v any, decided bool)
	validator func(Change) error
	// lastSender is the incarnation whose file came last. The files of one come together.
	lastSender txfile.Incarnation
	// Commits counts them, and Tally the work in them.
	Commits  int
	Tally    ledger.Tally
	Findings Findings

	ctx          context.Context
	ledger       *ledger.Ledger // its Tx is nil between transactions
	mode         engine.Mode
	began        time.Time
	pendingTally ledger.Tally // not yet committed
	unsynced     bool         // whether the last commit was
	router       *routing.Router
	catalog      *catalog
	capture      engine.Capture
	// priorities has each node's, once they are needed.
	priorities map[int64]string
	// referenceBuffer is room for an attempt's.
	referenceBuffer []rowReference
	// rejectIDs are those of the open transaction.
	rejectIDs ledger.RejectIDs
	// decidesCascades is set if any table does, and cascadesKeys if any foreign key between
	// listed tables has ON UPDATE CASCADE.
	decidesCascades, cascadesKeys bool
	// triggers are read once a transaction needs them.
	triggers *hubTriggers
	// laterUpdates is what updatedLater has last read.
	laterUpdates *laterUpdates
	tracer       tracer
}

// NewSession begins no transaction yet. Close it.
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
		retain: c.Retain, resolver: c.Resolve, validator: c.Validate,
		ledger: l, catalog: newCatalog(c.Plan, c.DB),
	}
}

// Close rolls back what is not committed.
func (s *Session) Close() {
	if s.ledger.Tx != nil {
		s.ledger.Tx.Rollback()
	}
	s.ledger.Tx, s.pendingTally, s.rejectIDs = nil, ledger.Tally{}, ledger.RejectIDs{}
}

// begin makes sure of a transaction in that mode.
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
	s.ledger.Tx, s.mode, s.began = tx, mode, time.Now()
	tx.GiveWay()
	if mode == engine.ReadWrite || s.Commits == 0 {
		err = s.detectListChanges()
	}
	return err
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
	s.router.ListsBehind = len(touched)+len(s.State.Stale) > 0 || registry != s.State.Registry ||
		slices.ContainsFunc(s.Plan.Lists, func(l *plan.List) bool { return l.Volatile })
	return err
}

// commitIsDue reports whether the open transaction has lasted long enough.
func (s *Session) commitIsDue() bool {
	return s.ledger.Tx != nil && time.Since(s.began) > s.DB.Stretch()
}

// Commit ends the open transaction, if there is one. It may return errRolledBack.
func (s *Session) Commit() error {
	if s.ledger.Tx == nil {
		return nil
	}
	defer s.Close()
	err := s.rejectIDs.Save(*s.ledger)
	if err == nil {
		err = s.ledger.Tx.Attribute(engine.Writer{})
	}
	if err == nil {
		err = s.ledger.Tx.Commit()
	}
	if refusal := new(engine.Refusal); errors.As(err, &refusal) || errors.Is(err, engine.ErrLocked) {
		return errors.Join(errRolledBack, err)
	} else if err != nil {
		return err
	}
	s.Commits++
	s.Tally.Add(s.pendingTally)
	s.unsynced = s.mode.Has(engine.NoSync)
	return nil
}

// Finish commits, and makes sure that all commits last.
func (s *Session) Finish() error {
	if err := s.Commit(); err != nil || !s.unsynced {
		return err
	}
	if err := s.begin(engine.ReadWrite); err != nil {
		return err
	}
	return s.Commit()
}
