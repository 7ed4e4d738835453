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
	// Encoding is the encoding of a file that has no byte-order mark, by the name that web pages use for it.
	Encoding string
	// Params are the parameters that the rules read. A heading stands for one of them in any letter case.
	Params []string
}

// Read reads a table of nodes: a column `name`, and one for each parameter. A heading may repeat,
// for several values. Empty rows, and whatever stands above the headings, are ignored.
func Read(file io.Reader, options Options) (Roster, error) {
	text, warnings, err := decode(file, options.Encoding)
	if err != nil {
		return Roster{}, err
	}
	t, err := findTable(text)
	if err != nil {
		return Roster{}, err
	}
	t.respellHeadings(options.Params)
	nodes, err := t.readNodes()
	return Roster{Nodes: nodes, Warnings: warnings}, err
}

// isNameHeading reports whether a cell heads the column of the nodes' names.
func isNameHeading(cell string) bool { return strings.EqualFold(cell, "name") }

// table is the rest of a file, below its headings.
type table struct {
	reader   *csv.Reader
	headings []string
	// headingLine is the number of the line that has the headings. The reader starts on the next line.
	headingLine int
}

// separators are the characters that may stand between cells.
const separators = ",;\t|:"

// findTable finds the headings: the first line that has a cell `name`. It takes the separator that
// gives that line the most cells.
func findTable(text string) (*table, error) {
	offset, lineNumber := 0, 0
	for line := range strings.Lines(text) {
		offset += len(line)
		lineNumber++
		var found *table
		for _, separator := range separators {
			headings, _ := readCells(newReader(line, separator)) // a title need not be a row
			if !slices.ContainsFunc(headings, isNameHeading) {
				continue
			}
			if found == nil || len(headings) > len(found.headings) {
				found = &table{reader: newReader(text[offset:], separator), headings: headings, headingLine: lineNumber}
			}
		}
		if found != nil {
			return found, nil
		}
	}
	return nil, errors.New(`no column is headed "name"; give that heading to the nodes' names, ` +
		"and to each other column the name of a parameter, with commas, semicolons, tabs, bars or colons between")
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1 // rows may differ in length
	reader.LazyQuotes = true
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

// respellHeadings gives each heading that differs from a parameter only in letter case that parameter's spelling.
func (t *table) respellHeadings(params []string) {
	for i, heading := range t.headings {
		if slices.Contains(params, heading) {
			continue
		}
		at := slices.IndexFunc(params, func(param string) bool { return strings.EqualFold(heading, param) })
		if at >= 0 {
			t.headings[i] = params[at]
		}
	}
}

// readNodes reads a node from each row. It skips empty rows, and rows that repeat the headings.
func (t *table) readNodes() (nodes []office.NewNode, err error) {
	at := slices.IndexFunc(t.headings, isNameHeading)
	if slices.ContainsFunc(t.headings[at+1:], isNameHeading) {
		return nil, fmt.Errorf(`line %d: two columns are headed "name"; rename or remove one`, t.headingLine)
	}
	lineOf := map[string]int{} // by the node's folded name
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
		line += t.headingLine
		node, err := t.parseRow(cells)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		folded := mailbox.FoldName(node.Name)
		if earlier := lineOf[folded]; earlier != 0 {
			return nil, fmt.Errorf("line %d: %s is on line %d too; to give it several values of a parameter, "+
				"repeat the column", line, node.Name, earlier)
		}
		lineOf[folded] = line
		nodes = append(nodes, node)
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("no node stands below the headings on line %d", t.headingLine)
	}
	return nodes, nil
}

// parseRow returns the node that the cells of one row describe.
func (t *table) parseRow(cells []string) (office.NewNode, error) {
	node := office.NewNode{Params: office.Params{}}
	for i, cell := range cells {
		switch {
		case cell == "":
		case i >= len(t.headings) || t.headings[i] == "":
			return node, fmt.Errorf("%.40q stands in column %d, which has no heading; "+
				"give it one, or put quotes around a value that has the separator in it", cell, i+1)
		case strings.Contains(cell, "\n"):
			return node, fmt.Errorf("%.40q runs over several lines; close its quotes, or take out the line break", cell)
		case isNameHeading(t.headings[i]):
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
