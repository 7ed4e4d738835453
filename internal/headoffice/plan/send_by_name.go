package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// rewriteNodeTest rewrites a rule that has only `where: COLUMN = :node AND …` as {param: name, by: COLUMN,
// where: …}, which gives the same rows without a test for each node. It returns any other rule as it is.
func (b *binder) rewriteNodeTest(d *draft, rule rules.Rule) rules.Rule {
	if rule.List+rule.Param+rule.Follow+rule.ReferencedBy != "" {
		return rule
	}
	parts := conjuncts(b.dialect.Tokens(rule.Where))
	for i, part := range parts {
		named := -1
		visitNames(part, d.atHub(), func(_ *sqltext.Token, column int) { named = column })
		if named < 0 || !equalsNode(sqltext.WithoutSpace(part)) {
			continue
		}
		others := collect(slices.Delete(parts, i, i+1), sqltext.Join)
		rule.Param = "name"
		rule.By = []string{d.Columns[named].Name}
		rule.Where = strings.TrimSpace(strings.Join(others, "AND"))
		break
	}
	return rule
}

// equalsNode reports whether tokens compare one name, perhaps qualified, with :node.
func equalsNode(tokens []sqltext.Token) bool {
	isNode := func(t sqltext.Token) bool { return t.Kind == sqltext.Parameter && t.Name() == "node" }
	if len(tokens) > 0 && isNode(tokens[0]) {
		slices.Reverse(tokens)
	}
	if len(tokens) == 5 && tokens[1].Is(".") {
		tokens = tokens[2:]
	}
	return len(tokens) == 3 && isName(tokens[0]) && tokens[1].Is("=") && isNode(tokens[2])
}

// conjuncts splits an expression at its outermost ANDs, into tests that must all pass.
func conjuncts(tokens []sqltext.Token) (parts [][]sqltext.Token) {
	depth := 0
	start := 0
	between := false // the next AND belongs to a BETWEEN
	for i, t := range tokens {
		switch {
		case t.Is("(", "CASE"):
			depth++
		case t.Is(")", "END"):
			depth--
		case depth != 0:
		case t.Is("OR"):
			return [][]sqltext.Token{tokens}
		case t.Is("BETWEEN") || between:
			between = !t.Is("AND")
		case t.Is("AND"):
			parts = append(parts, tokens[start:i])
			start = i + 1
		}
	}
	if depth != 0 { // a column may be called end
		return [][]sqltext.Token{tokens}
	}
	return append(parts, tokens[start:])
}
