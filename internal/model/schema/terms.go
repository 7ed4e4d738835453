package schema

import "github.com/satchel/satchel/txfile"

// Terms are the rights and the merge rules that a hub tells its nodes, so that any of them can become a branch.
// Like a NodeSchema, they mention only what is sent.
type Terms struct {
	// Depth counts the hubs above the one whose terms these are.
	Depth  int          `json:"Depth,omitempty"`
	Tables []TableTerms `json:"Tables,omitempty"`
	// Requests are those that nodes may call.
	Requests map[string]RequestTerms `json:"Requests,omitempty"`
}

// TableTerms are the terms of one table.
type TableTerms struct {
	ID txfile.TableID `json:"ID"`
	// Accept is a rules.Accept: the kinds of change that any rule of the table accepts.
	Accept     uint8             `json:"Accept,omitempty"`
	UploadOnly bool              `json:"UploadOnly,omitempty"`
	Readonly   []txfile.ColumnID `json:"Readonly,omitempty"`
	// Merge has the rules other than reject.
	Merge    map[txfile.ColumnID]MergeTerms `json:"Merge,omitempty"`
	Together [][]txfile.ColumnID            `json:"Together,omitempty"`
	// Bits, Rising and Renumber are the settings of `ids` that are in force. Bits is 0 unless keys are leased.
	Bits     int  `json:"Bits,omitempty"`
	Rising   bool `json:"Rising,omitempty"`
	Renumber bool `json:"Renumber,omitempty"`
}

// MergeTerms are a column's merge rule.
type MergeTerms struct {
	Rule string `json:"Rule"`
	// SQL is the expression of the rule sql. It is empty if only the hub that defines it can run it.
	SQL string `json:"SQL,omitempty"`
}

// RequestTerms say how a request is called.
type RequestTerms struct {
	Args []string `json:"Args,omitempty"`
	// Holds gives, for an argument, the table in which the caller must hold the row with that key.
	Holds map[string]txfile.TableID `json:"Holds,omitempty"`
}

// Table returns the terms of the table with that id. A table that they do not mention accepts nothing.
func (t *Terms) Table(id txfile.TableID) TableTerms {
	for _, table := range t.Tables {
		if table.ID == id {
			return table
		}
	}
	return TableTerms{ID: id}
}
