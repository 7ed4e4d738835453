package comms

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/cenkalti/backoff/v5"
	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

var (
	errSilent   = errors.New("no answer in time")
	errTooLarge = errors.New("a proxy refuses the request as too large (HTTP 413); raise its limit to 1 MB")
	errNotHub   = errors.New("something other than the hub answered; " +
		"check the URL, and whether this network wants a login")
)

// lineError is a failure that another try may not meet.
type lineError struct{ cause error }

func (e lineError) Error() string { return e.cause.Error() }
func (e lineError) Unwrap() error { return e.cause }

func isLineError(err error) bool { return errors.As(err, new(lineError)) }

// dialogue is a series of round trips under one key, and knows when to give up.
type dialogue struct {
	line   *httpLine
	path   string
	caller txfile.Address
	key    txfile.Key
	// hasAlternatives is set if there are other addresses, so an address that has not answered gets no second try.
	hasAlternatives bool
	// epoch, unless it is the first, goes with each request.
	epoch protocol.Epoch

	restriction  Bar       // a restriction that the hub has named without refusing the call
	answered     bool      // the hub has proved to be there
	failures     int       // since the last progress
	stalledSince time.Time // when the first round trip since then began
	pauses       backoff.ExponentialBackOff
}

// retryPauses is the series of pauses between tries: up to 0.1 s at first, and up to 1.6 s at last.
// They vary, so that the nodes which one outage cut off do not come back together.
var retryPauses = backoff.ExponentialBackOff{
	InitialInterval:     75 * time.Millisecond,
	MaxInterval:         1200 * time.Millisecond,
	Multiplier:          2,
	RandomizationFactor: 1.0 / 3,
}

func newDialogue(site Site, line *httpLine, path string) dialogue {
	address, key := site.Identity()
	return dialogue{line: line, path: path, caller: address, key: key, pauses: retryPauses}
}

func (d *dialogue) timeouts() timeouts {
	if d.answered {
		return d.line.answered
	}
	if d.hasAlternatives {
		return timeouts{silence: d.line.unanswered.silence}
	}
	return d.line.unanswered
}

// progressed starts the count of failures afresh.
func (d *dialogue) progressed() {
	d.failures = 0
	d.stalledSince = time.Time{}
	d.pauses.Reset()
}

// countFailure notes a failed round trip, and returns the pause that should follow it.
func (d *dialogue) countFailure() time.Duration {
	d.failures++
	return d.pauses.NextBackOff()
}

// backOff waits before another try, or returns the error that ends the dialogue.
func (d *dialogue) backOff(ctx context.Context, err error) error {
	if !isLineError(err) {
		return err
	}
	pause := d.countFailure()
	timeLeft := time.Since(d.stalledSince) < d.timeouts().retry
	triesLeft := d.answered && d.failures < 3
	if timeLeft || triesLeft {
		sleep(ctx, pause)
		if ctx.Err() == nil {
			return nil
		}
	}
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w; %w", err, ctx.Err())
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return d.offline(err)
}

func (d *dialogue) offline(cause error) error {
	return fmt.Errorf("%w at %s: %w", ErrOffline, d.line.base.Redacted(), cause)
}

// sleep waits until the pause or ctx ends.
func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}

