package distribute

import (
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// batchBytes is about how many bytes of changes a backgroundSink passes on at once.
const batchBytes = 256 << 10

// backgroundSink is a routing.Sink that passes on Send and MarkArrival in batches, from another goroutine, while
// routing reads the next rows. It passes on the other calls at once. So the next sink's Send and MarkArrival must
// share nothing with its other methods, and must not use the database.
type backgroundSink struct {
	routing.Sink
	// batch has the calls that wait, and size is about their bytes.
	batch []sinkCall
	size  int
	// running has the calls of the batch before. Its outcome comes through done, which is nil once it has.
	running []sinkCall
	done    chan error
}

// sinkCall is a call of Send, or with isArrival one of MarkArrival.
type sinkCall struct {
	to        *access.Audience
	change    txfile.Change
	isArrival bool
}

// Send implements routing.Sink. Its error may be that of an earlier change. It waits for the outcome of a large
// change, so that txfile.ErrTooLarge is returned for the row at fault.
func (s *backgroundSink) Send(to *access.Audience, c txfile.Change) error {
	size := changeOverhead + value.Size(c.Key) + value.Size(c.New)
	s.batch = append(s.batch, sinkCall{to: to, change: c})
	s.size += size
	switch {
	case size >= batchBytes:
		return s.flush()
	case s.size >= batchBytes:
		return s.start()
	}
	return nil
}

// MarkArrival implements routing.Sink.
func (s *backgroundSink) MarkArrival(to *access.Audience) {
	s.batch = append(s.batch, sinkCall{to: to, isArrival: true})
}

// flush returns once the next sink has had all the calls.
func (s *backgroundSink) flush() error {
	if err := s.start(); err != nil {
		return err
	}
	return s.wait()
}

// start begins to pass on the batch, as soon as the batch before is done.
func (s *backgroundSink) start() error {
	if err := s.wait(); err != nil {
		return err
	}
	calls, done := s.batch, make(chan error, 1)
	go func() { done <- s.passOn(calls) }()
	s.batch = s.running[:0]
	s.size = 0
	s.running = calls
	s.done = done
	return nil
}

// wait returns the outcome of the running batch, if there is one.
func (s *backgroundSink) wait() error {
	if s.done == nil {
		return nil
	}
	err := <-s.done
	s.done = nil
	return err
}

func (s *backgroundSink) passOn(calls []sinkCall) error {
	defer clear(calls)
	for _, call := range calls {
		if call.isArrival {
			s.Sink.MarkArrival(call.to)
			continue
		}
		if err := s.Sink.Send(call.to, call.change); err != nil {
			return err
		}
	}
	return nil
}

// close leaves no goroutine behind. The calls that wait are dropped.
func (s *backgroundSink) close() {
	_ = s.wait() // a caller that has not flushed has failed already
}
