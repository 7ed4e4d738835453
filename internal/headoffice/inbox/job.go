package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// job is one of a worker's files, as an apply.Job.
type job struct {
	worker *worker
	// index is the place of file among the worker's files.
	index int
	file  *file
}

// Node implements apply.Job.
func (j job) Node() string { return j.file.from.Node }

// Undone implements apply.Job.
func (j job) Undone() {
	delete(j.worker.finished, j.file)
	j.budget().forget(j.file)
}

// Do implements apply.Job. It applies the file, or records why the file is not applied.
func (j job) Do(session *apply.Session, caution *apply.Caution) error {
	w := j.worker
	f := j.file
	budget := j.budget()
	began := session.Now()
	defer func() { budget.timeUsed += session.Now().Sub(began) }()
	read, err := w.awaitFile(j.index)
	if err != nil {
		return err
	}
	if err := w.ctx.Err(); err != nil {
		return err
	}
	budget.forget(f)
	switch {
	case budget.skips(f):
	case f.earlierStall != nil:
		w.warn(errors.New(f.earlierStall.Cause))
		j.leave(*f.earlierStall, false)
	case w.isMailboxDown():
		j.leave(ledger.Stall{Node: j.Node(), Reason: ledger.StallFault, Cause: mailbox.ErrUnreachable.Error()}, true)
	case budget.timeUsed > maxNodeTime:
		if !f.endsChain {
			w.warn(fmt.Errorf("%s has had its share of this cycle, and its other files wait for the next", j.Node()))
		}
		j.leave(ledger.Stall{Node: j.Node(), Reason: ledger.StallBusy}, true)
	case w.stalledNodes.has(j.Node()):
		return j.applyLazily(caution)
	case read.err != nil:
		j.recordReadError(read.upload, read.err)
	default:
		read.upload.Next = w.nextInChain(j.index)
		err := session.ApplyUpload(read.upload, caution)
		return j.recordOutcome(read.upload, err)
	}
	return nil
}

// budget returns what the files of the job's node have cost so far.
func (j job) budget() *nodeBudget {
	budgets := j.worker.budgets
	if budgets[j.Node()] == nil {
		budgets[j.Node()] = &nodeBudget{}
	}
	return budgets[j.Node()]
}

// applyLazily applies the file, but reads its body only if the session asks for the transactions.
func (j job) applyLazily(caution *apply.Caution) error {
	w := j.worker
	state := w.session.State
	upload, err := j.file.readHeader(w.ctx, state)
	if err != nil {
		j.recordReadError(upload, err)
		return nil
	}
	var readErr error
	upload.Groups = func(yield func([]*apply.Transaction, error) bool) {
		var whole *apply.Upload
		whole, readErr = j.file.readAgain(w.ctx, state, upload.Header)
		if readErr != nil {
			yield(nil, apply.ErrWait)
			return
		}
		whole.Groups(yield)
	}
	upload.Next = w.nextInChain(j.index)
	err = w.session.ApplyUpload(upload, caution)
	if readErr != nil && errors.Is(err, apply.ErrWait) {
		j.recordReadError(upload, readErr)
		return nil
	}
	return j.recordOutcome(upload, err)
}

// recordReadError decides what becomes of a file that could not be read.
func (j job) recordReadError(upload *apply.Upload, err error) {
	w := j.worker
	f := j.file
	switch {
	case errors.Is(err, fs.ErrNotExist): // another process has taken the file
	case errors.Is(err, txfile.ErrDamaged):
		w.warn(fmt.Errorf("%s: %w", f.shownName(), err))
		f.damage = err
		w.finished[f] = true // once the file is missing, its node offers it again
	case errors.Is(err, txfile.ErrForeign):
		w.warn(fmt.Errorf("%s: %w", f.shownName(), err))
	default:
		if errors.Is(err, mailbox.ErrUnreachable) {
			w.unreachable.Add(1)
		}
		stall := unreadableStall(f, cmp.Or(upload.Node, f.from.Node), err)
		w.warn(errors.New(stall.Cause))
		j.leave(stall, false)
	}
}

// recordOutcome decides what becomes of a file, given what Session.ApplyUpload has returned for it.
func (j job) recordOutcome(upload *apply.Upload, err error) error {
	w := j.worker
	f := j.file
	switch {
	case errors.Is(err, apply.ErrClaimed):
	case errors.Is(err, apply.ErrWait):
		// A file under another's name says nothing about the chain that the name belongs to.
		hasOwnName := mailbox.Name(upload.Address, upload.Position) == f.entry.Name
		j.leave(waitingStall(upload.Node, err), hasOwnName)
	case errors.Is(err, apply.ErrRefused):
		w.warn(fmt.Errorf("%s: %w", f.shownName(), err))
		w.finished[f] = true
	case err != nil:
		return fmt.Errorf("apply %s: %w", f.shownName(), err)
	default:
		w.finished[f] = true
		f.applied = true
	}
	return nil
}

// leave records why the file stays in the mailbox.
func (j job) leave(stall ledger.Stall, blocksChain bool) {
	j.file.stall = &stall
	j.worker.stalledNodes.add(j.Node())
	if stall.Reason == ledger.StallStranded {
		return
	}
	j.file.blocksChain = blocksChain
	budget := j.budget()
	budget.left = append(budget.left, j.file)
}
