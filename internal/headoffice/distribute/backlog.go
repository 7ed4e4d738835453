package distribute

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// backlog is what the waiting files of one incarnation hold.
type backlog struct {
	node      engine.NodeID
	positions []txfile.Position
	// outdated is set if the files hold a table, a column or a row that the node may no longer have.
	outdated bool
	// hasLeases is set if any file leases keys.
	hasLeases bool
	// saysRestored is set if any file's control part has Restored.
	saysRestored bool
	// rows has an entry for each table of which the node may lose rows, with the keys that were read so far.
	rows map[txfile.TableID]*spool.Multimap
}

// newBacklog returns a backlog that is yet to be read. Only the rows of the narrowed tables will be checked.
func newBacklog(node engine.NodeID, narrowed map[txfile.TableID]bool) *backlog {
	b := &backlog{node: node, rows: map[txfile.TableID]*spool.Multimap{}}
	for table := range narrowed {
		b.rows[table] = &spool.Multimap{}
	}
	return b
}

// isReplacedBy reports whether a file reloads a table of which rows have been read.
// The node may lose those rows without this cycle's losses showing it.
func (b *backlog) isReplacedBy(control protocol.Down) bool {
	for table, rows := range b.rows {
		reloaded := slices.ContainsFunc(control.Reloads, func(r protocol.Reload) bool { return r.Table == table })
		if rows.Len() > 0 && (reloaded || control.Refresh) {
			return true
		}
	}
	return false
}

// checksAny reports whether the rows of any of the tables must be checked.
func (b *backlog) checksAny(tables map[txfile.TableID]bool) bool {
	for table := range b.rows {
		if tables[table] {
			return true
		}
	}
	return false
}

// withdrawFrom starts an incarnation's chain of files again from its last acknowledgement.
func (b *backlog) withdrawFrom(i *ledger.Incarnation) {
	i.Withdraw(b.positions, b.hasLeases)
	i.Next.Restored = i.Next.Restored || b.saysRestored
}

// backlogReader reads waiting files, and checks them against a narrowing.
type backlogReader struct {
	ledger    ledger.Ledger
	state     *ledger.State
	narrowing narrowing
	deferred  deferredReader
	// segmentTables has the tables in each segment that was read to its end.
	segmentTables map[string]map[txfile.TableID]bool
}

// errOutdated ends the reading of a backlog's changes.
var errOutdated = errors.New("a waiting file holds what its node may no longer have")

func newBacklogReader(l ledger.Ledger, state *ledger.State, n narrowing) *backlogReader {
	return &backlogReader{
		ledger:        l,
		state:         state,
		narrowing:     n,
		deferred:      deferredReader{store: l.Deferred()},
		segmentTables: map[string]map[txfile.TableID]bool{},
	}
}

// read fills b from an incarnation's waiting files. Once b is outdated, as it may be from the start,
// only the files' headers are read.
func (r *backlogReader) read(i *ledger.Incarnation, b *backlog) error {
	for _, rows := range b.rows {
		defer rows.Close()
	}
	files, err := waitingFiles(r.ledger, i)
	if err != nil {
		return err
	}
	key := r.state.Key(i.Name, i.ID)
	for _, f := range files {
		_, position, _ := mailbox.Parse(f.Name)
		err := r.readFile(b, f, key)
		b.positions = append(b.positions, position)
		switch {
		case errors.Is(err, errOutdated):
			b.outdated = true
		case errors.Is(err, txfile.ErrDamaged): // a damaged file may hold anything
			b.outdated = true
			b.hasLeases = true
		case err != nil:
			return err
		}
	}
	return r.readDeferred(i, b)
}

// readDeferred goes on with the pieces that have been deferred for an incarnation.
func (r *backlogReader) readDeferred(i *ledger.Incarnation, b *backlog) error {
	pieces, err := r.deferred.piecesFor(i)
	for _, p := range pieces {
		if err != nil || b.outdated {
			break
		}
		err = r.readSegment(b, p.Segment)
	}
	if errors.Is(err, errOutdated) || errors.Is(err, txfile.ErrDamaged) {
		b.outdated = true
		return nil
	}
	return err
}

