package office

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/value"
)

// A cycle keeps a mark in the mailbox while it runs, so that any process can tell when it
// hangs. The database would not do: it may be what the cycle waits for.
const (
	marksFolder = "running"
	// markInterval is how often a mark is renewed, and how long that may take.
	markInterval = 10 * time.Second
	// A cycle hangs if its mark has not been renewed for silentCycle, or if it has run for longCycle.
	silentCycle = 45 * time.Second
	longCycle   = 5 * time.Minute
	// Nodes may be able to write to the mailbox, so only this much is read.
	maxMarks     = 32
	maxMarkBytes = 8 << 10
)

// cycleMark is what a running cycle last wrote about itself.
type cycleMark struct {
	Began   time.Time `json:"Began"`
	Renewed time.Time `json:"Renewed"`
	// Step says what the cycle is doing. It completes the words "it is".
	Step string `json:"Step"`
	// Wait is set while the cycle keeps trying the same work.
	Wait *databaseWait `json:"Wait,omitempty"`
	// Failure is set if the cycle has given up waiting for the database.
	Failure string `json:"Failure,omitempty"`
}

// progress keeps one cycle's mark up to date. It ignores failures of the mailbox, which Status reports anyway.
type progress struct {
	hub   *Hub
	name  string
	began time.Time
	step  atomic.Value
	wait  atomic.Pointer[databaseWait]
	// warned is set once a long wait has been reported.
	warned atomic.Bool
	// marked is set once there may be a mark to remove.
	marked     atomic.Bool
	stop, done chan struct{}
}

// markName returns the start of a mark's name. Such names sort by time.
func markName(began time.Time) string { return fmt.Sprintf("%s/%016x", marksFolder, began.UnixMilli()) }

// trackProgress writes a mark every markInterval, until end is called.
func (h *Hub) trackProgress(step string) *progress {
	p := &progress{hub: h, began: h.options.Now(), stop: make(chan struct{}), done: make(chan struct{})}
	p.name = markName(p.began) + "." + rand.Text()
	p.enter(step)
	go func() {
		defer close(p.done)
		for {
			select {
			case <-p.stop:
				return
			case <-time.After(markInterval):
				p.write("")
			}
		}
	}()
	return p
}

func (p *progress) enter(step string) { p.step.Store(step) }

// inMailbox runs work on the mailbox, whether or not the cycle has been cancelled.
func (p *progress) inMailbox(work func(context.Context, mailbox.Mailbox)) {
	ctx, cancel := context.WithTimeout(context.Background(), markInterval)
	defer cancel()
	if box, err := p.hub.mailbox.open(ctx); err == nil {
		work(ctx, box)
	}
}

func (p *progress) write(failure string) {
	p.marked.Store(true)
	mark := cycleMark{
		Began: p.began, Renewed: p.hub.options.Now(), Step: p.step.Load().(string), Wait: p.wait.Load(),
		Failure: failure,
	}
	content, _ := json.Marshal(mark) // a mark always marshals
	p.inMailbox(func(ctx context.Context, box mailbox.Mailbox) {
		_ = box.Put(ctx, p.name, int64(len(content)), bytes.NewReader(content))
	})
}

// end removes the mark, and the marks of earlier cycles; a cycle that still runs writes its mark again.
// A cycle that gave up on the database leaves its mark, as it could record nothing there.
func (p *progress) end(failure error) {
	close(p.stop)
	<-p.done
	if !p.marked.Load() {
		return
	}
	cancelled := errors.Is(failure, context.Canceled) || errors.Is(failure, context.DeadlineExceeded)
	gaveUp := errors.Is(failure, engine.ErrTransient) && !cancelled
	if gaveUp {
		p.write(fmt.Sprintf("%.*s", maxCause, failure))
	}
	p.inMailbox(func(ctx context.Context, box mailbox.Mailbox) {
		entries, _ := box.List(ctx, marksFolder)
		for _, entry := range entries {
			isOwn := entry.Name == p.name
			isEarlier := entry.Name < p.name
			if isOwn && !gaveUp || isEarlier && !cancelled {
				_ = box.Remove(ctx, entry.Name)
			}
		}
	})
}

// hangingCycle returns the stall of the oldest cycle that hangs, or nil.
func hangingCycle(ctx context.Context, box mailbox.Mailbox, now time.Time) (*Stall, error) {
	entries, err := box.List(ctx, marksFolder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries[:min(len(entries), maxMarks)] {
		content, err := box.Get(ctx, entry.Name, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var m cycleMark
		err = json.NewDecoder(io.LimitReader(content, maxMarkBytes)).Decode(&m)
		content.Close()
		if err != nil {
			continue // nodes may be able to write anything here
		}
		if stall := m.stall(now); stall != nil {
			return stall, nil
		}
	}
	return nil, nil
}

// stall says why the mark's cycle hangs. It returns nil if the cycle does not hang.
func (m cycleMark) stall(now time.Time) *Stall {
	stall := &Stall{Reason: "cycle", Since: m.Began}
	switch {
	case m.Failure != "":
		stall.Cause = "it gave up waiting for the database: " + m.Failure
		stall.Advice = "End the transaction that holds the database's lock, or bring the database back."
	case now.Sub(m.Renewed) > silentCycle:
		stall.Cause = "its process has stopped in the middle of it, frozen or killed"
		stall.Advice = "End that process if it is still there, and run `satchel hub cycle`. Nothing is lost."
	case m.Wait != nil && m.Renewed.Sub(m.Wait.Since) >= longWait:
		stall.Cause = "it waits for the database: " + m.Wait.Cause
		stall.Advice = "End the transaction that holds the database's lock, or bring the database back."
	case now.Sub(m.Began) > longCycle:
		stall.Cause = fmt.Sprintf("it has run for %.0f minutes, and is %s", now.Sub(m.Began).Minutes(), m.Step)
		stall.Advice = "Unless it has that much to do, find what it waits for. Stopping it loses nothing."
	default:
		return nil
	}
	stall.Cause = value.Printable(fmt.Sprintf("%.*s", maxCause, stall.Cause))
	return stall
}

// longWait is how long a cycle may keep retrying a transient failure before that is a stall.
const longWait = 10 * time.Second

// databaseWait is why a cycle keeps trying the same work.
type databaseWait struct {
	Since time.Time `json:"Since"`
	Cause string    `json:"Cause"`
}

type progressKey struct{}

// attachTo returns a context in which recordWait finds the progress.
func (p *progress) attachTo(ctx context.Context) context.Context {
	return context.WithValue(ctx, progressKey{}, p)
}

// recordWait tells the cycle that ctx belongs to, if any, why work is tried again, and how long the last
// try took. A nil cause says that the retries have ended.
func recordWait(ctx context.Context, cause error, took time.Duration) {
	p, tracked := ctx.Value(progressKey{}).(*progress)
	if !tracked {
		return
	}
	if cause == nil {
		p.wait.Store(nil)
		return
	}
	w := &databaseWait{Since: p.hub.options.Now().Add(-took), Cause: fmt.Sprintf("%.*s", maxCause, cause)}
	if earlier := p.wait.Load(); earlier != nil {
		w.Since = earlier.Since
	}
	p.wait.Store(w)
	if p.hub.options.Now().Sub(w.Since) < longWait {
		return
	}
	if warned := p.warned.Swap(true); !warned {
		p.write("")
		p.hub.options.Warn(fmt.Errorf("the cycle waits, and keeps trying: %w", cause))
	}
}
