package sqlite

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// Versions of SQLite differ in how they round a real, write it as text and read it from
// text, and in how they take a date; and machines in their math libraries. An index that
// depends on one of these is unstable: an entry that one program made is missing for another,
// which calls the file corrupt.

// Unstable reports whether programs may disagree on an entry of the index.
func Unstable(t *schema.Table, index schema.Index) bool { return IndexTrial(t, index) != "" }

// IndexTrial returns an expression over a row of t that fails if programs may disagree on the
// row's entry in the index. It is "" for a stable index. It needs AddTrialFunctions.
func IndexTrial(t *schema.Table, index schema.Index) string {
	g := &indexRewriter{table: t, message: fmt.Sprintf("index %s of %s works out a value on which versions of SQLite "+
		"disagree, so the application's might find it corrupt; index a STORED generated column instead",
		IndexName(index), t.Name)}
	var columns []int
	tried := []string{"0"}
	for _, term := range index.Terms {
		if term.Expression == "" {
			columns = append(columns, t.Column(term.Column))
			continue
		}
		columns = append(columns, Mentioned(t, term.Expression)...)
		tried = append(tried, g.rewrite(parsePhrase(term.Expression)))
	}
	tried = append(tried, g.virtualColumns(append(columns, Mentioned(t, index.Where)...))...)
	trial := "typeof(" + strings.Join(tried, ") || typeof(") + ")"
	if index.Where != "" {
		trial = "CASE WHEN " + g.rewrite(parsePhrase(index.Where)) + " THEN " + trial + " END"
	}
	if !g.needed {
		return ""
	}
	return trial
}

// IndexName returns the name of an index, or for a UNIQUE constraint its columns.
func IndexName(index schema.Index) string {
	if index.Name != "" {
		return index.Name
	}
	var columns []string
	for _, term := range index.Terms {
		columns = append(columns, term.Column)
	}
	return "UNIQUE (" + strings.Join(columns, ", ") + ")"
}

// AddTrialFunctions registers the functions that IndexTrial calls.
func AddTrialFunctions(conn *sqlite3.SQLiteConn) error {
	refuse := func(message string) (bool, error) { return false, errors.New(message) }
	if err := conn.RegisterFunc("satchel_refuse", refuse, false); err != nil {
		return err
	}
	if err := conn.RegisterFunc("satchel_misdated", mayMisreadDate, true); err != nil {
		return err
	}
	return conn.RegisterFunc("satchel_misread", mayMisreadNumber, true)
}

// mayMisreadNumber reports whether a number's decimal form lies so near the middle of two floats that
// a version which reads it with a few more bits, and rounds twice, may take the other.
func mayMisreadNumber(v any) bool {
	text, _ := v.(string)
	if number, isReal := v.(float64); isReal {
		text = strconv.FormatFloat(number, 'g', -1, 64)
	}
	exact, _, err := big.ParseFloat(strings.TrimSpace(text), 10, 128, big.ToNearestEven)
	if err != nil {
		return false
	}
	nearest, _ := exact.Abs(exact).Float64()
	if math.IsInf(nearest, 0) {
		return false
	}
	off, _ := exact.Sub(exact, big.NewFloat(nearest)).Float64()
	step := math.Nextafter(nearest, math.Inf(1)) - nearest
	return math.Abs(off) > step*(0.5-1.0/1024)
}

// The built-in functions, by what they do with a real.
var (
	textFunctions = strings.Fields(`concat concat_ws glob hex instr json json_array json_insert json_object json_quote
		json_replace json_set length like lower ltrim octet_length quote replace rtrim substr substring trim upper`)
	libraryFunctions = strings.Fields(`acos acosh asin asinh atan atan2 atanh cos cosh exp ln log log10 log2 pow power
		sin sinh tan tanh`)
	realFunctions    = strings.Fields(`degrees julianday mod pi radians round sqrt`)
	passingFunctions = strings.Fields(`abs ceil ceiling coalesce floor if ifnull iif likelihood likely max min nullif
		trunc unlikely`)
)

// indexRewriter rewrites expressions, so that each unstable step first tests its operands.
type indexRewriter struct {
	table   *schema.Table
	message string
	// needed is set once an unstable step has been rewritten.
	needed bool
}

// virtualColumns rewrites the expressions behind these columns, if they are not stored.
func (g *indexRewriter) virtualColumns(columns []int) (rewritten []string) {
	for i := 0; i < len(columns); i++ {
		at := columns[i]
		if at < 0 || slices.Contains(columns[:i], at) {
			continue
		}
		c := &g.table.Columns[at]
		if c.Expression == "" || c.Stored {
			continue
		}
		columns = append(columns, Mentioned(g.table, c.Expression)...)
		rewritten = append(rewritten, g.convert(parsePhrase(c.Expression), c.Affinity))
	}
	return rewritten
}

// unless returns SQL that fails if doubt holds, and otherwise gives sql.
func (g *indexRewriter) unless(doubt, sql string) string {
	g.needed = true
	return fmt.Sprintf("CASE WHEN %s THEN satchel_refuse(%s) ELSE %s END", doubt, Literal(g.message), sql)
}

func (g *indexRewriter) rewrite(p phrase) string {
	joinsText := false
	for i := range p {
		joinsText = joinsText || p[i].Is("|") && p.at(i+1).Is("|")
	}
	var sql strings.Builder
	for _, operand := range operands(p) {
		if operand[0].spaced {
			sql.WriteByte(' ')
		}
		rewritten := g.step(operand)
		if joinsText {
			rewritten = g.asText(operand, rewritten)
		}
		sql.WriteString(rewritten)
	}
	return sql.String()
}

