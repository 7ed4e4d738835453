package store

import (
	"encoding/binary"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Capture has the application's writes logged, and notices a lapse: a time in which they were not.
type Capture interface {
	// InstallCapture installs or repairs capture, and so ends a lapse. It only reads when all is well.
	InstallCapture(s *schema.NodeSchema) error
	// SuspendCapture stops logging the writes to t until the next InstallCapture.
	SuspendCapture(t *schema.Table) error
	// DropCapture removes all of capture from a table that is about to get another id.
	DropCapture(t *schema.Table) error
	// CheckCapture reports whether changes may have gone unlogged, or been lost from the log, since the
	// last InstallCapture. The error wraps ErrSchema if the tables no longer fit s. It only reads.
	CheckCapture(s *schema.NodeSchema) (lapsed bool, err error)
	// Uncaptured returns the tables that a lapse concerns, or nil if it may concern any.
	Uncaptured(s *schema.NodeSchema) ([]txfile.TableID, error)
	// RebuiltTables returns the tables that have lost all of capture, as in a rebuild. It returns
	// none if the log is damaged, since the log then does not show when they lost it.
	RebuiltTables(s *schema.NodeSchema) (map[txfile.TableID]bool, error)
	// DropColumnGuards drops the parts of capture that would keep a migration from dropping a column.
	// restore puts them back on the tables that are still as they were.
	DropColumnGuards(s *schema.NodeSchema) (restore func() error, err error)
	// Verified returns what SetVerified last recorded.
	Verified() (Verification, error)
	// SetVerified records that the checksums and the pending work account for the tables. It must
	// follow the transaction's last change of the schema. It only reads if that is on record.
	SetVerified() error
}

// Verification is the moment up to which all writes are known to have been captured.
type Verification struct {
	// Checksums is set if the node has checksums. A node of format 1 gets them at its next post-comms.
	Checksums bool
	// SchemaChanged is set if anyone has altered the schema since. Triggers may then
	// have been dropped and put back.
	SchemaChanged bool
	// Request is the highest id of the node's requests at that moment.
	Request int64
	// Tx is the last transaction at that moment.
	Tx txfile.TxNumber
	// Begun is the last transaction at whose start the schema was seen to be as it was.
	Begun txfile.TxNumber
}

// ChecksumSource opens the node's Checksums.
type ChecksumSource interface {
	// Checksums returns the node's checksums, to be kept up to date.
	Checksums() Checksums
	// ScratchChecksums returns a copy whose changes are never stored.
	ScratchChecksums() Checksums
	// FirstChecksums returns the checksums of a new node. Until Save they do not use the
	// database, so another goroutine may Add to them.
	FirstChecksums() Checksums
}

// Checksums has four bytes for each value of the node's subset as of its last cycle. With the pending
// work on top, they say what the tables should hold, and so tell a write that capture missed from a
// row that is merely out of date. Changes stay in memory until Save.
type Checksums interface {
	// Summed returns the columns of a sent table that have checksums: its key, then the others that travel.
	Summed(t *schema.Table) []int
	// Place returns where a column is in Summed, or -1. guess is tried first.
	Place(t *schema.Table, id txfile.ColumnID, guess int) int
	// Get returns the checksums of a row, valid until the next change, or nil.
	Get(t *schema.Table, key []any) (RowSums, error)
	// Take is Get, and removes the row's checksums.
	Take(t *schema.Table, key []any) (RowSums, error)
	// Each gives the rows that have checksums. A key comes as its columns compare it.
	Each(t *schema.Table, each func(key []any, sums RowSums)) error
	// EachStored is Each without the changes since Save. It keeps nothing in memory, and reads in short statements.
	EachStored(t *schema.Table, each func(key []any, sums RowSums) error) error
	// Of returns the checksums that a whole row would get, valid until the next call.
	Of(t *schema.Table, row txfile.Change) RowSums
	// Scan gives each row that the table really holds, as an Insert in the order of Summed.
	Scan(t *schema.Table, each func(txfile.Change) error) error
	// ScanSome is Scan for the rows with some keys, which must be distinct.
	ScanSome(t *schema.Table, keys [][]any, each func(txfile.Change) error) error
	// Apply follows a change. An Insert must have all columns. An Update or a Delete of a row
	// without checksums does nothing.
	Apply(t *schema.Table, change txfile.Change) error
	// Add is Apply for a whole row that is known to have no checksums.
	Add(t *schema.Table, row txfile.Change) error
	// Rebuild makes and stores all checksums anew, from the rows that the tables hold.
	Rebuild(s *schema.NodeSchema) error
	// Save stores the changes.
	Save() error
}

// RowSums are the checksums of one row, in the order of Summed.
type RowSums []byte

// At returns the checksum of one column.
func (s RowSums) At(i int) uint32 { return binary.LittleEndian.Uint32(s[4*i:]) }

// Set changes the checksum of one column.
func (s RowSums) Set(i int, sum uint32) { binary.LittleEndian.PutUint32(s[4*i:], sum) }
