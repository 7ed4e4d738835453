package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/sqltext"
)

// digestFunctions returns a digest of the user's functions that a table's `where` and
// `compute` call, directly or not; or "" if there are none. To redefine one changes who
// holds a row, or its values, and leaves nothing in the log.
func (h Hub) digestFunctions(t *Table) (string, error) {
	texts := t.expressions()
	var bodies []string
	seen := nameSet{}
	for i := 0; i < len(texts); i++ { // texts grows by the bodies
		for _, name := range calledIn(h.Schema.Dialect, texts[i]) {
			if seen.has(name) {
				continue
			}
			seen.add(name)
			body, err := h.Tx.FunctionSQL(name)
			if err != nil {
				return "", err
			}
			if body != "" {
				texts = append(texts, body)
				bodies = append(bodies, body)
			}
		}
	}
	if len(bodies) == 0 {
		return "", nil
	}
	slices.Sort(bodies)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(bodies, "\x00")))), nil
}

// calledIn returns the names that stand before an opening bracket, among which are all the functions that sql
// calls.
func calledIn(dialect sqltext.Dialect, sql string) (names []string) {
	tokens := sqltext.WithoutSpace(dialect.Tokens(sql))
	for i := 1; i < len(tokens); i++ {
		if tokens[i].Is("(") && isName(tokens[i-1]) {
			names = append(names, tokens[i-1].Name())
		}
	}
	return names
}

// recordFunctions stores the digest of a table's functions. It reports whether the new digest and the earlier
// one, was, both exist and differ.
func (h Hub) recordFunctions(t *Table, was string) (redefined bool, err error) {
	t.Functions, err = h.digestFunctions(t)
	if err != nil {
		return false, err
	}
	return was != "" && t.Functions != "" && t.Functions != was, nil
}
