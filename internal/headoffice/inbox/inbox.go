// Package inbox collects the files that nodes have left in mailboxes, and hands them to package apply.
//
// Read inbox.go first: [Apply] lists the files, and shares them out among workers. job.go then says what happens
// to one file, and stalls.go why a file may stay in the mailbox.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// ErrSkipped says that some files could not be applied, for a reason that lies
// with the hub. They wait in the mailbox, and all others have been applied.
var ErrSkipped = errors.New("its node's work waits, and other nodes go on")

// filesPerWorker is the fewest files that are worth a connection of their own.
const filesPerWorker = 8

// Result is what Apply did, and why it left the rest.
type Result struct {
	ledger.Tally
	apply.Findings
	// Stalls is complete unless Apply failed with another error than ErrSkipped.
	Stalls []ledger.Stall
	// Waiting counts the files that stay in the mailboxes.
	Waiting int
}

// Apply applies the files in the mailboxes, and removes the files that are done with. A file
// that cannot be used is a warning, and stops no other. So is work that waits for a lock.
// lastStalls has the Stalls of the last call, whose files are not read again without need.
func Apply(ctx context.Context, c apply.Config, boxes []mailbox.Mailbox, lastStalls []ledger.Stall,
	warn func(error),
) (Result, error) {
	files, err := listFiles(ctx, boxes, cmp.Or(c.MaxTransaction, defaultMaxTransaction), warn)
	if err != nil {
		return Result{}, err
	}
	p := &pool{ctx: ctx, config: c, stalledNodes: recallStalls(files, lastStalls), warn: warn}
	p.finished = map[*file]bool{}
	err = p.applyAll(files)

	// Even after an error, the result says what was done.
	result := p.result
	result.Waiting = len(files) - len(p.finished)
	horizon := c.Now().Add(-c.Retain)
	result.Stalls = append(mergeStalls(files, result.Stalls), damagedStalls(files, lastStalls, horizon)...)
	if err != nil {
		return result, err
	}
	skipped := p.skipped
	if at := slices.IndexFunc(files, (*file).isLeftByFault); at >= 0 {
		skipped = append(skipped, errors.New(files[at].stall.Cause))
	}
	if len(skipped) > 0 {
		return result, fmt.Errorf("%w; %w", errors.Join(skipped...), ErrSkipped)
	}
	return result, nil
}

// pool runs the workers of one call of Apply, and gathers their results.
type pool struct {
	ctx          context.Context
	config       apply.Config
	stalledNodes *stalledNodes

	// mutex guards the calls of warn, and the fields below.
	mutex  sync.Mutex
	warn   func(error)
	result Result
	// skipped has the errors that go with ErrSkipped.
	skipped []error
	// finished has the files that are done with.
	finished map[*file]bool
	// retry has the files of the workers that may have got in each other's way.
	retry []*file
}

// applyAll applies the files side by side where that pays, and then, alone, any files that need another try.
func (p *pool) applyAll(files []*file) error {
	workers := min(p.config.DB.Writers(), len(files)/filesPerWorker)
	if err := p.applyShares(splitByNode(files, workers)); err != nil {
		return err
	}
	if len(p.retry) == 0 {
		return nil
	}
	return p.applyShares([][]*file{p.retry})
}

// applyShares runs a worker for each share of the files.
func (p *pool) applyShares(shares [][]*file) error {
	if len(shares) == 1 {
		return p.runWorker(p.newWorker(shares[0], false))
	}
	var group errgroup.Group
	for _, files := range shares {
		w := p.newWorker(files, true)
		group.Go(func() error { return p.runWorker(w) })
	}
	return group.Wait()
}

func (p *pool) newWorker(files []*file, concurrent bool) *worker {
	return &worker{
		ctx:          p.ctx,
		session:      apply.NewSession(p.ctx, p.config),
		warn:         p.lockAndWarn,
		files:        files,
		concurrent:   concurrent,
		stalledNodes: p.stalledNodes,
		finished:     map[*file]bool{},
		budgets:      map[string]*nodeBudget{},
	}
}

func (p *pool) lockAndWarn(err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.warn(err)
}

// runWorker runs a worker, and adds what it has done to the result.
func (p *pool) runWorker(w *worker) error {
	err := w.run()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.result.Add(w.session.Tally)
	p.result.Merge(w.session.Findings)
	maps.Copy(p.finished, w.finished)
	waitedForLock := err == nil && slices.ContainsFunc(w.stalled, isLocked)
	if w.concurrent && (waitedForLock || errors.Is(err, engine.ErrTransient)) {
		p.retry = append(p.retry, w.files...) // the nodes of two workers may have changed the same rows
		return nil
	}
	for _, stalled := range w.stalled {
		p.addStall(stalled)
	}
	return err
}

// addStall records that the session has stopped a node's work. The caller holds the mutex.
func (p *pool) addStall(stalled *apply.StalledError) {
	stall := ledger.Stall{Node: stalled.Node, Reason: ledger.StallFault, Cause: stalled.Error()}
	switch {
	case errors.Is(stalled, engine.ErrTrigger):
		// Only the text is passed on, so that the cycle is not tried again for this error.
		p.skipped = append(p.skipped, errors.New(stall.Cause))
	case isLocked(stalled):
		stall.Reason = ledger.StallLocked
		p.warn(stalled)
	default:
		p.skipped = append(p.skipped, stalled)
	}
	p.result.Stalls = append(p.result.Stalls, stall)
}

func isLocked(stalled *apply.StalledError) bool { return errors.Is(stalled, engine.ErrLocked) }

// splitByNode cuts the files into about that many shares. All the files of a node go into one share.
func splitByNode(files []*file, count int) (shares [][]*file) {
	for ; len(files) > 0; count-- {
		end := max(len(files)/max(count, 1), 1)
		for end < len(files) && files[end].from.Node == files[end-1].from.Node {
			end++
		}
		shares = append(shares, files[:end])
		files = files[end:]
	}
	return shares
}