// roundTrip sends what write writes, and passes take each answer that is not
// the end or a refusal.
func (d *dialogue) roundTrip(
	ctx context.Context, write func(*wire.Writer) error, take func(wire.Answer, *wire.Reader) error,
) error {
	if d.stalledSince.IsZero() {
		d.stalledSince = time.Now()
	}
	session := wire.Session{Envelope: wire.NewEnvelope(d.caller), Path: d.path, Key: d.key}
	var body bytes.Buffer
	w := session.WriteRequest(&body)
	if err := write(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A request drains from the system's buffers unseen: allow it 1 KB a second.
	wait := d.timeouts().silence + time.Duration(min(body.Len(), firstWindow))*time.Millisecond
	watchdog := time.AfterFunc(wait, func() { cancel(errSilent) })
	defer watchdog.Stop()
	trace := &httptrace.ClientTrace{
		TLSHandshakeStart: func() { watchdog.Reset(2 * wait) },
		GotConn:           func(httptrace.GotConnInfo) { watchdog.Reset(wait) },
	}
	response, err := d.post(httptrace.WithClientTrace(ctx, trace), &body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Only waiting counts as silence, not the time that the node's disk takes.
	watched := readerFunc(func(p []byte) (int, error) {
		watchdog.Reset(d.timeouts().silence)
		defer watchdog.Stop()
		return response.Body.Read(p)
	})
	if response.StatusCode != http.StatusOK {
		return d.statusError(response, watched)
	}
	if err := d.readAnswers(session.ReadResponse(watched), take); err != nil {
		return err
	}
	_, _ = watched.Read(make([]byte, 1)) // meeting the end frees the connection for the next request
	return nil
}

func (d *dialogue) post(ctx context.Context, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.line.base.JoinPath(d.path).String(), body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "satchel")
	if d.epoch != (protocol.Epoch{}) {
		text, _ := d.epoch.MarshalText() // it cannot fail
		request.Header.Set(wire.EpochHeader, string(text))
	}
	response, err := d.line.client.Do(request)
	if err == nil {
		return response, nil
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	alert, isOp := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("cannot trust %s: %w; if the hub has a private CA, give its file", d.line.base.Host, err)
	case isOp && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate"):
		return nil, fmt.Errorf("%s wants a client certificate that it trusts: %w", d.line.base.Host, err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return nil, fmt.Errorf("%s does not speak TLS: use http:// in the URL, or give the hub a certificate",
			d.line.base.Host)
	}
	return nil, lineError{err}
}

// statusError explains a response that is not sealed. Anyone may have sent it,
// so it never amounts to ErrRevoked.
func (d *dialogue) statusError(response *http.Response, body io.Reader) error {
	text, _ := io.ReadAll(io.LimitReader(body, 300))
	switch response.Header.Get(wire.RefusalHeader) {
	case wire.UnknownNode:
		return fmt.Errorf("%w: check that %s is the hub to which %s was added",
			ErrUnknown, d.line.base.Redacted(), d.caller.Node)
	case wire.BadTicket:
		return ticketError(string(text))
	}
	status := fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if target := response.Header.Get("Location"); target != "" {
		status += " to " + printable(target)
	} else if len(text) > 0 && text[0] != '<' {
		status += " (" + printable(string(text)) + ")"
	}
	switch code := response.StatusCode; {
	case code == http.StatusRequestEntityTooLarge:
		return lineError{errTooLarge}
	case code >= 500, code == http.StatusRequestTimeout, code == http.StatusTooManyRequests:
		return lineError{errors.New(status)}
	}
	return d.offline(fmt.Errorf("%s: %w", status, errNotHub))
}

func (d *dialogue) readAnswers(r *wire.Reader, take func(wire.Answer, *wire.Reader) error) error {
	for {
		a, err := r.Answer()
		if errors.Is(err, wire.ErrNewer) {
			return err
		}
		if errors.Is(err, wire.ErrForged) {
			err = errNotHub
		}
		if err != nil {
			return lineError{err}
		}
		d.answered = true
		switch a.Kind {
		case wire.End:
			return nil
		case wire.Working:
		case wire.Unadmitted:
			d.restriction = Waiting
		case wire.Revoked:
			return Revoked.Err(d.caller.Node)
		case wire.Paused:
			return Paused.Err(d.caller.Node)
		case wire.TicketRefused:
			return ticketError(a.Text)
		case wire.Later:
			return lineError{errors.New("it cannot take calls just now; its log says why")}
		default:
			if err := take(a, r); err != nil {
				return err
			}
		}
	}
}

// printable makes untrusted text safe for a terminal.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
