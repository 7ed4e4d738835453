package extension

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/system/panics"
)

// job is the work of one call. It has a goroutine of its own, so that the host's thread only waits.
type job struct {
	number int64
	ctx    context.Context
	cancel context.CancelFunc
	events *eventQueue

	// done is closed once result and err are set.
	done   chan struct{}
	result any
	err    error
}

// work is what a job does.
type work func(*job) (result any, err error)

// stopWait bounds the wait for a cancelled job. A job that is waiting for SQLite's write lock notices
// only when it has that lock, which the host itself may be holding.
const stopWait = 2 * time.Second

// allJobs is the number that means every job of a session.
const allJobs = 0

// lastJob numbers the jobs of all sessions, so that a connection which is opened again repeats no number.
var lastJob atomic.Int64

// start begins a job. The end of a job in the background is an event.
func (s *Session) start(do work, background bool) *job {
	j := &job{number: lastJob.Add(1), events: s.events, done: make(chan struct{})}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.running[j.number] = j
	go func() {
		defer close(j.done)
		defer j.cancel()
		j.err = panics.Catch(func() (err error) {
			j.result, err = do(j)
			return err
		})
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.running, j.number)
		if background {
			j.emit(event{Kind: doneEvent, Result: j.result, Error: failureOf(j.err)})
		}
	}()
	return j
}

// run returns the result of a job, or at once the number of a job in the background.
func (s *Session) run(call Call, do work, background bool) (any, error) {
	j := s.start(do, background)
	if background {
		return j.number, nil
	}
	if !call.await(j.done, nil) {
		s.cancel(j.number)
		return nil, errInterrupted
	}
	return j.result, j.err
}

func (s *Session) isRunning(number int64) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.running[number] != nil
}

// cancel stops a job or all jobs, waits for them up to stopWait, and returns how many there were.
func (s *Session) cancel(number int64) int64 {
	var cancelled []*job
	s.mutex.Lock()
	for _, j := range s.running {
		if number == allJobs || number == j.number {
			j.cancel()
			cancelled = append(cancelled, j)
		}
	}
	s.mutex.Unlock()
	limit, release := context.WithTimeout(context.Background(), stopWait)
	defer release()
	for _, j := range cancelled {
		select {
		case <-j.done:
		case <-limit.Done():
		}
	}
	return int64(len(cancelled))
}

// openNode is a node, and the one job that is using it.
type openNode struct {
	*client.Node
	user *job
}

// onNode returns work that has the session's node to itself. A node is kept for the next job only if
// this one has succeeded.
func (s *Session) onNode(do func(*job, *client.Node) (any, error)) work {
	return func(j *job) (result any, err error) {
		n, err := s.open(j)
		if err != nil {
			return nil, err
		}
		kept := false
		defer func() {
			if !kept {
				_ = n.Close() // its work is committed
			}
		}()
		result, err = do(j, n.Node)
		kept = err == nil && s.keepIdle(n)
		return result, err
	}
}

func (s *Session) open(j *job) (_ *openNode, err error) {
	if idle := s.takeIdle(); idle != nil {
		idle.user = j
		return idle, nil
	}
	opened := &openNode{user: j}
	opened.Node, err = client.Open(s.path, client.Options{Warn: func(err error) { opened.user.warn(err) }})
	return opened, err
}

func (s *Session) takeIdle() *openNode {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	n := s.idle
	s.idle = nil
	return n
}

// keepIdle reports whether the session has kept the node.
func (s *Session) keepIdle(n *openNode) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed || s.idle != nil {
		return false
	}
	s.idle = n
	return true
}
