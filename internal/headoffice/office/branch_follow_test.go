package office_test

import (
	"context"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/ops/monitor"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// passDown brings a change of head office's to the branch's nodes, and returns the branch's cycle.
func passDown(shop *fleettest.Fleet) office.Cycle {
	shop.T.Helper()
	shop.Above.Cycle()
	shop.SyncUp()
	cycle := shop.Cycle()
	shop.Sync()
	return cycle
}

func brokenRules(shop *fleettest.Fleet) string {
	shop.T.Helper()
	report, err := monitor.Check(shop.T.Context(), shop.Hub, 0)
	shop.Must(err)
	var texts []string
	for _, c := range report.Conditions {
		if c.Kind == monitor.BrokenRules {
			texts = append(texts, c.String())
		}
	}
	return strings.Join(texts, "\n")
}

func TestBranchFollowsMigrations(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, storeSchema, storeRules)
		shop := f.Branch("shop", "")
		till := shop.Add("till")
		shop.HQ.Write("UPDATE sale SET note = 'by the shop' WHERE id = 2")
		rules := strings.Replace(storeRules, "  sale:", "  receipt:", 1)
		f.Migrate("ALTER TABLE sale RENAME TO receipt; ALTER TABLE receipt RENAME COLUMN note TO remark", rules)
		if cycle := passDown(shop); cycle.Rows != 1 {
			t.Errorf("after renames the branch sent %d rows, want the one that it changed", cycle.Rows)
		}
		till.Expect("SELECT remark FROM receipt ORDER BY id", "first", "by the shop")

		till.Write("UPDATE receipt SET remark = 'by the till' WHERE id = 1")
		rules += "  payroll: {send: all}"
		f.Migrate(`ALTER TABLE receipt ADD COLUMN total INTEGER; UPDATE receipt SET total = 4;
			ALTER TABLE member DROP COLUMN joined; INSERT INTO payroll VALUES (1, 9)`, rules)
		passDown(shop)
		shop.Settle(1)
		till.Expect("SELECT remark, total FROM receipt ORDER BY id", "by the till|4", "by the shop|4")
		till.Expect("SELECT wage FROM payroll", "9")
		shop.Same("till", "member", "SELECT * FROM member")
		if got, want := nodeDocument(till, "schema"), nodeDocument(shop.HQ, "schema"); got != want {
			t.Errorf("the till has the schema\n%s\nand the branch\n%s", got, want)
		}

		f.Setup(rules[:len(rules)-1] + ", accept: none}")
		passDown(shop)
		till.Write("UPDATE payroll SET wage = 99")
		shop.Settle(1)
		shop.Expect("till open denied")
		if warnings := shop.Warnings(); len(warnings) > 0 {
			t.Errorf("the branch warned: %q", warnings)
		}
	})
}

func TestBranchCarriesItsRulesThroughRenames(t *testing.T) {
	t.Parallel()
	f, shop, till := storeWithAreas(t, fleettest.SQLite)
	rules := strings.NewReplacer("member:\n", "patron:\n", "member}", "patron}", "member SET area", "patron SET zone",
		"phone FROM member", "town FROM patron", "[name, town]", "[name, phone]").Replace(storeRules)
	f.Migrate(`ALTER TABLE member RENAME TO patron; ALTER TABLE patron RENAME COLUMN area TO zone;
		ALTER TABLE patron RENAME COLUMN phone TO spare; ALTER TABLE patron RENAME COLUMN town TO phone;
		ALTER TABLE patron RENAME COLUMN spare TO town; ALTER TABLE sale RENAME COLUMN note TO remark;
		ALTER TABLE patron ADD COLUMN email TEXT; INSERT INTO sale VALUES (3, 1, 'secret'), (4, 1, 'open');
		INSERT INTO payroll VALUES (1, 9)`, rules+"  payroll: {send: all}")
	passDown(shop)
	till.Expect("SELECT zone, phone, email IS NULL FROM patron", "1|Bath|1")
	till.Expect("SELECT remark FROM sale ORDER BY id", "first", "open")
	till.Expect("SELECT count(*) FROM pragma_table_info('patron') WHERE name = 'town'", "0")
	till.Expect("SELECT count(*) FROM sqlite_master WHERE name = 'payroll'", "0")
	if broken := brokenRules(shop); broken != "" {
		t.Error(broken)
	}

	_, err := shop.Hub.Setup(t.Context(), office.SetupOptions{})
	expectRefusal(t, err, ":6: the hub above has renamed table member to patron")
	expectRefusal(t, err, ":6: the hub above has renamed column member.phone to town")
	expectRefusal(t, err, ":4: the hub above has renamed column member.area to zone")
	report := shop.Setup(strings.NewReplacer("member", "patron", "m.area", "m.zone", "by: area", "by: zone",
		"phone", "town", "town", "phone", "note", "remark").Replace(areaRules))
	if report.SchemaChanged || len(report.Moves) > 0 {
		t.Errorf("the same rules under the new names give %+v", report)
	}
}

func TestBranchFailsClosed(t *testing.T) {
	t.Parallel()
	f, shop, till := storeWithAreas(t, fleettest.SQLite)
	f.Migrate("ALTER TABLE sale DROP COLUMN note", storeRules)
	passDown(shop)
	till.Expect("SELECT count(*) FROM sale", "0")
	till.Expect("SELECT name FROM member", "Ann")
	if broken := brokenRules(shop); !strings.Contains(broken, "nodes hold no rows of table sale") {
		t.Errorf("the condition is %q", broken)
	}

	withoutTown := strings.Replace(storeRules, "together: [name, town]", "omit: [town]", 1)
	f.Setup(withoutTown)
	passDown(shop)
	till.Write("UPDATE member SET name = 'unchecked'")
	shop.Settle(1)
	shop.Expect("till open denied")
	till.Expect("SELECT name FROM member", "Ann")

	f.Setup(strings.Replace(storeRules, "together: [name, town]", "omit: [area]", 1))
	passDown(shop)
	till.Expect("SELECT count(*) FROM member", "0")
	till.Expect("SELECT count(*) FROM pragma_table_info('member') WHERE name = 'phone'", "0")

	f.Migrate("ALTER TABLE sale ADD COLUMN note TEXT", storeRules)
	passDown(shop)
	till.Expect("SELECT m.name FROM member m JOIN sale ON member_id = m.id", "Ann")
	if broken := brokenRules(shop); broken != "" {
		t.Error(broken)
	}
}

func TestBranchHoldsItsSchema(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, storeSchema, storeRules)
	shop := f.Branch("shop", "")
	till := shop.Add("till")
	node := shop.Client("shop")
	f.Must(node.Hold(t.Context(), 1))
	f.Migrate("ALTER TABLE sale RENAME COLUMN note TO remark", storeRules)
	passDown(shop)
	till.Write("UPDATE sale SET note = 'held' WHERE id = 1")
	shop.Settle(1)
	shop.HQ.Expect("SELECT note FROM sale WHERE id = 1", "held")

	f.Must(node.Hold(t.Context(), 0))
	f.SettleTree()
	till.Expect("SELECT remark FROM sale WHERE id = 1", "held")
	f.HQ.Expect("SELECT remark FROM sale WHERE id = 1", "held")

	tool := func(context.Context) error {
		t.Error("the tool has run")
		return nil
	}
	_, err := shop.Hub.Setup(t.Context(), office.SetupOptions{Tool: tool})
	expectRefusal(t, err, "run the migration at the top")
}
