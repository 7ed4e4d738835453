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

	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/model/protocol"
)

var (
	errSilent   = errors.New("no answer in time")
	errTooLarge = errors.New("a proxy refuses the request as too large (HTTP 413); raise its limit to 1 MB")
	errNotHub   = errors.New("something other than the hub answered; " +
		"check the URL, and whether this network wants a login")
)

// roundTrip sends the request that write writes. It calls take with each answer that is neither the end nor a
// refusal. It gives up if the line is silent for too long.
func (d *dialogue) roundTrip(
	ctx context.Context, write func(*wire.Writer) error, take func(wire.Answer, *wire.Reader) error,
) error {
	if d.stalledSince.IsZero() {
		d.stalledSince = time.Now()
	}
	session := wire.Session{Envelope: wire.NewEnvelope(d.caller), Path: d.path, Key: d.key}
	var body bytes.Buffer
	w := session.RequestWriter(&body)
	if err := write(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Nothing shows how far the system has sent the request from its buffers, so allow it 1 KB a second.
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
	if err := d.readAnswers(session.ResponseReader(watched), take); err != nil {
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
	if err != nil {
		return nil, d.explainPostError(err)
	}
	return response, nil
}

// explainPostError says what to do about a failure of TLS. Any other failure is a lineError.
func (d *dialogue) explainPostError(err error) error {
	host := d.line.base.Host
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	alert, isOp := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("cannot trust %s: %w; if the hub has a private CA, give its file", host, err)
	case isOp && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate"):
		return fmt.Errorf("%s wants a client certificate that it trusts: %w", host, err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not speak TLS: use http:// in the URL, or give the hub a certificate", host)
	}
	return lineError{err}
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

// readAnswers reads a response to its end. It handles the answers that any request can get, and gives the others
// to take.
func (d *dialogue) readAnswers(r *wire.Reader, take func(wire.Answer, *wire.Reader) error) error {
	for {
		a, err := r.ReadAnswer()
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
