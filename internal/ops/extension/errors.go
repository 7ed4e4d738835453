package extension

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/system/panics"
)

var (
	errMisuse      = errors.New("wrong argument")
	errInterrupted = fmt.Errorf("the call was interrupted, and nothing is lost: %w", context.Canceled)
)

func misusef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errMisuse, fmt.Sprintf(format, args...))
}

// codes has the errors that have a code. Of several that are joined, the first here counts.
// The header satchel.h lists all codes, with those that the C half gives.
var codes = []struct {
	err  error
	code string
}{
	{panics.ErrPanic, "internal"},
	{errMisuse, "misuse"},
	{client.ErrNotNode, "not_node"},
	{client.ErrRevoked, "revoked"},
	{client.ErrTicket, "ticket"},
	{client.ErrPaused, "paused"},
	{client.ErrUnadmitted, "unadmitted"},
	{client.ErrSchema, "schema"},
	{context.Canceled, "canceled"},
	{client.ErrOffline, "offline"},
	{context.DeadlineExceeded, "timeout"},
	{client.ErrBusy, "busy"},
}

func codeOf(err error) string {
	for _, c := range codes {
		if errors.Is(err, c.err) {
			return c.code
		}
	}
	return "failed"
}

// failure is an error in an event.
type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{codeOf(err), err.Error()}
}
