package office_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// Every table but visit has the columns k, u and v, so that one statement fits all.
const mixedTables = `
CREATE TABLE numbered (k INTEGER PRIMARY KEY, u TEXT UNIQUE, v);
CREATE TABLE named (k TEXT COLLATE NOCASE PRIMARY KEY NOT NULL, u TEXT, v REAL);
CREATE TABLE paired (k INTEGER, u TEXT, v NUMERIC, twice AS (k * 2), PRIMARY KEY (k, u)) WITHOUT ROWID;
CREATE TABLE visit (id INTEGER PRIMARY KEY, note TEXT); INSERT INTO visit VALUES (1, '')`

func mixedStatement(random *rand.Rand) string {
	choices := map[string][]string{
		"$t": {"numbered", "named", "paired"}, "$k": {"1", "2", "3", "70"}, "$u": {"'a'", "'A'", "'b'", "'c'"},
		"$v": {"1", "2.5", "'7'", "'x'", "x'78'", "NULL", "hex(zeroblob(50))"},
		"$any": {
			"REPLACE INTO $t (k, u, v) VALUES ($k, $u, $v)", "INSERT OR IGNORE INTO $t (k, u, v) VALUES ($k, $u, $v)",
			"UPDATE $t SET v = $v WHERE k = $k", "UPDATE OR IGNORE $t SET k = $k, u = $u WHERE k = $k",
			"DELETE FROM $t WHERE k = $k",
		},
	}
	sql := "$any"
	for mixedChoice.MatchString(sql) {
		sql = mixedChoice.ReplaceAllStringFunc(sql, func(name string) string {
			return choices[name][random.IntN(len(choices[name]))]
		})
	}
	return sql
}

var mixedChoice = regexp.MustCompile(`\$\w+`)

// Whatever logged work and cycles came before, a look for unlogged writes finds none if
// there were none, and otherwise exactly those that give the hub the node's tables.
func TestUnloggedWritesAreFoundExactly(t *testing.T) {
	const dump = `SELECT 1, k, u, quote(v) FROM numbered UNION ALL SELECT 2, k, u, quote(v) FROM named
		UNION ALL SELECT 3, k, u, quote(v) FROM paired ORDER BY 1, 2, 3`
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			work := func(db *fleettest.DB, count int) {
				statements := make([]string, count)
				for i := range statements {
					statements[i] = mixedStatement(random)
				}
				t.Log(statements)
				db.Write(statements...)
			}
			f := fleettest.New(t, fleettest.SQLite, mixedTables,
				"tables: {numbered: {send: all}, named: {send: all}, paired: {send: all}, visit: {send: all}}")
			work(f.HQ, 15)
			a := f.Add("a")
			work(f.HQ, 10)
			f.Settle(1)
			for range 2 {
				work(a, 8)
				a.Script("VACUUM")
				redoAtNode(f)
			}
			work(a, 8)
			for _, table := range []string{"numbered", "named", "paired"} {
				dropCapture(f, a, table)
			}
			f.Sync()
			if warnings := f.Warnings(); len(warnings) > 0 {
				t.Fatalf("warnings: %q", warnings)
			}
			for _, table := range []string{"named", "paired"} {
				dropCapture(f, a, table)
			}
			for count := 0; count < 8; {
				if sql := mixedStatement(random); !strings.Contains(sql, "numbered") {
					t.Log(sql)
					a.Write(sql)
					count++
				}
			}
			want := a.Lines(dump)
			f.Settle(1)
			a.Expect(dump, f.HQ.Lines(dump)...)
			for _, r := range f.Rejects() {
				if r.Cause != rejects.CauseDiffered {
					t.Fatalf("%+v", r)
				}
				mustRetry(f, r, asItIs)
			}
			f.Settle(1)
			a.Expect(dump, want...)
		})
	}
}

func TestALapseIsKeptOnceWhereverASyncIsCutOff(t *testing.T) {
	for _, point := range []string{
		"node cut:before", "node cut:after", "node apply:before", "node apply:after",
	} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			f, a := newHives(t, fleettest.SQLite)
			f.HQ.Write("UPDATE hive SET queen = 'theirs'")
			f.Cycle()
			n := f.Open("a")
			box, err := mailbox.Folder(f.Mailbox())
			f.Must(err)
			_, err = n.Comms(t.Context(), comms.ViaMailbox(box), nil)
			f.Must(err)
			a.Script(sameHives)
			a.Write("UPDATE hive SET queen = 'unlogged' WHERE id = 2")
			cutOff := errors.New("cut off")
			ctx := fault.With(t.Context(), func(at string) error {
				if at == point {
					return cutOff
				}
				return nil
			})
			err = func() error {
				if _, err := n.PreComms(ctx); err != nil {
					return err
				}
				_, err := n.PostComms(ctx)
				return err
			}()
			f.Must(n.Close())
			if !errors.Is(err, cutOff) {
				t.Fatal(err)
			}
			f.Settle(1)
			expectWritten(f, f.Expect("a open conflict")[0], "update hive 2 queen=unlogged")
			hivesConverged(f)
		})
	}
}
