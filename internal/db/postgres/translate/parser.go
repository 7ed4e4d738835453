package translate

import (
	"cmp"
	"errors"
	"strings"

	"github.com/satchel/satchel/internal/model/sqltext"
)

// parser reads SQL as the server writes it back, where every operation has its
// own parentheses. Once it has met something that it cannot translate, it has
// no more tokens.
type parser struct {
	tokens []sqltext.Token
	// obstacle names the first such thing.
	obstacle string
	// scope has the columns of each table by its alias, which is empty outside a view.
	scope map[string]Columns
}

func newParser(sql string) *parser {
	var tokens []sqltext.Token
	// The tokenizer gives an operator such as <= a symbol at a time.
	isOperator := func(t sqltext.Token) bool {
		return t.Kind == sqltext.Symbol && strings.Trim(t.Text, "<>=|!~&^@#?*/%+-") == ""
	}
	for _, t := range sqltext.Postgres.Tokens(sql) {
		if last := len(tokens) - 1; last >= 0 && isOperator(t) && isOperator(tokens[last]) {
			tokens[last].Text += t.Text
		} else {
			tokens = append(tokens, t)
		}
	}
	return &parser{tokens: sqltext.WithoutSpace(tokens), scope: map[string]Columns{}}
}

// require gives up unless the condition holds. what completes "it uses".
func (p *parser) require(condition bool, what string) {
	if !condition && p.obstacle == "" {
		p.obstacle = what
		p.tokens = nil
	}
}

// expect is require, where the next token is what is in the way.
func (p *parser) expect(condition bool) {
	what := p.peek().Text
	if p.peek().Is("GROUP", "ORDER") {
		what += " BY"
	}
	p.require(condition, cmp.Or(what, "a form of SQL"))
}

// finish returns an error unless all was read and translated.
func (p *parser) finish() error {
	p.expect(len(p.tokens) == 0)
	if p.obstacle == "" {
		return nil
	}
	return errors.New("it uses " + p.obstacle + ", which Satchel does not translate for SQLite")
}

func (p *parser) peek() sqltext.Token {
	if len(p.tokens) == 0 {
		return sqltext.Token{}
	}
	return p.tokens[0]
}

func (p *parser) next() sqltext.Token {
	t := p.peek()
	p.expect(len(p.tokens) > 0)
	if len(p.tokens) > 0 {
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

// need is take, and gives up if the words do not come next.
func (p *parser) need(words ...string) { p.expect(p.take(words...)) }

// atName reports whether a name comes next. The server writes keywords in upper case.
func (p *parser) atName() bool {
	t := p.peek()
	return t.Kind == sqltext.Quoted || t.Kind == sqltext.Word && t.Text == strings.ToLower(t.Text)
}

func (p *parser) name() string {
	p.expect(p.atName())
	return p.next().Name()
}

// typeName reads what follows ::, as format_type spells it. It refuses modifiers,
// which may cut a value.
func (p *parser) typeName() string {
	p.expect(p.atName())
	name := p.next().Text
	for p.atName() {
		name += " " + p.next().Text
	}
	if p.take(".") {
		name += "." + p.next().Text
	}
	if p.take("[", "]") {
		name += "[]"
	}
	p.require(!p.peek().Is("("), "a cast to "+name+"(…)")
	return name
}

// quote spells a name for SQLite.
func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
