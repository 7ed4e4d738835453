package office_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

const storeSchema = `
CREATE TABLE product (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price NUMERIC(8, 2), margin INTEGER);
CREATE TABLE member (id INTEGER PRIMARY KEY, area INTEGER NOT NULL, name TEXT, phone TEXT, town TEXT,
  points INTEGER NOT NULL DEFAULT 0 CHECK (points >= 0), rating INTEGER, grade INTEGER, joined TIMESTAMP);
CREATE INDEX member_phone ON member (phone);
CREATE INDEX member_area ON member (area);
CREATE TABLE sale (id INTEGER PRIMARY KEY, member_id INTEGER REFERENCES member (id), note TEXT);
CREATE INDEX sale_member ON sale (member_id);
CREATE TABLE reading (id INTEGER PRIMARY KEY, degrees INTEGER);
CREATE TABLE draft (id INTEGER PRIMARY KEY, body TEXT);
CREATE TABLE payroll (id INTEGER PRIMARY KEY, wage INTEGER);
CREATE VIEW phones AS SELECT id, phone FROM member;
INSERT INTO product VALUES (1, 'tea', 2.5, 1);
INSERT INTO member (id, area, name, phone, town) VALUES (1, 1, 'Ann', '111', 'Bath'), (2, 2, 'Bob', '222', 'Hull');
INSERT INTO sale VALUES (1, 1, 'first'), (2, 2, 'second')`

const storeRules = `
requests:
  move: {args: [member], holds: {member: member}, sql: "UPDATE member SET area = 9 WHERE id = :member"}
  ring: {at: node, sql: "SELECT phone FROM member"}
tables:
  product: {send: all, accept: none, omit: [margin], fill: {name: "'new'"}}
  member:
    send: all
    accept: [insert, update]
    readonly: [grade]
    together: [name, town]
    merge: {points: add, rating: {sql: "(SELECT max(wage) FROM payroll)"}}
  sale: {send: {follow: member}}
  reading: {send: upload-only}
  draft: {send: local}
`

// areaRules narrow a branch of storeRules. They read the branch's own table desk.
const areaRules = `
lists:
  areas: SELECT till, d.area_no FROM desk d JOIN member m ON m.area = d.area_no
tables:
  member: {send: {list: areas, by: area}, omit: [phone], accept: [update], check: "town <> ''"}
  sale: {send: {follow: member, where: "note IS NOT 'secret'"}}
`

// storeWithAreas returns a head office, and its branch under areaRules, whose node till has area 1.
func storeWithAreas(t *testing.T, engine fleettest.Engine) (f, shop *fleettest.Fleet, till *fleettest.DB) {
	t.Helper()
	f = fleettest.New(t, engine, storeSchema, storeRules)
	shop = f.Branch("shop", "")
	shop.HQ.Write("CREATE TABLE desk (till TEXT, area_no INTEGER)", "INSERT INTO desk VALUES ('till', 1)")
	shop.Setup(areaRules)
	return f, shop, shop.Add("till")
}

// nodeDocument returns the schema or the terms that a node has from its hub.
func nodeDocument(node *fleettest.DB, name string) string {
	return node.Text("SELECT data FROM satchel_node WHERE name = '" + name + "'")
}

func termsAt(t *testing.T, node *fleettest.DB) (terms schema.Terms) {
	t.Helper()
	if err := json.Unmarshal([]byte(nodeDocument(node, "terms")), &terms); err != nil {
		t.Fatal(err)
	}
	return terms
}

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestBranchPassesOnAllThatItHolds(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, storeSchema, storeRules)
		shop := f.Branch("shop", "")
		shop.HQ.Write("ALTER TABLE member ADD COLUMN shelf TEXT", "CREATE TABLE desk (till TEXT)")
		till := shop.Add("till")
		if got, want := nodeDocument(till, "schema"), nodeDocument(shop.HQ, "schema"); got != want {
			t.Errorf("the till has the schema\n%s\nand the branch\n%s", got, want)
		}
		terms := nodeDocument(shop.HQ, "terms")
		if got, want := nodeDocument(till, "terms"), `{"Depth":1,`+terms[1:]; got != want {
			t.Errorf("the till has the terms\n%s\nwant\n%s", got, want)
		}
		if strings.Contains(terms, "payroll") {
			t.Errorf("the terms name a table that is not sent: %s", terms)
		}
		shop.Same("till", "product", "SELECT * FROM product")

		other := shop.Add("other")
		till.Write("UPDATE member SET points = points + 2 WHERE id = 1", "UPDATE member SET name = 'Rob' WHERE id = 2")
		other.Write("UPDATE member SET points = points + 3 WHERE id = 1")
		shop.Sync()
		shop.Cycle()
		other.Write("UPDATE member SET town = 'York' WHERE id = 2")
		till.Write("UPDATE member SET grade = 1 WHERE id = 1")
		shop.Sync("till")
		till.Write("DELETE FROM sale WHERE id = 2", "DELETE FROM member WHERE id = 2")
		shop.Sync("till")
		shop.Cycle()
		shop.Settle(1)
		shop.HQ.Expect("SELECT points, name, town FROM member ORDER BY id", "5|Ann|Bath", "0|Rob|Hull")
		shop.Expect("till open denied", "till open denied", "other open conflict")
	})
}

