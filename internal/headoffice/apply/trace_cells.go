package apply

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// An order may overrule a value that it has itself caused, as when a trigger stamps a row with the
// time. That value differs from run to run, so digests have the one from before the order.

// cellDigests has a digest of each value of some rows, by column. A row that the hub lacks has nil.
type cellDigests map[schema.Row][]string

// ownRow is a row that an order has written: as the order found it, and as it has left it.
type ownRow struct{ found, left []string }

// decisionPlace places an entry of the conflict log.
type decisionPlace struct {
	number int
	table  *table
	row    schema.Row
}

// readCells returns the rows that the transaction in hand updates or deletes, and locks them.
func (a *attempt) readCells() (cellDigests, error) {
	cells, keys := cellDigests{}, map[*table][][]any{}
	err := a.eachTraced(func(c tracedChange) error {
		if c.table != nil && c.Op != txfile.Insert {
			cells[a.catalog.canonicalRow(c.table, c.Key)], keys[c.table] = nil, append(keys[c.table], c.Key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return cells, a.readWhole(keys, func(name schema.Row, r *row) {
		digests := make([]string, len(r.values))
		for i, v := range r.values {
			digests[i] = digestOfValue(rejects.Literal{Value: v})
		}
		cells[name] = digests
	})
}

func digestOfValue(v rejects.Literal) string {
	text, _ := v.MarshalJSON() // values always encode
	return digestOf(string(text))
}

// noteCellsBefore notes the rows as they were before the order, or as others have changed them since.
func (a *attempt) noteCellsBefore(tr *trace) (err error) {
	tr.found, err = a.readCells()
	for name, digests := range tr.found {
		own := a.tracer.own[name]
		for i := range min(len(digests), len(own.found), len(own.left)) {
			if digests[i] == own.left[i] {
				digests[i] = own.found[i]
			}
		}
	}
	return err
}

// noteCellsAfter notes the rows as an attempt that has passed leaves them.
func (a *attempt) noteCellsAfter(tr *trace) error {
	left, err := a.readCells()
	for name, digests := range left {
		a.tracer.own[name] = ownRow{tr.found[name], digests}
	}
	return err
}

// fact says what an operator confirms of a decision.
func (tr *trace) fact(at decisionPlace, c ledger.Conflict) string {
	overruled := digestOfValue(c.Hub)
	found, read := tr.found[at.row]
	text, _ := c.Hub.Value.(string)
	switch column := at.table.Column(c.Column); {
	case !read:
	case c.Column == "*" && strings.HasPrefix(text, "{"): // the whole row, and not a count of others
		overruled = fmt.Sprint(found)
	case column >= 0 && found == nil:
		overruled = ""
	case column >= 0:
		overruled = found[column]
	}
	return fmt.Sprintf("%d %q %q %q %s %t", at.number, c.Table, c.Column, c.Rule, overruled, c.HubLost())
}
