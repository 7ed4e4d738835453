package office

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/ops/schedule"
)

const (
	// heartbeat is the schedule of a hub that runs on change: time alone changes
	// some lists, and ends retention.
	heartbeat = "@every 1m"
	// glance is the least time between two looks for changes.
	glance = 250 * time.Millisecond
	// The pauses after a cycle that failed, or left work.
	firstRetry = time.Second
	lastRetry  = time.Minute
)

// runCycles runs them until ctx ends.
func (s *service) runCycles(ctx context.Context) error {
	cycles, options := s.hub.rules.Cycles, schedule.Options{Last: time.Now()}
	if cycles == rules.OnChange {
		cycles, options.Kick, options.Quiet, options.MaxDelay = heartbeat, s.kicks, 100*time.Millisecond, time.Second
	}
	due, err := schedule.Parse(cycles)
	if err != nil {
		return err
	}
	if options.Kick != nil {
		var watching sync.WaitGroup
		defer watching.Wait()
		watching.Go(func() { s.watch(ctx) })
	}
	return s.runOn(ctx, due, options)
}

// runOn runs cycles when they are due, and again with growing pauses while one has left
// work that another try may get done. Those pauses delay no other cycle.
func (s *service) runOn(ctx context.Context, due schedule.Schedule, options schedule.Options) error {
	kicks := s.kicks
	if options.Kick == nil {
		kicks = make(chan struct{}, 1)
		options.Kick = kicks
	}
	again := time.AfterFunc(lastRetry, func() { kick(kicks) })
	defer again.Stop()
	pauses := backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: lastRetry, Multiplier: 2}
	run := func(ctx context.Context) {
		again.Stop()
		s.runCycle(ctx)
		stalls, err := s.hub.store.readStalls(ctx, Apply, Distribute)
		if err == nil && !slices.ContainsFunc(stalls, func(s ledger.Stall) bool { return s.Reason.IsTransient() }) {
			pauses.Reset()
			return
		}
		again.Reset(pauses.NextBackOff())
	}
	run(ctx)
	return schedule.Run(ctx, due, options, run)
}

// runCycle tries until one succeeds, at least for some nodes.
func (s *service) runCycle(ctx context.Context) {
	// Each pause lies between half and all of a bound that doubles from firstRetry to lastRetry.
	pauses := backoff.ExponentialBackOff{
		InitialInterval:     firstRetry * 3 / 4,
		MaxInterval:         lastRetry * 3 / 4,
		Multiplier:          2,
		RandomizationFactor: 1.0 / 3,
	}
	for {
		cycle, err := s.hub.RunCycle(ctx, CycleOptions{}, s.options.HookOutput)
		if err != nil && ctx.Err() != nil {
			return
		}
		wait := pauses.NextBackOff()
		partial := errors.As(err, new(partialError))
		switch {
		case err == nil:
			s.logCycle(ctx, cycle)
		case partial:
			s.options.Logger.Error("cycle failed for some nodes", "error", err)
		default:
			s.options.Logger.Error("cycle failed", "error", err, "retry_in", wait.Round(time.Millisecond))
		}
		if s.options.OnCycle != nil {
			s.options.OnCycle(cycle, err)
		}
		if err == nil || partial || !sleep(ctx, wait) {
			return
		}
	}
}

// sleep reports whether ctx outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

func (s *service) logCycle(ctx context.Context, c Cycle) {
	level := slog.LevelInfo
	if c.Number == 0 && c.Transactions == 0 {
		level = slog.LevelDebug
	}
	s.options.Logger.Log(ctx, level, "cycle", "number", c.Number, "duration", c.Duration, "files_up", c.FilesUp, "transactions", c.Transactions,
		"rejects", c.Rejects, "rows", c.Rows, "files_down", c.FilesDown)
}

// watch kicks whenever another process has made work for a cycle. It only reads,
// and takes at most a twentieth of the time.
func (s *service) watch(ctx context.Context) {
	l := &lookout{}
	for pause := time.Duration(0); sleep(ctx, max(pause, glance)); {
		began, found := time.Now(), false
		err := s.hub.store.transact(ctx, engine.Read, func(v *view) (err error) {
			found, err = l.inDatabase(v)
			return err
		})
		// Only a server writes to a bucket, and that one runs the cycle.
		if err == nil && !found && !s.hub.mailbox.inBucket() {
			found, err = l.inMailbox(ctx, s.handler.config.Mailbox)
		}
		// A cycle will say what is wrong, or mend it.
		if found || err != nil && !l.failing {
			kick(s.kicks)
		}
		l.failing, pause = err != nil, min(20*time.Since(began), 5*time.Second)
	}
}

// lookout remembers what it last saw, so that work which must wait, such as that
// of a paused node, does not start one cycle after another.
type lookout struct {
	failing bool
	// setup names the rules and the schema that capture goes by.
	setup   string
	capture engine.Capture
	// waiting has what operators have asked for, and files what is in the mailbox.
	waiting, files map[string]bool
}

func (l *lookout) inDatabase(v *view) (found bool, err error) {
	fingerprint, err := v.ledger.Tx.Fingerprint()
	if err != nil {
		return false, err
	}
	if setup := fmt.Sprint(fingerprint, v.state.Fingerprint, v.state.Rules); setup != l.setup {
		var p *plan.Plan
		p, err = v.plan()
		if err != nil {
			return false, err
		}
		found, l.setup, l.capture = l.setup != "", setup, p.Capture()
	}
	logged, err := v.ledger.Tx.Logged(l.capture)
	if err != nil {
		return false, err
	}
	touched, err := v.ledger.Tx.Touched(true)
	if err != nil {
		return false, err
	}
	waiting, err := v.waiting()
	found = found || len(logged)+len(touched) > 0 || anyNew(waiting, l.waiting)
	l.waiting = waiting
	return found, err
}

// waiting names what the ledger has for the next cycle.
func (v *view) waiting() (map[string]bool, error) {
	names := map[string]bool{}
	// Each cycle makes the names new, in case the same thing is asked for again.
	add := func(what ...any) { names[fmt.Sprintln(v.state.Cycle, what)] = true }
	registry, err := v.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil {
		return nil, err
	}
	if registry != v.state.Registry {
		add("registry", registry)
	}
	due, err := v.ledger.Incarnations().Due()
	if err != nil {
		return nil, err
	}
	for _, i := range due {
		add("node", i.Node, i.ID, i.NeedsFile, i.NeedsRedelivery)
	}
	requests, err := v.ledger.Requests().List(true)
	for _, request := range requests {
		add("request", request.ID)
	}
	return names, err
}

func (l *lookout) inMailbox(ctx context.Context, box mailbox.Mailbox) (bool, error) {
	entries, err := box.List(ctx, mailbox.UpFolder)
	files := map[string]bool{}
	for _, entry := range entries {
		files[fmt.Sprintln(entry.Name, entry.Size, entry.Modified.UnixNano())] = true
	}
	found := anyNew(files, l.files)
	l.files = files
	return found, err
}

func anyNew(now, before map[string]bool) bool {
	for name := range now {
		if !before[name] {
			return true
		}
	}
	return false
}
