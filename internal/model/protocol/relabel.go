package protocol

import (
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Relabelled records at a node that Down.ByNames has changed the ids of its tables or columns.
type Relabelled struct {
	Shared SharedIDs `json:"Shared,omitempty"`
}

// Relabel returns a copy of was in which tables and columns have the ids of their
// namesakes in other, or else ids that other lacks. Shared tables and columns keep their ids.
func (s SharedIDs) Relabel(was, other *schema.NodeSchema) *schema.NodeSchema {
	relabelled := *was
	relabelled.Tables, relabelled.Leased = nil, nil
	for at, old := range was.Tables {
		t := *old
		t.Columns = slices.Clone(t.Columns)
		namesake := other.Named(t.Name)
		switch {
		case s.HasTable(t.ID):
			s.takeColumnIDs(&t, other.Table(t.ID))
		case TableNamesOf(old).Fits(namesake) && !s.HasTable(namesake.ID):
			t.ID = namesake.ID
			s.takeColumnIDs(&t, namesake)
		default:
			t.ID = math.MaxInt32 - txfile.TableID(at)
		}
		relabelled.Tables = append(relabelled.Tables, &t)
		if slices.Contains(was.Leased, old.ID) {
			relabelled.Leased = append(relabelled.Leased, t.ID)
		}
	}
	return &relabelled
}

// takeColumnIDs gives the columns of t the ids that they have in namesake, which may be nil.
func (s SharedIDs) takeColumnIDs(t, namesake *schema.Table) {
	for i := range t.Columns {
		if namesake == nil || s.HasColumn(t.ID, t.Columns[i].ID) {
			continue
		}
		t.Columns[i].ID = math.MaxUint16 - txfile.ColumnID(i)
		if at := s.UnsharedColumn(namesake, t.Columns[i].Name); at >= 0 {
			t.Columns[i].ID = namesake.Columns[at].ID
		}
	}
}
