package rules

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The limits of a file. docs/rules.md states them.
const (
	maxBytes  = 1 << 20
	maxKeys   = 20_000
	maxName   = 256
	maxDepth  = 32
	maxIndent = 200
	// maxExpandedBytes bounds the bytes that the file stands for once its aliases are written out.
	maxExpandedBytes = 4 << 20
)

type yamlKind int

const (
	null yamlKind = iota
	scalar
	sequence
	mapping
)

// yamlNode is YAML with aliases and merge keys resolved. A scalar is the text that
// the user wrote: 007 and true are names like any other.
type yamlNode struct {
	kind    yamlKind
	line    int
	text    string
	items   []*yamlNode
	entries []entry
	// size estimates the bytes of the node, with its aliases written out.
	size int
}

// entry is one item of a YAML map. Its Name is also what a fault calls it.
type entry = Entry[*yamlNode]

// itemOf returns an item of the list in e as an entry of its own, under the name of e.
func itemOf(e entry, item *yamlNode) entry { return entry{Name: e.Name, Value: item, Line: item.line} }

// parseDocument parses text into one node, or records a fault and returns nil.
func (r *reader) parseDocument(text string) (root *yamlNode) {
	defer func() {
		if recover() != nil { // the parser panics on some malformed input
			r.faults.Add(0, "this is not valid YAML; check its brackets, quotes and indentation")
			root = nil
		}
	}()
	tokens := lexer.Tokenize(text)
	if !r.checkLimits(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		r.reportSyntaxError(err, text)
		return nil
	}
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); directive || doc.Body == nil {
			continue
		}
		if root != nil {
			line := doc.Body.GetToken().Position.Line
			r.faults.Add(line, "a second YAML document starts here; remove the --- above it")
			break
		}
		root = r.convert(doc.Body)
	}
	if r.faults.Err() != nil {
		return nil
	}
	if root == nil {
		return &yamlNode{}
	}
	return root
}

// checkLimits reports whether the tokens are within the limits of a file, and records a fault if not. It runs
// before the parser, which would take long over such a file.
func (r *reader) checkLimits(tokens token.Tokens) bool {
	depth, keys := 0, 0
	for i, t := range tokens {
		indent := 0
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth = max(depth-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			keys++
			indent = t.Position.Column
		case token.MappingValueType:
			keys++
			if i > 0 && len(tokens[i-1].Value) > maxName {
				r.faults.Add(t.Position.Line, "a key may have %d bytes; "+
					"shorten it, or put the text in quotes if it is a value with a colon", maxName)
				return false
			}
		case token.CollectEntryType, token.AnchorType, token.AliasType, token.TagType:
			keys++
		case token.SingleQuoteType, token.DoubleQuoteType:
			if lacksComma(t) {
				keys++
			}
		}
		if depth > maxDepth || indent > maxIndent {
			r.faults.Add(t.Position.Line, "this is nested too deeply (the limit is %d brackets, or %d columns); "+
				"close what is open", maxDepth, maxIndent)
			return false
		}
		if keys > maxKeys {
			r.faults.Add(t.Position.Line, "the file has over %d keys and items; move what tables share to `defaults`",
				maxKeys)
			return false
		}
	}
	return true
}

// lacksComma reports whether a quoted text is followed at once by another that is no key.
func lacksComma(t *token.Token) bool {
	quoted := t.NextType() == token.SingleQuoteType || t.NextType() == token.DoubleQuoteType
	return quoted && t.Next.NextType() != token.MappingValueType
}

