package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestPostgresOpenInsertOfAChildDelaysOnlyItsParentsDelete(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres,
		strings.Replace(bins, "DEFERRABLE INITIALLY DEFERRED", "ON DELETE CASCADE", 1), binRules)
	a := f.Add("a")
	application := session(t, f)
	application("BEGIN; INSERT INTO pick VALUES ('p', 1)")
	a.Write("UPDATE bin SET count = 5 WHERE id = 1")
	f.Settle(1)
	f.HQ.Expect("SELECT count FROM bin WHERE id = 1", "5")

	a.Write("DELETE FROM bin WHERE id = 1")
	f.Settle(1)
	expectStalled(f, "a", "has locked a row or table that it needs, in bin")
	application("COMMIT")
	f.Settle(1)
	f.Expect("a open conflict")
	f.HQ.Expect("SELECT id FROM pick", "p")
}
