// Package lazyregexp compiles a regular expression at its first use, so that a command
// does not pay at start-up for the patterns that it never matches.
package lazyregexp

import (
	"regexp"
	"strings"
	"sync"
)

// New returns a function that gives a regular expression which matches any of the
// alternatives. Its first call compiles the expression, and panics if that is invalid.
func New(alternatives ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(alternatives, "|")) })
}
