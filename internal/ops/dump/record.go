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
	Tx    uint64 `json:"tx,omitempty"`
	Base  uint64 `json:"base,omitempty"`
	Label string `json:"label,omitempty"`

	Table   string            `json:"table,omitempty"`
	Key     []rejects.Literal `json:"key,omitempty"`
	Columns []Column          `json:"columns,omitempty"`
	// KeyChosen, KeyNamed and Deliberate are as in a txfile.Change.
	KeyChosen  bool `json:"key_chosen,omitempty"`
	KeyNamed   bool `json:"key_named,omitempty"`
	Deliberate bool `json:"deliberate,omitempty"`
}

// Column has the values that travel for one. Those that do not are nil.
type Column struct {
	Name string           `json:"name"`
	Old  *rejects.Literal `json:"old,omitempty"`
	New  *rejects.Literal `json:"new,omitempty"`
}

// parts names the columns of the records that belong to no table.
var parts = map[txfile.Op][]schema.Column{
	txfile.Request: {{ID: 0, Name: "name"}, {ID: 1, Name: "args"}},
	txfile.Report:  {{ID: 0, Name: "body"}},
}

func record(c txfile.Change, names *schema.Node, tx uint64) Record {
	r := Record{Op: c.Op.String(), KeyChosen: c.KeyChosen, KeyNamed: c.KeyNamed, Deliberate: c.Deliberate}
	if c.Op == txfile.Begin {
		r.Tx, r.Base, r.Label = tx, c.Tx.Base, c.Tx.Label
		return r
	}
	columns, tableless := parts[c.Op]
	if !tableless {
		r.Table = fmt.Sprintf("#%d", c.Table)
	}
	if names != nil {
		if t := names.Table(c.Table); t != nil {
			r.Table, columns = t.Name, t.Columns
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
