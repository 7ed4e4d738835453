package office_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestOneTransactionsResultsAreBounded(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, "CREATE TABLE note (id INTEGER PRIMARY KEY)",
		"requests: {ask: {allow: all, sql: SELECT hex(zeroblob(4000000)) AS n}}")
	f.Add("a").Write(slices.Repeat([]string{"INSERT INTO satchel_requests (name) VALUES ('ask')"}, 9)...)
	f.Settle(1)
	if reject := f.Expect("a open request")[0]; !strings.Contains(reject.Message, "over 64 MiB together") {
		t.Errorf("the message is %q", reject.Message)
	}
}
