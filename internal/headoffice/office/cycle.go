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
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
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
	// For names the nodes whose files go into the carried folder. The default is all nodes.
	For []string
}

// Cycle reports what a cycle did.
type Cycle struct {
	// Number is 0 if there was nothing to distribute.
	Number   txfile.Cycle  `json:"cycle"`
	At       time.Time     `json:"at"`
	Duration time.Duration `json:"duration_ns"`

	// These fields count what came from nodes. Rejects counts the Transactions that were not applied.
	FilesUp      int   `json:"files_up"`
	BytesUp      int64 `json:"bytes_up"`
	Transactions int   `json:"transactions"`
	Changes      int   `json:"changes"`
	Rejects      int   `json:"rejects"`
	// FilesWaiting counts the files that have arrived, and are not applied yet. The hub does not store it.
	FilesWaiting int `json:"files_waiting,omitempty"`

	// These fields count what went to nodes. Rows counts a change once, however many nodes get it.
	Rows      int   `json:"rows"`
	FilesDown int   `json:"files_down"`
	BytesDown int64 `json:"bytes_down"`
	// Refreshes counts the nodes whose files refresh them.
	Refreshes int `json:"refreshes,omitempty"`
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
		c.Number = record.Cycle()
		c.Rows += record.Rows
		c.FilesDown += record.Files
		c.BytesDown += record.Bytes
		c.Refreshes += record.Refreshes
	}
}

// Cycle collects and applies the files that have arrived, distributes what has
// changed, and delivers it. It waits its turn if another cycle is running.
func (h *Hub) Cycle(ctx context.Context, options CycleOptions) (report Cycle, err error) {
	started := time.Now()
	report.At = h.options.Now()
	defer func() {
		report.Duration = time.Since(started)
		h.store.recordDuration(ctx, report)
		h.store.recordDrift(ctx, err)
	}()
	boxes, err := h.openMailboxes(ctx, options)
	if err != nil {
		return report, err
	}
	c := &cycleRun{hub: h, options: options, boxes: boxes, report: &report, progress: h.trackProgress(stepWaiting)}
	defer func() { c.progress.end(err) }()
	c.progress.write("")
	unmirrored := c.updateMirror(ctx)
	senders := c.listSenders(ctx)
	defer c.notifyRestricted(ctx, senders)

	ctx = c.progress.attachTo(ctx)
	err = c.runWithRetries(ctx)
	partial := errors.Join(c.skipped, c.undelivered, unmirrored)
	if err != nil {
		return report, errors.Join(partial, err)
	}
	if partial != nil {
		return report, partialError{partial}
	}
	return report, nil
}

// recordDuration stores how long a whole cycle took. Until then its record has the time of its distribution.
func (s *store) recordDuration(ctx context.Context, report Cycle) {
	if report.Number == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// The figure is not worth a wait or a failed cycle.
	_ = s.transact(ctx, engine.ReadWrite|engine.NoSync, func(v *view) error {
		return v.ledger.Cycles().SetDuration(report.Number, report.Duration)
	})
}

// partialError is the error of a cycle that failed for some nodes, and served the others.
type partialError struct{ error }

func (e partialError) Unwrap() error { return e.error }

const stepWaiting = "waiting for the hub's lock, which another cycle or command holds"

// cycleRun is a cycle that is under way.
type cycleRun struct {
	hub     *Hub
	options CycleOptions
	// boxes has the hub's own mailbox, and then any carried folder.
	boxes    []mailbox.Mailbox
	report   *Cycle
	progress *progress
	// skipped says why the work of some nodes was not applied. The cycle goes on.
	skipped error
	// undelivered says why some files were not delivered, or some queries not run. The cycle goes on.
	undelivered error
}

// runWithRetries runs the cycle, and runs it again if that can get further.
func (c *cycleRun) runWithRetries(ctx context.Context) error {
	err := c.run(ctx)
	if errors.Is(err, errJustRestored) {
		err = c.run(ctx)
	}
	for {
		marked := c.hub.pipeline.markFailingTable(ctx, errors.Join(err, c.skipped))
		if !marked {
			break
		}
		c.skipped = nil
		err = c.run(ctx)
	}
	if err != nil || c.options.Only != "" {
		return err
	}
	if c.hub.store.db.TookOver() {
		return c.run(ctx) // the first run has passed over the nodes that a frozen process had
	}
	return nil
}

func (c *cycleRun) run(ctx context.Context) error {
	if err := c.hub.epochs.checkWitnesses(ctx, true); err != nil {
		return err
	}
	if c.options.Only != Distribute {
		if err := c.applyHalf(ctx); err != nil {
			return err
		}
	}
	if c.options.Only == Apply {
		return nil
	}
	return c.distributeHalf(ctx)
}

