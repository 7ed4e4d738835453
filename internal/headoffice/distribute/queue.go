package distribute

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// queue is what the waiting files of one incarnation hold.
type queue struct {
	node      int64
	positions []txfile.Position
	// outdated is set if they hold a table, a column or a row that the node may no longer have.
	outdated bool
	// leases and restored are set if a file's control has leases, or Restored.
	leases, restored bool
	// rows has an entry for each table of which the node may lose rows, with those read so far.
	rows map[txfile.TableID]map[value.Key]bool
}

// queueReader reads waiting files, and holds them against a narrowing.
type queueReader struct {
	narrowing
	ledger ledger.Ledger
	state  *ledger.State
	// losers has the nodes that lose a row.
	losers map[lostRow][]*access.Audience
	// tablesIn has the tables in each segment that was read to its end.
	tablesIn map[string]map[txfile.TableID]bool
}

type lostRow struct {
	table access.Subject
	key   value.Key
}

// errOutdated ends the reading of a queue's changes.
var errOutdated = errors.New("a waiting file holds what its node may no longer have")

func newQueueReader(l ledger.Ledger, state *ledger.State, n narrowing) *queueReader {
	return &queueReader{narrowing: n, ledger: l, state: state, tablesIn: map[string]map[txfile.TableID]bool{}}
}

// read goes through an incarnation's waiting files. It looks at the rows of the narrowed
// tables only, and at none once the queue is outdated, as it may be from the start.
func (r *queueReader) read(i *ledger.Incarnation, narrowed map[txfile.TableID]bool, outdated bool) (*queue, error) {
	files, err := waitingFiles(r.ledger, i)
	if err != nil {
		return nil, err
	}
	q := &queue{node: i.Node, outdated: outdated, rows: map[txfile.TableID]map[value.Key]bool{}}
	for table := range narrowed {
		q.rows[table] = map[value.Key]bool{}
	}
	key := r.state.Key(i.Name, i.ID)
	for _, f := range files {
		_, position, _ := mailbox.Parse(f.Name)
		q.positions = append(q.positions, position)
		switch err := r.readFile(q, f, key); {
		case errors.Is(err, errOutdated):
			q.outdated = true
		case errors.Is(err, txfile.ErrDamaged):
			q.outdated, q.leases = true, true // it may hold anything
		case err != nil:
			return nil, err
		}
	}
	return q, nil
}

func (r *queueReader) readFile(q *queue, f ledger.WaitingFile, key txfile.Key) error {
	content, err := r.ledger.Files().Content(f)
	if err != nil {
		return err
	}
	header, body, err := txfile.Open(bytes.NewReader(content), func(txfile.Address) (txfile.Key, error) { return key, nil })
	if err != nil {
		return err
	}
	var control protocol.Down
	if err := protocol.Decode(header.Control, &control); err != nil {
		return err
	}
	q.leases = q.leases || control.NewBlocks || len(control.Leases) > 0
	q.restored = q.restored || control.Restored
	if q.outdated || q.isReplacedBy(control) {
		return errOutdated
	}
	if _, err := r.readChanges(q, body); err != nil {
		return err
	}
	for _, segment := range header.Segments {
		if err := r.readSegment(q, segment); err != nil {
			return err
		}
	}
	return nil
}

// isReplacedBy reports whether a file reloads a table of which rows have been read.
// The node may lose those without this cycle's losses showing it.
func (q *queue) isReplacedBy(control protocol.Down) bool {
	for table, rows := range q.rows {
		reloaded := slices.ContainsFunc(control.Reloads, func(r protocol.Reload) bool { return r.Table == table })
		if len(rows) > 0 && (reloaded || control.Refresh) {
			return true
		}
	}
	return false
}

func (r *queueReader) readSegment(q *queue, segment txfile.Segment) error {
	name := mailbox.SegmentName(segment)
	tables, known := r.tablesIn[name]
	for table := range q.rows {
		known = known && !tables[table]
	}
	if known {
		return nil
	}
	body, err := txfile.OpenSegment(r.ledger.Files().Segment(name), segment)
	if err != nil {
		return err
	}
	tables, err = r.readChanges(q, body)
	if err == nil {
		r.tablesIn[name] = tables
	}
	return err
}

// readChanges returns the tables that the changes are to, or errOutdated.
func (r *queueReader) readChanges(q *queue, body io.Reader) (map[txfile.TableID]bool, error) {
	tables := map[txfile.TableID]bool{}
	var t *plan.Table
	var columns []txfile.ColumnID
	return tables, txfile.Each(txfile.Read(body), func(c txfile.Change) error {
		if t == nil || t.ID != c.Table || !slices.Equal(columns, c.Columns) {
			t, columns = r.plan.Table(c.Table), c.Columns
			if t == nil || !stillSends(t, columns) {
				return errOutdated
			}
			tables[t.ID] = true
		}
		rows := q.rows[t.ID]
		if rows == nil {
			return nil
		}
		key := t.Row(c.Key).Key
		if c.Op == txfile.Delete {
			if rows[key] {
				return errOutdated // the row has gone, so nothing says whose it would be now
			}
			return nil
		}
		if t.Reload || r.loses(q.node, t.ID, key) {
			return errOutdated
		}
		rows[key] = true
		return nil
	})
}

// stillSends reports whether nodes get all these columns, with the meaning that they had.
func stillSends(t *plan.Table, columns []txfile.ColumnID) bool {
	return !slices.ContainsFunc(columns, func(id txfile.ColumnID) bool {
		return t.Field(id) == nil || slices.Contains(t.Resend, id)
	})
}

func (r *queueReader) loses(node int64, table txfile.TableID, key value.Key) bool {
	if r.losers == nil {
		r.losers = map[lostRow][]*access.Audience{}
		for _, loss := range r.losses {
			row := lostRow{loss.Subject, loss.Key}
			r.losers[row] = append(r.losers[row], loss.Nodes)
		}
	}
	losers := r.losers[lostRow{access.TableSubject(table), key}]
	return slices.ContainsFunc(losers, func(nodes *access.Audience) bool { return nodes.Has(node) })
}

// waitingFiles returns those of an incarnation's cycles, oldest first.
func waitingFiles(l ledger.Ledger, i *ledger.Incarnation) ([]ledger.WaitingFile, error) {
	files, err := l.Files().WaitingFor(i.Node)
	files = slices.DeleteFunc(files, func(f ledger.WaitingFile) bool {
		return f.Incarnation != i.ID || f.Cycle == protocol.UpgradeCycle
	})
	slices.SortFunc(files, func(a, b ledger.WaitingFile) int { return cmp.Compare(a.Cycle, b.Cycle) })
	return files, err
}
