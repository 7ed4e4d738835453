package nodedb

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// withSwitches returns one of the node's own triggers, made to obey those of a fence.
// RAISE(IGNORE) in an AFTER trigger stays, since it stops only the trigger.
func withSwitches(sql string, number int64) string {
	var out strings.Builder
	fires := fmt.Sprintf("WHEN satchel_fires(%d) ", number)
	var after, named, conditional, body bool
	depth, raiseDepth := 0, -1
	tokens := sqltext.SQLite.Tokens(sql)
	for i, token := range tokens {
		text := token.Text
		header := !body && depth == 0 && (i == 0 || !tokens[i-1].Is("."))
		switch {
		case token.Is("("):
			depth++
		case token.Is(")"):
			depth--
			if depth == raiseDepth {
				text, raiseDepth = ") END", -1
			}
		case token.Is("RAISE") && raiseDepth < 0 && stopsWrite(tokens[i+1:], after):
			text, raiseDepth = " CASE WHEN satchel_raises() THEN RAISE", depth
		case !header:
		case !named:
			after, named = after || token.Is("AFTER"), token.Is("ON")
		case token.Is("WHEN") && !conditional:
			text, conditional = fires+"AND (", true
		case token.Is("BEGIN") && conditional:
			text, body = ") BEGIN", true
		case token.Is("BEGIN"):
			text, body = fires+"BEGIN", true
		}
		out.WriteString(text)
	}
	return out.String()
}

// stopsWrite reports whether the tokens that follow the word RAISE stop the write.
func stopsWrite(rest []sqltext.Token, after bool) bool {
	solid := sqltext.WithoutSpace(rest)
	return len(solid) > 1 && solid[0].Is("(") && (!after || !solid[1].Is("IGNORE"))
}

// silences reports whether one of the node's own triggers can keep a change, and yet stop the triggers after it.
func silences(sql string) bool {
	_, after := schema.ReadSQLiteTrigger("", sql)
	return after && sqlite.StopsLaterTriggers(sql)
}
