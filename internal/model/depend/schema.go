package depend

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Schema is the tables that nodes have, with the references between them.
type Schema struct {
	tables map[txfile.TableID]*schema.Table
	// from has the references that each table makes.
	from map[txfile.TableID][]schema.Link
	// to has the references that lead to each table.
	to map[txfile.TableID][]schema.Link
	// partners has, by table, what SetPartners has given.
	partners map[txfile.TableID]map[txfile.ColumnID][]txfile.ColumnID
}

// NewSchema indexes the tables.
func NewSchema(tables []*schema.Table) *Schema {
	s := &Schema{
		tables:   map[txfile.TableID]*schema.Table{},
		from:     map[txfile.TableID][]schema.Link{},
		to:       map[txfile.TableID][]schema.Link{},
		partners: map[txfile.TableID]map[txfile.ColumnID][]txfile.ColumnID{},
	}
	for _, t := range tables {
		s.tables[t.ID] = t
	}
	for _, l := range schema.Links(tables) {
		s.from[l.Child.ID] = append(s.from[l.Child.ID], l)
		s.to[l.Parent.ID] = append(s.to[l.Parent.ID], l)
	}
	return s
}

// SetPartners gives, for columns of a table, the other columns that go together with each. A
// change to a column builds on earlier changes to its partners.
func (s *Schema) SetPartners(table txfile.TableID, partners map[txfile.ColumnID][]txfile.ColumnID) {
	s.partners[table] = partners
}

// Table returns the table with that id, or nil.
func (s *Schema) Table(id txfile.TableID) *schema.Table { return s.tables[id] }

// TableOf returns the table of a change to a row, or nil if the table is gone or the change no longer fits its key.
func (s *Schema) TableOf(c txfile.Change) *schema.Table {
	if t := s.tables[c.Table]; t != nil && len(c.Key) == len(t.Key) {
		return t
	}
	return nil
}

// References returns the references that a table makes.
func (s *Schema) References(id txfile.TableID) []schema.Link { return s.from[id] }
