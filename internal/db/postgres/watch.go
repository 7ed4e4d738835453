package postgres

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// watch learns what writes delete from the server's counts of the rows that this
// session has deleted and inserted, which need no right to any table. Those only
// ever grow within a transaction, even through a rollback to a savepoint, so the
// watch goes by the difference between two samples.
type watch struct {
	tx      *transaction
	reach   *reach
	capture engine.Capture
	// depth is how many savepoints were open when it began.
	depth int

	// started is set once a first sample is queued, and last is the latest one.
	started bool
	last    sample
	// tally is what has happened up to that sample, and saved what had when each
	// savepoint began that is still open.
	tally tally
	saved []tally
}

// sample has the counts of the tables that have any, by their places in reach.Tables.
type sample map[int]counts

type counts struct {
	deleted, inserted int
	// file is set where this transaction may have truncated the table, which counts as no delete.
	file int64
}

// tally is what writes have done since the last report.
type tally struct {
	tables sample
	// after is a number of the log's sequence from before those writes, or 0.
	after int64
	// further is set if any of them may have done more than Describe shows.
	further bool
}

// sampleSQL takes the tables' OIDs and files. Its first row has a new number of the log's sequence.
const sampleSQL = `
SELECT -1::bigint, 0::bigint, 0::bigint, nextval($3::regclass)
UNION ALL
SELECT * FROM (
	SELECT place - 1, pg_stat_get_xact_tuples_deleted(oid) AS deleted, pg_stat_get_xact_tuples_inserted(oid) AS inserted,
		CASE WHEN pg_relation_filenode(oid) <> file THEN CASE WHEN oid IN (
			SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock'
		) THEN pg_relation_filenode(oid)::bigint END END AS file
	FROM unnest($1::oid[], $2::oid[]) WITH ORDINALITY tables (oid, file, place) OFFSET 0
) counts WHERE deleted > 0 OR inserted > 0 OR file IS NOT NULL`

var errNotCounting = errors.New("track_counts is off, so Satchel cannot tell which rows the hub's triggers delete: " +
	"turn it on in postgresql.conf, or have a superuser run ALTER ROLE … SET track_counts = on for Satchel's role")

func (tx *transaction) WatchDeletes(c engine.Capture) (engine.DeleteWatch, error) {
	tx.watch = nil
	r, err := tx.reach()
	if err != nil || len(r.Tables) == 0 {
		return nil, err
	}
	if !r.Counting {
		return nil, errNotCounting
	}
	tx.watch = &watch{tx: tx, reach: r, capture: c, depth: len(tx.savepoints)}
	return tx.watch, nil
}

// beforeWrite queues the first sample, unless the write can only insert its own rows
// or change them. A nil watch does nothing.
func (w *watch) beforeWrite(s *shape) error {
	if w == nil {
		return nil
	}
	further := w.reach.goesFurther(s)
	w.tally.further = w.tally.further || further
	if !further && s.op != txfile.Delete {
		return nil
	}
	return w.start()
}

// beforeRun queues the first sample, since the user's SQL may do anything.
func (w *watch) beforeRun() error {
	if w == nil {
		return nil
	}
	w.tally.further = true
	return w.start()
}

func (w *watch) start() error {
	if w.started {
		return nil
	}
	w.started, w.last = true, nil
	return w.queueSample()
}

func (w *watch) queueSample() error {
	r := request{sql: sampleSQL, textual: true, receive: w.receive}
	r.add(0, w.reach.oids)
	r.add(0, w.reach.files)
	r.add(0, []byte(w.tx.db.own(logSequence)))
	prepared, err := w.tx.reuse(&r)
	if err != nil {
		return err
	}
	r.prepared = prepared
	w.tx.queued = append(w.tx.queued, r)
	return nil
}

// receive adds to the tally what has happened since the last sample.
func (w *watch) receive(rows [][]any) {
	now := sample{}
	for _, row := range rows {
		if place := int(integer(row[0])); place >= 0 {
			now[place] = counts{int(integer(row[1])), int(integer(row[2])), integer(row[3])}
		} else if w.tally.after == 0 {
			w.tally.after = integer(row[3])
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

// update brings the tally up to date.
func (w *watch) update() error {
	if !w.started {
		return nil
	}
	if err := w.queueSample(); err != nil {
		return err
	}
	return w.tx.flush()
}

// beforeSavepoint saves the tally, for Undo to go back to.
func (w *watch) beforeSavepoint() error {
	if w == nil {
		return nil
	}
	if err := w.update(); err != nil {
		return err
	}
	w.saved = append(w.saved, w.tally)
	return nil
}

// afterSavepoint follows the end of one, and returns the watch if it goes on.
func (w *watch) afterSavepoint(undone bool) *watch {
	if w == nil || len(w.tx.savepoints) < w.depth {
		return nil
	}
	last := len(w.saved) - 1
	if undone {
		w.tally, w.started = w.saved[last], false
	}
	w.saved = w.saved[:last]
	return w
}

func (w *watch) Unforeseen(foreseen map[string]int) ([]engine.Deleted, error) {
	if w.tx.watch != w {
		return nil, errors.New("the watch for deleted rows has ended")
	}
	if w.tally.further {
		if err := w.update(); err != nil {
			return nil, err
		}
	}
	done := w.tally
	w.tally, w.started = tally{}, false
	clear(w.saved)
	if !done.further {
		return nil, nil
	}
	byName := w.byName(done.tables)
	var lost []engine.Deleted
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sum := byName[name]
		beyond, truncated := sum.deleted-foreseen[name], sum.file != 0
		if beyond <= 0 && !truncated {
			continue
		}
		if c := w.captured(name); c != nil {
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
			beyond = max(beyond, 1) // how many it had is not known
		}
		lost = append(lost, engine.Deleted{Table: name, Count: max(beyond-sum.inserted, 0)})
	}
	return lost, nil
}

// RunDeferred fires the user's triggers that would otherwise delete at the commit,
// unseen. They expect whole transactions, so it is only for the end of one. A
// refusal of theirs comes from the next call of Unforeseen.
func (w *watch) RunDeferred() error {
	var deferred []string
	for _, trigger := range w.reach.Deferrable {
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
	w.tx.queue("SET CONSTRAINTS "+commas(deferred)+" IMMEDIATE", "SET CONSTRAINTS "+commas(deferred)+" DEFERRED")
	return nil
}

// byName sums the counts of partitions, and those of a captured table's heirs.
func (w *watch) byName(tables sample) map[string]counts {
	sums := map[string]counts{}
	for place, c := range tables {
		t := w.reach.Tables[place]
		name := t.Name
		for _, elder := range t.Elders {
			if w.captured(name) == nil && w.captured(elder) != nil {
				name = elder
			}
		}
		sum := sums[name]
		sums[name] = counts{sum.deleted + c.deleted, sum.inserted + c.inserted, max(sum.file, c.file)}
	}
	return sums
}

func (w *watch) captured(name string) *engine.Captured {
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
	r := request{byIndex: true}
	// xmin has only the low half of a transaction's id.
	test := fmt.Sprintf(`l.op = %d AND l.seq > %s
		AND txid_status(txid_current() + ((l.xmin::text::bigint - txid_current()) << 32 >> 32)) = 'in progress'`,
		txfile.Delete, r.addBinary(after))
	err = tx.readLog(c, r, test, func(e engine.Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}
