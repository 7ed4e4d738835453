package office_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// recipe returns the blocks of YAML under a heading of the manual's page on branches.
func recipe(t *testing.T, heading string) (blocks []string) {
	t.Helper()
	page, err := os.ReadFile("../../../docs/branches.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, rest := range strings.Split(section, "```yaml\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		blocks = append(blocks, block)
	}
	return blocks
}

func TestRecipeForAPartner(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		rules := recipe(t, "A partner's branch")
		f := fleettest.New(t, engine, `CREATE TABLE parcel (id INTEGER PRIMARY KEY, carrier TEXT, postcode TEXT,
			state TEXT, fee INTEGER, margin INTEGER);
			INSERT INTO parcel VALUES (1, 'swift', 'N1', 'new', 5, 2), (2, 'swift', 'S1', 'new', 5, 2),
				(3, 'rival', 'N1', 'new', 6, 1)`, rules[0])
		rival := f.Branch("rival", "")
		rivalVan := rival.Add("van1")
		swift := f.Branch("swift", "")
		swift.HQ.Write("CREATE TABLE round (van TEXT, postcode TEXT)", "INSERT INTO round VALUES ('van1', 'N1')")
		swift.Setup(rules[1])
		van := swift.Add("van1")
		f.Must(swift.Hub.Accounts.Add(t.Context(), "sam", office.RoleAdmin, ""))
		if operators, err := f.Hub.Accounts.List(t.Context()); err != nil || len(operators) > 0 {
			t.Errorf("head office has the operators %v (%v)", operators, err)
		}
		van.Expect("SELECT * FROM parcel", "1|swift|N1|new")

		van.Write("UPDATE parcel SET state = 'delivered'")
		rivalVan.Write("UPDATE parcel SET state = 'loaded'")
		swift.HQ.Write("INSERT INTO parcel VALUES (3, 'swift', 'N1', 'stolen', 0)")
		f.SettleTree()
		f.HQ.Expect("SELECT carrier, state FROM parcel ORDER BY id", "swift|delivered", "swift|new", "rival|loaded")
		f.Expect("swift open denied")

		// A node of the same name as the rival's is still the partner's own.
		f.HQ.Write("UPDATE parcel SET state = 'recalled' WHERE id = 1")
		van.Write("UPDATE parcel SET state = 'lost' WHERE id = 1")
		f.SettleTree()
		if origin := f.Expect("swift open denied", "swift open conflict")[1].Origin; origin != "swift/van1" {
			t.Errorf("the reject has the origin %q", origin)
		}
		rivalVan.Expect("SELECT count(*) FROM satchel_rejects", "0")

		swift.Load(strings.Replace(rules[1], "omit: [fee]", "accept: all", 1))
		_, err := swift.Hub.Setup(t.Context(), office.SetupOptions{})
		expectRefusal(t, err, "passes on no more than it has")
	})
}

func TestRecipeForOwningRowsByTurns(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE ticket (id INTEGER PRIMARY KEY, queue TEXT, answer TEXT);
			CREATE TABLE shift (site TEXT, queue TEXT, starts TIMESTAMPTZ, ends TIMESTAMPTZ);
			INSERT INTO ticket VALUES (1, 'support', NULL), (2, 'support', NULL), (3, 'support', NULL);
			INSERT INTO shift VALUES ('london', 'support', '2000-01-01', '2999-01-01')`,
			recipe(t, "Owning rows by turns")[0])
		london, sydney := f.Add("london"), f.Add("sydney")
		sydney.Write("UPDATE ticket SET answer = 'too early' WHERE id = 1")
		f.Sync("sydney")
		london.Write("UPDATE ticket SET answer = 'sent late' WHERE id = 2")

		turn := time.Now().Add(time.Second).UTC().Format("'2006-01-02 15:04:05+00'")
		f.Cycle()
		f.HQ.Write("UPDATE shift SET ends = "+turn,
			"INSERT INTO shift VALUES ('sydney', 'support', "+turn+", '2999-01-01')")
		f.Cycle()
		f.Await("the turn", func() bool {
			return f.HQ.Text("SELECT site FROM shift WHERE ends <= CURRENT_TIMESTAMP") == "london"
		})
		f.Cycle()
		f.Settle(1)
		london.Write("UPDATE ticket SET answer = 'too late' WHERE id = 1")
		sydney.Write("UPDATE ticket SET answer = 'in turn' WHERE id = 3")
		f.Settle(1)
		f.Expect("sydney open denied", "london open denied")
		london.Expect("SELECT id, answer FROM ticket WHERE answer IS NOT NULL ORDER BY id", "2|sent late", "3|in turn")
	})
}
