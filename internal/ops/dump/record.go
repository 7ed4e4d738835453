package dump

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Record is a change, with names. A table or column that the schema no longer
// has goes by its id, such as #3.
type Record struct {
	// Op is the name of a txfile.Op.
	Op string `json:"op"`
	// Tx, Base and Label describe the transaction that a "begin" starts.
	Tx    txfile.TxNumber `json:"tx,omitempty"`
	Base  txfile.Cycle    `json:"base,omitempty"`
	Label string          `json:"label,omitempty"`
	// Origin is the path of the node below the sender that first committed it, if the sender has relayed it.
	Origin string `json:"origin,omitempty"`

	Table   string            `json:"table,omitempty"`
	Key     []rejects.Literal `json:"key,omitempty"`
	Columns []Column          `json:"columns,omitempty"`
	// KeyChosen, KeyNamed, Deliberate and Patched are as in a txfile.Change.
	KeyChosen  bool `json:"key_chosen,omitempty"`
	KeyNamed   bool `json:"key_named,omitempty"`
	Deliberate bool `json:"deliberate,omitempty"`
	Patched    bool `json:"patched,omitempty"`
}

// Column is one column of a Record. A value that the file does not carry is nil.
type Column struct {
	Name string           `json:"name"`
	Old  *rejects.Literal `json:"old,omitempty"`
	New  *rejects.Literal `json:"new,omitempty"`
}

// tablelessColumns names the columns of the records that belong to no table.
var tablelessColumns = map[txfile.Op][]schema.Column{
	txfile.Request: {{ID: 0, Name: "name"}, {ID: 1, Name: "args"}},
	txfile.Report:  {{ID: 0, Name: "body"}},
}

// newRecord names the table and the columns of a change. names may be nil. tx is the number
// of the transaction that the change belongs to.
func newRecord(c txfile.Change, names *schema.NodeSchema, tx txfile.TxNumber) Record {
	r := Record{Op: c.Op.String(), KeyChosen: c.KeyChosen, KeyNamed: c.KeyNamed, Deliberate: c.Deliberate}
	r.Patched = c.Patched
	if c.Op == txfile.Begin {
		r.Tx = tx
		r.Base = c.Tx.Base
		r.Label = c.Tx.Label
		if c.Tx.Origin != nil {
			r.Origin = c.Tx.Origin.Path
		}
		return r
	}
	columns, tableless := tablelessColumns[c.Op]
	if !tableless {
		r.Table = fmt.Sprintf("#%d", c.Table)
	}
	if names != nil {
		if t := names.Table(c.Table); t != nil {
			r.Table = t.Name
			columns = t.Columns
		}
	}
	for _, v := range c.Key {
		r.Key = append(r.Key, rejects.Literal{Value: v})
	}
	for i, id := range c.Columns {
		column := Column{Name: fmt.Sprintf("#%d", id)}
		if at := slices.IndexFunc(columns, func(c schema.Column) bool { return c.ID == id }); at >= 0 {
			column.Name = columns[at].Name
		}
		if c.Old != nil {
			column.Old = &rejects.Literal{Value: c.Old[i]}
		}
		if c.New != nil {
			column.New = &rejects.Literal{Value: c.New[i]}
		}
		r.Columns = append(r.Columns, column)
	}
	return r
}
