package roster

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// Options adjust Read.
type Options struct {
	// Encoding names that of a file with no byte-order mark, as web pages do.
	Encoding string
	// Params are those that the rules go by. A heading that differs from one only in case means it.
	Params []string
}

// Read reads a table of nodes: a column `name`, and one for each parameter. A heading may repeat,
// for several values. Empty rows, and whatever stands above the headings, are passed over.
func Read(file io.Reader, options Options) (Roster, error) {
	text, warnings, err := decode(file, options.Encoding)
	if err != nil {
		return Roster{}, err
	}
	t, err := findTable(text)
	if err != nil {
		return Roster{}, err
	}
	for i, heading := range t.headings {
		if at := slices.IndexFunc(options.Params, sameWord(heading)); at >= 0 && !slices.Contains(options.Params, heading) {
			t.headings[i] = options.Params[at]
		}
	}
	nodes, err := t.nodes()
	return Roster{nodes, warnings}, err
}

func sameWord(word string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(word, other) }
}

var isName = sameWord("name")

// table is the rest of a file, below its headings.
type table struct {
	reader   *csv.Reader
	headings []string
	// above counts the file's lines before the reader's first.
	above int
}

const separators = ",;\t|:"

// findTable finds the first line that has a cell `name`, by the separator that gives it the most cells.
func findTable(text string) (*table, error) {
	offset, above := 0, 0
	for line := range strings.Lines(text) {
		offset += len(line)
		above++
		var found *table
		for _, separator := range separators {
			headings, _ := readCells(newReader(line, separator)) // a title need not be a row
			if slices.ContainsFunc(headings, isName) && (found == nil || len(headings) > len(found.headings)) {
				found = &table{newReader(text[offset:], separator), headings, above}
			}
		}
		if found != nil {
			return found, nil
		}
	}
	return nil, errors.New(`no column is headed "name"; give that heading to the nodes' names, and to each other column ` +
		"the name of a parameter, with commas, semicolons, tabs, bars or colons between")
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// readCells reads a row, without the spaces and invisible marks around each cell.
func readCells(reader *csv.Reader) ([]string, error) {
	blank := func(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Cc) }
	cells, err := reader.Read()
	for i, cell := range cells {
		cells[i] = strings.TrimFunc(cell, blank)
	}
	return cells, err
}

func (t *table) nodes() (nodes []office.NewNode, err error) {
	at := slices.IndexFunc(t.headings, isName)
	if slices.ContainsFunc(t.headings[at+1:], isName) {
		return nil, fmt.Errorf(`line %d: two columns are headed "name"; rename or remove one`, t.above)
	}
	lines := map[string]int{}
	for {
		cells, err := readCells(t.reader)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if strings.Join(cells, "") == "" || slices.EqualFunc(cells, t.headings, strings.EqualFold) {
			continue
		}
		line, _ := t.reader.FieldPos(0)
		line += t.above
		node, err := t.node(cells)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if earlier := lines[mailbox.FoldName(node.Name)]; earlier != 0 {
			return nil, fmt.Errorf("line %d: %s is on line %d too; to give it several values of a parameter, "+
				"repeat the column", line, node.Name, earlier)
		}
		lines[mailbox.FoldName(node.Name)], nodes = line, append(nodes, node)
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("no node stands below the headings on line %d", t.above)
	}
	return nodes, nil
}

func (t *table) node(cells []string) (office.NewNode, error) {
	node := office.NewNode{Params: office.Params{}}
	for i, cell := range cells {
		switch {
		case cell == "":
		case i >= len(t.headings) || t.headings[i] == "":
			return node, fmt.Errorf("%.40q stands in column %d, which has no heading; "+
				"give it one, or put quotes around a value that has the separator in it", cell, i+1)
		case strings.Contains(cell, "\n"):
			return node, fmt.Errorf("%.40q runs over several lines; close its quotes, or take out the line break", cell)
		case isName(t.headings[i]):
			node.Name = cell
		default:
			node.Params[t.headings[i]] = append(node.Params[t.headings[i]], cell)
		}
	}
	if node.Name == "" {
		return node, errors.New("the row has no name; give it one, or remove the row")
	}
	if totalLabel.MatchString(node.Name) {
		return node, fmt.Errorf("%q looks like a row of totals; remove it, or add such a node by name", node.Name)
	}
	return node, mailbox.CheckNodeName(node.Name)
}

// totalLabel matches what spreadsheets write before a row of totals.
var totalLabel = regexp.MustCompile(`(?i)^((sub|grand )?total[es]?|totaal|sum|summe|gesamt|ergebnis|итого?|合計|合计)$`)