func TestTermsComeWhenTheyChange(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, storeSchema, storeRules)
	node := f.Add("shop")
	node.Write("DELETE FROM satchel_node WHERE name = 'terms'")
	config := filepath.Join(t.TempDir(), "satchel.yaml")
	f.HQ.Write("UPDATE product SET name = 'coffee'")
	f.Settle(1)
	if _, err := office.Init(t.Context(), node.Address, config, f.Options, office.InitOptions{}); !errors.Is(
		err, plan.ErrNoTerms) {
		t.Fatalf("an ordinary file has brought terms, or a node without them became a branch: %v", err)
	}
	report := f.Setup(strings.Replace(storeRules, "readonly: [grade]", "readonly: [town]", 1))
	f.Settle(1)
	if got := termsAt(t, node).Tables[1].Readonly; report.SchemaChanged || len(got) != 1 || got[0] != 4 {
		t.Errorf("the read-only columns are %v, and the report is %+v", got, report)
	}
	_, err := office.Init(t.Context(), node.Address, config, f.Options, office.InitOptions{})
	f.Must(err)
	h, err := office.Open(t.Context(), config, f.Options)
	f.Must(err)
	defer h.Close()
	report, err = h.Setup(t.Context(), office.SetupOptions{})
	f.Must(err)
	if got := strings.Join(report.Tables, " "); got != "product member sale reading" || len(report.Warnings) > 0 {
		t.Errorf("the first rules of a branch give %+v", report)
	}
}

func TestBranchNarrows(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		_, shop, till := storeWithAreas(t, engine)
		till.Expect("SELECT name FROM sqlite_master WHERE name NOT LIKE 's%\\_%' ESCAPE '\\' ORDER BY name",
			"draft", "member", "member_area", "sale")
		till.Expect("SELECT id, note FROM sale", "1|first")
		if text := nodeDocument(till, "schema"); strings.Contains(text, "phone") {
			t.Errorf("the till's schema tells of an omitted column: %s", text)
		}
		till.Write("UPDATE member SET town = ''")
		shop.Sync()
		till.Write("INSERT INTO member (id, area) VALUES (7, 1)")
		shop.Settle(1)
		if got := len(shop.Rejects()); got != 2 {
			t.Errorf("the branch has %d rejects, want 2", got)
		}
		shop.HQ.Write("UPDATE desk SET area_no = 2")
		shop.Settle(1)
		till.Expect("SELECT name FROM member", "Bob")
	})
}

func TestBranchNarrowsNodeSQLAndByDefaults(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, storeSchema, "")
	f.Must(os.WriteFile(filepath.Join(f.Dir, "node.sql"), []byte(`CREATE TABLE dialled (number TEXT);
		CREATE TRIGGER dial AFTER UPDATE ON member BEGIN INSERT INTO dialled VALUES (new.phone); END;`), 0o600))
	f.Setup(storeRules + "node_sql: node.sql")
	shop := f.Branch("shop", "defaults: {omit: [phone]}")
	till := shop.Add("till")
	till.Write("UPDATE member SET name = 'Anne' WHERE id = 1")
	till.Expect("SELECT count(*) FROM dialled", "0")
	till.Expect("SELECT count(*) FROM pragma_table_info('member') WHERE name = 'phone'", "0")
	till.Expect("SELECT name FROM product", "tea")
}

func TestBranchRefusesRules(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, storeSchema, storeRules)
	shop := f.Branch("shop", "")
	shop.HQ.Write("ALTER TABLE member ADD COLUMN shelf TEXT", "CREATE TABLE desk (till TEXT PRIMARY KEY)")
	for rules, want := range map[string]string{
		"tables: {payroll: {send: all}}":                      `:2: the hub above sends no table "payroll"`,
		"tables: {desk: {send: all}}":                         `:2: the hub above sends no table "desk"`,
		"tables: {draft: {send: all}}":                        ":2: table draft is local",
		"tables: {product: {send: all, omit: [margin]}}":      `:2: table product has no column "margin"`,
		"tables: {member: {send: all, columns: [id, shelf]}}": `:2: table member has no column "shelf"`,
		"tables: {member: {send: {where: shelf = 'a'}}}":      "shelf",
		"tables: {member: {send: all, accept: all}}":          ":2: the hub above gives table member only",
		"tables: {member: {send: {accept: [delete]}}}":        ":2: the hub above gives table member only",
		"tables: {reading: {send: all}}":                      ":2: table reading is upload-only above",
		"tables: {member: {send: all, merge: {points: hub}}}": ":2: the hub above merges member.points by add",
		"tables: {sale: {send: all, as: sales}}":              ":2: `as` cannot apply at a branch",
		"defaults: {ids: {bits: 32}}":                         ":2: `ids` cannot apply at a branch",
		"framework: django":                                   ":2: `framework` cannot apply at a branch",
		"requests: {move: {allow: all, sql: SELECT 1}}":       ":2: the hub above has a request move too",
		"mailbox: ../mailbox":                                 "would make a loop of hubs",

		"tables: {member: {send: all, columns: [id, grade], writable: [grade]}}": ":2: member.grade is read-only above",
	} {
		shop.Load(rules)
		_, err := shop.Hub.Setup(t.Context(), office.SetupOptions{})
		expectRefusal(t, err, want)
	}
	shop.Load("")
	_, err := shop.Hub.Setup(t.Context(), office.SetupOptions{Migration: "DROP TABLE sale"})
	expectRefusal(t, err, "run the migration at the top")
}
