package nodedb

import (
	"errors"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/value"
)

// exec runs one statement that gives no rows.
func (d *DB) exec(sql string, args ...any) error {
	_, err := d.conn.Exec(sql, args...)
	return err
}

// exists reports whether a query gives a row.
func (d *DB) exists(sql string, args ...any) (bool, error) {
	row, err := d.conn.Row(sql, args...)
	return row != nil, err
}

// A batch of scanInBatches ends at either of these limits.
const (
	maxBatchRows  = 512
	maxBatchBytes = 1 << 20
)

// errLimitReached stops a query whose caller has read enough.
var errLimitReached = errors.New("the batch is full")

// scanInBatches calls each with the rows of a query that is ordered by its first column, an id. The
// query must go on after the id in its first parameter. No statement is open while each runs, so
// each may alter the schema or roll back to a savepoint.
func (d *DB) scanInBatches(sql string, each func(row []any) error, after int64, args ...any) error {
	return d.scanCompleted(sql, nil, each, after, args...)
}

// scanCompleted is scanInBatches, but first gives each row to complete, while the query's snapshot lasts.
func (d *DB) scanCompleted(sql string, complete, each func(row []any) error, after int64, args ...any) error {
	args = append([]any{after}, args...)
	for {
		batch, more, err := d.readCompletedBatch(sql, complete, args)
		if err != nil {
			return err
		}
		for _, row := range batch {
			args[0] = row[0]
			if err := each(row); err != nil {
				return err
			}
		}
		if !more {
			return nil
		}
	}
}

// readBatch returns the first rows of a query, and whether more may follow.
func (d *DB) readBatch(sql string, args []any) (batch [][]any, more bool, err error) {
	return d.readCompletedBatch(sql, nil, args)
}

// readCompletedBatch is readBatch, and gives each row to complete unless that is nil.
func (d *DB) readCompletedBatch(sql string, complete func(row []any) error, args []any,
) (batch [][]any, more bool, err error) {
	size := 0
	err = d.conn.Query(sql, func(row []any) error {
		if complete != nil {
			if err := complete(row); err != nil {
				return err
			}
		}
		batch = append(batch, row)
		size += value.Size(row)
		if size >= maxBatchBytes || len(batch) == maxBatchRows {
			return errLimitReached
		}
		return nil
	}, args...)
	if errors.Is(err, errLimitReached) {
		return batch, true, nil
	}
	return batch, false, err
}

// text returns v if it is text, and otherwise "".
func text(v any) string {
	s, _ := v.(string)
	return s
}

// integer returns v if it is an integer, and otherwise 0.
func integer(v any) int64 {
	n, _ := v.(int64)
	return n
}

// quoteList quotes each name, puts a suffix after it, and joins them.
func quoteList(names []string, suffix, separator string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = sqlite.Quote(name) + suffix
	}
	return strings.Join(parts, separator)
}

// placeholders returns the parameters for a row of n values, of which there is at least one.
func placeholders(n int) string { return "(?" + strings.Repeat(", ?", n-1) + ")" }
