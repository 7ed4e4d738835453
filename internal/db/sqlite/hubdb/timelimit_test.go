package hubdb_test

import (
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// It changes the bound, so it is not a parallel test.
func TestSQLThatRunsWithoutEndIsAReject(t *testing.T) {
	defer func(was time.Duration) { *hubdb.LongestStatement = was }(*hubdb.LongestStatement)
	*hubdb.LongestStatement = 200 * time.Millisecond
	const endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
	f := fleettest.New(t, fleettest.SQLite, `CREATE TABLE note (id INTEGER PRIMARY KEY, body TEXT);
		CREATE TRIGGER spin AFTER INSERT ON note WHEN new.body = 'spin' BEGIN `+endless+`; END`,
		"tables: {note: {send: all}}\nrequests: {spin: {allow: all, sql: '"+endless+"'}}")
	a := f.Add("a")
	for _, sql := range []string{
		"INSERT INTO note VALUES (1, 'before')", "INSERT INTO note VALUES (2, 'spin')",
		"INSERT INTO satchel_requests (name) VALUES ('spin')", "INSERT INTO note VALUES (3, 'after')",
	} {
		a.Write(sql)
		f.Sync()
	}
	f.Settle(1)
	for _, r := range f.Expect("a open constraint", "a open request") {
		if !strings.Contains(r.Detail, "stopped after") {
			t.Errorf("the detail is %q", r.Detail)
		}
	}
	f.HQ.Expect("SELECT body FROM note ORDER BY id", "before", "after")
}
