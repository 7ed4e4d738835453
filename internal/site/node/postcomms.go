package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/ownwork"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// Applied is what post-comms did.
type Applied struct {
	// Cycles and Changes count what came down.
	Cycles, Changes int
	// Verdicts counts the application's transactions that are no longer pending.
	Verdicts int
	// Rejects counts the rejects that are new to the node.
	Rejects int
	// Tables names the tables that post-comms wrote to.
	Tables []string
	// Refreshed is set if a refresh was among the cycles.
	Refreshed bool
	// Urgent is set if the hub waits for the node's next files.
	Urgent bool
	// CaughtUp is set if the hub's schema has caught up with the node's own migration.
	CaughtUp bool
}

// errRestart says that post-comms must roll back and start again, with a new exclusion or without a damaged file.
var errRestart = errors.New("post-comms must start again")

// PostComms applies the files in the inbox that follow on from the node's last
// cycle, in one transaction: it takes back all that is pending, applies the
// hub's cycles, and redoes what still has no verdict. Then it runs the hub's requests.
func (n *Node) PostComms(ctx context.Context) (Applied, error) {
	excluded := newExclusions()
	applied, err := n.applyInbox(ctx, excluded)
	for errors.Is(err, errRestart) {
		applied, err = n.applyInbox(ctx, excluded)
	}
	// A file from a newer Satchel holds up only itself and later files.
	if err != nil && !errors.Is(err, txfile.ErrNewer) {
		return Applied{}, n.db.WithRemedy(err)
	}
	ran, callErr := n.runCalls(ctx)
	refused, refusalErr := n.refuseStrandedCalls(ctx)
	if ran || refused {
		applied.Urgent = true
	}
	return applied, errors.Join(err, callErr, refusalErr)
}

// exclusions records the failures that the database cannot take back by themselves. Post-comms
// rolls back whole, and avoids them the next time.
type exclusions struct {
	// refusedCycles has the cycles to set aside.
	refusedCycles map[txfile.Cycle]*refusal
	// declined is the refresh to leave unapplied, if any.
	declined txfile.Position
	// unfitTxs has the pending transactions to leave out of the tables.
	unfitTxs map[txfile.TxNumber]bool
	// quietTables has the tables whose triggers roll back the taking back or redoing of work.
	quietTables map[txfile.TableID]bool
	// noSurvey is set if a survey has proved not to hold, as when some pending work cannot be taken back.
	noSurvey bool
	// noFill is set if the node's first rows must be applied one by one.
	noFill bool
}

func newExclusions() *exclusions {
	return &exclusions{
		refusedCycles: map[txfile.Cycle]*refusal{},
		unfitTxs:      map[txfile.TxNumber]bool{},
		quietTables:   map[txfile.TableID]bool{},
	}
}

// applyInbox makes one attempt at applying the downloads that are ready.
func (n *Node) applyInbox(ctx context.Context, excluded *exclusions) (Applied, error) {
	if err := n.load(); err != nil {
		return Applied{}, err
	}
	listed, err := n.inbox.list()
	if err != nil {
		return Applied{}, err
	}
	chain := n.inbox.chain(listed.downloads, n.inbox.isComplete)
	for _, d := range listed.downloads {
		endsChain := len(chain) > 0 && d == chain[len(chain)-1]
		forked, err := n.showsFork(d, endsChain)
		if err != nil {
			return Applied{}, err
		}
		if forked {
			return Applied{Urgent: true}, n.fork(ctx, errForked)
		}
	}
	mustWait := func(d *download) bool { return n.declines(d, excluded) || n.holdsBack(d) || !n.inbox.isComplete(d) }
	if stop := slices.IndexFunc(chain, mustWait); stop >= 0 {
		chain = chain[:stop]
	}
	applied, err := n.applyChain(ctx, chain, excluded)
	if errors.Is(err, ownwork.ErrMismatch) {
		return Applied{Urgent: true}, n.fork(ctx, errOwnWorkLost)
	}
	if err != nil {
		return Applied{}, err
	}
	if excluded.declined.Number != 0 {
		applied.Urgent = true
		if err := n.decline(ctx, excluded.declined); err != nil {
			return Applied{}, err
		}
	}
	removeErr := n.inbox.removeUnneeded(listed.downloads)
	return applied, errors.Join(removeErr, listed.newer)
}

// applyChain applies some downloads in one transaction, and then gives its warnings.
func (n *Node) applyChain(ctx context.Context, chain []*download, excluded *exclusions) (Applied, error) {
	if len(chain) == 0 {
		return Applied{}, nil
	}
	// A branch's cycle must not see its tables change.
	if slices.ContainsFunc(chain, func(d *download) bool { return d.control.Schema != nil }) {
		unlock, err := n.db.LockHub(ctx, n.path)
		if err != nil {
			return Applied{}, err
		}
		defer unlock()
	}
	p := newPostComms(ctx, n, excluded)
	if err := p.surveyAndRun(chain); err != nil {
		return Applied{}, err
	}
	for _, warning := range p.warnings {
		n.warn(warning)
	}
	return p.applied, nil
}

