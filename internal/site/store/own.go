package store

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// OwnData is what the node has attached to a sent row, and never sends.
type OwnData struct {
	// Names are those of the node's own columns.
	Names []string
	// Values has a value for each of the Names.
	Values []any
	// Key is the key by which the Referrers were left referring to the row.
	Key       []any
	Referrers []Referrer
	// Row has the row's sent values, as an Insert. It is nil where only the node's own
	// columns are known.
	Row *txfile.Change
	// Moved is set if the row itself has stayed at Key, and its change of key is what is out.
	Moved bool
}

// Empty reports whether there is nothing to keep.
func (o *OwnData) Empty() bool { return len(o.Names)+len(o.Referrers) == 0 && o.Row == nil }

// HasOnlyCopy reports whether o has values that the tables lack while its row is out.
func (o *OwnData) HasOnlyCopy() bool {
	if o.Moved {
		return false
	}
	return len(o.Gone()) > 0 || slices.ContainsFunc(o.Values, func(v any) bool { return v != nil })
}

// Gone returns the referrers that are no longer in their tables.
func (o *OwnData) Gone() []Referrer {
	return slices.DeleteFunc(slices.Clone(o.Referrers), func(r Referrer) bool { return r.State != ReferrerGone })
}

// Referrer is a row that refers to another by a foreign key of the node's own.
type Referrer struct {
	Table string
	// By names the foreign key's columns, for a sent row in the order of its key.
	By []string
	// Names are those of all the row's columns.
	Names []string
	// Values has a value for each of the Names.
	Values []any
	State  ReferrerState
}

// Pick returns the values of some columns, and whether the referrer has them all.
func (r *Referrer) Pick(names []string) (values []any, all bool) {
	for _, name := range names {
		at := schema.Find(r.Names, name, func(name string) string { return name })
		if at < 0 {
			return nil, false
		}
		values = append(values, r.Values[at])
	}
	return values, true
}

// HasAll reports whether the referrer has all of some columns.
func (r *Referrer) HasAll(names []string) bool {
	_, all := r.Pick(names)
	return all
}

// ReferringTo returns a copy of the referrer that refers to another key.
func (r *Referrer) ReferringTo(key []any) *Referrer {
	moved := *r
	moved.Values = slices.Clone(r.Values)
	for i, name := range r.By {
		moved.Values[slices.Index(r.Names, name)] = key[i]
	}
	return &moved
}

// ReferrerState is what became of a referrer when the row that it refers to left its table.
// The values are stored.
type ReferrerState int64

const (
	// ReferrerUndecided says that the row has not left yet.
	ReferrerUndecided ReferrerState = iota
	// ReferrerUnchanged says that nothing happened to the referrer.
	ReferrerUnchanged
	// ReferrerGone says that a trigger deleted the referrer, or cleared its reference.
	ReferrerGone
	// ReferrerChanged says that a trigger changed the referrer in another way.
	ReferrerChanged
)

// Orphans is what has become of the referrers of a row that the hub has deleted.
type Orphans struct {
	// Deleted has the referrers that went by ON DELETE CASCADE.
	Deleted []Referrer
	// Dangling counts the referrers that no action has reached.
	Dangling int
}

// OwnLinks are the foreign keys that the node has declared for itself, in its own tables and on its
// own columns. Post-comms runs with foreign keys off, so it keeps them by hand.
type OwnLinks interface {
	// LeadTo reports whether any of the foreign keys refers to a table.
	LeadTo(to *schema.Table) bool
	// Referrers returns the rows that refer to a sent row, but for those reserved for another.
	Referrers(to *schema.Table, key []any) ([]Referrer, error)
	// AllReferrers returns all rows that name a key, whichever row they mean.
	AllReferrers(to *schema.Table, key []any) ([]Referrer, error)
	// NoteReferrerStates sets the states of the referrers of a row that has just been deleted.
	NoteReferrerStates(to *schema.Table, own *OwnData) error
	// Reserve keeps the referrers of a row that is out for that row, until Attach.
	Reserve(own *OwnData)
	// Attach makes the referrers refer to their row, which is back, now with that key. taken says
	// that another row has its former key. It returns the referrers that no longer fit their tables.
	Attach(own *OwnData, key []any, taken bool) (unfit []Referrer, err error)
	// Reset makes the referrers of a row that has just been inserted again what AllReferrers gave
	// before that, since the node's triggers have taken the row for a new one.
	Reset(to *schema.Table, key []any, own *OwnData, before []Referrer) error
	// Cascade runs the ON DELETE actions for a sent row that the hub has deleted.
	Cascade(to *schema.Table, key []any) (*Orphans, error)
}

// SavedRow names the OwnData of a row that a transaction made, while that row is out of its table.
type SavedRow struct {
	ID int64
	// Tx is the transaction that made the row.
	Tx txfile.TxNumber
	// Base is the cycle on top of which Tx was written.
	Base txfile.Cycle
	// Change numbers the change that made the row, from 1, or is 0 where that is not known.
	Change   int
	KeyState KeyState
	Table    txfile.TableID
	Key      []any
}

// KeyState says what is at the key of a SavedRow meanwhile. The values are stored.
type KeyState uint8

const (
	// KeyVacant says that nothing is. A row that is found there later is another.
	KeyVacant KeyState = iota
	// KeyReplaced says that the row is there which the transaction deleted and saved again.
	KeyReplaced
	// KeyShared says that the hub's row is there, with the same OwnData: adoption could not tell them apart.
	KeyShared
	// KeyReplacedAndOut is as KeyReplaced, but the deleted row is out too, and lacks the referrers.
	KeyReplacedAndOut
)

// SavedRows keeps the OwnData of rows that are out of their tables.
type SavedRows interface {
	// AddSavedRow stores own under row, and gives row its ID.
	AddSavedRow(row *SavedRow, own *OwnData) error
	// SavedRows returns all that AddSavedRow has stored, oldest first.
	SavedRows() ([]*SavedRow, error)
	// UpdateSavedRow stores a change to the fields of row.
	UpdateSavedRow(row *SavedRow) error
	// DropSavedRow forgets row and its OwnData.
	DropSavedRow(row *SavedRow) error
	// OwnDataOf reads what is stored under row.
	OwnDataOf(row *SavedRow) (*OwnData, error)
	// UpdateOwnData replaces what is stored under row.
	UpdateOwnData(row *SavedRow, own *OwnData) error
	// SaveDeletedValue stores a value of the node's own from a row that a transaction deletes.
	// Of several rows with one key, the first counts.
	SaveDeletedValue(tx txfile.TxNumber, row schema.Row, name string, v any) error
	// DeletedValues returns what SaveDeletedValue has stored for a row.
	DeletedValues(tx txfile.TxNumber, row schema.Row) (*OwnData, error)
	// ForgetDeletedValues drops all that SaveDeletedValue has stored.
	ForgetDeletedValues() error
}
