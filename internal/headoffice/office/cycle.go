package office

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/inbox"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
)

// Half is one of the two halves of a cycle.
type Half string

// The halves.
const (
	Apply      Half = "apply"
	Distribute Half = "distribute"
)

// CycleOptions adjust a cycle.
type CycleOptions struct {
	// Only, if set, is the one half to run.
	Only Half
	// Via is a carried folder, used beside the mailbox. It must exist.
	Via string
	// For limits whose files go on it.
	For []string
}

// Cycle says what one did.
type Cycle struct {
	// Number is 0 if there was nothing to distribute.
	Number   uint64        `json:"cycle"`
	At       time.Time     `json:"at"`
	Duration time.Duration `json:"duration_ns"`
	// What came up: Transactions and their Changes, of which Rejects were not applied.
	FilesUp      int   `json:"files_up"`
	BytesUp      int64 `json:"bytes_up"`
	Transactions int   `json:"transactions"`
	Changes      int   `json:"changes"`
	Rejects      int   `json:"rejects"`
	// What went down. Rows counts a change once, however many nodes get it.
	Rows      int   `json:"rows"`
	FilesDown int   `json:"files_down"`
	BytesDown int64 `json:"bytes_down"`
}

func (c *Cycle) addUp(t ledger.Tally) {
	c.FilesUp += t.Files
	c.BytesUp += t.Bytes
	c.Transactions += t.Transactions
	c.Changes += t.Changes
	c.Rejects += t.Rejects
}

func (c *Cycle) addDown(record *ledger.CycleRecord) {
	if record != nil {
		c.Number = record.Number
		c.Rows += record.Rows
		c.FilesDown += record.Files
		c.BytesDown += record.Bytes
	}
}

// Cycle collects and applies the files that have arrived, distributes what has
// changed, and delivers it. It waits its turn if another is running.
func (h *Hub) Cycle(ctx context.Context, options CycleOptions) (report Cycle, err error) {
	started := time.Now()
	report.At = h.options.Now()
	defer func() {
		report.Duration = time.Since(started)
		h.recordDuration(ctx, report)
		h.noteDrift(ctx, err)
	}()
	boxes, err := h.boxesFor(ctx, options)
	if err != nil {
		return report, err
	}
	c := &cycle{Hub: h, CycleOptions: options, boxes: boxes, report: &report, progress: h.track(stepWaiting)}
	defer func() { c.progress.end(err) }()
	c.progress.write("")
	unmirrored := c.tendMirror(ctx)
	defer c.tellBarred(ctx, c.senders(ctx))
	ctx = c.progress.within(ctx)
	err = c.run(ctx)
	for h.tolerate(ctx, errors.Join(err, c.skipped)) {
		c.skipped = nil
		err = c.run(ctx)
	}
	if err == nil && options.Only == "" && h.db.TookOver() { // it has passed over the nodes that a frozen process had
		err = c.run(ctx)
	}
	left := errors.Join(c.skipped, c.undelivered, unmirrored)
	if err == nil && left != nil {
		return report, partialError{left}
	}
	return report, errors.Join(left, err)
}

// recordDuration gives a cycle's record the time of all of it, in place of that of its distribution.
func (h *Hub) recordDuration(ctx context.Context, report Cycle) {
	if report.Number == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// The figure is not worth a wait or a failed cycle.
	_ = h.transact(ctx, engine.ReadWrite|engine.NoSync, func(v *view) error { return v.ledger.Cycles().SetDuration(report.Number, report.Duration) })
}

// partialError is that of a cycle which failed for some nodes, and served the others.
type partialError struct{ error }

func (e partialError) Unwrap() error { return e.error }

const stepWaiting = "waiting for the hub's lock, which another cycle or command holds"

// cycle is one under way.
type cycle struct {
	*Hub
	CycleOptions
	boxes    []mailbox.Mailbox
	report   *Cycle
	progress *progress
	// skipped and undelivered are failures of some nodes or queries alone.
	skipped, undelivered error
}

func (c *cycle) run(ctx context.Context) error {
	if err := c.heedWitnesses(ctx, true); err != nil {
		return err
	}
	if c.Only != Distribute {
		if err := c.applyHalf(ctx); err != nil {
			return err
		}
	}
	if c.Only == Apply {
		return nil
	}
	return c.distributeHalf(ctx)
}

func (c *cycle) applyHalf(ctx context.Context) error {
	if err := c.finishSettling(ctx, c.report); err != nil {
		return err
	}
	// After a restore, files may have waited for an epoch, and then for their node's account.
	for range 3 {
		found, err := c.applyFiles(ctx)
		if err == nil && found.Claimed {
			err = c.heedNodes(ctx)
		}
		if err == nil && len(found.Ended) > 0 {
			err = c.endAgain(ctx, found.Ended)
		}
		if err != nil {
			return err
		}
		if !found.Claimed && !found.Accounted {
			break
		}
		if err := c.finishSettling(ctx, c.report); err != nil {
			return err
		}
	}
	return c.reviewSurvivors(ctx, c.report)
}

func (c *cycle) applyFiles(ctx context.Context) (found apply.Findings, err error) {
	var epoch protocol.Epoch
	err = c.applying(ctx, c.db.Share, c.report, func(config apply.Config) error {
		c.progress.enter("applying the nodes' files")
		before, err := c.readStalls(ctx, Apply)
		if err != nil {
			return err
		}
		result, err := inbox.Apply(ctx, config, c.boxes, before, c.options.Warn)
		c.report.addUp(result.Tally)
		found, epoch = result.Findings, config.State.Epoch()
		if err != nil && !errors.Is(err, inbox.ErrSkipped) {
			return err
		}
		c.skipped = err
		return c.recordStalls(ctx, Apply, result.Stalls)
	})
	if found.Successor.After(epoch) {
		err = errors.Join(err, c.fence(ctx, found.Successor))
	}
	return found, err
}

