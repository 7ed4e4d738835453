package postgres

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// deleteWatch learns what writes delete from the server's counts of the rows that this
// session has deleted and inserted, which need no right to any table. Those only
// ever grow within a transaction, even through a rollback to a savepoint, so the
// watch goes by the difference between two samples.
//
// The methods that a transaction calls before or after its own steps do nothing for a nil watch.
type deleteWatch struct {
	tx      *transaction
	effects *sideEffects
	capture engine.Capture
	// depth is how many savepoints were open when the watch began.
	depth int

	// started is set once a first sample is queued.
	started bool
	// last is the latest sample.
	last sample
	// tally is what has happened up to that sample.
	tally tally
	// saved has the tally as it was when each open savepoint began.
	saved []tally
}

// sample has the counts of the tables that have any, by their places in sideEffects.Tables.
type sample map[int]rowCounts

// rowCounts is what the server has counted for one table.
type rowCounts struct {
	deleted, inserted int
	// file is the table's new file, if this transaction may have truncated it. That counts as no delete.
	file int64
}

// tally is what writes have done since the last report.
type tally struct {
	tables sample
	// after is a number of the log's sequence from before those writes, or 0.
	after int64
	// hasSideEffects is set if any of them may have done more than Describe shows.
	hasSideEffects bool
}

// sampleSQL takes the tables' OIDs and files. Its first row has a new number of the log's sequence.
const sampleSQL = `
SELECT -1::bigint, 0::bigint, 0::bigint, nextval($3::regclass)
UNION ALL
SELECT * FROM (
	SELECT place - 1, pg_stat_get_xact_tuples_deleted(oid) AS deleted,
		pg_stat_get_xact_tuples_inserted(oid) AS inserted,
		CASE WHEN pg_relation_filenode(oid) <> file THEN CASE WHEN oid IN (
			SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock'
		) THEN pg_relation_filenode(oid)::bigint END END AS file
	FROM unnest($1::oid[], $2::oid[]) WITH ORDINALITY tables (oid, file, place) OFFSET 0
) counts WHERE deleted > 0 OR inserted > 0 OR file IS NOT NULL`

var errNotCounting = errors.New("track_counts is off, so Satchel cannot tell which rows the hub's triggers delete: " +
	"turn it on in postgresql.conf, or have a superuser run ALTER ROLE … SET track_counts = on for Satchel's role")

func (tx *transaction) WatchDeletes(c engine.Capture) (engine.DeleteWatch, error) {
	tx.watch = nil
	effects, err := tx.sideEffects()
	if err != nil {
		return nil, err
	}
	if !effects.exist() {
		return nil, nil
	}
	if !effects.TrackCounts {
		return nil, errNotCounting
	}
	tx.watch = &deleteWatch{tx: tx, effects: effects, capture: c, depth: len(tx.savepoints)}
	return tx.watch, nil
}

// beforeWrite queues the first sample, unless the write can only insert its own rows
// or change them.
func (w *deleteWatch) beforeWrite(s *writeShape) error {
	if w == nil {
		return nil
	}
	hasSideEffects := w.effects.appliesTo(s)
	w.tally.hasSideEffects = w.tally.hasSideEffects || hasSideEffects
	if !hasSideEffects && s.op != txfile.Delete {
		return nil
	}
	return w.start()
}

// beforeRun queues the first sample, since the user's SQL may do anything.
func (w *deleteWatch) beforeRun() error {
	if w == nil {
		return nil
	}
	w.tally.hasSideEffects = true
	return w.start()
}

// start queues the first sample, unless that has been done.
func (w *deleteWatch) start() error {
	if w.started {
		return nil
	}
	w.started = true
	w.last = nil
	return w.queueSample()
}

func (w *deleteWatch) queueSample() error {
	stmt := boundStatement{sql: sampleSQL, textual: true, receive: w.addSample}
	stmt.add(0, w.effects.oids)
	stmt.add(0, w.effects.files)
	stmt.add(0, []byte(w.tx.db.ownName(logSequence)))
	return w.tx.session.queueBound(stmt)
}

// addSample takes the rows of sampleSQL, and adds to the tally what has happened since the last sample.
func (w *deleteWatch) addSample(rows [][]any) {
	now := sample{}
	for _, row := range rows {
		if place := int(asInt(row[0])); place >= 0 {
			now[place] = rowCounts{deleted: int(asInt(row[1])), inserted: int(asInt(row[2])), file: asInt(row[3])}
		} else if w.tally.after == 0 {
			w.tally.after = asInt(row[3])
		}
	}
	before := w.last
	w.last = now
	if before == nil {
		return
	}
	tables := sample{}
	maps.Copy(tables, w.tally.tables) // a saved tally keeps its own
	for place, is := range now {
		was, sum := before[place], tables[place]
		if is.file != was.file { // the server has forgotten some of its counts
			sum.file = is.file
		}
		sum.deleted += max(is.deleted-was.deleted, 0)
		sum.inserted += max(is.inserted-was.inserted, 0)
		tables[place] = sum
	}
	w.tally.tables = tables
}

