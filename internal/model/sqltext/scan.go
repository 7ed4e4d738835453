package sqltext

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// Each function here that returns an int gives the length of some token at the start of sql, or 0 if there is none.

// scanners are tried in this order.
var scanners = [...]struct {
	kind   Kind
	length func(d Dialect, sql string) int
}{
	{Space, Dialect.spaceLength},
	{String, Dialect.literalLength},
	{Word, func(_ Dialect, sql string) int { return wordLength(sql) }},
	{Quoted, Dialect.quotedNameLength},
	{Number, func(_ Dialect, sql string) int { return numberLength(sql) }},
	{Parameter, func(_ Dialect, sql string) int { return parameterLength(sql) }},
}

// scan returns the kind and the length of the token that starts sql, which is not empty.
func (d Dialect) scan(sql string) (Kind, int) {
	for _, s := range scanners {
		if length := s.length(d, sql); length > 0 {
			return s.kind, length
		}
	}
	if strings.HasPrefix(sql, "::") {
		return Symbol, 2
	}
	return Symbol, 1
}

func (d Dialect) spaceLength(sql string) int {
	switch {
	case strings.HasPrefix(sql, "--"):
		line, _, _ := strings.Cut(sql, "\n")
		return len(line)
	case strings.HasPrefix(sql, "/*"):
		return d.blockCommentLength(sql)
	}
	return len(sql) - len(strings.TrimLeftFunc(sql, isSpace))
}

func isSpace(r rune) bool {
	return r == ' ' || r == '\t' || r == '\n' || r == '\f' || r == '\r' || r == '\ufeff'
}

// blockCommentLength measures a comment that starts with /*. One that is not closed runs to the end of sql. In
// PostgreSQL such comments nest.
func (d Dialect) blockCommentLength(sql string) int {
	depth := 1
	for i := len("/*"); i+1 < len(sql); i++ {
		switch pair := sql[i : i+2]; {
		case pair == "/*" && d == Postgres:
			depth++
			i++
		case pair == "*/" && depth == 1:
			return i + 2
		case pair == "*/":
			depth--
			i++
		}
	}
	return len(sql)
}

var (
	escapedString = regexp.MustCompile(`(?s)^[eE]'(?:[^'\\]|''|\\.)*'`)
	dollarQuote   = regexp.MustCompile(`^\$(?:[\pL_][\pL\pN_]*)?\$`)
	numeral       = regexp.MustCompile(`^(?:0[xX][0-9a-fA-F_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d[\d_]*)?)`)
)

func (d Dialect) literalLength(sql string) int {
	prefixed := len(sql) > 1 && sql[1] == '\''
	switch first := sql[0]; {
	case d == SQLite && prefixed && (first == 'x' || first == 'X'):
		if length := enclosedLength(sql[1:], '\''); length > 0 {
			return 1 + length
		}
	case d == Postgres && prefixed && (first == 'e' || first == 'E'):
		return len(escapedString.FindString(sql))
	case d == Postgres && first == '$':
		quote := dollarQuote.FindString(sql)
		if length := strings.Index(sql[len(quote):], quote); length >= 0 {
			return length + 2*len(quote)
		}
		return len(quote)
	}
	return enclosedLength(sql, '\'')
}

// enclosedLength measures text between two quotes, in which a quote is doubled.
func enclosedLength(sql string, quote byte) (length int) {
	for length < len(sql) && sql[length] == quote {
		inside := strings.IndexByte(sql[length+1:], quote)
		if inside < 0 {
			break
		}
		length += inside + 2
	}
	return length
}

func (d Dialect) quotedNameLength(sql string) int {
	switch {
	case d == SQLite && sql[0] == '`':
		return enclosedLength(sql, '`')
	case d == SQLite && sql[0] == '[':
		return strings.IndexByte(sql, ']') + 1
	}
	return enclosedLength(sql, '"')
}

func wordLength(sql string) (length int) {
	for length < len(sql) {
		c := sql[length]
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c >= utf8.RuneSelf
		if !letter && (length == 0 || !isDigit(c) && c != '$') {
			break
		}
		length++
	}
	return length
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func numberLength(sql string) int {
	if !isDigit(sql[0]) && sql[0] != '.' {
		return 0
	}
	return len(numeral.FindString(sql))
}

func parameterLength(sql string) int {
	if sql[0] != ':' || wordLength(sql[1:]) == 0 {
		return 0
	}
	length := 1 + wordLength(sql[1:])
	column, dotted := strings.CutPrefix(sql[length:], ".")
	if name := max(wordLength(column), enclosedLength(column, '"')); dotted && name > 0 {
		return length + 1 + name
	}
	return length
}