// postComms is one attempt at post-comms, within its transaction.
type postComms struct {
	ctx        context.Context
	node       *Node
	db         store.DB
	exclusions *exclusions
	// survey has what was found out before the transaction. It is nil if there is none, or it no longer holds.
	survey *survey
	// fill is nil unless this post-comms writes the node's first rows in bulk.
	fill *firstFill
	// writer makes every write to the application's tables.
	writer *writer
	// saved keeps what the node has attached to the rows of its transactions.
	saved *savedRows
	// net is nil unless the node is a branch.
	net *netChanges

	applied Applied
	// warnings are given once the transaction has committed.
	warnings []error

	// madeByPending has the rows that pending work had inserted, or moved to their keys.
	madeByPending map[schema.Row]bool
	// deletedByPending has the rows that pending work had deleted.
	deletedByPending map[schema.Row]bool
	// removedByHub has the rows that the hub has removed, if work is still pending after this post-comms.
	removedByHub map[schema.Row]bool
	// leftOut has the pending transactions that have not been redone.
	leftOut []txfile.TxNumber
	// unlogged has the rows of unlogged changes that get their verdict now, until a
	// reload has brought the hub's rows.
	unlogged map[schema.Row]bool
	// keyChanges has the changes of key in the cycle in hand.
	keyChanges keyChanges
	// replaced has the rows of the tables that the hub no longer sends, or has given another key.
	replaced []replacedTable
	// dangling counts the node's own rows that have lost the row that they refer to.
	dangling int
	// addedColumns has, by table, the columns that adoption has added.
	addedColumns map[txfile.TableID][]txfile.ColumnID

	// rebuildSums is set if the checksums must be made anew from the tables.
	rebuildSums bool
	// salvaged has what may have been unlogged edits. It is nil if there are checksums.
	salvaged *spool.Changes
	// takenBackCells has, while there are no checksums, the values that were taken back.
	takenBackCells map[cell]bool
}

func newPostComms(ctx context.Context, n *Node, excluded *exclusions) *postComms {
	return &postComms{
		ctx:              ctx,
		node:             n,
		db:               n.db,
		exclusions:       excluded,
		madeByPending:    map[schema.Row]bool{},
		deletedByPending: map[schema.Row]bool{},
		removedByHub:     map[schema.Row]bool{},
	}
}

// warn keeps a warning until the commit.
func (p *postComms) warn(warning error) { p.warnings = append(p.warnings, warning) }

// surveyAndRun compares what it can before it takes the write lock, and then runs and commits the transaction.
func (p *postComms) surveyAndRun(chain []*download) (err error) {
	if !p.exclusions.noSurvey {
		p.survey, err = p.node.surveyReloads(p.ctx, chain)
		if err != nil {
			return err
		}
		defer p.survey.close()
	}
	return p.node.update(p.ctx, "node apply", func() error { return p.run(chain) })
}

// run is the whole of post-comms' transaction.
func (p *postComms) run(chain []*download) error {
	catchUp, err := p.cutLog(chain)
	if err != nil {
		return err
	}
	pending, err := p.node.pendingTxs()
	if err != nil {
		return err
	}
	verdicts := p.node.state.Verdicts
	for _, d := range chain {
		verdicts = max(verdicts, d.header.Txs)
	}
	reshapes := slices.ContainsFunc(chain, func(d *download) bool { return d.control.Schema != nil })
	if err := p.start(pending, verdicts, reshapes); err != nil {
		return err
	}
	verified, err := p.db.Verified()
	if err != nil {
		return err
	}
	p.rebuildSums = !verified.Checksums || reshapes && p.survey == nil // a surveyed chain only repeats the schema
	if !verified.Checksums {
		p.takenBackCells = map[cell]bool{}
		p.salvaged = spool.NewChanges()
		defer p.salvaged.Close()
	}
	if err := p.rebase(pending, chain, catchUp); err != nil {
		return err
	}
	for _, tx := range pending {
		if tx.Number <= verdicts {
			p.applied.Verdicts++
		}
	}
	p.applied.Refreshed = slices.ContainsFunc(chain, p.hasRefreshed)
	return p.finish()
}

// hasRefreshed reports whether a download is a refresh that the node has not set aside.
func (p *postComms) hasRefreshed(d *download) bool {
	return d.control.Refresh && p.exclusions.refusedCycles[d.cycle()] == nil
}

// cutLog turns all that the application has written into pending transactions. If the chain brings
// changes of schema that the node's own migration has made already, it returns a catchUp, and otherwise nil.
func (p *postComms) cutLog(chain []*download) (*catchUp, error) {
	match, journaled, err := p.matchMigration(chain)
	if err != nil {
		return nil, err
	}
	if match != nil {
		p.survey = nil
		return startCatchUp(p, chain, match, journaled)
	}
	if err := p.node.cutAndRepairCapture(); err != nil {
		return nil, err
	}
	if err := p.checkSurvey(chain); err != nil {
		return nil, err
	}
	return nil, p.searchBeforeRefresh(chain)
}

