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

// Receiver is where alerts go.
type Receiver struct {
	// name is fit for a log, and memo is the same in every process.
	name, memo string
	send       func(ctx context.Context, alert Alert, body []byte) error
}

func memoFor(target string) string { return fmt.Sprintf("alerts %.12x", sha256.Sum256([]byte(target))) }

// Webhook returns a receiver that posts each alert as JSON. Its errors name only
// the URL's host, since the rest is often a secret.
func Webhook(address string) (Receiver, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return Receiver{}, errors.New("a webhook must be an http:// or https:// URL")
	}
	// A redirect would turn the POST into a GET, and lose the alert.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return Receiver{"the webhook at " + u.Host, memoFor(u.String()), func(ctx context.Context, _ Alert, body []byte) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(body))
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
	}}, nil
}

// Command returns a receiver that has the shell run a command for each alert,
// with the facts in its environment and its output going to out.
func Command(command string, out io.Writer) Receiver {
	return Receiver{"the alert command", memoFor(command), func(ctx context.Context, a Alert, body []byte) error {
		err := hook.Run(ctx, command, map[string]string{
			"SATCHEL_CONDITION": string(a.Condition),
			"SATCHEL_STATE":     a.State,
			"SATCHEL_TEXT":      a.Text,
			"SATCHEL_ADVICE":    a.Advice,
			"SATCHEL_COUNT":     strconv.Itoa(a.Count),
			"SATCHEL_ALERT":     string(body),
		}, out)
		return errors.Unwrap(err) // without the command, which may hold a secret
	}}
}

func (r Receiver) deliver(ctx context.Context, alert Alert) error {
	// One that is under way at a stop may finish, or the next start would repeat it.
	stopping := ctx
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	defer context.AfterFunc(stopping, func() { time.AfterFunc(grace, cancel) })()
	body, err := json.Marshal(alert)
	if err == nil {
		err = r.send(ctx, alert, body)
	}
	if err != nil {
		return fmt.Errorf("an alert waits for %s: %w", r.name, err)
	}
	return nil
}
