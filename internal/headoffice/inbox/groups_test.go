package inbox

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// transactions returns a transaction for each count, with that many inserts of a text of that size.
func transactions(size int, counts ...int) (changes []txfile.Change) {
	text := strings.Repeat("x", size)
	for _, count := range counts {
		changes = append(changes, txfile.Change{Op: txfile.Begin, Tx: &txfile.Tx{}})
		for key := range int64(count) {
			insert := txfile.Change{Op: txfile.Insert, Table: 1, Key: []any{key}}
			insert.Columns = []txfile.ColumnID{1}
			insert.New = []any{text}
			changes = append(changes, insert)
		}
	}
	return changes
}

// describe returns how many inserts a transaction has, with a star if they are not in memory.
// It fails unless they are whole and in order.
func describe(t *testing.T, tx *apply.Transaction) string {
	t.Helper()
	changes := changesInMemory([][]txfile.Change{tx.Memory})
	mark := ""
	if tx.Stream != nil {
		changes = tx.Stream
		mark = "*"
	}
	count := 0
	err := txfile.Each(changes, func(c txfile.Change) error {
		if c.Key[0] != int64(count) {
			return fmt.Errorf("change %d has the key %v", count, c.Key[0])
		}
		count++
		return nil
	})
	if err != nil || count != tx.Count {
		t.Fatalf("%d of %d changes were read: %v", count, tx.Count, err)
	}
	return fmt.Sprint(count, mark)
}

func TestGroupsHoldWholeTransactions(t *testing.T) {
	for name, c := range map[string]struct {
		changes []txfile.Change
		want    string
	}{
		"none":           {nil, "[[]]"},
		"small":          {transactions(1, 1, 0, 200), "[[1 0 200]]"},
		"many changes":   {transactions(1, 1000, 1000, 3), "[[1000 1000] [3]]"},
		"many bytes":     {transactions(1<<20, 5, 1), "[[5] [1]]"},
		"too many bytes": {transactions(1<<20, 1, 9, 1), "[[1 9*] [1]]"},
	} {
		var groups [][]string
		for group, err := range groupTransactions(changesInMemory([][]txfile.Change{c.changes})) {
			if err != nil {
				t.Fatal(name, err)
			}
			var described []string
			for _, tx := range group {
				described = append(described, describe(t, tx))
			}
			groups = append(groups, described)
		}
		if got := fmt.Sprint(groups); got != c.want {
			t.Errorf("%s: the groups are %s, want %s", name, got, c.want)
		}
	}
}

func TestBodyChecker(t *testing.T) {
	for name, c := range map[string]struct {
		changes []txfile.Change
		want    error
	}{
		"each transaction within the limit": {transactions(1000, 3, 3, 3), nil},
		"a transaction over the limit":      {transactions(1000, 1, 5), protocol.ErrOverLimit},
		"a change outside any transaction":  {transactions(1, 1)[1:], txfile.ErrDamaged},
	} {
		checker := bodyChecker{maxTransaction: 5000}
		if err := checker.check(c.changes); !errors.Is(err, c.want) {
			t.Errorf("%s: the error is %v, want %v", name, err, c.want)
		}
	}
}
