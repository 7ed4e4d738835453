package engine

import "github.com/satchel/satchel/txfile"

// Cursor is how far a table's log has been read. The zero value is its start.
// It holds across transactions, until the log is consumed.
type Cursor int64

// Log is what capture has noticed since the last cycle.
type Log interface {
	Deletes
	Triggers
	// Attribute names the writer of this transaction's changes from now on, until
	// the next call. It must be set back to the zero Writer, the hub, before Commit.
	Attribute(w Writer) error
	// Logged returns the tables that have entries.
	Logged(c Capture) ([]txfile.TableID, error)
	// Entries gives the entries of a table, those of one key oldest first. With
	// only != 0, it may leave out updates that changed none of those columns.
	Entries(c Captured, only Mask, each func(Entry) error) error
	// Consume deletes, by the time of Commit, exactly the entries of a table
	// that a Snapshot transaction saw. It is called before Upgrade.
	Consume(c Captured) error
	// Touched returns the watched tables, by FullName, that changed since it was
	// last called in a transaction that committed. In a Snapshot it is called
	// before Upgrade. With peek, it forgets nothing.
	Touched(peek bool) ([]string, error)
}

// Deletes is what a transaction can learn of deleted rows.
type Deletes interface {
	// WithDeletes returns the given tables whose logs have a Delete. It is asked
	// for every group of changes, so its cost must not grow with the logs.
	WithDeletes(tables []txfile.TableID) ([]txfile.TableID, error)
	// PutBack compares the rows that now have the keys c.Keys with the old rows
	// in the log's Deletes of those keys, and gives the columns that differ from any old row:
	// omitted columns too, but not generated columns. A column whose old value is not known
	// differs. A key with no row, or with no Delete, is not given.
	PutBack(c Captured, each func(key []any, differ Columns) error) error
	// WatchDeletes starts to note the rows that this transaction's writes delete. It
	// returns nil if they can delete none but their own, and those of the foreign keys
	// that Describe shows: the database has no trigger or rule of the user's that
	// might. A watch ends with the next one, and with the savepoint that it began in.
	WatchDeletes(c Capture) (DeleteWatch, error)
}

// DeleteWatch notes what a transaction's writes delete.
type DeleteWatch interface {
	// Unforeseen returns the tables that may have lost other rows than the caller knows
	// of, since the watch began or this was last called. foreseen counts, by
	// FullName, the rows that the caller deleted itself or knew to cascade.
	Unforeseen(foreseen map[string]int) ([]Deleted, error)
}

// DeferredWatch is a DeleteWatch of an engine whose triggers can wait for the commit.
type DeferredWatch interface {
	// RunDeferred runs the triggers that wait, so that Unforeseen sees what they delete. Their
	// *Refusal comes from either call.
	RunDeferred() error
}

// Deleted is what one table has lost.
type Deleted struct {
	// Table is the FullName.
	Table string
	// Entries has, for a captured table, all its Deletes of that time, the foreseen
	// among them. The table may have any of those keys again, or still.
	Entries []Entry
	// Count is, for any other table, how many more rows it lost than were foreseen,
	// less the rows that it gained. It is 0 where the gains make up for the loss.
	Count int
}

// NodeID is the number by which the hub's tables name a node. No node has 0.
type NodeID int64

// Writer is who made a change. The zero value is the hub's own applications.
type Writer struct {
	Node  NodeID
	Stamp Stamp
}

// Stamp tells one piece of a node's work from another. It is below 2^59, and an
// engine only keeps it. It is 0 in entries that were logged without one.
type Stamp int64

// Entry is one change to one key. A change of key is a Delete and an Insert.
type Entry struct {
	// Op is Insert if there was no such row just before, and otherwise Update or
	// Delete. A row that a statement only might have deleted is logged as a
	// Delete too, so the table alone says whether a row is still there.
	Op     txfile.Op
	Writer Writer
	// Changed has at least the columns that an Update changed, and all for the others.
	Changed Columns
	// Moved is set on the Delete and the Insert that a change of key makes. On an
	// Update, it says that another row may have moved onto the key.
	Moved bool
	// KeyChosen is set on an Insert whose key the database chose. It may be left
	// unset unless the log has an earlier Delete of that key.
	KeyChosen bool
	// Triggered is set on an Insert that a trigger of the user's made, in the course
	// of a Write or a Run for a node.
	Triggered bool
	// Row holds the values of Captured.Columns just before, then the results of
	// the Tests. For an Insert only the key counts.
	Row []any
}
