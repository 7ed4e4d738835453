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

// exchange reads one request and writes its response. It counts their bytes, and sets deadlines that drop the
// connection when it stands still. A ResponseWriter may have no deadlines, so errors in setting them are
// ignored.
type exchange struct {
	w       http.ResponseWriter
	body    io.Reader
	control *http.ResponseController
	idle    time.Duration
	node    string
	// authenticated is set once the caller has shown its key. Until then no trickle of
	// bytes puts off the deadline.
	authenticated bool
	// drained is set once the request's body has ended, and cut once a read or a write has failed.
	drained, cut      bool
	bytesIn, bytesOut int64
}

// newExchange starts the deadline by which the caller must show its key.
func newExchange(w http.ResponseWriter, r *http.Request, idle time.Duration) *exchange {
	x := &exchange{w: w, body: r.Body, control: http.NewResponseController(w), idle: idle}
	_ = x.control.SetReadDeadline(time.Now().Add(idle))
	return x
}

func (x *exchange) Read(p []byte) (int, error) {
	if x.drained {
		x.cut = true
		return 0, io.EOF
	}
	if x.authenticated {
		_ = x.control.SetReadDeadline(time.Now().Add(x.idle))
	}
	n, err := x.body.Read(p)
	x.bytesIn += int64(n)
	x.drained = errors.Is(err, io.EOF)
	x.cut = x.cut || err != nil && (n == 0 || !x.drained)
	return n, err
}

func (x *exchange) Write(p []byte) (int, error) {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.idle))
	n, err := x.w.Write(p)
	x.bytesOut += int64(n)
	x.cut = x.cut || err != nil
	return n, err
}

// endRequest removes the read deadline, which would otherwise end a long response.
func (x *exchange) endRequest() {
	// If more follows the message, the deadline stays, and bounds its discarding.
	if _, err := x.body.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
		_ = x.control.SetReadDeadline(time.Time{})
	}
}

// readEnvelope reads who is calling, or refuses the request.
func (x *exchange) readEnvelope() (wire.Envelope, error) {
	envelope, err := wire.ReadEnvelope(x)
	if err != nil {
		return envelope, x.refuseUnreadable(err)
	}
	x.node = envelope.Caller.Node
	return envelope, nil
}

// refuseUnsealed answers in the clear, and returns why.
func (x *exchange) refuseUnsealed(code int, refusal string, why error) error {
	x.w.Header().Set("Connection", "close") // so that the rest of the body is not read
	if refusal != "" {
		x.w.Header().Set(wire.RefusalHeader, refusal)
	}
	http.Error(x.w, why.Error(), code)
	return why
}

// refuseUnreadable answers a request that was cut, or makes no sense.
func (x *exchange) refuseUnreadable(err error) error {
	if x.cut || errors.Is(err, wire.ErrForged) {
		_ = x.refuseUnsealed(http.StatusRequestTimeout, "", errors.New("the request did not arrive whole"))
		return err
	}
	return x.refuseUnsealed(http.StatusBadRequest, "", err)
}

// refuseForNow answers a caller whose key could not be looked up. The cause is for the log alone.
func (x *exchange) refuseForNow(cause error) error {
	why := errors.New("the hub cannot take calls just now; its log says why")
	_ = x.refuseUnsealed(http.StatusServiceUnavailable, "", why)
	return cause
}

// respond starts a sealed response.
func (x *exchange) respond(session wire.Session) *wire.Writer {
	x.w.Header().Set("Content-Type", "application/octet-stream")
	x.w.Header()["Date"] = nil // bytes of an idle sync, which nobody reads
	return session.ResponseWriter(x)
}

// finish ends a sealed response with its last answer.
func finish(w *wire.Writer, last wire.Answer) error {
	w.WriteAnswer(last)
	return w.Flush()
}

// withHeartbeat runs work, which must not touch w, and meanwhile keeps the caller from giving up.
func (x *exchange) withHeartbeat(w *wire.Writer, work func() error) error {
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
			_ = x.control.Flush()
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
