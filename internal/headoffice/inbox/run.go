package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/value"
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
	// accounts has each node's, and slow is shared with the other runs.
	accounts map[string]*account
	slow     *slowNodes
	// unreachable counts the files that the mailbox did not give.
	unreachable atomic.Int32
	// readings gives the files from the one at next on, until stopReading.
	readings    <-chan reading
	next        int
	stopReading func()
}

// Runs that go side by side commit this often, so that one seldom waits for rows
// that another has locked.
const filesPerCommit = 32

// maxUnreachable is how many files may each keep a run waiting for the mailbox.
const maxUnreachable = 3

func (r *run) all() (err error) {
	defer r.session.Close()
	r.spent, r.accounts, r.stopReading = map[*file]bool{}, map[string]*account{}, func() {}
	defer func() { r.stopReading() }()
	jobs, perCommit := make([]apply.Job, len(r.files)), len(r.files)
	for i := range jobs {
		jobs[i] = job{r, i}
	}
	if r.beside {
		perCommit = filesPerCommit
	}
	r.stalled, err = r.session.Run(jobs, perCommit)
	if err != nil {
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

// readAhead returns one of the run's files, and decodes the next ones while that is
// applied. It reads none of a slow node. It commits rather than keep the hub's
// applications waiting for the mailbox, and returns the error of that.
func (r *run) readAhead(index int) (reading, error) {
	if r.readings == nil || index != r.next {
		r.stopReading()
		ctx, stop := context.WithCancel(r.ctx)
		r.readings, r.stopReading = r.readAll(ctx, r.files[index:]), stop
	}
	r.next = index + 1
	select {
	case read := <-r.readings:
		return read, nil
	case <-time.After(r.session.DB.Stretch()):
	}
	err := r.session.Commit()
	return <-r.readings, err
}

func (r *run) readAll(ctx context.Context, files []*file) <-chan reading {
	readings := make(chan reading, 2)
	go func() {
		defer close(readings)
		for _, f := range files {
			var next reading
			if !r.slow.has(f.from.Node) && r.unreachable.Load() < maxUnreachable {
				next.upload, next.err = f.read(ctx, r.session.State)
			}
			select {
			case readings <- next:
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

func (j job) account() *account {
	if j.accounts[j.Node()] == nil {
		j.accounts[j.Node()] = &account{}
	}
	return j.accounts[j.Node()]
}

func (j job) Undone() {
	delete(j.spent, j.files[j.index])
	j.account().forget(j.files[j.index])
}

func (j job) Do(session *apply.Session, caution *apply.Caution) error {
	f, account := j.files[j.index], j.account()
	began := session.Now()
	defer func() { account.took += session.Now().Sub(began) }()
	read, err := j.readAhead(j.index)
	if err := cmp.Or(err, j.ctx.Err()); err != nil {
		return err
	}
	account.forget(f)
	switch {
	case account.passesOver(f):
	case f.unusable != nil:
		j.warn(errors.New(f.unusable.Cause))
		j.leave(*f.unusable, false)
	case j.unreachable.Load() >= maxUnreachable:
		j.leave(ledger.Stall{Node: j.Node(), Reason: ledger.StallFault, Cause: mailbox.ErrUnreachable.Error()}, true)
	case account.took > nodeShare:
		if !f.last {
			j.warn(fmt.Errorf("%s has had its share of this cycle, and its other files wait for the next", j.Node()))
		}
		j.leave(ledger.Stall{Node: j.Node(), Reason: ledger.StallBusy}, true)
	case j.slow.has(j.Node()):
		return j.takeByHeader(caution)
	case read.err != nil:
		j.unread(read.upload, read.err)
	default:
		read.upload.Next = j.after(j.index)
		return j.conclude(read.upload, session.Take(read.upload, caution))
	}
	return nil
}

// after returns the Next of the upload at that index. What is wrong with the next file is
// reported in its own turn.
func (r *run) after(index int) func() *apply.Upload {
	return func() *apply.Upload {
		if r.files[index].last {
			return nil
		}
		next, err := r.files[index+1].read(r.ctx, r.session.State)
		if err != nil {
			return nil
		}
		next.Next = r.after(index + 1)
		return next
	}
}

// takeByHeader reads the body of the file only if its transactions are asked for.
func (j job) takeByHeader(caution *apply.Caution) error {
	f, state := j.files[j.index], j.session.State
	upload, unread := f.readHeader(j.ctx, state)
	if unread != nil {
		j.unread(upload, unread)
		return nil
	}
	upload.Groups = func(yield func([]*apply.Transaction, error) bool) {
		var whole *apply.Upload
		whole, unread = f.read(j.ctx, state)
		if unread == nil {
			unread = f.sameAs(upload.Header, whole.Header)
		}
		if unread != nil {
			yield(nil, apply.ErrWait)
			return
		}
		whole.Groups(yield)
	}
	upload.Next = j.after(j.index)
	err := j.session.Take(upload, caution)
	if unread != nil && errors.Is(err, apply.ErrWait) {
		j.unread(upload, unread)
		return nil
	}
	return j.conclude(upload, err)
}

// unread deals with a file that could not be read.
func (j job) unread(upload *apply.Upload, err error) {
	f := j.files[j.index]
	name := value.Printable(f.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist): // another process has taken it
	case errors.Is(err, txfile.ErrDamaged):
		j.warn(fmt.Errorf("%s: %w", name, err))
		f.damage = err
		j.spent[f] = true // once it is missing, its node offers it again
	case errors.Is(err, txfile.ErrForeign):
		j.warn(fmt.Errorf("%s: %w", name, err))
	default:
		if errors.Is(err, mailbox.ErrUnreachable) {
			j.unreachable.Add(1)
		}
		stall := unusable(f, cmp.Or(upload.Node, f.from.Node), name, err)
		j.warn(errors.New(stall.Cause))
		j.leave(stall, false)
	}
}

// conclude deals with what the session made of a file.
func (j job) conclude(upload *apply.Upload, err error) error {
	f := j.files[j.index]
	switch {
	case errors.Is(err, apply.ErrClaimed):
	case errors.Is(err, apply.ErrWait):
		j.leave(waiting(upload.Node, err), mailbox.Name(upload.Address, upload.Position) == f.Name)
	case errors.Is(err, apply.ErrRefused):
		j.warn(fmt.Errorf("%s: %w", value.Printable(f.Name), err))
		j.spent[f] = true
	case err != nil:
		return fmt.Errorf("apply %s: %w", value.Printable(f.Name), err)
	default:
		j.spent[f], f.taken = true, true
	}
	return nil
}

// leave records why the file stays in the mailbox.
func (j job) leave(stall ledger.Stall, blocks bool) {
	f, account := j.files[j.index], j.account()
	f.stall, f.blocks = &stall, blocks
	account.left = append(account.left, f)
	j.slow.add(j.Node())
}
