package hubdb

import (
	"errors"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
)

func TestALongResultIsReadAheadOfItsCaller(t *testing.T) {
	// Every thousandth row is too large to be read ahead of, and the last has malformed JSON.
	const rows = 3000
	h := newHub(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, body, doc);
		WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
		INSERT INTO t SELECT i, zeroblob(iif(i % 1000 = 7, 600000, 1)), iif(i = 3000, '{', '1') FROM n`)
	all := engine.Selection{Table: h.Captured(1, "t").Table, Columns: []int{0, 1}}
	tx, err := h.DB.Begin(t.Context(), engine.Read)
	must(t, err)
	defer tx.Rollback()
	count := func(s engine.Selection, during func(id int64) error) (last int64, err error) {
		err = tx.Select(s, func(row []any) error {
			last++
			if row[0] != last {
				t.Fatalf("row %d has the key %v", last, row[0])
			}
			return during(last)
		})
		return last, err
	}
	goOn := func(int64) error { return nil }

	read, err := count(all, func(id int64) error {
		if id%700 != 0 {
			return nil
		}
		nested, err := count(all, goOn)
		if nested != rows {
			t.Errorf("a read within a read gives %d rows", nested)
		}
		return err
	})
	if read != rows || err != nil {
		t.Errorf("got %d rows and %v", read, err)
	}

	errEnough := errors.New("enough")
	if read, err := count(all, func(int64) error { return errEnough }); read != 1 || !errors.Is(err, errEnough) {
		t.Errorf("a read that is stopped gives %d rows and %v", read, err)
	}

	failing := all
	failing.Expressions = []string{"json(doc)"}
	read, err = count(failing, goOn)
	if _, failed := errors.AsType[*engine.ExpressionError](err); read != rows-1 || !failed {
		t.Errorf("a read that fails gives %d rows and %v", read, err)
	}
}
