package schema

import "github.com/satchel/satchel/txfile"

// NodeSchema is the schema that all nodes get. It has the tables and columns that are sent, under their names at the
// node, and mentions no others.
type NodeSchema struct {
	Version uint32   `json:"Version"`
	Tables  []*Table `json:"Tables"`
	Views   []View   `json:"Views,omitempty"`
	// SQL is the content of the node_sql file.
	SQL string `json:"SQL,omitempty"`
	// Requests are the requests that run at nodes.
	Requests map[string]Procedure `json:"Requests,omitempty"`
	// Leased lists the tables whose keys come in blocks.
	Leased []txfile.TableID `json:"Leased,omitempty"`
	// Local has the tables whose rows never travel.
	Local []Local `json:"Local,omitempty" format1:"such a node cannot make them, and must upgrade"`
	// Fills has each `fill` that is a constant. A node needs it to redo an insert that is older than the column.
	Fills []Fill `json:"Fills,omitempty" format1:"such a node's hub has no fill"`
	// Marks is copied from a SQLite hub.
	Marks FileMarks `json:"Marks,omitzero" format1:"such a node keeps the marks that it has, as it always did"`
}

// Fill is the value, as a literal in SQL, that a column gets in rows which were written without it.
type Fill struct {
	Table  txfile.TableID  `json:"Table"`
	Column txfile.ColumnID `json:"Column"`
	SQL    string          `json:"SQL"`
}

// Procedure is a procedure that the hub may call at a node.
type Procedure struct {
	Args  []string `json:"Args,omitempty"`
	Allow string   `json:"Allow,omitempty"`
	SQL   string   `json:"SQL"`
}

// Table returns the table with that id, or nil.
func (n *NodeSchema) Table(id txfile.TableID) *Table {
	for _, t := range n.Tables {
		if t.ID == id {
			return t
		}
	}
	return nil
}

// Named returns the table with that name, or nil.
func (n *NodeSchema) Named(name string) *Table {
	return (&Database{Tables: n.Tables}).Table(name)
}
