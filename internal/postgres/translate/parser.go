package translate

import (
	"strings"

	"github.com/satchel/satchel/internal/sqltext"
)

// parser reads SQL as the server writes it back, where every operation has its
// own parentheses. Once it has met something that it cannot translate, it has
// no more tokens.
type parser struct {
	tokens []sqltext.Token
	failed bool
	// scope has the columns of each table by its alias, which is empty outside a view.
	scope map[string]Columns
}

func newParser(sql string) *parser {
	var tokens []sqltext.Token
	joins := func(t sqltext.Token) bool {
		return t.Kind == sqltext.Symbol && strings.Trim(t.Text, "<>=|!~&^@#?*/%+-") == ""
	}
	for _, t := range sqltext.Postgres.Tokens(sql) {
		if last := len(tokens) - 1; last >= 0 && joins(t) && joins(tokens[last]) {
			tokens[last].Text += t.Text
		} else {
			tokens = append(tokens, t)
		}
	}
	return &parser{tokens: sqltext.Solid(tokens), scope: map[string]Columns{}}
}

func (p *parser) require(condition bool) {
	if !condition {
		p.failed, p.tokens = true, nil
	}
}

func (p *parser) done() bool { return !p.failed && len(p.tokens) == 0 }

func (p *parser) peek() sqltext.Token {
	if len(p.tokens) == 0 {
		return sqltext.Token{}
	}
	return p.tokens[0]
}

func (p *parser) next() sqltext.Token {
	t := p.peek()
	if p.require(len(p.tokens) > 0); !p.failed {
		p.tokens = p.tokens[1:]
	}
	return t
}

// take consumes the words if they come next.
func (p *parser) take(words ...string) bool {
	for i, word := range words {
		if i >= len(p.tokens) || !p.tokens[i].Is(word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *parser) need(words ...string) { p.require(p.take(words...)) }

// atName reports whether a name comes next. The server writes keywords in upper case.
func (p *parser) atName() bool {
	t := p.peek()
	return t.Kind == sqltext.Quoted || t.Kind == sqltext.Word && t.Text == strings.ToLower(t.Text)
}

func (p *parser) name() string {
	p.require(p.atName())
	return p.next().Name()
}

// typeName reads what follows ::. It refuses modifiers, which may cut a value.
func (p *parser) typeName() string {
	name := p.name()
	for p.atName() {
		name += " " + p.name()
	}
	if p.take(".") {
		name += "." + p.name()
	}
	if p.take("[", "]") {
		name += "[]"
	}
	p.require(!p.peek().Is("("))
	return name
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
