// Package extension is the Go half of the SQLite extension. It turns the calls of SQL functions into
// calls of package client, and their results into JSON. The C half is in cmd/extension.
//
// Start at Session, in this file. functions.go has the functions, which run as the jobs of jobs.go
// and report through events.go.
package extension

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/system/panics"
)

// Session serves one connection of the host, the program that has loaded the extension.
type Session struct {
	path   string
	events *eventQueue

	mutex   sync.Mutex
	running map[int64]*job
	// idle is an open node that no job is using, or nil.
	idle   *openNode
	closed bool
}

// NewSession returns the session of a connection to the database at path. It opens nothing yet.
func NewSession(path string) *Session {
	return &Session{path: path, events: newEventQueue(), running: map[int64]*job{}}
}

// Call is one call of an SQL function.
type Call struct {
	// Function is the name without "satchel_".
	Function string
	// Args are the arguments as text. One that is NULL or left out is empty.
	Args [2]string
	// Interrupted reports whether the host wants the call to end. It is asked on the caller's goroutine.
	Interrupted func() bool
}

// Reply is the outcome of a Call: Error if that is set, else JSON if that is set, else Number.
type Reply struct {
	Error, JSON string
	Number      int64
}

// Answer runs a call.
func (s *Session) Answer(call Call) (reply Reply) {
	err := panics.Catch(func() error {
		result, err := functions[call.Function](s, call)
		if err != nil {
			return err
		}
		if number, ok := result.(int64); ok {
			reply.Number = number
			return nil
		}
		text, err := json.Marshal(result)
		reply.JSON = string(text)
		return err
	})
	if err != nil {
		reply.Error = "satchel: " + codeOf(err) + ": " + err.Error()
	}
	return reply
}

// Close cancels the session's jobs, and closes its node. It waits no longer than stopWait.
func (s *Session) Close() {
	s.mutex.Lock()
	s.closed = true
	s.mutex.Unlock()
	s.start(func(*job) (any, error) {
		if n := s.takeIdle(); n != nil {
			return nil, n.Close()
		}
		return nil, nil
	}, false)
	s.cancel(allJobs)
}

// interruptPoll is how often a call that waits asks whether it is interrupted.
const interruptPoll = 20 * time.Millisecond

// await waits for done or for limit, which may be nil. It reports false if the call is interrupted first.
func (c Call) await(done <-chan struct{}, limit <-chan time.Time) bool {
	ticker := time.NewTicker(interruptPoll)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return true
		case <-limit:
			return true
		case <-ticker.C:
		}
		if c.Interrupted() {
			return false
		}
	}
}
