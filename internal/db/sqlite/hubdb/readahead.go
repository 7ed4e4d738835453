package hubdb

import (
	"errors"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

// A transaction that only reads fetches a long result in batches, in a second goroutine, while its caller works on the
// batch before. The connection still has one user at a time: that goroutine stands still between two batches, and
// transaction.usable waits until it does.

const (
	// readAheadFrom is the fewest values sought whose rows are worth a goroutine.
	readAheadFrom = 512
	// A batch ends with batchRows rows, or with the row that brings it to batchBytes bytes.
	batchRows  = 512
	batchBytes = 256 << 10
)

var errNotWanted = errors.New("no more rows are wanted")

type rowBatch struct {
	rows [][]any
	size int
	// isLast is set once the query has ended, with err.
	isLast bool
	err    error
}

// fetcher runs a query in a goroutine, a batch at a time.
type fetcher struct {
	batches chan rowBatch
	// proceed tells the goroutine, after each batch but the last, whether to fetch another.
	proceed chan bool
	// running is set while a batch is being fetched. Otherwise batch is the latest.
	running bool
	batch   rowBatch
}

// readAhead gives the rows of a query to each. The query must use nothing of the transaction but its connection.
func (tx *transaction) readAhead(query func(engine.Each) error, each engine.Each) error {
	if tx.writing {
		return query(each)
	}
	f := &fetcher{batches: make(chan rowBatch, 1), proceed: make(chan bool, 1), running: true}
	go f.run(query)
	defer f.stop()
	for {
		f.wait()
		batch := f.batch
		overlaps := batch.size < 2*batchBytes // large values are not held twice
		if !batch.isLast && overlaps {
			tx.fetcher = f
			f.resume(true)
		}
		for _, row := range batch.rows {
			if err := each(row); err != nil {
				return err
			}
		}
		if batch.isLast {
			return batch.err
		}
		if err := tx.usable(); err != nil {
			return err
		}
		if !overlaps {
			f.resume(true)
		}
	}
}

// run is the fetcher's goroutine.
func (f *fetcher) run(query func(engine.Each) error) {
	var batch rowBatch
	err := query(func(row []any) error {
		batch.rows = append(batch.rows, row)
		batch.size += value.Size(row)
		if len(batch.rows) < batchRows && batch.size < batchBytes {
			return nil
		}
		f.batches <- batch
		batch = rowBatch{rows: make([][]any, 0, len(batch.rows))}
		if <-f.proceed {
			return nil
		}
		return errNotWanted
	})
	batch.isLast = true
	batch.err = err
	f.batches <- batch
}

// wait returns once the goroutine has left the connection alone. The fetcher may be nil.
func (f *fetcher) wait() {
	if f != nil && f.running {
		f.batch = <-f.batches
		f.running = false
	}
}

func (f *fetcher) resume(wantsMore bool) {
	f.batch = rowBatch{}
	f.running = true
	f.proceed <- wantsMore
}

// stop ends the query and the goroutine, unless they have ended.
func (f *fetcher) stop() {
	for f.wait(); !f.batch.isLast; f.wait() {
		f.resume(false)
	}
	f.batch = rowBatch{}
}