// searchBeforeRefresh finds the writes that left no sign of a lapse, if a refresh is about
// to overwrite them without comparing. The search costs less than that refresh does.
func (p *postComms) searchBeforeRefresh(chain []*download) error {
	overwrites := func(d *download) bool { return d.control.Refresh && !hasReload(&d.control, protocol.Repair) }
	if !slices.ContainsFunc(chain, overwrites) || p.survey != nil { // a survey that holds has found no such write
		return nil
	}
	verified, err := p.db.Verified()
	if err != nil {
		return err
	}
	if !verified.Checksums {
		return nil
	}
	before, err := p.db.LastTx()
	if err != nil {
		return err
	}
	if err := p.node.queueUnloggedWrites(nil); err != nil {
		return err
	}
	after, err := p.db.LastTx()
	if err != nil {
		return err
	}
	if after > before {
		p.applied.Urgent = true
	}
	return nil
}

// start makes ready to write. verdicts is the last transaction that gets its verdict, and reshapes
// is set if the schema changes.
func (p *postComms) start(pending []store.Tx, verdicts txfile.TxNumber, reshapes bool) (err error) {
	p.saved, err = loadSavedRows(p.node)
	if err != nil {
		return err
	}
	p.net, err = openNetChanges(p)
	if err != nil {
		return err
	}
	replays := len(pending) > 0 || len(p.saved.byTx) > 0 || p.node.state.Adopt || reshapes
	p.writer, err = newWriter(p.node, replays, p.exclusions.quietTables)
	if err != nil {
		return err
	}
	if err := p.saved.start(p.writer); err != nil {
		return err
	}
	if len(pending) > 0 && pending[len(pending)-1].Number > verdicts {
		p.writer.cameOrWent = map[schema.Row]bool{}
	}
	return p.findUnlogged(pending, verdicts)
}

// rebase takes back the pending work, applies the cycles, and redoes what is still pending. catchUp may be nil.
func (p *postComms) rebase(pending []store.Tx, chain []*download, catchUp *catchUp) error {
	if err := p.writer.replay(func() error { return p.takeBack(pending) }); err != nil {
		return fmt.Errorf("take back pending work: %w", err)
	}
	if p.survey != nil && p.rebuildSums {
		return p.restartWithoutSurvey()
	}
	p.fill = p.planFill(chain)
	if err := p.applyCycles(chain); err != nil {
		return err
	}
	if catchUp != nil {
		if err := catchUp.finish(); err != nil {
			return fmt.Errorf("follow the node's own migration: %w", err)
		}
	}
	if err := p.writer.replay(p.redo); err != nil {
		return fmt.Errorf("redo pending work: %w", err)
	}
	return nil
}

// finish puts the node's own values right, reports what may differ from the hub, and resumes capture.
func (p *postComms) finish() error {
	if err := p.restoreReplacedTables(); err != nil {
		return err
	}
	if err := p.writer.endTraces(); err != nil {
		return err
	}
	if err := p.net.finish(); err != nil {
		return err
	}
	if p.rebuildSums {
		if _, err := p.node.migrations.countOwnColumns(); err != nil {
			return err
		}
	}
	p.warnOfLosses()
	p.node.state.LastSync = p.node.LastSync()
	p.applied.Tables = p.writer.writtenTables()
	p.warnings = append(p.warnings, p.writer.skippedTriggers()...)
	if err := p.reportSalvaged(); err != nil {
		return err
	}
	if err := p.requestComparisonIfInDoubt(); err != nil {
		return err
	}
	return p.resumeCapture()
}

// requestComparisonIfInDoubt asks for a comparison if some row may differ from the hub's. It does not while
// one is under way, nor if an operator has chosen to let the node differ.
func (p *postComms) requestComparisonIfInDoubt() error {
	s := p.node.state
	inDoubt := p.writer.missed || len(p.unlogged) > 0
	if !inDoubt || s.Lapsed || s.Discarded != 0 {
		return nil
	}
	p.warn(errors.New("some of this node's rows may not be as the hub has them; the next syncs compare them all"))
	return p.node.requestComparison()
}

// resumeCapture gives the tables back to the application, with its triggers and with capture.
func (p *postComms) resumeCapture() error {
	if err := p.writer.removeFilter(); err != nil {
		return err
	}
	if err := p.node.leases.skipTakenKeys(); err != nil {
		return err
	}
	if err := p.db.InstallCapture(p.node.schema); err != nil {
		return err
	}
	if p.salvaged != nil && p.node.state.Lapsed {
		return nil // the checksums may still take unlogged edits for the hub's values
	}
	p.node.state.LapsedTables = nil
	return p.db.SetVerified()
}
