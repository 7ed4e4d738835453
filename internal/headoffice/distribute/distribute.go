// Package distribute runs the second half of a cycle: it routes the net change
// between two snapshots of the hub, writes each node's file, and delivers them.
// Its caller holds the hub's lock alone.
package distribute

import (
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
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// Config is what a cycle works with.
type Config struct {
	DB     engine.DB
	Plan   *plan.Plan
	Now    func() time.Time
	Retain time.Duration
	Warn   func(error)
	// Seeds, if set, fills new nodes from the cycle's snapshot.
	Seeds *Seeds
}

// errMoved says that a query's tables changed between filling it and the snapshot.
var errMoved = errors.New("a query's tables have changed")

// queryTries is how often a cycle tries to catch queries and their tables at one
// moment. After that, a busy hub's query rows follow a cycle later.
const queryTries = 3

// Run distributes what has changed, and returns the cycle, or nil if nothing has.
func Run(ctx context.Context, c Config) (*ledger.CycleRecord, error) {
	for try := 1; ; try++ {
		if err := prepare(ctx, c); err != nil {
			return nil, err
		}
		record, err := run(ctx, c, try < queryTries)
		if !errors.Is(err, errMoved) {
			return record, err
		}
	}
}

// cycle is one distribution, from its snapshot to its commit.
type cycle struct {
	Config
	ledger  ledger.Ledger
	state   *ledger.State
	router  *routing.Router
	speller *speller
	record  *ledger.CycleRecord
	outbox  *outbox
	// frozen has how each list that ran has changed.
	frozen map[string][]access.Pairing
	// recipients are the incarnations that may get a file.
	recipients []*recipient
	calls      []ledger.Request
	// seeds has one for each of the Seeds.
	seeds []*recipient
	// inserts has the new values of Ledger.Inserts, and crowded the tables of which every node
	// gets a new rising block.
	inserts map[txfile.TableID]int64
	crowded map[txfile.TableID]bool
	// added has, by cycle, the rows whose sums have changed after it.
	added map[uint64]map[schema.Row]bool
	// withdrawn has those whose waiting files a refresh replaces.
	withdrawn []*ledger.Incarnation
}

func run(ctx context.Context, c Config, strict bool) (*ledger.CycleRecord, error) {
	started := time.Now()
	tx, err := c.DB.Begin(ctx, engine.Snapshot)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	cy := &cycle{Config: c, ledger: ledger.Ledger{Tx: tx}, outbox: newOutbox(c.Plan), frozen: map[string][]access.Pairing{}}
	defer cy.outbox.close()
	cy.state, err = cy.ledger.Meta().State()
	if err != nil {
		return nil, err
	}
	cy.router = routing.New(c.Plan, c.DB, cy.ledger.Tx, cy.ledger)
	cy.speller = newSpeller(c.Plan)
	ranLists, err := cy.freezeLists(strict)
	if err != nil {
		return nil, err
	}
	logged, err := cy.route()
	if err == nil {
		err = steps.Run(cy.findCrowded, cy.address)
	}
	if err != nil {
		return nil, err
	}
	if !logged && len(cy.frozen) == 0 && len(cy.recipients) == 0 && len(cy.calls) == 0 && !c.Plan.Fresh && c.Seeds == nil {
		if !ranLists {
			return nil, nil
		}
		return nil, steps.Run(tx.Upgrade, func() error { return cy.ledger.Meta().SaveState(cy.state) }, tx.Commit)
	}
	cy.number()
	err = steps.Run(cy.findWithdrawals, cy.readSubsets, cy.sealSegments,
		tx.Upgrade, cy.saveSegments, cy.dropWithdrawn, cy.queueCalls,
		cy.mendGenerators, cy.raiseBlocks, cy.writeFiles, cy.saveHistory)
	if err != nil {
		return nil, err
	}
	cy.record.Duration = time.Since(started)
	return cy.record, steps.Run(cy.saveMisfits, cy.saveState, tx.Commit)
}

// route sends the logged changes, and what they and the lists move, to the outbox.
func (cy *cycle) route() (logged bool, err error) {
	tables, err := cy.ledger.Tx.Logged(cy.Plan.Capture())
	if err != nil {
		return false, err
	}
	// Until a node has had rows, there is nobody to move any for.
	held := true
	if cy.Plan.Fresh {
		var all []*ledger.Incarnation
		all, err = cy.ledger.Incarnations().All()
		held = slices.ContainsFunc(all, func(i *ledger.Incarnation) bool { return i.LastSent.Number > 0 })
	}
	if err == nil && held {
		err = cy.router.Distribute(tables, cy.Seeds.nodes(), spelledSink{cy.outbox, cy.speller})
	}
	if err != nil {
		return false, err
	}
	for _, warning := range cy.router.Warnings() {
		cy.Warn(warning)
	}
	for _, id := range tables {
		if err := cy.ledger.Tx.Consume(cy.Plan.Table(id).Captured()); err != nil {
			return false, err
		}
	}
	return len(tables) > 0, cy.outbox.flush()
}

// number gives the cycle its position. It lies beyond any that a node has seen,
// though the hub be restored.
func (cy *cycle) number() {
	last := cy.state.Cycle
	for _, r := range cy.recipients {
		last = max(last, r.LastSent.Number)
	}
	cy.record = &ledger.CycleRecord{Position: txfile.Position{Number: last + 1, ID: rand.Uint32()}, At: cy.Now(), Rows: cy.outbox.rows}
}

func (cy *cycle) saveHistory() error {
	number := cy.record.Number
	for list, changed := range cy.frozen {
		_, known := cy.state.Frozen[list]
		if err := cy.ledger.Access().SavePairs(list, number, changed, !known); err != nil {
			return err
		}
	}
	for table, edits := range cy.outbox.edits {
		if err := cy.ledger.History().Save(number, table, edits); err != nil {
			return err
		}
	}
	return cy.ledger.Access().SaveLosses(number, cy.outbox.losses)
}

func (cy *cycle) saveState() error {
	cy.state.Cycle = cy.record.Number
	if cy.Plan.Fresh {
		if err := cy.settlePlan(); err != nil {
			return err
		}
	}
	cy.state.Clock = cy.state.Clock.Read(cy.record.At, cy.Retain)
	if err := cy.ledger.Cycles().Save(cy.record, cy.state.Clock); err != nil {
		return err
	}
	return cy.ledger.Meta().SaveState(cy.state)
}

// settlePlan records that the nodes' rows now go by the installed rules.
func (cy *cycle) settlePlan() error {
	frozen, reloaded := map[string]uint64{}, map[txfile.TableID]uint64{}
	for _, l := range cy.Plan.Lists {
		frozen[l.ID] = cy.state.Frozen[l.ID]
		if frozen[l.ID] == 0 {
			frozen[l.ID] = cy.record.Number
		}
	}
	for list := range cy.state.Frozen {
		if frozen[list] == 0 {
			if err := cy.ledger.Access().DropList(list); err != nil {
				return err
			}
		}
	}
	for _, t := range cy.Plan.Tables {
		reloaded[t.ID] = cy.state.Reloaded[t.ID]
		if t.Reload && !t.Logged {
			reloaded[t.ID] = cy.record.Number
		}
	}
	cy.state.Frozen, cy.state.Reloaded = frozen, reloaded
	cy.Plan.Settle()
	if err := cy.ledger.Survivors().RequireReview(); err != nil { // survivors may have their tables and columns again
		return err
	}
	return cy.ledger.Meta().SavePlan(cy.Plan)
}

// reads reports whether a query reads any of the tables.
func reads(q plan.Query, tables []string) bool {
	return slices.ContainsFunc(q.Reads, func(name string) bool { return slices.Contains(tables, name) })
}
