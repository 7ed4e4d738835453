package schema

import "github.com/satchel/satchel/txfile"

// Node is the schema that all nodes get: the sent tables and columns under
// their names at the node, and nothing that names anything else.
type Node struct {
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
	// Fills has each `fill` that is a constant, with which nodes redo their inserts from before its column.
	Fills []Fill `json:"Fills,omitempty" format1:"such a node's hub has no fill"`
	// Marks is copied from a SQLite hub.
	Marks FileMarks `json:"Marks,omitzero" format1:"such a node keeps the marks that it has, as it always did"`
}

// Fill is a literal in SQL, for one column.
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
func (n *Node) Table(id txfile.TableID) *Table {
	for _, t := range n.Tables {
		if t.ID == id {
			return t
		}
	}
	return nil
}

// Named returns the table with that name, or nil.
func (n *Node) Named(name string) *Table {
	return (&Database{Tables: n.Tables}).Table(name)
}
