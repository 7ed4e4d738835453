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
	// markEvery is how often a mark is renewed, and how long that may take.
	markEvery = 10 * time.Second
	// A cycle hangs if its mark has not been renewed for silentCycle, or if it has run for longCycle.
	silentCycle = 45 * time.Second
	longCycle   = 5 * time.Minute
	// Nodes may be able to write to the mailbox, so only this much is read.
	maxMarks     = 32
	maxMarkBytes = 8 << 10
)

// cycleMark is what a cycle last said of itself.
type cycleMark struct {
	Began   time.Time `json:"Began"`
	Renewed time.Time `json:"Renewed"`
	// Step completes "it is".
	Step string `json:"Step"`
	// Wait is set while it keeps trying the same work.
	Wait *wait `json:"Wait,omitempty"`
	// Failure is set if it has given up waiting for the database.
	Failure string `json:"Failure,omitempty"`
}

// progress keeps one mark. A mailbox that fails it fails no cycle: Status reports that anyway.
type progress struct {
	hub   *Hub
	name  string
	began time.Time
	step  atomic.Value
	wait  atomic.Pointer[wait]
	// warned is set once a long wait has been.
	warned atomic.Bool
	// marked is set once there may be a mark to remove.
	marked     atomic.Bool
	stop, done chan struct{}
}

// markName sorts by time.
func markName(began time.Time) string { return fmt.Sprintf("%s/%016x", marksFolder, began.UnixMilli()) }

// track writes a mark every markEvery, until end is called.
func (h *Hub) track(step string) *progress {
	p := &progress{hub: h, began: h.options.Now(), stop: make(chan struct{}), done: make(chan struct{})}
	p.name = markName(p.began) + "." + rand.Text()
	p.enter(step)
	go func() {
		defer close(p.done)
		for {
			select {
			case <-p.stop:
				return
			case <-time.After(markEvery):
				p.write("")
			}
		}
	}()
	return p
}

func (p *progress) enter(step string) { p.step.Store(step) }

// inMailbox runs work whether or not the cycle has been cancelled.
func (p *progress) inMailbox(work func(context.Context, mailbox.Mailbox)) {
	ctx, cancel := context.WithTimeout(context.Background(), markEvery)
	defer cancel()
	if box, err := p.hub.mailbox.open(ctx); err == nil {
		work(ctx, box)
	}
}

func (p *progress) write(failure string) {
	p.marked.Store(true)
	content, _ := json.Marshal(cycleMark{p.began, p.hub.options.Now(), p.step.Load().(string), p.wait.Load(), failure})
	p.inMailbox(func(ctx context.Context, box mailbox.Mailbox) {
		_ = box.Put(ctx, p.name, int64(len(content)), bytes.NewReader(content))
	})
}

// end removes the mark, and those of earlier cycles; one that still runs writes its own
// again. A cycle that gave up on the database leaves its mark, as it could record nothing there.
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
			own := entry.Name == p.name
			if own && !gaveUp || !own && entry.Name < p.name && !cancelled {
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
		if stall := m.stall(now); err == nil && stall != nil {
			return stall, nil
		}
	}
	return nil, nil
}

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
