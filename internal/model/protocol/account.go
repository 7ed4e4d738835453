package protocol

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Account is what a node knows of a history that its hub has lost, and that the hub needs
// before it takes the node's work again.
type Account struct {
	// Cycle is the last cycle that the node had from that history.
	Cycle txfile.Cycle `json:"Cycle,omitempty"`
	// Epoch is the epoch of that cycle.
	Epoch Epoch `json:"Epoch,omitzero"`
	// Decided counts the transactions whose verdicts the node had.
	Decided txfile.TxNumber `json:"Settled,omitempty"`
	// Rejected lists those of them that were rejects, in the order of the transactions.
	Rejected []PastReject `json:"Rejected,omitempty"`
	// NewKeys has the latest keys that the hub gave to the node's rows.
	NewKeys []Renumbered `json:"NewKeys,omitempty"`
	// Names describes the schemas that earlier restores took away, and last the node's own.
	Names []Names `json:"Names,omitempty"`
}

// The bounds of an account's Rejected and NewKeys.
const (
	MaxRejected = 4000
	MaxNewKeys  = 4000
)

// PastReject says that the transactions from First to Last were rejects.
type PastReject struct {
	First txfile.TxNumber `json:"First"`
	Last  txfile.TxNumber `json:"Last"`
	// State and Kind are what the node was last told, and Until the cycle that first told it.
	State string       `json:"State,omitempty"`
	Kind  string       `json:"Kind,omitempty"`
	Until txfile.Cycle `json:"Until,omitempty"`
	// Parts has, for one transaction that was split, the parts that were rejects.
	Parts []PastPart `json:"Parts,omitempty"`
}

// Span is a range of a transaction's changes, which are numbered from 1.
type Span struct {
	First int `json:"First"`
	Last  int `json:"Last"`
}

// Has reports whether the change with that number is in the span.
func (s Span) Has(number int) bool { return s.First <= number && number <= s.Last }

// PastPart is a part that was a reject, and the state that the node was last told.
type PastPart struct {
	Span
	State string `json:"State"`
}

// FindRejected returns the entry of a sorted list whose range includes a transaction, or nil.
func FindRejected(sorted []PastReject, tx txfile.TxNumber) *PastReject {
	byLast := func(r PastReject, tx txfile.TxNumber) int { return cmp.Compare(r.Last, tx) }
	at, _ := slices.BinarySearchFunc(sorted, tx, byLast)
	if at == len(sorted) || sorted[at].First > tx {
		return nil
	}
	return &sorted[at]
}

// Names says what the ids of a schema stood for.
type Names struct {
	Version uint32 `json:"Version,omitempty"`
	// Before is the cycle at which the node left that schema for another history's, or 0.
	Before txfile.Cycle `json:"Before,omitempty"`
	// AtHub is set if the names are the hub's own, and not those at nodes.
	AtHub  bool         `json:"AtHub,omitempty"`
	Tables []TableNames `json:"Tables,omitempty"`
	// Shared is set by the hub, where it knows which ids are older than its restore.
	Shared SharedIDs `json:"Shared,omitempty"`
}

// SharedIDs has, for each table that two histories of the hub share, the highest id of the columns that
// they share. Such a table or column is the same in both, whatever either has renamed.
type SharedIDs map[txfile.TableID]txfile.ColumnID

// HasTable reports whether a table is shared.
func (s SharedIDs) HasTable(table txfile.TableID) bool {
	_, shared := s[table]
	return shared
}

// HasColumn reports whether a column is shared.
func (s SharedIDs) HasColumn(table txfile.TableID, column txfile.ColumnID) bool {
	return s.HasTable(table) && column <= s[table]
}

// UnsharedColumn returns the index of the column that has a name in a table, unless that one is shared; or -1.
func (s SharedIDs) UnsharedColumn(t *schema.Table, name string) int {
	at := t.Column(name)
	if at < 0 || s.HasColumn(t.ID, t.Columns[at].ID) {
		return -1
	}
	return at
}

// TableNames has the names of one table, its key and its columns.
type TableNames struct {
	ID      txfile.TableID             `json:"ID"`
	Name    string                     `json:"Name"`
	Key     []string                   `json:"Key"`
	Columns map[txfile.ColumnID]string `json:"Columns"`
}

// NamesOf returns the names in a node's schema.
func NamesOf(s *schema.NodeSchema) Names {
	names := Names{Version: s.Version}
	for _, t := range s.Tables {
		names.Tables = append(names.Tables, TableNamesOf(t))
	}
	return names
}

// TableNamesOf returns the names in a table.
func TableNamesOf(t *schema.Table) TableNames {
	names := TableNames{ID: t.ID, Name: t.FullName(), Key: t.Names(t.Key), Columns: map[txfile.ColumnID]string{}}
	for _, c := range t.Columns {
		names.Columns[c.ID] = c.Name
	}
	return names
}

// Fits reports whether a table, which was found by this name and may be nil, also has the same key.
func (names TableNames) Fits(t *schema.Table) bool {
	if t == nil {
		return false
	}
	return slices.EqualFunc(names.Key, t.Key, func(name string, column int) bool { return t.Column(name) == column })
}
