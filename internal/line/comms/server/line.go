package server

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/line/comms/wire"
)

// heartbeat is how often a caller is told that slow work goes on.
const heartbeat = 2 * time.Second

// exchange is both directions of one request: counted, and dropped when idle.
type exchange struct {
	w       http.ResponseWriter
	body    io.Reader
	control *http.ResponseController
	idle    time.Duration
	node    string
	// authenticated is set once the caller has shown its key. Until then no trickle of
	// bytes puts off the deadline.
	authenticated bool
	drained       bool
	cut           bool
	in, out       int64
}

// newExchange ignores, like all of exchange, that a ResponseWriter may have no deadlines.
func newExchange(w http.ResponseWriter, r *http.Request, idle time.Duration) *exchange {
	l := &exchange{w: w, body: r.Body, control: http.NewResponseController(w), idle: idle}
	_ = l.control.SetReadDeadline(time.Now().Add(idle))
	return l
}

func (l *exchange) Read(p []byte) (int, error) {
	if l.drained {
		l.cut = true
		return 0, io.EOF
	}
	if l.authenticated {
		_ = l.control.SetReadDeadline(time.Now().Add(l.idle))
	}
	n, err := l.body.Read(p)
	l.in += int64(n)
	l.drained = errors.Is(err, io.EOF)
	l.cut = l.cut || err != nil && (n == 0 || !l.drained)
	return n, err
}

func (l *exchange) Write(p []byte) (int, error) {
	_ = l.control.SetWriteDeadline(time.Now().Add(l.idle))
	n, err := l.w.Write(p)
	l.out += int64(n)
	l.cut = l.cut || err != nil
	return n, err
}

// endRequest removes the read deadline, which would otherwise end a long response.
func (l *exchange) endRequest() {
	// If more follows the message, the deadline stays, and bounds its discarding.
	if _, err := l.body.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
		_ = l.control.SetReadDeadline(time.Time{})
	}
}

// envelope reads who is calling, or turns the request away.
func (l *exchange) envelope() (wire.Envelope, error) {
	envelope, err := wire.ReadEnvelope(l)
	if err != nil {
		return envelope, l.refuseUnreadable(err)
	}
	l.node = envelope.Caller.Node
	return envelope, nil
}

// refuseUnsealed answers in the clear, and returns why.
func (l *exchange) refuseUnsealed(code int, refusal string, why error) error {
	l.w.Header().Set("Connection", "close") // so that the rest of the body is not read
	if refusal != "" {
		l.w.Header().Set(wire.RefusalHeader, refusal)
	}
	http.Error(l.w, why.Error(), code)
	return why
}

// refuseUnreadable answers a request that was cut, or makes no sense.
func (l *exchange) refuseUnreadable(err error) error {
	if l.cut || errors.Is(err, wire.ErrForged) {
		_ = l.refuseUnsealed(http.StatusRequestTimeout, "", errors.New("the request did not arrive whole"))
		return err
	}
	return l.refuseUnsealed(http.StatusBadRequest, "", err)
}

// refuseForNow answers a caller whose key could not be looked up. The cause is for the log alone.
func (l *exchange) refuseForNow(cause error) error {
	_ = l.refuseUnsealed(http.StatusServiceUnavailable, "", errors.New("the hub cannot take calls just now; its log says why"))
	return cause
}

// respond starts a sealed response.
func (l *exchange) respond(session wire.Session) *wire.Writer {
	l.w.Header().Set("Content-Type", "application/octet-stream")
	l.w.Header()["Date"] = nil // bytes of an idle sync, which nobody reads
	return session.WriteResponse(l)
}

// finish ends a sealed response with its last answer.
func finish(w *wire.Writer, last wire.Answer) error {
	w.Answer(last)
	return w.Flush()
}

// withHeartbeat runs work, which must not touch w, and meanwhile keeps the caller from giving up.
func (l *exchange) withHeartbeat(w *wire.Writer, work func() error) error {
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