// updateTally brings the tally up to date.
func (w *deleteWatch) updateTally() error {
	if !w.started {
		return nil
	}
	if err := w.queueSample(); err != nil {
		return err
	}
	return w.tx.session.flush()
}

// beforeSavepoint saves the tally, for Undo to go back to.
func (w *deleteWatch) beforeSavepoint() error {
	if w == nil {
		return nil
	}
	if err := w.updateTally(); err != nil {
		return err
	}
	w.saved = append(w.saved, w.tally)
	return nil
}

// afterSavepoint follows the end of a savepoint, and returns the watch if that goes on.
func (w *deleteWatch) afterSavepoint(undone bool) *deleteWatch {
	if w == nil || len(w.tx.savepoints) < w.depth {
		return nil
	}
	last := len(w.saved) - 1
	if undone {
		w.tally = w.saved[last]
		w.started = false
	}
	w.saved = w.saved[:last]
	return w
}

func (w *deleteWatch) Unforeseen(foreseen map[string]int) ([]engine.Deleted, error) {
	if w.tx.watch != w {
		return nil, errors.New("the watch for deleted rows has ended")
	}
	if w.tally.hasSideEffects {
		if err := w.updateTally(); err != nil {
			return nil, err
		}
	}
	done := w.tally
	w.tally = tally{}
	w.started = false
	clear(w.saved)
	if !done.hasSideEffects {
		return nil, nil
	}
	return w.lostRows(done, foreseen)
}

// lostRows returns the result of Unforeseen for a tally.
func (w *deleteWatch) lostRows(done tally, foreseen map[string]int) ([]engine.Deleted, error) {
	byName := w.sumByName(done.tables)
	var lost []engine.Deleted
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sum := byName[name]
		unforeseen := sum.deleted - foreseen[name]
		truncated := sum.file != 0
		if unforeseen <= 0 && !truncated {
			continue
		}
		if c := w.findCaptured(name); c != nil {
			entries, err := w.tx.ownDeletes(*c, done.after)
			if err != nil {
				return nil, err
			}
			if len(entries) > foreseen[name] {
				lost = append(lost, engine.Deleted{Table: name, Entries: entries})
			}
			continue
		}
		if truncated {
			unforeseen = max(unforeseen, 1) // how many it had is not known
		}
		lost = append(lost, engine.Deleted{Table: name, Count: max(unforeseen-sum.inserted, 0)})
	}
	return lost, nil
}

// RunDeferred fires the user's triggers that would otherwise delete at the commit,
// unseen. They expect whole transactions, so it is only for the end of one. A
// refusal of theirs comes from the next call of Unforeseen.
func (w *deleteWatch) RunDeferred() error {
	var deferred []string
	for _, trigger := range w.effects.Deferrable {
		if trigger.Deferred || w.tx.mode.Has(engine.DeferForeignKeys) {
			deferred = append(deferred, trigger.Name)
		}
	}
	if len(deferred) == 0 {
		return nil
	}
	if err := w.beforeRun(); err != nil {
		return err
	}
	setConstraints := "SET CONSTRAINTS " + commas(deferred)
	w.tx.session.queue(setConstraints+" IMMEDIATE", setConstraints+" DEFERRED")
	return nil
}

// sumByName sums the counts of partitions, and those of a captured table's descendants.
func (w *deleteWatch) sumByName(tables sample) map[string]rowCounts {
	sums := map[string]rowCounts{}
	for place, c := range tables {
		t := w.effects.Tables[place]
		name := t.Name
		for _, ancestor := range t.Ancestors {
			if w.findCaptured(name) == nil && w.findCaptured(ancestor) != nil {
				name = ancestor
			}
		}
		sum := sums[name]
		sum.deleted += c.deleted
		sum.inserted += c.inserted
		sum.file = max(sum.file, c.file)
		sums[name] = sum
	}
	return sums
}

// findCaptured returns the captured table with that FullName, or nil.
func (w *deleteWatch) findCaptured(name string) *engine.Captured {
	for i, c := range w.capture.Tables {
		if c.Table.FullName() == name {
			return &w.capture.Tables[i]
		}
	}
	return nil
}

// ownDeletes returns the Deletes that this transaction has logged after a number of
// the log's sequence. They are the ones that it can see before they are committed.
func (tx *transaction) ownDeletes(c engine.Captured, after int64) (entries []engine.Entry, err error) {
	stmt := boundStatement{byIndex: true}
	// xmin has only the low half of a transaction's id.
	const ownDelete = `l.op = %d AND l.seq > %s
		AND txid_status(txid_current() + ((l.xmin::text::bigint - txid_current()) << 32 >> 32)) = 'in progress'`
	placeholder := stmt.addBinary(after)
	test := fmt.Sprintf(ownDelete, txfile.Delete, placeholder)
	err = tx.readLog(c, stmt, test, func(e engine.Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}
