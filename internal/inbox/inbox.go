// Package inbox collects the files that nodes have left, and has them applied.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/apply"
	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/mailbox"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// sharing is how much a file shares its commit. It falls when a transaction
// takes others with it: by a deferred constraint, or by rolling back.
type sharing int

const (
	withOthers sharing = iota
	byFile
	byTransaction
)

// Apply applies the files in the mailboxes, and removes those that are done
// with. A file that cannot be used is a warning, and stops no other.
func Apply(ctx context.Context, c apply.Config, boxes []mailbox.Mailbox, warn func(error)) (ledger.Tally, error) {
	files, err := collect(ctx, boxes)
	if err != nil {
		return ledger.Tally{}, err
	}
	r := &run{ctx: ctx, session: apply.NewSession(ctx, c), warn: warn, spent: map[*file]bool{}}
	defer r.session.Close()
	for len(files) > 0 && err == nil {
		files, err = r.apply(files)
	}
	if err != nil {
		return r.session.Tally, err
	}
	for f := range r.spent {
		// A file that stays is only ignored next time, so a read-only stick is no failure.
		if err := f.box.Remove(ctx, f.Name); err != nil {
			warn(fmt.Errorf("remove %s, which is done with: %w", f.Name, err))
		}
	}
	return r.session.Tally, nil
}

// collect lists the uploads in the order of their chains, each note after its files.
func collect(ctx context.Context, boxes []mailbox.Mailbox) (files []*file, err error) {
	for _, box := range boxes {
		entries, err := box.List(ctx, mailbox.UpFolder)
		if err != nil {
			return nil, fmt.Errorf("list the mailbox: %w", err)
		}
		for _, entry := range entries {
			if from, position, ok := mailbox.Parse(entry.Name); ok {
				files = append(files, &file{box: box, Entry: entry, from: from, position: position})
			}
		}
	}
	turn := func(f *file) uint64 { return cmp.Or(f.position.Number, math.MaxUint64) }
	slices.SortStableFunc(files, func(a, b *file) int {
		return cmp.Or(strings.Compare(a.from.Node, b.from.Node), cmp.Compare(a.from.Incarnation, b.from.Incarnation), cmp.Compare(turn(a), turn(b)))
	})
	return files, nil
}

type run struct {
	ctx     context.Context
	session *apply.Session
	warn    func(error)
	spent   map[*file]bool
}

// apply goes through the files, and returns those to go through again.
func (r *run) apply(files []*file) (again []*file, err error) {
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	uploads := readAhead(ctx, r.session.State, files)
	// The files from first to last have work that is not committed.
	first, last := 0, 0
	for last = range files {
		f, commits := files[last], r.session.Commits
		if f.sharing != withOthers {
			if err = r.session.Commit(); err != nil {
				break
			}
			first = last
		}
		if err = r.take(f, <-uploads); r.session.Commits != commits {
			first = last
		}
		if err == nil && (f.sharing != withOthers || r.session.Due()) {
			if err = r.session.Commit(); err == nil {
				first = last + 1
			}
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = r.session.Finish()
	}
	if !errors.Is(err, apply.ErrRedo) || first == last && files[last].sharing == byTransaction {
		return nil, err
	}
	r.session.Close()
	for _, f := range files[first : last+1] {
		delete(r.spent, f)
		if f == files[last] && (first == last || errors.Is(err, engine.ErrEnded)) {
			f.sharing = byTransaction
		} else if !errors.Is(err, engine.ErrEnded) {
			f.sharing = max(f.sharing, byFile)
		}
	}
	return files[first:], nil
}

type reading struct {
	upload *apply.Upload
	err    error
}

// readAhead decodes the next files while one is applied.
func readAhead(ctx context.Context, state *ledger.State, files []*file) <-chan reading {
	uploads := make(chan reading, 2)
	go func() {
		defer close(uploads)
		for _, f := range files {
			upload, err := f.read(ctx, state)
			select {
			case uploads <- reading{upload, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return uploads
}

func (r *run) take(f *file, read reading) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	name := value.Printable(f.Name)
	switch err := read.err; {
	case errors.Is(err, fs.ErrNotExist): // another process has taken it
		return nil
	case errors.Is(err, txfile.ErrDamaged):
		r.warn(fmt.Errorf("%s: %w", name, err))
		r.spent[f] = true // once it is missing, its node offers it again
		return nil
	case err != nil:
		r.warn(fmt.Errorf("%s: %w", name, err))
		return nil
	}
	switch err := r.session.Take(read.upload, f.sharing == byTransaction); {
	case errors.Is(err, apply.ErrWait), errors.Is(err, apply.ErrClaimed):
	case errors.Is(err, apply.ErrRefused):
		r.warn(fmt.Errorf("%s: %w", name, err))
		r.spent[f] = true
	case err != nil:
		return fmt.Errorf("apply %s: %w", name, err)
	default:
		r.spent[f] = true
	}
	return nil
}
