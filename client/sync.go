package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/txfile"
)

// Phase is one of the three parts of a sync.
type Phase string

const (
	// PreComms packs the node's new transactions into files.
	PreComms Phase = "precomms"
	// Comms moves files both ways. It is the only phase that needs a connection.
	Comms Phase = "comms"
	// PostComms applies what has arrived.
	PostComms Phase = "postcomms"
)

// SyncOptions adjust a sync. Every field may be left out. The functions are called one
// at a time, while no other sync can run, and may use the Node for all else.
type SyncOptions struct {
	// Via is the hub's URL, or a folder. The default is the quickest of the
	// hub's URLs that answers, or else the folder that the node was given.
	Via  string
	HTTP HTTPOptions
	// Transport, if set, takes the place of Via and HTTP.
	Transport Transport
	// Only, if set, is the one phase to run.
	Only Phase
	// Wait calls again, with growing pauses, until all that was sent has its verdict.
	Wait bool
	// Timeout bounds the time for waiting and for comms. What has arrived by then
	// is still applied.
	Timeout time.Duration

	// Progress is told how many bytes have moved, of the total known so far.
	Progress func(done, total int64)
	// Changed is told which tables post-comms has written to, once it has committed.
	Changed func(tables []string)
	// Before runs before each phase. If it fails, that phase is skipped.
	Before func(ctx context.Context, phase Phase) error
	// After runs after each phase, with the result so far and the phase's error.
	// For Comms it runs even if Before failed or ctx has ended, so it can hang up.
	After func(ctx context.Context, phase Phase, result Result, err error) error
}

// Result says what a sync did.
type Result struct {
	// Packed counts the application's transactions that went into files.
	Packed        int   `json:"packed"`
	FilesSent     int   `json:"files_sent"`
	BytesSent     int64 `json:"bytes_sent"`
	FilesReceived int   `json:"files_received"`
	BytesReceived int64 `json:"bytes_received"`
	// Cycles and Changes count what came down and was applied.
	Cycles  int `json:"cycles"`
	Changes int `json:"changes"`
	// Refreshed is set if the hub has replaced all the node's rows by its own.
	Refreshed bool `json:"refreshed,omitempty"`
	// Verdicts counts the transactions that are pending no more, and Rejects the
	// rejects that the node has newly been told of.
	Verdicts int `json:"verdicts"`
	Rejects  int `json:"rejects"`
	// Tables names the tables that were written to, in order.
	Tables []string `json:"tables"`
}

// Sync runs pre-comms, comms and post-comms, once no other sync of the database
// is running. The application can read and write meanwhile. If comms fails, what
// has arrived is still applied, so the Result counts even with an error.
func (n *Node) Sync(ctx context.Context, options SyncOptions) (result Result, err error) {
	result.Tables = []string{}
	err = n.use(ctx, func(ctx context.Context, site *node.Node) (err error) {
		s := &syncer{options: options, site: site, result: &result, warn: n.warn}
		s.line, err = options.openLine(site)
		if err != nil {
			return err
		}
		return s.run(ctx)
	})
	return result, err
}

// Check reports options that no sync would take.
func (o SyncOptions) Check() error {
	switch {
	case !slices.Contains([]Phase{"", PreComms, Comms, PostComms}, o.Only):
		return fmt.Errorf("a sync has no phase %q; it has precomms, comms and postcomms", o.Only)
	case o.Wait && o.Only != "":
		return errors.New("a sync that waits for its verdicts needs all three phases")
	case o.Timeout < 0:
		return errors.New("a time-out cannot be negative")
	}
	return nil
}

// openLine returns the line that the options lead to, if they need one.
func (o SyncOptions) openLine(site *node.Node) (comms.Line, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if o.Only == PreComms || o.Only == PostComms {
		return nil, nil
	}
	transport, err := o.transport(site)
	return transportLine{transport, site.Warn}, err
}

