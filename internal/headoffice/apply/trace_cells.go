package apply

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// An order may overrule a value that it has itself caused, as when a trigger stamps a row with the time.
// That value differs from run to run, so the digest of an outcome covers the value from before the order.

// cellDigests has a digest of each value of some rows, by column. A row that the hub lacks has nil.
type cellDigests map[schema.Row][]string

// writtenRow has the digests of a row that an order has written: as the order found it, and as it has left it.
type writtenRow struct{ found, left []string }

// decisionPlace is the change and the row that an entry of the conflict log is about.
type decisionPlace struct {
	number int
	table  *table
	row    schema.Row
}

// readCells returns the digests of the rows that the current transaction updates or deletes, and locks those rows.
func (a *attempt) readCells() (cellDigests, error) {
	cells := cellDigests{}
	keys := map[*table][][]any{}
	err := a.eachTraced(func(c tracedChange) error {
		if c.table != nil && c.Op != txfile.Insert {
			cells[a.catalog.canonicalRow(c.table, c.Key)] = nil
			keys[c.table] = append(keys[c.table], c.Key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = a.readWholeRows(keys, func(name schema.Row, r *row) {
		digests := make([]string, len(r.values))
		for i, v := range r.values {
			digests[i] = digestOfValue(rejects.Literal{Value: v})
		}
		cells[name] = digests
	})
	return cells, err
}

func digestOfValue(v rejects.Literal) string {
	text, _ := v.MarshalJSON() // values always encode
	return digestOf(string(text))
}

// noteCellsBefore notes the rows as they were before the order, or as others have changed them since.
func (a *attempt) noteCellsBefore(tr *trace) error {
	found, err := a.readCells()
	if err != nil {
		return err
	}
	for name, digests := range found {
		written := a.tracer.written[name]
		for i := range min(len(digests), len(written.found), len(written.left)) {
			if digests[i] == written.left[i] {
				digests[i] = written.found[i]
			}
		}
	}
	tr.found = found
	return nil
}

// noteCellsAfter notes the rows as an attempt that has passed leaves them.
func (a *attempt) noteCellsAfter(tr *trace) error {
	left, err := a.readCells()
	if err != nil {
		return err
	}
	for name, digests := range left {
		a.tracer.written[name] = writtenRow{tr.found[name], digests}
	}
	return nil
}

// fact returns the text by which a digest covers one decision, and the hub's value that it was about.
func (tr *trace) fact(at decisionPlace, c ledger.Conflict) string {
	hubValue := digestOfValue(c.Hub)
	found, wasRead := tr.found[at.row]
	text, _ := c.Hub.Value.(string)
	switch column := at.table.Column(c.Column); {
	case !wasRead:
	case c.Column == allColumns && strings.HasPrefix(text, "{"): // the entry has the row, and not a count of others
		hubValue = fmt.Sprint(found)
	case column >= 0 && found == nil:
		hubValue = ""
	case column >= 0:
		hubValue = found[column]
	}
	return fmt.Sprintf("%d %q %q %q %s %t", at.number, c.Table, c.Column, c.Rule, hubValue, c.HubLost())
}
