package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// Applied is what post-comms did.
type Applied struct {
	// Cycles and Changes count what came down, and Verdicts the application's
	// transactions that are pending no more.
	Cycles, Changes, Verdicts int
	// Rejects counts those that the node has newly heard of.
	Rejects int
	// Tables names those that it wrote to.
	Tables []string
	// Urgent is set if the hub waits for the node's next files.
	Urgent bool
	// CaughtUp is set if the hub's schema has caught up with the node's own migration.
	CaughtUp bool
}

// errAgain says that post-comms has learned something that makes it start again.
var errAgain = errors.New("post-comms must start again")

// PostComms applies the files in the inbox that follow on from the node's last
// cycle, in one transaction: it takes back all that is pending, applies the
// hub's cycles, and redoes what still has no verdict. Then it runs the hub's requests.
func (n *Node) PostComms(ctx context.Context) (applied Applied, err error) {
	learned := &lessons{refused: map[uint64]*refusal{}, unfit: map[uint64]bool{}, quiet: map[txfile.TableID]bool{}}
	for err = errAgain; errors.Is(err, errAgain); {
		applied, err = n.postComms(ctx, learned)
	}
	if err != nil && !errors.Is(err, txfile.ErrNewer) {
		return Applied{}, n.db.WithRemedy(err)
	}
	ran, failed := n.runCalls(ctx)
	applied.Urgent = applied.Urgent || ran
	return applied, errors.Join(err, failed)
}

// lessons are failures that SQLite cannot take back by themselves. Post-comms
// rolls back whole, and steps round them the next time.
type lessons struct {
	// refused has the cycles to set aside, and unfit the transactions to leave out.
	refused map[uint64]*refusal
	unfit   map[uint64]bool
	// quiet has the tables whose triggers roll back the taking back or redoing of work.
	quiet map[txfile.TableID]bool
}

func (n *Node) postComms(ctx context.Context, learned *lessons) (Applied, error) {
	if err := n.load(); err != nil {
		return Applied{}, err
	}
	downloads, newer := n.downloads()
	if newer != nil && !errors.Is(newer, txfile.ErrNewer) {
		return Applied{}, newer
	}
	chain := n.chain(downloads, n.complete)
	for _, d := range downloads {
		if strange, err := n.strange(d, len(chain) > 0 && d == chain[len(chain)-1]); err != nil {
			return Applied{}, err
		} else if strange {
			return Applied{Urgent: true}, steps.Run(func() error { return n.fork(ctx) }, func() error { return n.tidy(nil) })
		}
	}
	if stop := slices.IndexFunc(chain, func(d *download) bool { return n.holdsBack(d) || len(n.missing(d)) > 0 }); stop >= 0 {
		chain = chain[:stop]
	}
	p := &postComms{
		Node: n, ctx: ctx, lessons: learned,
		made: map[schema.Row]bool{}, removed: map[schema.Row]bool{}, ended: map[schema.Row]bool{},
	}
	if len(chain) > 0 {
		if err := n.update(ctx, "node apply", func() error { return p.run(chain) }); err != nil {
			return Applied{}, err
		}
		for _, warning := range p.warnings {
			n.Warn(warning)
		}
	}
	return p.applied, errors.Join(n.tidy(downloads), newer)
}

// holdsBack reports whether a download has a schema that the application is not ready for.
func (n *Node) holdsBack(d *download) bool { return n.state.Hold != 0 && d.Schema > n.state.Hold }

// postComms is one try at post-comms, within its transaction.
type postComms struct {
	*Node
	ctx      context.Context
	lessons  *lessons
	tables   *writer
	applied  Applied
	warnings []error
	own      *keeper
	// made has the rows that pending work had inserted, and removed those that the hub
	// has removed, if work is still pending after it.
	made, removed map[schema.Row]bool
	// ended has the rows that pending work had deleted.
	ended map[schema.Row]bool
	departures
	// replaced has the rows of the tables that the hub has given another key.
	replaced []replacedTable
	// dangling counts the node's own rows that have lost the row that they refer to.
	dangling int
	// unlogged has the rows of unlogged changes that get their verdict now, until a
	// reload has brought the hub's.
	unlogged map[schema.Row]bool
	// resum is set if the checksums must be made anew from the tables.
	resum bool
	// salvaged has what may have been unlogged edits. It is nil if there are checksums.
	salvaged *spool.Changes
	// restored has, while there are no checksums, the values that were taken back.
	restored map[cell]bool
	// lacking has, by table, the columns that adoption has added.
	lacking map[txfile.TableID][]txfile.ColumnID
}

