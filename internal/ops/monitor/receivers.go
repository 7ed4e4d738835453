package monitor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/ops/hook"
)

const (
	// sendTimeout bounds one delivery.
	sendTimeout = 20 * time.Second
	// stopGrace is how long a delivery may go on once the monitor is stopped.
	stopGrace = 2 * time.Second
)

// Receiver is where alerts go.
type Receiver struct {
	// name describes the receiver in errors. It holds no secret.
	name string
	// memoName names the receiver's outbox in the hub's database. It is the same in every process.
	memoName string
	// send delivers an alert, of which body is the JSON.
	send func(ctx context.Context, alert Alert, body []byte) error
}

// memoNameFor derives a memo's name from a URL or a command, without revealing that.
func memoNameFor(target string) string {
	return fmt.Sprintf("alerts %.12x", sha256.Sum256([]byte(target)))
}

// Webhook returns a receiver that posts each alert as JSON. Its errors name only
// the URL's host, since the rest is often a secret.
func Webhook(address string) (Receiver, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return Receiver{}, errors.New("a webhook must be an http:// or https:// URL")
	}
	// A redirect would turn the POST into a GET, and lose the alert.
	client := &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	send := func(ctx context.Context, _ Alert, body []byte) error { return postJSON(ctx, client, u.String(), body) }
	return Receiver{name: "the webhook at " + u.Host, memoName: memoNameFor(u.String()), send: send}, nil
}

// postJSON posts a body, and expects a 2xx status. It unwraps the errors of net/http, which quote the address.
func postJSON(ctx context.Context, client *http.Client, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// Command returns a receiver that has the shell run a command for each alert,
// with the alert in its environment and its output going to out.
func Command(command string, out io.Writer) Receiver {
	send := func(ctx context.Context, a Alert, body []byte) error {
		err := hook.Run(ctx, command, map[string]string{
			"SATCHEL_CONDITION": string(a.Condition),
			"SATCHEL_STATE":     a.State,
			"SATCHEL_TEXT":      a.Text,
			"SATCHEL_ADVICE":    a.Advice,
			"SATCHEL_COUNT":     strconv.Itoa(a.Count),
			"SATCHEL_ALERT":     string(body),
		}, out)
		return errors.Unwrap(err) // without the command, which may hold a secret
	}
	return Receiver{name: "the alert command", memoName: memoNameFor(command), send: send}
}

// deliver sends one alert. If ctx ends meanwhile, the delivery has stopGrace to finish,
// since the next start would otherwise repeat the alert.
func (r Receiver) deliver(ctx context.Context, alert Alert) error {
	sendCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	defer stopWatching()
	body, err := json.Marshal(alert)
	if err != nil {
		return r.undelivered(err)
	}
	if err := r.send(sendCtx, alert, body); err != nil {
		return r.undelivered(err)
	}
	return nil
}

func (r Receiver) undelivered(cause error) error {
	return fmt.Errorf("an alert waits for %s: %w", r.name, cause)
}