func (c *cycle) distributeHalf(ctx context.Context) error {
	c.progress.enter(stepWaiting)
	return c.exclusively(ctx, func() error {
		c.progress.enter("distributing changes")
		config, err := c.distribute(ctx, c.report, nil)
		if err != nil {
			return err
		}
		c.progress.enter("delivering to the mailbox")
		stalls, err := distribute.Deliver(ctx, config, c.boxes[0])
		if err != nil && !errors.Is(err, distribute.ErrUndelivered) {
			return err
		}
		c.undelivered = errors.Join(err, config.Plan.QueryFailures())
		if err := c.recordStalls(ctx, Distribute, stalls); err != nil || c.Via == "" {
			return err
		}
		c.progress.enter("delivering to the carried folder")
		return distribute.Carry(ctx, c.db, c.boxes[1], c.For)
	})
}

// boxesFor checks the options, and returns the mailbox and any carried folder.
func (h *Hub) boxesFor(ctx context.Context, options CycleOptions) ([]mailbox.Mailbox, error) {
	if options.Only != "" && options.Only != Apply && options.Only != Distribute {
		return nil, fmt.Errorf("a cycle has no half %q; it has apply and distribute", options.Only)
	}
	if len(options.For) > 0 && options.Via == "" {
		return nil, errors.New("only a carried folder can be limited to some nodes; name one")
	}
	var state *ledger.State
	err := h.read(ctx, func(v *view) error {
		state = v.state
		_, err := v.nodes(options.For)
		return err
	})
	if err != nil {
		return nil, err
	}
	own, err := h.mailbox(ctx)
	if err != nil || options.Via == "" {
		return []mailbox.Mailbox{own}, err
	}
	carried, err := mailbox.Carried(options.Via, state.KeyFor, h.options.Warn)
	return []mailbox.Mailbox{own, carried}, err
}

// finishSettling lets go of the rejects that an order which was cut off has left
// held behind closed ones.
func (h *Hub) finishSettling(ctx context.Context, report *Cycle) error {
	var nodes []string
	err := h.read(ctx, func(v *view) (err error) {
		nodes, err = v.ledger.Rejects().UnfinishedReleases()
		return err
	})
	if err != nil || len(nodes) == 0 {
		return err
	}
	return h.applying(ctx, h.db.Exclude, report, func(c apply.Config) error {
		session := apply.NewSession(ctx, c)
		defer session.Close()
		for _, node := range nodes {
			if _, err := session.Settle(node, nil, Order{By: "satchel"}); err != nil {
				return err
			}
		}
		return session.Finish()
	})
}

// errUnsettled says that rows must move before any work is applied.
var errUnsettled = errors.New("the rules or the schema have changed")

// applying runs work under the lock, once capture is whole and the nodes' rows
// go by the installed rules, since authority is worked out from both.
func (h *Hub) applying(ctx context.Context, lock func(context.Context) (func(), error), report *Cycle, work func(apply.Config) error) error {
	for {
		err := locked(ctx, lock, func() error {
			p, state, whole, err := h.inspect(ctx)
			if err != nil {
				return err
			}
			if err := checkFence(state); err != nil {
				return err
			}
			if !whole || p.Fresh {
				return errUnsettled
			}
			return work(h.applyConfig(p, state))
		})
		if !errors.Is(err, errUnsettled) {
			return err
		}
		err = h.alone(ctx, func() error {
			p, err := h.mend(ctx)
			if err == nil && p.Fresh {
				_, err = h.distribute(ctx, report, nil)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}

func (h *Hub) applyConfig(p *plan.Plan, state *ledger.State) apply.Config {
	o := h.options
	return apply.Config{
		DB: h.db, Plan: p, State: state, Now: o.Now, Retain: h.rules.Retain, MaxTransaction: o.MaxTransaction,
		Resolve: o.Resolve, Validate: o.Validate,
	}
}

// distribute runs that half of a cycle, short of delivery. The caller holds the lock alone.
func (h *Hub) distribute(ctx context.Context, report *Cycle, seeds *distribute.Seeds) (distribute.Config, error) {
	if err := h.transact(ctx, engine.Read, func(v *view) error { return checkFence(v.state) }); err != nil {
		return distribute.Config{}, err
	}
	p, err := h.mend(ctx)
	c := distribute.Config{DB: h.db, Plan: p, Now: h.options.Now, Retain: h.rules.Retain, Warn: h.options.Warn, Seeds: seeds}
	if err != nil {
		return c, err
	}
	if err := h.publishURLs(ctx); err != nil {
		return c, err
	}
	record, err := distribute.Run(ctx, c)
	if err == nil {
		report.addDown(record)
	}
	return c, err
}

// Cycles returns the latest that are within `retain`, newest first.
func (h *Hub) Cycles(ctx context.Context, limit int) (cycles []Cycle, err error) {
	err = h.read(ctx, func(v *view) error {
		records, err := v.ledger.Cycles().Latest(limit)
		cycles = make([]Cycle, len(records))
		for i, record := range records {
			cycles[i] = Cycle{At: record.At, Duration: record.Duration}
			cycles[i].addUp(record.Up)
			cycles[i].addDown(record)
		}
		return err
	})
	return cycles, err
}
