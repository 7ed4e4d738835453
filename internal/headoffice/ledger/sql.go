package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
)

// partReader reads content that is stored in numbered rows, a row at a time.
type partReader struct {
	db    engine.Ledger
	sql   string
	owner any
	next  int
	rest  bytes.Reader
}

func (p *partReader) Read(buffer []byte) (int, error) {
	if p.rest.Len() == 0 {
		err := p.db.Query(p.sql, func(row []any) error {
			p.rest.Reset(row[0].([]byte))
			return nil
		}, p.owner, p.next)
		if err != nil {
			return 0, err
		}
		p.next++
	}
	return p.rest.Read(buffer)
}

func insertRows(db engine.Ledger, table string, columns []string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	return db.Insert(table, columns, rows)
}

// queryInt returns the one value of a query, or 0 for NULL or no row.
func queryInt(db engine.Ledger, sql string, args ...any) (n int64, err error) {
	err = db.Query(sql, func(row []any) error {
		n, _ = row[0].(int64)
		return nil
	}, args...)
	return n, err
}

// queryTexts returns the one text column of a query.
func queryTexts(db engine.Ledger, sql string, args ...any) (texts []string, err error) {
	err = db.Query(sql, func(row []any) error {
		texts = append(texts, row[0].(string))
		return nil
	}, args...)
	return texts, err
}

// queryAll decodes the JSON column that a query gives.
func queryAll[T any](db engine.Ledger, sql string, args ...any) (items []*T, err error) {
	err = db.Query(sql, func(row []any) error {
		items = append(items, new(T))
		return json.Unmarshal([]byte(row[0].(string)), items[len(items)-1])
	}, args...)
	return items, err
}

// queryFirst is queryAll for the first row. It returns nil if there is none.
func queryFirst[T any](db engine.Ledger, sql string, args ...any) (*T, error) {
	items, err := queryAll[T](db, sql, args...)
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, nil
	}
	return items[0], nil
}

// encode writes JSON, in which any text is fit for any engine.
func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // this package's types always marshal
	}
	return string(data)
}

// inChunks runs a statement whose %s stands for a list of the items.
func inChunks[T any](items []T, sql string, run func(sql string, args []any) error, before ...any) error {
	for len(items) > 0 {
		// A few sizes of list keep the number of statements small.
		size := 1
		for size < len(items) && size < 512 {
			size *= 8
		}
		args := append([]any{}, before...)
		for i := range size {
			args = append(args, items[min(i, len(items)-1)])
		}
		if err := run(fmt.Sprintf(sql, "?"+strings.Repeat(", ?", size-1)), args); err != nil {
			return err
		}
		items = items[min(size, len(items)):]
	}
	return nil
}

// execInChunks is inChunks for a statement that returns no rows.
func execInChunks[T any](db engine.Ledger, items []T, sql string, before ...any) error {
	return inChunks(items, sql, func(sql string, args []any) error { return db.ExecQueued(sql, args...) }, before...)
}

// boolToInt returns a boolean as the tables store it.
func boolToInt(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
