package inbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/satchel/satchel/internal/apply"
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
	files   []*file
	// beside is set if other runs are under way.
	beside bool
	// spent has the files that are needed no more, once the session has finished.
	spent   map[*file]bool
	stalled []*apply.StalledError
	// readings gives the files from the one at next on, until stopReading.
	readings    <-chan reading
	next        int
	stopReading func()
}

// Runs that go side by side commit this often, so that one seldom waits for rows
// that another has locked.
const filesPerCommit = 32

func (r *run) all() (err error) {
	defer r.session.Close()
	r.stopReading = func() {}
	defer func() { r.stopReading() }()
	jobs, perCommit := make([]apply.Job, len(r.files)), len(r.files)
	for i := range jobs {
		jobs[i] = job{r, i}
	}
	if r.beside {
		perCommit = filesPerCommit
	}
	if r.stalled, err = r.session.Run(jobs, perCommit); err != nil {
		return err
	}
	if err := r.session.Finish(); err != nil {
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

type reading struct {
	upload *apply.Upload
	err    error
}

// read returns one of the run's files, and decodes the next ones while that is applied.
func (r *run) read(index int) reading {
	if r.readings == nil || index != r.next {
		r.stopReading()
		ctx, stop := context.WithCancel(r.ctx)
		r.readings, r.stopReading = readAhead(ctx, r.session.State, r.files[index:]), stop
	}
	r.next = index + 1
	return <-r.readings
}

func readAhead(ctx context.Context, state *ledger.State, files []*file) <-chan reading {
	readings := make(chan reading, 2)
	go func() {
		defer close(readings)
		for _, f := range files {
			upload, err := f.read(ctx, state)
			select {
			case readings <- reading{upload, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return readings
}

// job is one of a run's files, as an apply.Job.
type job struct {
	*run
	index int
}

func (j job) Node() string { return j.files[j.index].from.Node }

func (j job) Undone() { delete(j.spent, j.files[j.index]) }

func (j job) Do(session *apply.Session, caution *apply.Caution) error {
	f, read := j.files[j.index], j.read(j.index)
	if err := j.ctx.Err(); err != nil {
		return err
	}
	name := value.Printable(f.Name)
	switch err := read.err; {
	case errors.Is(err, fs.ErrNotExist): // another process has taken it
		return nil
	case errors.Is(err, txfile.ErrDamaged):
		j.warn(fmt.Errorf("%s: %w", name, err))
		j.spent[f] = true // once it is missing, its node offers it again
		return nil
	case err != nil:
		j.warn(fmt.Errorf("%s: %w", name, err))
		return nil
	}
	switch err := session.Take(read.upload, caution); {
	case errors.Is(err, apply.ErrWait), errors.Is(err, apply.ErrClaimed):
	case errors.Is(err, apply.ErrRefused):
		j.warn(fmt.Errorf("%s: %w", name, err))
		j.spent[f] = true
	case err != nil:
		return fmt.Errorf("apply %s: %w", name, err)
	default:
		j.spent[f] = true
	}
	return nil
}
