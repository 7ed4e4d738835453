// Package distribute runs the second half of a cycle: it routes the net change between two snapshots of the hub,
// writes each node's file, and delivers the files. Its caller holds the hub's lock alone.
//
// Read distribute.go first: [Begin] takes the snapshot, and works out what each node is to get. Then
// [Distribution.Commit], in commit.go, stores the files in the hub's own tables. [Run] does both.
// Last, [Deliver], in deliver.go, copies the stored files to the mailbox.
package distribute

import (
	"golang.org/x/sync/errgroup"

	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Config is what a distribution works with.
type Config struct {
	DB      engine.DB
	Plan    *plan.Plan
	Now     func() time.Time
	Retain  time.Duration
	Warn    func(error)
	Absence Absence
}

// Distribution is one cycle's way from its snapshot to its commit.
type Distribution struct {
	config    Config
	plan      *plan.Plan
	started   time.Time
	ledger    ledger.Ledger
	state     *ledger.State
	router    *routing.Router
	converter *formConverter
	outbox    *outbox
	// patcher stands before the outbox. It is nil until routing begins.
	patcher *patchingSink
	copier  *copier
	// record is the cycle that is being made. It is nil if there is nothing to distribute.
	record *ledger.CycleRecord

	// listsChecked is set if the state has moved on from changes that could have affected a list.
	listsChecked bool
	// listChanges has, by list, the pairs that have changed.
	listChanges map[string][]access.Pairing
	// hasOwnWork is set if the ledger has writes of nodes, which are of use to this cycle only.
	hasOwnWork bool
	// calls are the requests to nodes that no cycle has taken up yet.
	calls []ledger.Request
	above fromAbove

	// recipients are the incarnations that may get a file.
	recipients []*recipient
	// lastDeferred is the last cycle of which pieces wait for absent nodes, or 0.
	lastDeferred txfile.Cycle
	// toDefer has this cycle's pieces that are to wait so, and newlyDeferred has them sealed.
	toDefer       []*piece
	newlyDeferred []*ledger.DeferredPiece
	merger        *merger
	// withdrawn has the incarnations whose waiting files a refresh replaces.
	withdrawn []*ledger.Incarnation
	// seeds are the new nodes whose databases the caller fills from the snapshot.
	seeds []*Seed

	// insertCounts has the new values for LeaseStore.SetInserts.
	insertCounts map[txfile.TableID]int64
	// crowded has the tables of which every node gets a new rising block.
	crowded map[txfile.TableID]bool
	// changedSums caches, by cycle, the rows whose sums have changed after that cycle.
	changedSums map[txfile.Cycle]map[schema.Row]bool
}

// Run distributes what has changed, and returns the cycle, or nil if nothing has changed.
func Run(ctx context.Context, c Config) (*ledger.CycleRecord, error) {
	d, err := Begin(ctx, c, nil)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.Commit()
}

// errQueryStale says that a query's tables changed after the query was filled, and before the snapshot.
var errQueryStale = errors.New("a query's tables have changed")

// queryTries is how often a cycle tries to catch queries and their tables at one
// moment. After that, a busy hub's query rows follow a cycle later.
const queryTries = 3

// Begin is the first half of Run: it takes the snapshot, and works out what each node is to get. The caller fills
// the databases of any newNodes from [Distribution.Seeds], calls Commit, and in any case calls Close.
func Begin(ctx context.Context, c Config, newNodes []*ledger.Incarnation) (*Distribution, error) {
	for try := 1; ; try++ {
		if err := runUpkeep(ctx, c); err != nil {
			return nil, err
		}
		d, err := tryBegin(ctx, c, newNodes, try < queryTries)
		if !errors.Is(err, errQueryStale) {
			return d, err
		}
	}
}

// tryBegin takes one snapshot and reads it. With needsFreshQueries it may return errQueryStale.
func tryBegin(ctx context.Context, c Config, newNodes []*ledger.Incarnation, needsFreshQueries bool,
) (*Distribution, error) {
	started := time.Now()
	tx, err := c.DB.Begin(ctx, engine.Snapshot)
	if err != nil {
		return nil, err
	}
	l := ledger.Ledger{Tx: tx}
	d := &Distribution{
		config:    c,
		plan:      c.Plan,
		started:   started,
		ledger:    l,
		router:    routing.New(c.Plan, c.DB, tx, l),
		converter: newFormConverter(c.Plan),
		outbox:    newOutbox(c.Plan),
		merger:    newMerger(l),
		copier:    newCopier(l),
		seeds:     newSeeds(newNodes),
	}
	succeeded := false
	defer func() {
		if !succeeded { // also after a panic, which must not leave the snapshot open
			d.Close()
		}
	}()
	if err := d.readSnapshot(needsFreshQueries); err != nil {
		return nil, err
	}
	succeeded = true
	return d, nil
}

// Close ends the snapshot, and frees what the distribution has buffered. It undoes nothing that is committed.
func (d *Distribution) Close() {
	d.outbox.close()
	d.copier.close()
	if d.patcher != nil {
		d.patcher.close()
	}
	d.ledger.Tx.Rollback()
}

// readSnapshot fills the outbox and finds the recipients. It leaves d.record nil if there is nothing to distribute.
func (d *Distribution) readSnapshot(needsFreshQueries bool) error {
	state, err := d.ledger.Meta().State()
	if err != nil {
		return err
	}
	d.state = state
	if err := d.freezeChangedLists(needsFreshQueries); err != nil {
		return err
	}
	hasChanges, err := d.route()
	if err != nil {
		return err
	}
	if err := d.findCrowdedTables(); err != nil {
		return err
	}
	d.calls, err = d.ledger.Requests().List(true)
	if err != nil {
		return err
	}
	d.above, err = readFromAbove(d.ledger.Tx)
	if err != nil {
		return err
	}
	if err := d.findRecipients(); err != nil {
		return err
	}
	if !hasChanges && !d.hasOtherWork() {
		return nil
	}
	d.record = d.newRecord()
	if err := d.findWithdrawals(); err != nil {
		return err
	}
	if err := d.findMissedPieces(); err != nil {
		return err
	}
	if err := d.checkCopies(); err != nil {
		return err
	}
	return d.readSubsets()
}

// hasOtherWork reports whether anything but changed rows calls for a cycle.
func (d *Distribution) hasOtherWork() bool {
	hasNotices := len(d.calls) > 0 || len(d.above.notices) > 0
	return d.plan.Fresh || len(d.listChanges) > 0 || len(d.recipients) > 0 || hasNotices || len(d.seeds) > 0
}

// route sends the logged changes, and the rows that they and the lists move, to the outbox.
// It reports whether the log had any changes.
func (d *Distribution) route() (hasChanges bool, err error) {
	tables, err := d.ledger.Tx.Logged(d.plan.Capture())
	if err != nil {
		return false, err
	}
	needed, err := d.needsRouting()
	if err != nil {
		return false, err
	}
	ownWork, err := newOwnWorkSink(d.ledger, d.outbox)
	if err != nil {
		return false, err
	}
	d.hasOwnWork = len(ownWork.authors) > 0
	background := &backgroundSink{Sink: ownWork}
	defer background.close()
	d.patcher = d.newPatchingSink(background)
	if needed {
		sink := convertingSink{Sink: d.patcher, converter: d.converter}
		if err := d.router.Distribute(tables, d.seedNodes(), sink); err != nil {
			return false, err
		}
	}
	if err := background.flush(); err != nil {
		return false, err
	}
	for _, warning := range d.router.Warnings() {
		d.config.Warn(warning)
	}
	var encoding errgroup.Group
	encoding.Go(d.outbox.flush)
	consumeErr := d.consumeLogs(tables)
	return len(tables) > 0, errors.Join(consumeErr, encoding.Wait())
}

func (d *Distribution) consumeLogs(tables []txfile.TableID) error {
	for _, id := range tables {
		if err := d.ledger.Tx.Consume(d.plan.Table(id).Captured()); err != nil {
			return err
		}
	}
	return nil
}

// needsRouting is false for a fresh plan while no node has had a file, since there is nobody to move rows for.
func (d *Distribution) needsRouting() (bool, error) {
	if !d.plan.Fresh {
		return true, nil
	}
	all, err := d.ledger.Incarnations().All()
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(all, func(i *ledger.Incarnation) bool { return i.LastSent.Number > 0 }), nil
}

// newRecord gives the cycle its position. The position lies beyond any that a recipient has seen,
// even if the hub has been restored.
func (d *Distribution) newRecord() *ledger.CycleRecord {
	last := d.state.Cycle
	for _, r := range d.recipients {
		last = max(last, r.incarnation.LastSent.Cycle())
	}
	position := txfile.Position{Number: uint64(last + 1), ID: rand.Uint32()}
	return &ledger.CycleRecord{Position: position, At: d.config.Now(), Rows: d.outbox.rows, Above: d.above.cycle}
}

// cycle returns the number of the cycle that is being made.
func (d *Distribution) cycle() txfile.Cycle { return d.record.Cycle() }
