package server

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/line/comms/wire"
)

// heartbeat is how often a caller hears that slow work goes on.
const heartbeat = 2 * time.Second

// line is both directions of one request: counted, and dropped when idle.
type line struct {
	w       http.ResponseWriter
	body    io.Reader
	control *http.ResponseController
	idle    time.Duration
	node    string
	// trusted is set once the caller has shown its key. Until then no trickle of
	// bytes puts off the deadline.
	trusted bool
	drained bool
	cut     bool
	in, out int64
}

// newLine ignores, like all of line, that a ResponseWriter may have no deadlines.
func newLine(w http.ResponseWriter, r *http.Request, idle time.Duration) *line {
	l := &line{w: w, body: r.Body, control: http.NewResponseController(w), idle: idle}
	_ = l.control.SetReadDeadline(time.Now().Add(idle))
	return l
}

func (l *line) Read(p []byte) (int, error) {
	if l.drained {
		l.cut = true
		return 0, io.EOF
	}
	if l.trusted {
		_ = l.control.SetReadDeadline(time.Now().Add(l.idle))
	}
	n, err := l.body.Read(p)
	l.in += int64(n)
	l.drained = errors.Is(err, io.EOF)
	l.cut = l.cut || err != nil && (n == 0 || !l.drained)
	return n, err
}

func (l *line) Write(p []byte) (int, error) {
	_ = l.control.SetWriteDeadline(time.Now().Add(l.idle))
	n, err := l.w.Write(p)
	l.out += int64(n)
	l.cut = l.cut || err != nil
	return n, err
}

// endRequest lifts the read deadline, which would else end a long response.
func (l *line) endRequest() {
	// If more follows the message, the deadline stays, and bounds its discarding.
	if _, err := l.body.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
		_ = l.control.SetReadDeadline(time.Time{})
	}
}

// envelope reads who is calling, or turns the request away.
func (l *line) envelope() (wire.Envelope, error) {
	envelope, err := wire.ReadEnvelope(l)
	if err != nil {
		return envelope, l.unreadable(err)
	}
	l.node = envelope.Caller.Node
	return envelope, nil
}

// turnAway answers in the clear, and returns why.
func (l *line) turnAway(code int, refusal string, why error) error {
	l.w.Header().Set("Connection", "close") // so that the rest of the body is not read
	if refusal != "" {
		l.w.Header().Set(wire.RefusalHeader, refusal)
	}
	http.Error(l.w, why.Error(), code)
	return why
}

// unreadable answers a request that was cut, or makes no sense.
func (l *line) unreadable(err error) error {
	if l.cut || errors.Is(err, wire.ErrForged) {
		_ = l.turnAway(http.StatusRequestTimeout, "", errors.New("the request did not arrive whole"))
		return err
	}
	return l.turnAway(http.StatusBadRequest, "", err)
}

// later answers a caller whose key could not be looked up. The cause is for the log alone.
func (l *line) later(cause error) error {
	_ = l.turnAway(http.StatusServiceUnavailable, "", errors.New("the hub cannot take calls just now; its log says why"))
	return cause
}

// respond starts a sealed response.
func (l *line) respond(session wire.Session) *wire.Writer {
	l.w.Header().Set("Content-Type", "application/octet-stream")
	l.w.Header()["Date"] = nil // bytes of an idle sync, which nobody reads
	return session.WriteResponse(l)
}

// finish ends a sealed response with its last answer.
func finish(w *wire.Writer, last wire.Answer) error {
	w.Answer(last)
	return w.Flush()
}

// working runs work, which must not touch w, and meanwhile keeps the caller from giving up.
func (l *line) working(w *wire.Writer, work func() error) error {
	var mu sync.Mutex
	var done bool
	var timer *time.Timer
	mu.Lock()
	timer = time.AfterFunc(heartbeat, func() {
		mu.Lock()
		defer mu.Unlock()
		if done {
			return
		}
		if err := finish(w, wire.Answer{Kind: wire.Working}); err == nil {
			_ = l.control.Flush()
			timer.Reset(heartbeat)
		}
	})
	mu.Unlock()
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		done = true
		timer.Stop()
	}()
	return work()
}