// maxSkipsOfMerged bounds the positions within a merged file from which a refresh can follow on. A node that stands
// at an earlier one gets its refresh a cycle later.
const maxSkipsOfMerged = 256

func (r *backlogReader) readFile(b *backlog, f ledger.WaitingFile, key txfile.Key) error {
	content, err := r.ledger.Files().Content(f)
	if err != nil {
		return err
	}
	header, control, body, err := openFile(content, key)
	if err != nil {
		return err
	}
	replaced := control.Replaced()
	b.positions = append(b.positions, replaced[max(len(replaced)-maxSkipsOfMerged, 0):]...)
	b.hasLeases = b.hasLeases || control.NewBlocks || len(control.Leases) > 0
	b.saysRestored = b.saysRestored || control.Restored
	if b.outdated || b.isReplacedBy(control) {
		return errOutdated
	}
	if _, err := r.readChanges(b, body); err != nil {
		return err
	}
	for _, segment := range header.Segments {
		if err := r.readSegment(b, segment); err != nil {
			return err
		}
	}
	return nil
}

// readSegment skips a segment that was read for another node, unless it has rows that must be checked for this node.
func (r *backlogReader) readSegment(b *backlog, segment txfile.Segment) error {
	name := mailbox.SegmentName(segment)
	if tables, wasRead := r.segmentTables[name]; wasRead && !b.checksAny(tables) {
		return nil
	}
	body, err := txfile.OpenSegment(r.ledger.Files().Segment(name), segment)
	if err != nil {
		return err
	}
	tables, err := r.readChanges(b, body)
	if err != nil {
		return err
	}
	r.segmentTables[name] = tables
	return nil
}

// readChanges returns the tables that the changes are to, or errOutdated.
func (r *backlogReader) readChanges(b *backlog, body io.Reader) (map[txfile.TableID]bool, error) {
	tables := map[txfile.TableID]bool{}
	// Changes come in runs with the same table and columns, which are checked once for each run.
	var t *plan.Table
	var columns []txfile.ColumnID
	err := txfile.Each(txfile.Read(body), func(c txfile.Change) error {
		if c.Op == txfile.Begin { // in a merged file
			return nil
		}
		if t == nil || t.ID != c.Table || !slices.Equal(columns, c.Columns) {
			t = r.narrowing.plan.Table(c.Table)
			columns = c.Columns
			if t == nil || !stillSends(t, columns) {
				return errOutdated
			}
			tables[t.ID] = true
		}
		return r.checkRow(b, t, &c)
	})
	if err != nil {
		return nil, err
	}
	return tables, nil
}

// checkRow returns errOutdated if a change is to a row that the node may no longer have.
func (r *backlogReader) checkRow(b *backlog, t *plan.Table, c *txfile.Change) error {
	rows := b.rows[t.ID]
	if rows == nil {
		return nil
	}
	key := t.Row(c.Key).Key
	var outdated bool
	var err error
	switch {
	case c.Op == txfile.Delete:
		outdated, err = rows.Has(key.Bytes()) // the row has gone, so nothing says whose it would be now
	case t.Reload:
		outdated = true
	default:
		rows.Add(key.Bytes(), nil)
		outdated, err = r.narrowing.losses.Has(access.TableSubject(t.ID), key, b.node)
	}
	if outdated {
		return errOutdated
	}
	return err
}

// stillSends reports whether nodes get all these columns, with the meaning that the columns had.
func stillSends(t *plan.Table, columns []txfile.ColumnID) bool {
	return !slices.ContainsFunc(columns, func(id txfile.ColumnID) bool {
		return t.Field(id) == nil || slices.Contains(t.Resend, id)
	})
}

// waitingFiles returns the files of an incarnation's cycles, oldest first.
func waitingFiles(l ledger.Ledger, i *ledger.Incarnation) ([]ledger.WaitingFile, error) {
	files, err := l.Files().WaitingFor(i.Node)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f ledger.WaitingFile) bool {
		return f.Incarnation != i.ID || f.Cycle == protocol.UpgradeCycle
	})
	slices.SortFunc(files, func(a, b ledger.WaitingFile) int { return cmp.Compare(a.Cycle, b.Cycle) })
	return files, nil
}
