package postgres

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
)

// unreachableError says that no address of a database has answered.
type unreachableError struct{ config *pgconn.Config }

func (e unreachableError) Error() string {
	_, first := pgconn.NetworkAddress(e.config.Host, e.config.Port)
	addresses := []string{first}
	for _, fallback := range e.config.Fallbacks {
		_, address := pgconn.NetworkAddress(fallback.Host, fallback.Port)
		addresses = append(addresses, address)
	}
	where := strings.Join(slices.Compact(addresses), " or ")
	return fmt.Sprintf("%v; check that it runs at %s", engine.ErrUnreachable, where)
}

func (unreachableError) Unwrap() []error { return []error{engine.ErrUnreachable, engine.ErrTransient} }

// isUnanswered reports whether each try at connecting found no server, or timed out. Any other
// failure, such as of a password or a certificate, is worth showing in the driver's words.
func isUnanswered(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if tries, several := err.(interface{ Unwrap() []error }); several {
			return !slices.ContainsFunc(tries.Unwrap(), func(try error) bool { return !isUnanswered(try) })
		}
		if failed, ok := err.(*net.OpError); ok && failed.Op == "dial" { //nolint:errorlint // the loop unwraps it
			return !errors.Is(err, os.ErrPermission)
		}
		if os.IsTimeout(err) {
			return true
		}
	}
	return false
}