// operators are the words that may come before a parenthesis without being a function.
var operators = strings.Fields("AND BETWEEN CASE ELSE ESCAPE FROM IN IS NOT OR THEN WHEN")

// operands cuts p into calls, qualified names and single atoms.
func operands(p phrase) (parts []phrase) {
	for len(p) > 0 {
		length := 1
		if p[0].Kind == sqltext.Word && p.at(1).Is("(") && !p[0].Is(operators...) {
			length = 2
		} else if p.at(1).Is(".") {
			length = min(3, len(p))
		}
		parts, p = append(parts, p[:length]), p[length:]
	}
	return parts
}

// step rewrites one of the parts that operands returns.
func (g *indexRewriter) step(operand phrase) string {
	if operand[0].Is("(") {
		return "(" + g.rewrite(operand[0].inside) + ")"
	}
	if !operand.at(1).Is("(") {
		return operand.String()
	}
	name, inside := operand[0], operand[1].inside
	if name.Is("CAST") {
		from, to := castParts(inside)
		return "CAST(" + g.convert(from, value.AffinityOf(to)) + " AS " + to + ")"
	}
	arguments := inside.items()
	rewritten := make([]string, len(arguments))
	for i, argument := range arguments {
		rewritten[i] = g.rewrite(argument)
		if name.Is(textFunctions...) {
			rewritten[i] = g.asText(argument, rewritten[i])
		}
	}
	call := name.Text + "(" + strings.Join(rewritten, ", ") + ")"
	switch {
	case name.Is(libraryFunctions...):
		return g.unless(operand.String()+" NOT NULL", call)
	case name.Is(dateFunctions...) && len(arguments) > 0:
		return g.unless("satchel_misdated("+Literal(value.Fold(name.Text))+", "+inside.String()+")", call)
	case name.Is("round") && len(arguments) == 2 && arguments[1].String() != "0":
		nearTie := sensitive(name, arguments, func(i int) bool { return i == 0 })
		return g.unless(nearTie+" OR satchel_misread("+operand.String()+")", call)
	case name.Is("printf", "format") && slices.ContainsFunc(arguments, g.mayBeReal):
		return g.unless(sensitive(name, arguments, func(i int) bool { return g.mayBeReal(arguments[i]) }), call)
	}
	return call
}

// sensitive returns the test that the last digits of some arguments decide the result of a call.
func sensitive(name atom, arguments []phrase, varies func(argument int) bool) string {
	scaled := func(factor string) string {
		texts := make([]string, len(arguments))
		for i, argument := range arguments {
			texts[i] = argument.String()
			if varies(i) {
				texts[i] = "(" + texts[i] + ") * " + factor
			}
		}
		return name.Text + "(" + strings.Join(texts, ", ") + ")"
	}
	return scaled("(1 - 2e-15)") + " IS NOT " + scaled("(1 + 2e-15)")
}

func castParts(inside phrase) (from phrase, to string) {
	as := max(inside.index("AS"), 0)
	return inside[:as], inside[min(as+1, len(inside)):].String()
}

// convert rewrites an expression whose value is given an affinity.
func (g *indexRewriter) convert(p phrase, to value.Affinity) string {
	rewritten := g.rewrite(p)
	readsText := slices.ContainsFunc(Mentioned(g.table, p.String()), func(c int) bool {
		return g.table.Columns[c].Affinity == value.Text
	})
	switch {
	case to == value.Text:
		return g.asText(p, rewritten)
	case to == value.Real && readsText:
		return g.unless(fmt.Sprintf("typeof(%[1]s) = 'text' AND satchel_misread(%[1]s)", p), rewritten)
	}
	return rewritten
}

// asText guards a value that is read as text. Before 3.52, a real's had 15 digits.
func (g *indexRewriter) asText(p phrase, rewritten string) string {
	if !g.mayBeReal(p) {
		return rewritten
	}
	doubt := fmt.Sprintf("typeof(%[1]s) = 'real' AND CAST((%[1]s) AS TEXT) <> printf('%%!.15g', %[1]s)", p)
	return g.unless(doubt, rewritten)
}

// forFractions matches the declared types of columns that are meant to hold reals, or anything.
var forFractions = regexp.MustCompile(`(?i)^(any)?$|num|dec|money`)

func (g *indexRewriter) mayBeReal(p phrase) bool {
	return slices.ContainsFunc(operands(p), func(operand phrase) bool {
		first, last := operand[0], operand[len(operand)-1]
		switch {
		case first.Is("CAST") && last.Is("("):
			_, to := castParts(last.inside)
			return value.AffinityOf(to) >= value.Numeric && value.AffinityOf(to) != value.Integer
		case first.Is("("), last.Is("(") && first.Is(passingFunctions...):
			return g.mayBeReal(last.inside)
		case last.Is("("):
			return first.Is(realFunctions...) || first.Is(libraryFunctions...)
		case first.Kind == sqltext.Number:
			return strings.Contains(first.Text, ".")
		case last.Kind != sqltext.Word && last.Kind != sqltext.Quoted, last.Is("END"):
			return false
		}
		at := g.table.Column(last.Name())
		if at < 0 {
			return false
		}
		c := &g.table.Columns[at]
		return c.Affinity == value.Real || forFractions.MatchString(c.Type)
	})
}
