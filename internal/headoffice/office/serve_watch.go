package office

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// watch asks for a cycle whenever another process has made work for one. It only reads,
// and takes at most a twentieth of the time.
func (s *service) watch(ctx context.Context) {
	detector := &changeDetector{}
	wasFailing := false
	pause := minPollInterval
	for sleep(ctx, pause) {
		began := time.Now()
		found, err := s.poll(ctx, detector)
		// A cycle will say what is wrong, or repair it.
		if found || err != nil && !wasFailing {
			kick(s.kicks)
		}
		wasFailing = err != nil
		pause = max(min(20*time.Since(began), 5*time.Second), minPollInterval)
	}
}

// poll reports whether the database or the mailbox has new work.
func (s *service) poll(ctx context.Context, detector *changeDetector) (found bool, err error) {
	err = s.hub.store.transact(ctx, engine.Read, func(v *view) (err error) {
		found, err = detector.pollDatabase(v)
		return err
	})
	if err != nil || found {
		return found, err
	}
	if s.hub.mailbox.inBucket() {
		return false, nil // only a server writes to a bucket, and that server runs the cycle
	}
	return detector.pollMailbox(ctx, s.handler.config.Mailbox)
}

// changeDetector remembers what it last saw, so that work which must wait, such as that
// of a paused node, does not start one cycle after another.
type changeDetector struct {
	// setup names the rules and the schema that capture goes by.
	setup   string
	capture engine.Capture
	// pending names what operators have asked for.
	pending map[string]bool
	// files names the uploads in the mailbox.
	files map[string]bool
}

func (d *changeDetector) pollDatabase(v *view) (found bool, err error) {
	fingerprint, err := v.ledger.Tx.Fingerprint()
	if err != nil {
		return false, err
	}
	if setup := fmt.Sprint(fingerprint, v.state.Fingerprint, v.state.Rules); setup != d.setup {
		p, err := v.plan()
		if err != nil {
			return false, err
		}
		found = d.setup != "" // the first poll has nothing to compare with
		d.setup = setup
		d.capture = p.Capture()
	}
	logged, err := v.ledger.Tx.Logged(d.capture)
	if err != nil {
		return false, err
	}
	touched, err := v.ledger.Tx.Touched(true)
	if err != nil {
		return false, err
	}
	pending, err := v.pendingWork()
	found = found || len(logged)+len(touched) > 0 || anyNew(pending, d.pending)
	d.pending = pending
	return found, err
}

// pendingWork names what the ledger has for the next cycle.
func (v *view) pendingWork() (map[string]bool, error) {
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

func (d *changeDetector) pollMailbox(ctx context.Context, box mailbox.Mailbox) (bool, error) {
	entries, err := box.List(ctx, mailbox.UpFolder)
	files := map[string]bool{}
	for _, entry := range entries {
		files[fmt.Sprintln(entry.Name, entry.Size, entry.Modified.UnixNano())] = true
	}
	found := anyNew(files, d.files)
	d.files = files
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