// reportSyntaxError records an error of the YAML parser, with the likeliest remedy.
func (r *reader) reportSyntaxError(err error, text string) {
	line := 0
	message := err.Error()
	remedy := "check the indentation, " +
		"and put quotes around text that holds any of , : # { } [ ] * or starts with a quote"
	var fault yaml.Error
	if errors.As(err, &fault) && fault.GetToken() != nil {
		line = fault.GetToken().Position.Line
		message = fault.GetMessage()
	}
	if lines := strings.Split(text, "\n"); line > 0 && line <= len(lines) {
		switch source := lines[line-1]; {
		case strings.HasPrefix(strings.TrimLeft(source, " "), "\t"):
			remedy = "indent with spaces, not tabs"
		case strings.Contains(source, "\u00a0"):
			remedy = "the line has a no-break space, as text copied from a web page may; type a plain one"
		case strings.Contains(source, `"`) && strings.Contains(source, `\`):
			remedy = "put text that holds a backslash in single quotes"
		}
	}
	r.faults.Add(line, "this is not valid YAML (%s); %s", message, remedy)
}

// convert turns a node of the parser's into a yamlNode.
func (r *reader) convert(from ast.Node) *yamlNode {
	if from == nil {
		return &yamlNode{}
	}
	n := &yamlNode{kind: scalar, line: from.GetToken().Position.Line}
	switch from := from.(type) {
	case *ast.AnchorNode:
		n = r.convert(from.Value)
		r.anchors[from.Name.GetToken().Value] = n
		return n
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if anchored := r.anchors[name]; anchored != nil {
			return anchored
		}
		r.faults.Add(n.line, "*%s is an alias, and no &%[1]s stands above it; "+
			"define the anchor first, or put the text in quotes", name)
	case *ast.TagNode:
		if tag := from.Start.Value; !strings.HasPrefix(tag, "!!") {
			r.faults.Add(n.line, "YAML reads %s as a tag, which has no meaning here; put the text in quotes", tag)
		}
		return r.convert(from.Value)
	case *ast.MappingKeyNode:
		return r.convert(from.Value)
	case *ast.MappingNode:
		r.convertMapping(n, from.Values)
	case *ast.MappingValueNode:
		r.convertMapping(n, []*ast.MappingValueNode{from})
	case *ast.SequenceNode:
		n.kind = sequence
		for _, item := range from.Values {
			converted := r.convert(item)
			n.items = append(n.items, r.addSize(n, converted))
		}
	default:
		n.setScalar(from)
	}
	n.size += len(n.text) + 4
	return n
}

// setScalar gives n the text that the user wrote for a scalar or a null.
func (n *yamlNode) setScalar(from ast.Node) {
	switch from := from.(type) {
	case *ast.LiteralNode:
		n.text = strings.TrimSpace(from.Value.Value)
	case *ast.StringNode:
		n.text = from.Value
	case *ast.NullNode:
		n.kind = null
		if from.Token.Type != token.ImplicitNullType {
			n.text = from.Token.Value
		}
	default:
		n.text = from.GetToken().Value
	}
}

// addSize counts the size of child towards parent, and returns child. Once the file has passed its limit, it
// returns an empty map instead.
func (r *reader) addSize(parent, child *yamlNode) *yamlNode {
	if !r.tooLarge && parent.size+child.size > maxExpandedBytes {
		r.tooLarge = true
		r.faults.Add(0, "with its aliases written out, the file is over %d MiB; use fewer, or `defaults`",
			maxExpandedBytes>>20)
	}
	if r.tooLarge {
		return &yamlNode{kind: mapping}
	}
	parent.size += child.size
	return child
}

// convertMapping makes n a mapping of the pairs. Its own keys win over those that << merges in, and earlier
// merged keys over later ones.
func (r *reader) convertMapping(n *yamlNode, pairs []*ast.MappingValueNode) {
	n.kind = mapping
	lines := map[string]int{}
	var merged []*yamlNode
	for _, pair := range pairs {
		key := r.convert(pair.Key)
		value := r.addSize(n, r.convert(pair.Value))
		n.size += key.size
		switch first, twice := lines[key.text]; {
		case pair.Key.IsMergeKey():
			merged = append(merged, value.list()...)
		case key.isCollection():
			r.faults.Add(key.line, "a key must be a name; put it in quotes")
		case twice:
			r.faults.Add(key.line, "%q is given twice, here and on line %d; keep one", key.text, first)
		default:
			lines[key.text] = key.line
			n.entries = append(n.entries, entry{key.text, value, key.line})
		}
	}
	for _, source := range merged {
		r.mergeMapping(n, source, lines)
	}
}

// mergeMapping adds to n the entries of source whose keys it lacks. lines has the line of each key of n.
func (r *reader) mergeMapping(n, source *yamlNode, lines map[string]int) {
	if source.kind != mapping {
		r.faults.Add(n.line, "<< merges only maps; give it an alias of one")
	}
	for _, e := range source.entries {
		if _, taken := lines[e.Name]; !taken {
			lines[e.Name] = e.Line
			n.entries = append(n.entries, e)
		}
	}
}

func (n *yamlNode) isCollection() bool { return n.kind == sequence || n.kind == mapping }

// list returns the items of a sequence. Any other value stands for a list of one.
func (n *yamlNode) list() []*yamlNode {
	switch n.kind {
	case null:
		return nil
	case sequence:
		return n.items
	}
	return []*yamlNode{n}
}
