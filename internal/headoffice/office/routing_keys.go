package office

import (
	"cmp"
	"encoding/csv"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// findRow returns the table and the key that an operator means.
func (rt *Routing) findRow(v *view, p *plan.Plan, table string, typed []any) (*plan.Table, []any, error) {
	t := p.Named(table)
	if t == nil {
		return nil, nil, unknownTable(p, table)
	}
	key, err := rt.findKey(v, t, typed)
	return t, key, err
}

// findKey returns the key that an operator means: a value for each column, or one text as
// Satchel prints a key, such as 7,a or (7, 'a') or x'00ff'. Of several readings it takes
// the first that names a row, and failing that, the last that the columns can hold.
func (rt *Routing) findKey(v *view, t *plan.Table, typed []any) (key []any, err error) {
	var unfit error
	for _, parts := range splitKey(typed, len(t.Key)) {
		for _, reading := range [][]any{parts, readLiterals(t, parts)} {
			converted, err := rt.convertKey(t, reading)
			if err != nil {
				unfit = cmp.Or(unfit, err)
				continue
			}
			found, err := v.hasRow(t, converted)
			if err != nil || found {
				return converted, err
			}
			key = converted
		}
	}
	if key != nil {
		return key, nil
	}
	if unfit != nil {
		return nil, unfit
	}
	return nil, fmt.Errorf("the key of %s is (%s); give one value for each",
		t.Label, strings.Join(t.Names(t.Key), ", "))
}

func (v *view) hasRow(t *plan.Table, key []any) (found bool, err error) {
	selection := engine.Selection{Table: t.Table, Columns: t.Key, By: t.Key, Values: [][]any{key}}
	err = v.ledger.Tx.Select(selection, func([]any) error {
		found = true
		return nil
	})
	return found, err
}

// convertKey converts a value for each column of a row's key by the columns' types.
func (rt *Routing) convertKey(t *plan.Table, key []any) ([]any, error) {
	converted := make([]any, len(key))
	for i, column := range t.Key {
		cannotHold := func(cause error) error {
			return fmt.Errorf("%s.%s cannot hold that value: %w", t.Label, t.Columns[column].Name, cause)
		}
		v, err := value.Of(key[i])
		if err != nil {
			return nil, cannotHold(err)
		}
		v, err = rt.store.db.Canonical(&t.Columns[column], v)
		if engine.IgnoreRefusal(err) != nil {
			return nil, err
		}
		if err != nil {
			return nil, cannotHold(err)
		}
		converted[i] = v
	}
	return converted, nil
}

// splitKey returns the ways to read what was typed as that many values.
func splitKey(typed []any, width int) (splits [][]any) {
	if len(typed) == width {
		return [][]any{typed}
	}
	if len(typed) != 1 {
		return nil
	}
	text, _ := typed[0].(string)
	quoted := csv.NewReader(strings.NewReader(text))
	quoted.LazyQuotes, quoted.TrimLeadingSpace = true, true
	cells, _ := quoted.Read() // it is only one of the readings
	for _, texts := range append(cutAtCommas(text, width), cells, splitLiterals(text)) {
		if len(texts) != width {
			continue
		}
		parts := make([]any, width)
		for i, text := range texts {
			parts[i] = text
		}
		splits = append(splits, parts)
	}
	return splits
}

// maxSplits bounds the readings of a key whose values have commas of their own.
const maxSplits = 32

// cutAtCommas returns the ways to cut a text into that many parts.
func cutAtCommas(text string, parts int) (ways [][]string) {
	if parts == 1 {
		return [][]string{{text}}
	}
	if strings.Count(text, ",") < parts-1 {
		return nil
	}
	for at := 0; at < len(text) && len(ways) < maxSplits; at++ {
		if text[at] != ',' {
			continue
		}
		for _, rest := range cutAtCommas(text[at+1:], parts-1) {
			ways = append(ways, append([]string{text[:at]}, rest...))
		}
	}
	return ways
}

var literalPart = regexp.MustCompile(`(?:'[^']*'|[^,'])+`)

// splitLiterals cuts (7, 'a,b') into its values as they are spelled. Other texts give none.
func splitLiterals(text string) []string {
	inner, opens := strings.CutPrefix(strings.TrimSpace(text), "(")
	inner, closes := strings.CutSuffix(inner, ")")
	if !opens || !closes {
		return nil
	}
	return literalPart.FindAllString(inner, -1)
}

// readLiterals takes each text among a key's values as SQL would, where it is spelled so.
func readLiterals(t *plan.Table, parts []any) []any {
	values := make([]any, len(parts))
	for i, part := range parts {
		values[i] = part
		if text, ok := part.(string); ok {
			values[i] = readLiteral(&t.Columns[t.Key[i]], strings.TrimSpace(text))
		}
	}
	return values
}

var (
	textLiteral = regexp.MustCompile(`^'((?:[^']|'')*)'$`)
	blobLiteral = regexp.MustCompile(`^[xX]'((?:[[:xdigit:]]{2})*)'$`)
)

func readLiteral(column *schema.Column, text string) any {
	if match := textLiteral.FindStringSubmatch(text); match != nil {
		return strings.ReplaceAll(match[1], "''", "'")
	}
	if match := blobLiteral.FindStringSubmatch(text); match != nil {
		blob, _ := hex.DecodeString(match[1]) // the pattern has checked it
		return blob
	}
	// A column with a type converts digits by itself.
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && column.Affinity == value.None {
		return n
	}
	return text
}
