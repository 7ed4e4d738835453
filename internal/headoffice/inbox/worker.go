package inbox

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/line/mailbox"
)

const (
	// filesPerCommit is how often concurrent workers commit, so that one seldom waits for rows that another has locked.
	filesPerCommit = 32
	// maxUnreachable is how many files may each keep a worker waiting for the mailbox.
	maxUnreachable = 3
)

// worker applies some files in one session.
type worker struct {
	ctx     context.Context
	session *apply.Session
	warn    func(error)
	files   []*file
	// concurrent is set if other workers are running.
	concurrent bool
	// stalledNodes is shared with the other workers.
	stalledNodes *stalledNodes

	// finished has the files that are needed no more, once the session has finished.
	finished map[*file]bool
	// stalled has the errors of the nodes whose work the session has stopped.
	stalled []*apply.StalledError
	// budgets has, by node, what the node's files have cost.
	budgets map[string]*nodeBudget
	// unreachable counts the files that the mailbox did not give.
	unreachable atomic.Int32
	// prefetch is nil until the first file is asked for.
	prefetch *prefetch
}

// run applies the worker's files, and removes those that are finished.
func (w *worker) run() error {
	defer w.session.Close()
	defer w.stopPrefetch()
	jobs := make([]apply.Job, len(w.files))
	for i, f := range w.files {
		jobs[i] = job{worker: w, index: i, file: f}
	}
	perCommit := len(w.files)
	if w.concurrent {
		perCommit = filesPerCommit
	}
	var err error
	w.stalled, err = w.session.Run(jobs, perCommit)
	if err != nil {
		return err
	}
	if err := w.session.Finish(); err != nil {
		return err
	}
	w.removeFinished()
	return nil
}

// removeFinished only warns if a file stays. The next cycle ignores such a file, so a read-only stick is no failure.
func (w *worker) removeFinished() {
	removals := mailbox.NewGroup(w.ctx)
	for f := range w.finished {
		removals.Go(func() error { return f.box.Remove(w.ctx, f.entry.Name) })
	}
	if err := removals.Wait(); err != nil {
		w.warn(fmt.Errorf("remove a file that is done with: %w", err))
	}
}

// isMailboxDown reports whether the worker has given up asking the mailbox for files.
func (w *worker) isMailboxDown() bool { return w.unreachable.Load() >= maxUnreachable }

// prefetch decodes a worker's next files while an earlier file is applied.
type prefetch struct {
	results <-chan readResult
	// next is the index of the file whose result comes next.
	next int
	stop context.CancelFunc
}

// readResult is what file.read has returned. It is empty for a file that was not read.
type readResult struct {
	upload *apply.Upload
	err    error
}

// awaitFile returns the file at that index as the prefetch has read it. If the mailbox is slow, it commits rather
// than keep the hub's applications waiting. The error is that of the commit.
func (w *worker) awaitFile(index int) (readResult, error) {
	if w.prefetch == nil || w.prefetch.next != index {
		w.stopPrefetch()
		w.prefetch = w.startPrefetch(w.files[index:])
	}
	w.prefetch.next = index + 1
	select {
	case result := <-w.prefetch.results:
		return result, nil
	case <-time.After(w.session.DB.CommitInterval()):
	}
	err := w.session.Commit()
	return <-w.prefetch.results, err
}

// startPrefetch reads the files in order, but none of a stalled node.
func (w *worker) startPrefetch(files []*file) *prefetch {
	ctx, stop := context.WithCancel(w.ctx)
	results := make(chan readResult, 2)
	go func() {
		defer close(results)
		for _, f := range files {
			var result readResult
			if !w.stalledNodes.has(f.from.Node) && !w.isMailboxDown() {
				result.upload, result.err = f.read(ctx, w.session.State)
			}
			select {
			case results <- result:
			case <-ctx.Done():
				return
			}
		}
	}()
	return &prefetch{results: results, stop: stop}
}

func (w *worker) stopPrefetch() {
	if w.prefetch != nil {
		w.prefetch.stop()
	}
}

// nextInChain returns the Upload.Next of the file at that index. What is wrong with the next file is
// reported in that file's own turn.
func (w *worker) nextInChain(index int) func() *apply.Upload {
	return func() *apply.Upload {
		if w.files[index].endsChain {
			return nil
		}
		next, err := w.files[index+1].read(w.ctx, w.session.State)
		if err != nil {
			return nil
		}
		next.Next = w.nextInChain(index + 1)
		return next
	}
}