func (c *cycleRun) applyHalf(ctx context.Context) error {
	if err := c.hub.pipeline.releaseHeldRejects(ctx, c.report); err != nil {
		return err
	}
	// After a restore, files may have waited for an epoch, and then for their node's account.
	for range 3 {
		found, err := c.applyFiles(ctx)
		if err != nil {
			return err
		}
		if err := c.hub.epochs.actOnFindings(ctx, found); err != nil {
			return err
		}
		if !found.Claimed && !found.Accounted {
			break
		}
		if err := c.hub.pipeline.releaseHeldRejects(ctx, c.report); err != nil {
			return err
		}
	}
	return c.hub.pipeline.reviewSurvivors(ctx, c.report)
}

func (c *cycleRun) applyFiles(ctx context.Context) (found apply.Findings, err error) {
	var epoch protocol.Epoch
	err = c.hub.pipeline.runApply(ctx, c.hub.store.db.LockShared, c.report, func(config apply.Config) error {
		c.progress.enter("applying the nodes' files")
		before, err := c.hub.store.readStalls(ctx, Apply)
		if err != nil {
			return err
		}
		result, err := inbox.Apply(ctx, config, c.boxes, before, c.hub.options.Warn)
		c.report.addUp(result.Tally)
		c.report.FilesWaiting = result.Waiting
		found = result.Findings
		epoch = config.State.Epoch()
		if err != nil && !errors.Is(err, inbox.ErrSkipped) {
			return err
		}
		c.skipped = err
		return c.hub.pipeline.recordStalls(ctx, Apply, result.Stalls)
	})
	if found.Successor.After(epoch) {
		fenced := c.hub.epochs.fence(ctx, found.Successor)
		return found, errors.Join(err, fenced)
	}
	return found, err
}

func (c *cycleRun) distributeHalf(ctx context.Context) error {
	c.progress.enter(stepWaiting)
	return c.hub.lock.hold(ctx, func() error {
		c.progress.enter("distributing changes")
		state, err := c.hub.store.readState(ctx)
		if err != nil {
			return err
		}
		if err := c.hub.witnesses.checkNotBehind(state); err != nil {
			return err
		}
		config, err := c.hub.pipeline.distribute(ctx, c.report)
		if err != nil {
			return err
		}
		if c.options.Via != "" { // the folder may not come by again for long
			if err := distribute.CatchUp(ctx, config, c.options.For); err != nil {
				return err
			}
		}
		c.progress.enter("delivering to the mailbox")
		stalls, err := distribute.Deliver(ctx, config, c.boxes[0])
		if err != nil && !errors.Is(err, distribute.ErrUndelivered) {
			return err
		}
		c.undelivered = errors.Join(err, config.Plan.QueryFailures())
		if err := c.hub.pipeline.recordStalls(ctx, Distribute, stalls); err != nil {
			return err
		}
		if err := c.hub.pipeline.reportSummary(ctx, config.Plan); err != nil {
			return err
		}
		if c.options.Via == "" {
			return nil
		}
		c.progress.enter("delivering to the carried folder")
		return distribute.Carry(ctx, c.hub.store.db, c.boxes[1], c.options.For)
	})
}

// openMailboxes checks the options, and returns the mailbox and any carried folder.
func (h *Hub) openMailboxes(ctx context.Context, options CycleOptions) ([]mailbox.Mailbox, error) {
	if options.Only != "" && options.Only != Apply && options.Only != Distribute {
		return nil, fmt.Errorf("a cycle has no half %q; it has apply and distribute", options.Only)
	}
	if len(options.For) > 0 && options.Via == "" {
		return nil, errors.New("only a carried folder can be limited to some nodes; name one")
	}
	var state *ledger.State
	err := h.store.read(ctx, func(v *view) error {
		state = v.state
		_, err := v.namedNodes(options.For)
		return err
	})
	if err != nil {
		return nil, err
	}
	own, err := h.mailbox.open(ctx)
	if err != nil || options.Via == "" {
		return []mailbox.Mailbox{own}, err
	}
	carried, err := mailbox.Carried(options.Via, state.KeyFor, h.options.Warn)
	return []mailbox.Mailbox{own, carried}, err
}

// Cycles returns the latest cycles that are within `retain`, newest first.
func (h *Hub) Cycles(ctx context.Context, limit int) (cycles []Cycle, err error) {
	err = h.store.read(ctx, func(v *view) error {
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
