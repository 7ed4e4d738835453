package nodedb

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/model/sqltext"
)

// filterSwitches are what the SQL functions of a triggerFilter return.
type filterSwitches struct {
	// allowRow lets one row be written: that of Satchel's own statement, which comes before any trigger's.
	// SQL takes it by calling satchel_gate.
	allowRow bool
	// ignoreRaise turns the triggers' RAISE off.
	ignoreRaise bool
	// disabled is the number of the trigger that does not fire, or noTrigger or everyTrigger.
	disabled int64
}

const (
	noTrigger    = 0
	everyTrigger = -1
)

// takeAllowRow returns allowRow, and clears it.
func (s *filterSwitches) takeAllowRow() bool {
	allowed := s.allowRow
	s.allowRow = false
	return allowed
}

// registerSwitches gives the connection the SQL functions that read its switches, unless it has them.
func (d *DB) registerSwitches() error {
	if d.switches != nil {
		return nil
	}
	s := &filterSwitches{}
	functions := map[string]any{
		"satchel_gate":   s.takeAllowRow,
		"satchel_raises": func() bool { return !s.ignoreRaise },
		"satchel_fires":  func(trigger int64) bool { return s.disabled != trigger && s.disabled != everyTrigger },
	}
	for name, function := range functions {
		if err := d.conn.Raw().RegisterFunc(name, function, false); err != nil {
			return err
		}
	}
	d.switches = s
	return d.conn.Script("PRAGMA trusted_schema = ON") // or no trigger may call them
}

// withSwitches returns one of the node's own triggers, rewritten to obey filterSwitches as the
// trigger with that number.
func withSwitches(sql string, number int64) string {
	r := triggerRewriter{fires: fmt.Sprintf("WHEN satchel_fires(%d) ", number), raiseDepth: -1}
	tokens := sqltext.SQLite.Tokens(sql)
	var out strings.Builder
	for i := range tokens {
		out.WriteString(r.rewrite(tokens, i))
	}
	return out.String()
}

// triggerRewriter goes through the tokens of a CREATE TRIGGER. It adds a test of satchel_fires to
// the WHEN clause, and puts each RAISE that would stop the write under a test of satchel_raises.
type triggerRewriter struct {
	// fires is the start of the new WHEN clause.
	fires string
	// isAfter is set for an AFTER trigger.
	isAfter bool
	// seenOn, seenWhen and seenBegin are set once the header has had that word.
	seenOn, seenWhen, seenBegin bool
	// depth counts the open parentheses.
	depth int
	// raiseDepth is the depth of the RAISE that is being rewritten, or -1.
	raiseDepth int
}

// rewrite returns the text that stands for the token at i.
func (r *triggerRewriter) rewrite(tokens []sqltext.Token, i int) string {
	token := tokens[i]
	qualified := i > 0 && tokens[i-1].Is(".")
	switch {
	case token.Is("("):
		r.depth++
	case token.Is(")"):
		r.depth--
		if r.depth == r.raiseDepth {
			r.raiseDepth = -1
			return ") END"
		}
	case token.Is("RAISE") && r.raiseDepth < 0 && stopsWrite(tokens[i+1:], r.isAfter):
		r.raiseDepth = r.depth
		return " CASE WHEN satchel_raises() THEN RAISE"
	case !r.seenBegin && r.depth == 0 && !qualified:
		return r.rewriteHeader(token)
	}
	return token.Text
}

// rewriteHeader is rewrite for a token that may be a keyword of the trigger's header.
func (r *triggerRewriter) rewriteHeader(token sqltext.Token) string {
	switch {
	case !r.seenOn:
		r.isAfter = r.isAfter || token.Is("AFTER")
		r.seenOn = token.Is("ON")
	case token.Is("WHEN") && !r.seenWhen:
		r.seenWhen = true
		return r.fires + "AND ("
	case token.Is("BEGIN"):
		r.seenBegin = true
		if r.seenWhen {
			return ") BEGIN"
		}
		return r.fires + "BEGIN"
	}
	return token.Text
}

// stopsWrite reports whether the tokens that follow the word RAISE stop the write.
// RAISE(IGNORE) in an AFTER trigger stops only the trigger.
func stopsWrite(rest []sqltext.Token, after bool) bool {
	words := sqltext.WithoutSpace(rest)
	return len(words) > 1 && words[0].Is("(") && (!after || !words[1].Is("IGNORE"))
}
