package nodedb

import (
	"math/rand/v2"

	"github.com/mattn/go-sqlite3"
)

// markTrigger puts the mark of the coming commit in place of a log row's total.
// Every row has it, so none that a savepoint takes back is missed.
const markTrigger = `CREATE TEMP TRIGGER IF NOT EXISTS satchel_mark AFTER INSERT ON main.satchel_log BEGIN
UPDATE satchel_log SET total = satchel_mark() WHERE id = new.id;
END`

// MarkCommits makes Cut end a transaction at each commit of an application's
// connection, and nowhere within one. It takes the connection's commit hook.
//
// A change of PRAGMA temp_store stops the marks. renew starts them again; it is
// cheap, and must be called only between transactions.
func MarkCommits(conn *sqlite3.SQLiteConn) (renew func() error, err error) {
	// A mark is negative, which no total is.
	mark := ^rand.Int64()
	conn.RegisterCommitHook(func() int {
		mark = ^rand.Int64()
		return 0
	})
	if err := conn.RegisterFunc("satchel_mark", func() int64 { return mark }, false); err != nil {
		return nil, err
	}
	renew = func() error {
		_, err := conn.Exec(markTrigger, nil)
		return err
	}
	if err := renew(); err != nil {
		return nil, err
	}
	return renew, nil
}

// isCommitBetween reports whether a commit certainly lies between two rows of the log,
// given their totals, and whether the second comes from satchel_begin.
func isCommitBetween(before, total int64, begins bool) bool {
	if before < 0 || total < 0 {
		return total != before
	}
	return begins || total <= before
}