func (p *postComms) run(chain []*download) error {
	ahead, err := p.lookAhead(chain)
	if err != nil {
		return err
	}
	if ahead == nil { // catching up has searched already
		if err := p.keepBeforeRefresh(chain); err != nil {
			return err
		}
	}
	before, err := p.pending()
	if err != nil {
		return err
	}
	verdicts := p.state.Verdicts
	for _, d := range chain {
		verdicts = max(verdicts, d.Txs)
	}
	reshapes := slices.ContainsFunc(chain, func(d *download) bool { return d.control.Schema != nil })
	if err := p.start(before, verdicts, reshapes); err != nil {
		return err
	}
	verified, err := p.db.Verified()
	if err != nil {
		return err
	}
	p.resum = !verified.Checksums || reshapes
	if !verified.Checksums {
		p.salvaged, p.restored = spool.NewChanges(), map[cell]bool{}
		defer p.salvaged.Close()
	}
	if err := p.tables.replay(func() error { return p.takeBack(before) }); err != nil {
		return fmt.Errorf("take back pending work: %w", err)
	}
	if err := p.cycles(chain); err != nil {
		return err
	}
	if err := ahead.finish(); err != nil {
		return fmt.Errorf("follow the node's own migration: %w", err)
	}
	if err := p.tables.replay(p.redo); err != nil {
		return fmt.Errorf("redo pending work: %w", err)
	}
	for _, tx := range before {
		if tx.Number <= verdicts {
			p.applied.Verdicts++
		}
	}
	return p.finish()
}

// start makes ready to write, given the pending transactions, how many get their verdict, and
// whether the schema changes.
func (p *postComms) start(pending []store.Tx, verdicts uint64, reshapes bool) (err error) {
	p.own, err = newKeeper(p.Node)
	if err != nil {
		return err
	}
	replays := len(pending) > 0 || len(p.own.byTx) > 0 || p.state.Adopt || reshapes
	p.tables, err = newWriter(p.Node, replays, p.lessons.quiet)
	if err != nil {
		return err
	}
	if err := p.own.start(p.tables); err != nil {
		return err
	}
	if len(pending) > 0 && pending[len(pending)-1].Number > verdicts {
		p.tables.moved = map[schema.Row]bool{}
	}
	return p.findUnlogged(pending, verdicts)
}

// cycles applies the files, and keeps the checksums up to date with them.
func (p *postComms) cycles(chain []*download) error {
	sums := p.db.Checksums()
	if !p.resum {
		p.tables.sums = sums
	}
	for _, d := range chain {
		if err := p.cycle(d); err != nil {
			return err
		}
	}
	p.tables.sums = nil
	if p.resum {
		return sums.Rebuild(p.schema)
	}
	return sums.Save()
}

func (p *postComms) finish() error {
	if err := steps.Run(p.followTables, p.tables.endTraces); err != nil {
		return err
	}
	if p.resum {
		if _, err := p.countOwnColumns(); err != nil {
			return err
		}
	}
	p.warnOfLosses()
	p.state.LastSync = p.LastSync()
	p.applied.Tables = p.tables.written()
	for _, name := range slices.Sorted(maps.Keys(p.tables.wrote)) {
		p.warnings = append(p.warnings, p.tables.skipped[name]...)
	}
	if err := p.reportSalvaged(); err != nil {
		return err
	}
	if (p.tables.missed || len(p.unlogged) > 0) && !p.state.Lapsed && p.state.Forsaken == 0 {
		p.warnings = append(p.warnings,
			errors.New("some of this node's rows may not be as the hub has them; the next syncs compare them all"))
		if err := p.askComparison(); err != nil {
			return err
		}
	}
	capture := func() error { return p.db.InstallCapture(p.schema) }
	if err := steps.Run(p.tables.unfence, p.passTakenKeys, capture); err != nil {
		return err
	}
	if p.salvaged != nil && p.state.Lapsed {
		return nil // the checksums may still take unlogged edits for the hub's values
	}
	p.state.Suspects = nil
	return p.db.SetVerified()
}

// cycle applies one file.
func (p *postComms) cycle(d *download) error {
	if err := p.followRestore(d); err != nil {
		return err
	}
	s, control := p.state, &d.control
	s.learnVersions(d.Header, control)
	p.applied.Cycles++
	p.applied.Urgent = p.applied.Urgent || d.Ack.Number < s.Acked || control.Restored
	s.Cycle, s.Verdicts, s.Restored = d.Position, max(s.Verdicts, d.Txs), s.Restored || control.Restored
	if control.Retain != 0 {
		s.Retain = control.Retain
	}
	if control.Schema != nil {
		if err := p.reshape(control.Schema); err != nil {
			return err
		}
	}
	if control.Refresh {
		// The first reload that covers a row counts, so any that compare stay in front.
		for _, t := range p.schema.Tables {
			control.Reloads = append(control.Reloads, protocol.Reload{Table: t.ID})
		}
	}
	err := steps.Run(
		func() error { return p.acknowledged(d.Ack.Number) },
		func() error { return p.readBulletin(control) },
		func() error { return p.expireTriggerKeys(control.Expired) },
		func() error { return p.addLeases(*control) },
		func() error { return p.hear(control) },
		func() error { return p.own.during(func() (bool, error) { return p.rows(d) }) },
		func() error { return p.checkDigests(control.Digests) },
	)
	if control.Refresh {
		s.Adopt, s.Joiner, s.Lapsed = false, nil, s.Lapsed && (control.Digests != nil || s.Refused != nil)
	}
	return err
}

func (n *Node) adoptSchema(s *schema.Node) error {
	n.schema, n.state.Schema = s, s.Version
	return n.write("schema", s, "")
}
