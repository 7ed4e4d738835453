package inbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/satchel/satchel/internal/apply"
	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/mailbox"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// run is one session's way through some files.
type run struct {
	ctx     context.Context
	session *apply.Session
	warn    func(error)
	// beside is set if other runs are under way.
	beside  bool
	spent   map[*file]bool
	skipped []error
}

// Runs that go side by side commit this often, so that one seldom waits for rows
// that another has locked.
const filesPerCommit = 32

func (r *run) all(files []*file) (err error) {
	defer r.session.Close()
	for len(files) > 0 && err == nil {
		files, err = r.apply(files)
	}
	if err == nil {
		err = r.session.Finish()
	}
	if err != nil {
		return err
	}
	errands := mailbox.NewErrands(r.ctx)
	for f := range r.spent {
		errands.Go(func() error { return f.box.Remove(r.ctx, f.Name) })
	}
	// A file that stays is only ignored next time, so a read-only stick is no failure.
	if err := errands.Wait(); err != nil {
		r.warn(fmt.Errorf("remove a file that is done with: %w", err))
	}
	return nil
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
		if f.caution.Level >= apply.ByFile {
			if err = r.session.Commit(); err != nil {
				break
			}
			first = last
		}
		if err = r.take(f, <-uploads); r.session.Commits != commits {
			first = last
		}
		if err == nil && (f.caution.Level >= apply.ByFile || r.session.Due() || r.beside && last-first >= filesPerCommit) {
			if err = r.session.Commit(); err == nil {
				first = last + 1
			}
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = r.session.Commit()
	}
	if errors.As(err, new(fileError)) && !errors.Is(err, apply.ErrRedo) && !errors.Is(err, engine.ErrTransient) &&
		r.ctx.Err() == nil && len(r.skipped) < maxSkipped {
		r.session.Close()
		for _, f := range files[first:] {
			if delete(r.spent, f); f.from.Node != files[last].from.Node {
				again = append(again, f)
			}
		}
		r.skipped = append(r.skipped, err)
		return again, nil
	}
	if !errors.Is(err, apply.ErrRedo) || first == last && files[last].caution.Level == apply.ByTransaction {
		return nil, err
	}
	r.session.Close()
	for _, f := range files[first : last+1] {
		delete(r.spent, f)
		if c := &f.caution; !errors.Is(err, engine.ErrEnded) && c.Level < apply.ByTransaction {
			c.Level++
		}
	}
	return files[first:], nil
}

// fileError is a failure in the applying of one file.
type fileError struct{ error }

func (e fileError) Unwrap() error { return e.error }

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
	switch err := r.session.Take(read.upload, &f.caution); {
	case errors.Is(err, apply.ErrWait), errors.Is(err, apply.ErrClaimed):
	case errors.Is(err, apply.ErrRefused):
		r.warn(fmt.Errorf("%s: %w", name, err))
		r.spent[f] = true
	case err != nil:
		return fileError{fmt.Errorf("apply %s: %w", name, err)}
	default:
		r.spent[f] = true
	}
	return nil
}
