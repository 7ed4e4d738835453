package schema

import "github.com/satchel/satchel/txfile"

// Node is the schema that all nodes get: the sent tables and columns under
// their names at the node, and nothing that names anything else.
type Node struct {
	Version uint32
	Tables  []*Table
	Views   []View `json:",omitempty"`
	// SQL is the content of the node_sql file.
	SQL string `json:",omitempty"`
	// Requests are those that run at nodes.
	Requests map[string]Request `json:",omitempty"`
	// Leased lists the tables whose keys come in blocks.
	Leased []txfile.TableID `json:",omitempty"`
}

// Request is a procedure that the hub may call at a node.
type Request struct {
	Args  []string `json:",omitempty"`
	Allow string   `json:",omitempty"`
	SQL   string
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