// syncer holds the state of one call of Sync.
type syncer struct {
	options SyncOptions
	site    *node.Node
	line    comms.Line
	result  *Result
	warn    func(error)
	// last is the transaction whose verdict the sync waits for, once lastKnown is set.
	last      txfile.TxNumber
	lastKnown bool
}

// The first and the longest pause of a sync that waits.
const (
	firstPoll = 100 * time.Millisecond
	lastPoll  = 15 * time.Second
)

// run syncs once, or until the verdicts have come if the options say to wait.
func (s *syncer) run(ctx context.Context) error {
	limited, cancel := s.options.withTimeout(ctx)
	defer cancel()
	err := s.runLocked(ctx, limited)
	if !s.options.Wait && isOnly(err, ErrUnadmitted) {
		s.warn(err) // its files have been delivered
		return nil
	}
	if !s.options.Wait && isOnly(err, node.ErrAhead) {
		s.warn(err) // it goes on by itself
		return nil
	}
	if err != nil {
		return err
	}
	if !s.options.Wait {
		return nil
	}
	return s.awaitVerdicts(ctx, limited)
}

// awaitVerdicts syncs again, with growing pauses, until all that was sent has its verdict.
func (s *syncer) awaitVerdicts(ctx, limited context.Context) error {
	pauses := backoff.ExponentialBackOff{
		InitialInterval: firstPoll, MaxInterval: lastPoll, Multiplier: 1.5, RandomizationFactor: 0.5,
	}
	for s.site.AwaitsVerdict(s.last) {
		if err := s.checkHold(ctx); err != nil {
			return err
		}
		select {
		case <-limited.Done():
			return fmt.Errorf("%w, and the hub has not answered yet; nothing is lost, so sync again later",
				context.Cause(limited))
		case <-time.After(pauses.NextBackOff()):
		}
		err := s.runLocked(ctx, limited)
		switch {
		case errors.Is(err, ErrOffline) && limited.Err() == nil:
			s.warn(err) // the hub was there a moment ago, so it is worth waiting for
		case errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil:
			// The wait has timed out, whatever step it was at. The next round says so.
		case err != nil:
			return err
		}
	}
	return nil
}

// isOnly reports whether an error is target, with no other joined to it.
func isOnly(err, target error) bool {
	switch wrapper := err.(type) { //nolint:errorlint // it walks the tree itself
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(wrapper.Unwrap(), func(part error) bool { return !isOnly(part, target) })
	case interface{ Unwrap() error }:
		return isOnly(wrapper.Unwrap(), target)
	}
	return errors.Is(err, target)
}

// withTimeout returns a context that ends with the time-out, if there is one.
func (o SyncOptions) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.Timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, o.Timeout, timeoutError(o.Timeout))
}

// timeoutError is a context.DeadlineExceeded that says how long was allowed.
type timeoutError time.Duration

