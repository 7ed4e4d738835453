package office_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/txfile"
)

const vetSchema = `
CREATE TABLE duty (vet TEXT NOT NULL, region INTEGER NOT NULL, PRIMARY KEY (vet, region));
CREATE TABLE address (id INTEGER PRIMARY KEY, street TEXT);
CREATE TABLE farm (id INTEGER PRIMARY KEY, region INTEGER, kind TEXT, closed INTEGER,
  address_id INTEGER REFERENCES address (id));
CREATE TABLE visit (id INTEGER PRIMARY KEY, farm_id INTEGER REFERENCES farm (id));
CREATE TABLE notice (id INTEGER PRIMARY KEY, shown INTEGER);
CREATE TABLE drug (id INTEGER PRIMARY KEY);
INSERT INTO duty VALUES ('a', 1), ('b', 2);
INSERT INTO address VALUES (1, 'High Street'), (2, 'Mill Lane');
INSERT INTO farm VALUES (1, 1, 'dairy', 0, 1), (2, 2, 'sheep', 0, 2);
INSERT INTO visit VALUES (1, 1)`

const everyKindOfRule = `
lists:
  duties: SELECT vet, region FROM duty
tables:
  farm:
    send: [{list: duties, by: region, where: closed = 0}, {param: kind, by: kind}]
  visit: {send: {follow: farm}}
  address: {send: {referenced_by: farm}}
  notice: {send: {where: shown = 1}}
  drug: {send: all}
  tally:
    query: SELECT farm_id AS id, count(*) AS visits FROM visit GROUP BY farm_id
    key: id
    send: {follow: farm, by: id}
`

// moveFarms makes one change, at the hub or at a node, that may change who holds a row.
func moveFarms(f *fleettest.Fleet, random *rand.Rand) {
	one, other, vet := 1+random.IntN(2), 1+random.IntN(2), f.Names[random.IntN(len(f.Names))]
	kind := []string{"dairy", "sheep", "pigs"}[random.IntN(3)]
	changes := []string{
		fmt.Sprintf("UPDATE farm SET region = %d WHERE id = %d", other, one),
		fmt.Sprintf("UPDATE farm SET closed = 1 - closed WHERE id = %d", one),
		fmt.Sprintf("UPDATE farm SET address_id = %d, kind = '%s' WHERE id = %d", other, kind, one),
		fmt.Sprintf("INSERT INTO duty VALUES ('%s', %d) ON CONFLICT DO NOTHING", vet, one),
		fmt.Sprintf("DELETE FROM duty WHERE vet = '%s'", vet),
		fmt.Sprintf("INSERT INTO visit VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET farm_id = %[2]d", one, other),
		fmt.Sprintf("INSERT INTO notice VALUES (%d, 1) ON CONFLICT (id) DO UPDATE SET shown = 1 - notice.shown", one),
		fmt.Sprintf("INSERT INTO drug VALUES (%d) ON CONFLICT DO NOTHING", one),
		fmt.Sprintf("DELETE FROM %s WHERE id = %d", []string{"visit", "notice", "drug"}[random.IntN(3)], one),
	}
	switch pick := random.IntN(len(changes) + 2); pick {
	case len(changes):
		f.Must(f.Hub.Nodes.SetParams(f.T.Context(), vet, office.Params{"kind": {kind}}))
	case len(changes) + 1:
		f.Node(vet).Write("INSERT OR IGNORE INTO drug VALUES (2)")
		f.Sync(vet)
	default:
		f.HQ.Write(changes[pick])
	}
}

func TestHoldersAtEarlierCyclesAreThoseThatHadTheRow(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		type question struct {
			cycle txfile.Cycle
			table string
			id    int
		}
		f, random := fleettest.New(t, engine, vetSchema, everyKindOfRule), rand.New(rand.NewPCG(1, 2))
		f.Add("a")
		f.Add("b", "kind=dairy")
		had := map[question][]string{}
		for round := range 14 {
			switch round {
			case 4:
				f.Add("c", "kind=sheep")
			case 7:
				f.Setup(strings.NewReplacer(", where: closed = 0", "", "shown = 1", "shown = 0").
					Replace(everyKindOfRule))
			case 10:
				f.Sync("a") // it confirms what it has
				f.Cycle()
				f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
				f.Names = f.Names[1:]
			}
			for range 3 {
				moveFarms(f, random)
			}
			cycle := f.Cycle().Number
			f.Sync()
			for _, table := range []string{"farm", "visit", "address", "notice", "drug", "tally"} {
				for _, id := range []int{1, 2} {
					had[question{cycle, table, id}] = slices.DeleteFunc(slices.Clone(f.Names), func(name string) bool {
						return f.Node(name).Text(fmt.Sprintf("SELECT count(*) FROM %s WHERE id = %d", table, id)) == "0"
					})
				}
			}
		}
		f.Settle(1)
		for q, want := range had {
			if q.cycle == 0 {
				continue // nothing had changed
			}
			got, err := f.Hub.Routing.Holders(t.Context(), q.cycle, q.table, q.id)
			f.Must(err)
			if !slices.Equal(got.Holders, want) || len(got.Awaited)+len(got.Leaving) > 0 {
				t.Errorf("%+v: the hub says %+v, and %v had it", q, got, want)
			}
		}
		_, err := f.Hub.Routing.Holders(t.Context(), 999, "farm", 1)
		expectError(f, err, "no record of cycle 999")
	})
}

func TestAKeyIsFoundAsItIsPrinted(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		blob, literal := "BLOB", "x'00ff'"
		if engine == fleettest.Postgres {
			blob, literal = "bytea", `'\x00ff'`
		}
		f := fleettest.New(t, engine,
			`CREATE TABLE photo (id `+blob+` PRIMARY KEY); INSERT INTO photo VALUES (`+literal+`);
			CREATE TABLE bin (aisle INTEGER, label TEXT, PRIMARY KEY (aisle, label));
			INSERT INTO bin VALUES (7, 'a'), (7, 'b,c'), (8, 'it''s')`,
			"tables: {photo: {send: all}, bin: {send: all}}")
		for _, c := range [][3]string{
			{"photo", "x'00ff'", "x'00ff'"}, {"photo", "X'00FF'", "x'00ff'"},
			{"bin", "7,a", "7,a"}, {"bin", "7, a", "7,a"}, {"bin", "(7, 'a')", "7,a"},
			{"bin", "7,b,c", "7,b,c"}, {"bin", "(7, 'b,c')", "7,b,c"}, {"bin", "(8, 'it''s')", "8,it's"},
		} {
			found, err := f.Hub.Routing.Explain(t.Context(), c[0], c[1])
			if err != nil || found.Key != c[2] {
				t.Errorf("%s finds %s (%v), want %s", c[1], found.Key, err, c[2])
			}
		}
		_, err := f.Hub.Routing.Explain(t.Context(), "bin", "7")
		expectError(f, err, "give one value for each")
		_, err = f.Hub.Routing.Explain(t.Context(), "bin", "7,z")
		expectError(f, err, "has no row")
	})
}