func (e timeoutError) Error() string        { return fmt.Sprintf("timed out after %s", time.Duration(e)) }
func (e timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// checkHold fails if a hold on the schema keeps the node from applying its verdicts.
func (s *syncer) checkHold(ctx context.Context) error {
	status, err := s.site.Status(ctx)
	if err != nil {
		return err
	}
	if status.Offered != 0 {
		return fmt.Errorf("%w: the hub's answer needs schema version %d, and the node is held at %d; "+
			"upgrade the application, and lift the hold", ErrSchema, status.Offered, status.Hold)
	}
	return nil
}

// runLocked runs the phases under the lock, and once more if the hub waits for an answer.
func (s *syncer) runLocked(ctx, limited context.Context) error {
	unlock, err := s.site.Lock(limited)
	if err != nil {
		return err
	}
	defer unlock()
	urgent, err := s.runPhases(ctx, limited)
	if err != nil {
		return err
	}
	if !urgent || s.options.Only != "" {
		return nil
	}
	_, err = s.runPhases(ctx, limited)
	return err
}

// runPhases runs each phase once, and reports whether the hub waits for an answer to what came. limited is ctx
// with the sync's time-out, and bounds only comms.
func (s *syncer) runPhases(ctx, limited context.Context) (urgent bool, err error) {
	var packErr error // without the errors of hooks
	preCommsErr := s.runPhase(ctx, PreComms, func() error {
		packed, err := s.site.PreComms(ctx)
		s.result.Packed += packed
		packErr = err
		if !s.lastKnown {
			s.last = s.site.LastPacked()
			s.lastKnown = true
		}
		return err
	})
	// Tables that do not fit may be waiting for a schema that comms will bring.
	schemaMismatch := isOnly(preCommsErr, ErrSchema)
	if packErr != nil && !schemaMismatch {
		return false, preCommsErr
	}
	commsErr := s.runPhase(limited, Comms, func() error { return s.runComms(limited) })
	if commsErr != nil && ctx.Err() != nil {
		return false, errors.Join(preCommsErr, commsErr)
	}
	postCommsErr := s.runPhase(ctx, PostComms, func() error {
		applied, err := s.site.PostComms(ctx)
		s.record(applied)
		if schemaMismatch && (applied.CaughtUp || errors.Is(err, ErrSchema)) {
			preCommsErr = nil
		}
		urgent = applied.Urgent
		if urgent {
			s.lastKnown = false // the answer is worth waiting for too
		}
		return err
	})
	return urgent, errors.Join(preCommsErr, commsErr, postCommsErr)
}

// runPhase runs work between its hooks, unless the sync is for another phase.
func (s *syncer) runPhase(ctx context.Context, phase Phase, work func() error) error {
	if s.options.Only != "" && s.options.Only != phase {
		return nil
	}
	if err := s.runBeforeHook(ctx, phase); err != nil {
		if phase == Comms { // its After hook may have to hang up
			return s.runAfterHook(ctx, phase, err)
		}
		return err
	}
	return s.runAfterHook(ctx, phase, work())
}

func (s *syncer) runBeforeHook(ctx context.Context, phase Phase) error {
	if s.options.Before == nil {
		return nil
	}
	if err := s.options.Before(ctx, phase); err != nil {
		return fmt.Errorf("%s was skipped, as the hook before it failed: %w", phase, err)
	}
	return nil
}

// runAfterHook returns the phase's error, joined with the hook's own.
func (s *syncer) runAfterHook(ctx context.Context, phase Phase, phaseErr error) error {
	if s.options.After == nil {
		return phaseErr
	}
	if phase == Comms {
		ctx = context.WithoutCancel(ctx)
	}
	if err := s.options.After(ctx, phase, *s.result, phaseErr); err != nil {
		return errors.Join(phaseErr, fmt.Errorf("the hook after %s failed: %w", phase, err))
	}
	return phaseErr
}

// runComms moves files both ways, and adds the traffic to the result.
func (s *syncer) runComms(ctx context.Context) error {
	var progress func(comms.Progress)
	if s.options.Progress != nil {
		progress = func(p comms.Progress) { s.options.Progress(p.Done, p.Total) }
	}
	traffic, err := s.site.Comms(ctx, s.line, progress)
	s.result.FilesSent += traffic.FilesSent
	s.result.BytesSent += traffic.BytesSent
	s.result.FilesReceived += traffic.FilesReceived
	s.result.BytesReceived += traffic.BytesReceived
	if err != nil && errors.As(context.Cause(ctx), new(timeoutError)) {
		const advice = "nothing is lost, and the next sync goes on from where this one stopped"
		return offlineError{fmt.Errorf("comms %w; %s", context.Cause(ctx), advice)}
	}
	return err
}

// record adds what post-comms has applied to the result, and tells the application of it.
func (s *syncer) record(applied node.Applied) {
	r := s.result
	r.Cycles += applied.Cycles
	r.Changes += applied.Changes
	r.Refreshed = r.Refreshed || applied.Refreshed
	r.Verdicts += applied.Verdicts
	r.Rejects += applied.Rejects
	if len(applied.Tables) == 0 {
		return
	}
	r.Tables = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Tables, applied.Tables))))
	if s.options.Changed != nil {
		s.options.Changed(applied.Tables)
	}
}
