package office_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// A lending library. Nodes lack member.debt.
const (
	librarySchema = `
CREATE TABLE member (id {key}, name TEXT NOT NULL, card TEXT UNIQUE, state TEXT, debt INTEGER DEFAULT 0);
CREATE TABLE book (code TEXT PRIMARY KEY, title TEXT, copies INTEGER, fee INTEGER, currency TEXT,
	CHECK (title <> 'bad'));
CREATE TABLE loan (ref TEXT PRIMARY KEY, member INTEGER REFERENCES member ON DELETE CASCADE, note TEXT);
CREATE TABLE shelf (code TEXT, room TEXT, row_no INTEGER, PRIMARY KEY (code, room));
INSERT INTO member (name, card, state, debt) VALUES ('Ida', 'c1', 'ok', 5), ('Joe', 'c2', 'ok', 7);
INSERT INTO book VALUES ('b1', 'Tides', 3, 10, 'EUR'), ('b2', 'Knots', 1, 10, 'EUR');
INSERT INTO loan VALUES ('l1', 1, 'first')`
	libraryRules = `tables:
  loan: {send: all}
  shelf: {send: all}
  member: {send: all, omit: [debt]}
  book: {send: all}`
	books = "SELECT title, copies, fee, currency FROM book WHERE code = 'b1'"
)

func bookRules(keys string) string { return strings.TrimSuffix(libraryRules, "}") + ", " + keys + "}" }

// tidyTitles is a trigger that makes a book's title upper case.
var tidyTitles = [2]string{
	`CREATE TRIGGER tidy_new AFTER INSERT ON book BEGIN UPDATE book SET title = upper(title) WHERE code = new.code; END;
	CREATE TRIGGER tidy AFTER UPDATE OF title ON book BEGIN UPDATE book SET title = upper(title) WHERE code = new.code;
	END`,
	`CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.title := upper(new.title);
		RETURN new; END $$;
	CREATE TRIGGER tidy BEFORE INSERT OR UPDATE OF title ON book FOR EACH ROW EXECUTE FUNCTION tidy()`,
}

func TestClashesGoByHistory(t *testing.T) {
	const (
		lend    = "UPDATE book SET copies = copies - 1 WHERE code = 'b1'"
		retitle = "UPDATE book SET title = 'Seas' WHERE code = 'b1'"
	)
	setBack := []string{"hq: UPDATE book SET title = 'Held'", "cycle", "hq: UPDATE book SET title = 'Tides'",
		"a: " + retitle}
	tell(t, librarySchema, libraryRules, []story{
		{
			name: "equal numbers", steps: []string{"a: " + lend, "b: " + lend},
			rejects: bConflict, why: "copies was changed", query: books, rows: rows("Tides|2|10|EUR"),
		},
		{
			name:    "equal numbers in one cycle",
			steps:   []string{"a: " + lend, "b: " + lend, "sync a", "sync b", "cycle"},
			rejects: bConflict, query: books, rows: rows("Tides|2|10|EUR"),
		},
		{
			name: "equal numbers under add", rules: bookRules("merge: {copies: add}"),
			steps: []string{"a: " + lend, "b: " + lend},
			query: books, rows: rows("Tides|1|10|EUR"),
		},
		{name: "set and set back", steps: setBack, rejects: aConflict, query: books, rows: rows("Tides|3|10|EUR")},
		{
			name: "set and set back under a rule", rules: bookRules("merge: {title: node}"), steps: setBack,
			query: books, rows: rows("Seas|3|10|EUR"),
			then: func(f *fleettest.Fleet) { expectLog(f, "a title node 'Seas' ['Tides']") },
		},
		{
			name: "agreement", query: "SELECT title, room FROM book LEFT JOIN shelf USING (code)",
			rows: rows("Seas|hall"),
			steps: []string{
				"a: " + retitle, "a: INSERT INTO shelf VALUES ('b1', 'hall', NULL)",
				"a: DELETE FROM book WHERE code = 'b2'",
				"b: " + retitle + "; INSERT INTO shelf VALUES ('b1', 'hall', NULL); DELETE FROM book WHERE code = 'b2'",
			},
		},
		{
			name: "agreement is no licence to overwrite",
			steps: []string{"hq: " + retitle, "a: " + retitle,
				"a: UPDATE book SET title = 'Tides' WHERE code = 'b1'"},
			rejects: aConflict, query: books, rows: rows("Seas|3|10|EUR"),
		},
		{
			name: "filling in a row that both inserted", query: "SELECT row_no FROM shelf", rows: rows("4"),
			steps: []string{"hq: INSERT INTO shelf VALUES ('b1', 'hall', NULL)",
				"a: INSERT INTO shelf VALUES ('b1', 'hall', NULL)", "a: UPDATE shelf SET row_no = 4"},
		},
		{
			name:    "equal text beside other work",
			steps:   []string{"a: " + retitle, "b: " + retitle + "; INSERT INTO loan VALUES ('l2', 1, '')"},
			rejects: bConflict, query: "SELECT ref FROM loan", rows: rows("l1"),
			then: func(f *fleettest.Fleet) { retried(f, 1, preferHub, "1 applied") },
		},
		{
			name: "two deletes beside other work",
			steps: []string{
				"a: DELETE FROM book WHERE code = 'b2'; INSERT INTO loan VALUES ('la', 1, '')",
				"b: DELETE FROM book WHERE code = 'b2'; INSERT INTO loan VALUES ('lb', 2, '')",
			},
			rejects: bConflict, why: "deleted at the hub too", query: "SELECT ref FROM loan ORDER BY 1",
			rows: rows("l1", "la"),
		},
		{
			name: "equal inserts with a number",
			steps: []string{"a: INSERT INTO shelf VALUES ('b1', 'hall', 1)",
				"b: INSERT INTO shelf VALUES ('b1', 'hall', 1)"},
			rejects: []string{"b open collision"}, query: "SELECT count(*) FROM shelf", rows: rows("1"),
		},
		{
			name: "equal inserts with a generated key",
			steps: []string{"a: INSERT INTO member (id, name) VALUES (9, 'Al')",
				"b: INSERT INTO member (id, name) VALUES (9, 'Al')"},
			rejects: []string{"b open collision"}, query: "SELECT count(*) FROM member", rows: rows("3"),
		},
		{
			name:  "different columns",
			steps: []string{"hq: " + lend, "a: " + retitle, "b: UPDATE book SET fee = 11 WHERE code = 'b1'"},
			query: books, rows: rows("Seas|2|11|EUR"),
		},
		{
			name: "an omitted column against a delete",
			steps: []string{"hq: UPDATE member SET debt = 99 WHERE id = 2", "cycle",
				"a: DELETE FROM member WHERE id = 2"},
			rejects: aConflict, query: "SELECT debt FROM member WHERE id = 2", rows: rows("99"),
			then: func(f *fleettest.Fleet) {
				if detail := f.Rejects()[0].Detail; !strings.Contains(detail, "debt = 99") {
					f.T.Errorf("the operator is told %q", detail)
				}
				neverTold(f, "a", "debt")
			},
		},
		{
			name: "its own trigger", triggers: tidyTitles,
			query: "SELECT title FROM book WHERE code <> 'b2' ORDER BY code", rows: rows("GULFS", "ROPES"),
			steps: []string{
				"a: " + retitle + "; INSERT INTO book (code, title) VALUES ('b3', 'rope'); " +
					"UPDATE book SET title = 'ropes' WHERE code = 'b3'",
				"sync a", "cycle", "a: UPDATE book SET title = 'gulfs' WHERE code = 'b1'",
			},
		},
		{
			name: "its own trigger after a reload", triggers: tidyTitles, query: books, rows: rows("GULFS|3|10|EUR"),
			steps: []string{
				"hq: UPDATE book SET title = 'tides'", "cycle", "sync a",
				"hq: DELETE FROM book WHERE code = 'b1'; INSERT INTO book VALUES ('b1', 'TIDES', 3, 10, 'EUR')",
				"a: " + retitle, "sync a", "cycle", "a: UPDATE book SET title = 'gulfs' WHERE code = 'b1'",
			},
		},
		{
			name: "its own trigger in a retry", triggers: tidyTitles,
			steps: []string{
				"hq: " + lend, "a: " + lend + "; " + retitle + "; UPDATE book SET title = 'bays' WHERE code = 'b1'",
				"a: UPDATE book SET title = 'gulfs' WHERE code = 'b1'",
			},
			rejects: []string{"a open conflict", "a held conflict"}, query: books, rows: rows("Tides|2|10|EUR"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferHub, "1 applied", "2 released")
				f.HQ.Expect(books, "GULFS|2|10|EUR")
				expectLog(f, "a copies prefer hub 2 []")
			},
		},
		{
			name: "an operator's value",
			steps: []string{"a: " + retitle + "; INSERT INTO loan VALUES ('l1x', 1, '')",
				"hq: INSERT INTO loan VALUES ('l1x', 2, '')", "a: UPDATE book SET title = 'Bays' WHERE code = 'b1'"},
			rejects: []string{"a open collision", "a held collision"}, query: books, rows: rows("Tides|3|10|EUR"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, typedSet("book.title=Vetted", "loan.ref=l1y"), "1 applied", "2 opened")
				f.HQ.Expect(books, "Vetted|3|10|EUR")
			},
		},
		{
			name: "its own later work against a retry",
			steps: []string{"a: " + lend + "; INSERT INTO loan VALUES ('x', 1, '')",
				"hq: INSERT INTO loan VALUES ('x', 2, '')"},
			rejects: []string{"a open collision"}, query: books, rows: rows("Tides|3|10|EUR"),
			then: func(f *fleettest.Fleet) {
				play(f, "a: "+lend, "a: UPDATE book SET copies = 3 WHERE code = 'b1'", "sync a", "cycle",
					"hq: DELETE FROM loan")
				if o := retried(f, 1, asItIs, "1 failed"); o[0].Reject.Kind != rejects.Conflict {
					f.T.Errorf("it failed with %+v", o[0].Reject)
				}
			},
		},
		{
			name:    "the work of its name's next holder",
			steps:   []string{"hq: " + lend, "a: " + retitle + "; " + lend},
			rejects: aConflict, query: books, rows: rows("Tides|2|10|EUR"),
			then: func(f *fleettest.Fleet) {
				f.Must(f.Hub.Nodes.Revoke(f.T.Context(), "a"))
				f.Must(os.Remove(f.Node("a").Address))
				f.Add("a")
				play(f, "a: UPDATE book SET title = 'Bays' WHERE code = 'b1'", "sync a", "cycle")
				retried(f, 1, preferHub, "1 applied")
				f.HQ.Expect(books, "Bays|2|10|EUR")
			},
		},
		{
			name:    "its own request",
			rules:   libraryRules + "\nrequests: {order: {allow: all, sql: UPDATE book SET copies = copies + 5}}",
			steps:   []string{"a: INSERT INTO satchel_requests (name) VALUES ('order')", "a: " + lend},
			rejects: aConflict, query: books, rows: rows("Tides|8|10|EUR"),
		},
	})
}

func TestColumnsThatGoTogether(t *testing.T) {
	const reprice = "a: UPDATE book SET fee = 12 WHERE code = 'b1'"
	dollars := []string{"hq: UPDATE book SET currency = 'USD'", reprice}
	tell(t, librarySchema, bookRules("together: [[fee, currency]]"), []story{
		{
			name: "in a group", steps: dollars, rejects: aConflict, why: "fee goes together", query: books,
			rows: rows("Tides|3|10|USD"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferNode, "1 applied")
				f.HQ.Expect(books, "Tides|3|12|USD")
			},
		},
		{
			name: "after the node's own reject",
			steps: []string{"hq: UPDATE book SET title = 'Seas'",
				"a: UPDATE book SET title = 'Bays', currency = 'JPY' WHERE code = 'b1'", reprice},
			rejects: []string{"a open conflict", "a held conflict"}, query: books, rows: rows("Seas|3|10|EUR"),
			then: func(f *fleettest.Fleet) {
				discarded(f, 1, "1 discarded", "2 opened")
				retried(f, 2, asItIs, "2 failed")
				retried(f, 2, preferNode, "2 applied")
			},
		},
		{name: "outside it", steps: []string{"hq: UPDATE book SET title = 'Seas'", reprice}, query: books,
			rows: rows("Seas|3|12|EUR")},
		{
			name: "all", rules: bookRules("together: all"),
			steps:   []string{"hq: UPDATE book SET title = 'Seas'", reprice},
			rejects: aConflict, query: books, rows: rows("Seas|3|10|EUR"),
		},
		{
			name: "an omitted column", rules: bookRules("omit: [currency], together: [fee, currency]"), steps: dollars,
			rejects: aConflict, query: books, rows: rows("Tides|3|10|USD"), then: func(f *fleettest.Fleet) {
				neverTold(f, "a", "USD")
			},
		},
		{
			name: "no rule mixes them", rules: bookRules(`together: [[fee, currency]], merge: {"*": node}`),
			steps:   dollars,
			rejects: aConflict, query: books, rows: rows("Tides|3|10|USD"),
		},
		{
			name: "the hub's stay whole", rules: bookRules(`together: [[fee, currency]], merge: {"*": hub}`),
			steps: dollars,
			query: books, rows: rows("Tides|3|10|USD"), then: func(f *fleettest.Fleet) {
				expectLog(f, "a fee hub 10 [12]")
			},
		},
		{
			name: "sums still add up", rules: bookRules("together: all, merge: {fee: add, copies: add}"),
			steps: []string{"hq: UPDATE book SET fee = 11, copies = 4", reprice}, query: books,
			rows: rows("Tides|4|13|EUR"),
		},
	})
}

func TestWideTablesMergeByColumn(t *testing.T) {
	var columns []string
	for i := 1; i <= 70; i++ {
		columns = append(columns, fmt.Sprintf("c%d TEXT DEFAULT ''", i))
	}
	schema := "CREATE TABLE wide (id INTEGER PRIMARY KEY, " + strings.Join(columns, ", ") +
		"); INSERT INTO wide (id) VALUES (1)"
	const query = "SELECT c1, c64 FROM wide"
	tell(t, schema, "tables: {wide: {send: all}}", []story{
		{name: "63 apart", steps: []string{"hq: UPDATE wide SET c1 = 'H'", "cycle", "a: UPDATE wide SET c64 = 'A'"},
			query: query, rows: rows("H|A")},
		{
			name: "set and set back", steps: []string{"hq: UPDATE wide SET c64 = 'H'; UPDATE wide SET c64 = ''",
				"a: UPDATE wide SET c64 = 'A'"},
			rejects: aConflict, query: query, rows: rows("|"),
		},
	})
}

func TestAKeyMayNameAnotherRow(t *testing.T) {
	const (
		members = "SELECT id, name, state, (SELECT count(*) FROM loan WHERE member = id) FROM member WHERE id > 1"
		suspend = "a: UPDATE member SET state = 'barred' WHERE id = 2"
		lend    = "a: INSERT INTO loan VALUES ('l2', 2, '')"
		leave   = "hq: DELETE FROM member WHERE id = 2"
		join    = "hq: INSERT INTO member (id, name, card, state) VALUES (2, 'Kim', 'c2', 'ok')"
		reload  = "hq: DELETE FROM member WHERE id = 2; INSERT INTO member VALUES (2, 'Joe', 'c2', %s)"
		reused  = "its key has gone to another row"
	)
	kim := rows("2|Kim|ok|0")
	tell(t, librarySchema, libraryRules, []story{
		{
			name: "an update", steps: []string{leave, "cycle", join, suspend}, rejects: aConflict, why: reused,
			query: members, rows: kim,
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferNode, "1 failed")
				retried(f, 1, approved, "1 applied")
				f.HQ.Expect(members, "2|Kim|barred|0")
			},
		},
		{
			name: "a sum", rules: bookRules("merge: {copies: add}"),
			steps: []string{
				"hq: DELETE FROM book WHERE code = 'b1'", "cycle",
				"hq: INSERT INTO book VALUES ('b1', 'Other', 3, 10, 'EUR')",
				"a: UPDATE book SET copies = 2 WHERE code = 'b1'", "a: UPDATE book SET copies = 0 WHERE code = 'b2'",
			},
			rejects: aConflict, why: reused, query: books, rows: rows("Other|3|10|EUR"),
		},
		{name: "a delete", steps: []string{leave, "cycle", join, "a: DELETE FROM member WHERE id = 2"},
			query: members, rows: kim},
		{
			name:    "a delete of a row that was moved",
			steps:   []string{"hq: UPDATE member SET id = 5 WHERE id = 2", "a: DELETE FROM member WHERE id = 2"},
			rejects: aConflict, why: "another key", query: members, rows: rows("5|Joe|ok|0"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferNode, "1 failed")
				retried(f, 1, preferHub, "1 applied")
			},
		},
		{
			name: "a sale after the node's own move",
			steps: []string{
				"hq: UPDATE book SET copies = 77 WHERE code = 'b1'",
				"a: UPDATE book SET code = 'b9' WHERE code = 'b1'", "a: UPDATE book SET copies = 77 WHERE code = 'b9'",
			},
			rejects: aConflict, query: "SELECT copies FROM book WHERE code = 'b9'", rows: rows("77"),
		},
		{
			name:    "a reference",
			steps:   []string{leave, "cycle", join, "cycle", lend, "a: INSERT INTO loan VALUES ('l3', 1, '')"},
			rejects: aConflict, why: reused, query: members, rows: kim,
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferNode, "1 failed")
				retried(f, 1, typedSet("loan.member=1"), "1 applied")
			},
		},
		{
			name: "an approval is for one row",
			steps: []string{"hq: DELETE FROM member", "cycle",
				"hq: INSERT INTO member (id, name, state) VALUES (1, 'Ida', 'ok'), (2, 'Kim', 'ok')",
				"a: UPDATE member SET state = 'barred'"},
			rejects: aConflict, query: members, rows: kim,
			then: func(f *fleettest.Fleet) {
				retried(f, 1, approved, "1 failed")
				f.HQ.Expect(members, "2|Kim|ok|0")
				retried(f, 1, approved, "1 applied")
			},
		},
		{
			name: "a child that holds its parent's key", only: fleettest.SQLite,
			rules: libraryRules + "\n  fine: {send: all, merge: {cents: add}}",
			schema: librarySchema + `; CREATE TABLE fine (member INTEGER REFERENCES member ON DELETE CASCADE, n INTEGER,
				cents INTEGER, PRIMARY KEY (member, n));
				INSERT INTO fine VALUES (2, 1, 10), (2, 2, 10)`,
			steps: []string{
				leave + "; INSERT INTO member (name) VALUES ('Kim'); INSERT INTO fine VALUES (2, 1, 10), (2, 2, 10)",
				"a: UPDATE fine SET cents = 50 WHERE n = 1", "a: DELETE FROM fine WHERE n = 2",
			},
			rejects: aConflict, why: reused, query: "SELECT cents FROM fine", rows: rows("10", "10"),
		},
		{
			name: "a reference of another type",
			rules: strings.Replace(libraryRules, "shelf: {send: all",
				"shelf: {send: all, references: {room: member}", 1),
			steps: []string{leave, "a: INSERT INTO shelf VALUES ('b1', '1', 1), ('b1', 'hall', 1)"},
			query: "SELECT count(*) FROM shelf", rows: rows("2"),
		},
		{
			name:   "a reference by another column",
			schema: librarySchema + "; CREATE TABLE pass (id TEXT PRIMARY KEY, card TEXT REFERENCES member (card))",
			rules:  libraryRules + "\n  pass: {send: all}",
			steps: []string{
				"hq: UPDATE member SET card = 'lost' WHERE id = 2; UPDATE member SET card = 'c2' WHERE id = 1",
				"a: INSERT INTO pass VALUES ('p', 'c2')",
			},
			rejects: aConflict, why: reused, query: "SELECT count(*) FROM pass", rows: rows("0"),
		},
		{
			name: "a reference that only the rules know",
			rules: strings.Replace(libraryRules, "shelf: {send: all",
				"shelf: {send: all, references: {code: book}", 1),
			steps: []string{"hq: DELETE FROM book WHERE code = 'b1'",
				"a: INSERT INTO shelf VALUES ('b1', 'hall', 1)"},
			rejects: aConflict, why: "was deleted at the hub", query: "SELECT count(*) FROM shelf", rows: rows("0"),
		},
		{
			name: "holds",
			rules: libraryRules + "\nrequests: {owes: {args: [m], holds: {m: member}, sql: UPDATE member " +
				"SET state = 'asked' WHERE id = :m}}",
			steps: []string{leave, "cycle", join,
				`a: INSERT INTO satchel_requests (name, args) VALUES ('owes', '{"m": 2}')`},
			rejects: aConflict, why: reused, query: members, rows: kim,
		},
		{
			name: "holds, of a row that the node never had",
			rules: `tables: {member: {send: {where: "name <> 'Joe' AND name <> 'Kim'"}}}
requests: {owes: {args: [m], holds: {m: member}, sql: UPDATE member SET state = 'asked' WHERE id = :m}}`,
			steps: []string{leave, "cycle", join,
				`a: INSERT INTO satchel_requests (name, args) VALUES ('owes', '{"m": 2}')`},
			rejects: aDenied, query: members, rows: kim,
			then: func(f *fleettest.Fleet) {
				retried(f, 1, approved, "1 failed")
				f.Expect(aConflict...)
				f.HQ.Expect(members, kim...)
			},
		},
		{
			name: "moved by a node that has a reject for it",
			steps: []string{
				"hq: UPDATE book SET copies = 9", "a: UPDATE book SET copies = 2, title = 'Seas' WHERE code = 'b1'",
				"a: UPDATE book SET code = 'b3' WHERE code = 'b1'",
			},
			rejects: []string{"a open conflict", "a held conflict"}, query: books, rows: rows("Tides|9|10|EUR"),
			then: func(f *fleettest.Fleet) {
				ordered(f, byID(1), office.Order{Correction: preferNode, WithHeld: true}, "1 applied", "2 released")
				f.HQ.Expect("SELECT title, copies FROM book WHERE code = 'b3'", "Seas|2")
			},
		},
		{
			name: "chosen again at once", only: fleettest.SQLite,
			steps:   []string{leave + "; INSERT INTO member (name, card, state) VALUES ('Kim', 'c2', 'ok')", lend},
			rejects: aConflict, why: reused, query: members, rows: kim,
		},
		{
			name: "a sequence that starts again", only: fleettest.Postgres,
			steps: []string{"hq: TRUNCATE member RESTART IDENTITY CASCADE; " +
				"INSERT INTO member (name, state) VALUES ('Lee', 'ok'), ('Kim', 'ok')", lend},
			rejects: aConflict, why: reused, query: members, rows: kim,
		},
		{
			name: "moved",
			steps: []string{
				"hq: INSERT INTO member (id, name, state) VALUES (8, 'Kim', 'ok')", "cycle",
				"hq: UPDATE member SET id = 0 WHERE id = 2; UPDATE member SET id = 2 WHERE id = 8", suspend,
			},
			rejects: aConflict, why: reused, query: members, rows: kim,
		},
		{
			name: "chosen again by another node", only: fleettest.SQLite,
			steps: []string{
				"b: DELETE FROM member WHERE id = 2; DELETE FROM sqlite_sequence WHERE name = 'member'; " +
					"INSERT INTO member (name, state) VALUES ('Kim', 'ok')",
				"sync b", "cycle", lend,
				"b: INSERT INTO loan VALUES ('l3', 2, ''); UPDATE member SET state = 'new' WHERE id = 2",
			},
			rejects: aConflict, why: reused,
			query: "SELECT name, state, debt, ref FROM member JOIN loan ON member = id WHERE id = 2",
			rows:  rows("Kim|new|0|l3"),
		},
		{name: "reloaded", steps: []string{fmt.Sprintf(reload, "'ok', 8"), "cycle", suspend, lend}, query: members,
			rows: rows("2|Joe|barred|1")},
		{
			name: "reloaded with that column changed", steps: []string{fmt.Sprintf(reload, "'barred', 7"),
				lend + "; UPDATE member SET state = 'barred' WHERE id = 2"},
			rejects: aConflict, why: "state was changed", query: members, rows: rows("2|Joe|barred|0"),
		},
		{name: "reloaded and deleted", steps: []string{fmt.Sprintf(reload, "'ok', 7"), "cycle",
			"a: DELETE FROM member WHERE id = 2"}, query: members},
		{
			name:    "reloaded with an omitted column changed",
			steps:   []string{fmt.Sprintf(reload, "'ok', 8"), "a: DELETE FROM member WHERE id = 2"},
			rejects: aConflict, query: members, rows: rows("2|Joe|ok|0"),
		},
		{
			name: "replaced or ignored", only: fleettest.SQLite, query: members, rows: rows("2|Jo|barred|1"),
			steps: []string{
				"hq: REPLACE INTO member VALUES (2, 'Jo', 'c2', 'ok', 7)",
				"hq: INSERT OR IGNORE INTO member (id, name) VALUES (2, 'x')", "cycle", suspend, lend,
			},
		},
	})
}

func TestACycleThatWasSetAsideIsUnseen(t *testing.T) {
	const loans = "SELECT ref FROM loan ORDER BY 1"
	refusing := func(atHub string, later ...string) []string {
		return append([]string{
			"a: CREATE UNIQUE INDEX own ON book (title)", "hq: UPDATE book SET title = 'Tides'; " + atHub,
			"cycle", "sync a",
		}, later...)
	}
	refusedAndConflict := []string{"a open constraint", "a open conflict"}
	tell(t, librarySchema, libraryRules, []story{
		{
			name: "a key that went to another row",
			steps: refusing("UPDATE member SET id = 9 WHERE id = 2; INSERT INTO member (id, name) VALUES (2, 'Kim')",
				"a: INSERT INTO loan VALUES ('l2', 2, '')"),
			rejects: refusedAndConflict, query: loans, rows: rows("l1"),
		},
		{
			name:    "a new child",
			steps:   refusing("INSERT INTO loan VALUES ('l2', 2, '')", "a: DELETE FROM member WHERE id = 2"),
			rejects: refusedAndConflict, query: loans, rows: rows("l1", "l2"),
		},
		{
			name: "a later cycle is seen",
			steps: refusing("UPDATE member SET state = 'new' WHERE id = 1",
				"hq: UPDATE member SET state = 'new' WHERE id = 2",
				"cycle", "sync a", "a: UPDATE member SET state = 'barred' WHERE id = 2"),
			rejects: refusedAndConflict[:1], query: "SELECT state FROM member ORDER BY id", rows: rows("new", "barred"),
		},
	})
}

func TestAdoptedCountsAreNotAdded(t *testing.T) {
	const stock = "CREATE TABLE stock (id INTEGER PRIMARY KEY, jars INTEGER); INSERT INTO stock VALUES "
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, stock+"(1, 10)", "tables: {stock: {send: all, merge: {jars: add}}}")
		existing(f, stock+"(1, 15)")
		f.Must(invite(t, f, "a", true)())
		f.Settle(1)
		f.HQ.Write("UPDATE stock SET jars = 12")
		retried(f, 1, preferNode, "1 applied")
		f.HQ.Expect("SELECT jars FROM stock", "15")
	})
}

func TestWorkThatIsOlderThanHistory(t *testing.T) {
	const (
		retitle = "a: UPDATE book SET title = 'Seas' WHERE code = 'b1'"
		lend    = "a: INSERT INTO loan VALUES ('l2', 2, '')"
		unknown = "history cannot tell"
	)
	tell(t, librarySchema, libraryRules, []story{
		{
			name: "a column that has changed somewhere",
			steps: []string{"hq: UPDATE book SET title = 'Held'; UPDATE book SET title = 'Tides'", "cycle",
				"month", retitle},
			rejects: aConflict, why: unknown, query: books, rows: rows("Tides|3|10|EUR"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferNode, "1 applied")
				f.HQ.Expect(books, "Seas|3|10|EUR")
			},
		},
		{
			name: "a table that has lost rows",
			steps: []string{"hq: DELETE FROM member WHERE id = 2", "cycle",
				"hq: INSERT INTO member (id, name) VALUES (2, 'Kim')", "cycle", "month", lend},
			rejects: aConflict, why: unknown, query: "SELECT ref FROM loan", rows: rows("l1"),
			then: func(f *fleettest.Fleet) { retried(f, 1, preferHub, "1 failed") },
		},
		{
			name: "a reject that outlasts history",
			steps: []string{
				"hq: UPDATE member SET state = 'hq'", "a: UPDATE member SET state = 'a' WHERE id = 2",
				"sync a", "cycle",
				"hq: DELETE FROM member WHERE id = 2", "cycle",
				"hq: INSERT INTO member (id, name, state) VALUES (2, 'Kim', 'new')",
				"cycle", "month",
			},
			rejects: aConflict, why: "state was changed", query: "SELECT state FROM member WHERE id = 2",
			rows: rows("new"),
			then: func(f *fleettest.Fleet) {
				if o := retried(f, 1, preferNode, "1 failed")[0]; !o.Uncovered ||
					!strings.Contains(o.Reject.Message, unknown) {
					f.T.Errorf("the outcome is %+v", o)
				}
				retried(f, 1, preferNode, "1 applied")
			},
		},
		{
			name: "a delete that outlasts history",
			steps: []string{
				"hq: UPDATE member SET state = 'hq'", "a: DELETE FROM member WHERE id = 2", "sync a", "cycle",
				"hq: DELETE FROM member WHERE id = 1", "cycle", "month",
			},
			rejects: aConflict, query: "SELECT id FROM member", rows: rows("2"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferNode, "1 failed")
				retried(f, 1, preferNode, "1 applied")
				f.HQ.Expect("SELECT id FROM member")
			},
		},
		{
			name: "nothing that it could have missed",
			steps: []string{"hq: UPDATE book SET fee = 11; INSERT INTO member (id, name) VALUES (7, 'Kim')", "cycle",
				"month", retitle, lend},
			query: books, rows: rows("Seas|3|11|EUR"),
		},
		{
			name:  "a node that was sent nothing for long",
			rules: strings.Replace(libraryRules, "book: {send: all", "book: {send: {where: code = 'b1'}", 1),
			steps: []string{
				"hq: UPDATE book SET title = 'Ropes' WHERE code = 'b2'", "cycle", "month",
				"hq: UPDATE book SET fee = 11", "cycle", retitle,
			},
			query: books, rows: rows("Seas|3|11|EUR"),
		},
	})
}

func TestDeleteAndInsertSaveARow(t *testing.T) {
	const (
		members = "SELECT name, card, state, debt, (SELECT count(*) FROM loan WHERE member = id) " +
			"FROM member ORDER BY id"
		save = "DELETE FROM member WHERE id = 1; INSERT INTO member VALUES (1, 'Ada', 'c1', 'ok')"
	)
	joe := "Joe|c2|ok|7|0"
	tell(t, librarySchema, libraryRules, []story{
		{name: "with foreign keys off", steps: []string{"a off: " + save}, query: members,
			rows: rows("Ada|c1|ok|5|1", joe)},
		{name: "with foreign keys on", steps: []string{"a: " + save}, query: members, rows: rows("Ada|c1|ok|5|0", joe)},
		{
			name:     "beside a trigger that tidies",
			triggers: trigger("tidy", "BEFORE DELETE ON member", "DELETE FROM loan WHERE member = old.id"),
			steps:    []string{"a off: " + save}, query: members, rows: rows("Ada|c1|ok|5|1", joe),
		},
		{
			name: "merged by column", steps: []string{"hq: UPDATE member SET state = 'barred' WHERE id = 1",
				"a off: " + save, "b: INSERT INTO loan VALUES ('l2', 1, '')"},
			query: members, rows: rows("Ada|c1|barred|5|2", joe),
		},
		{
			name: "in a clash", steps: []string{"hq: UPDATE member SET name = 'Eve' WHERE id = 1", "a off: " + save},
			rejects: aConflict, query: members, rows: rows("Eve|c1|ok|5|1", joe),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferNode, "1 applied")
				f.HQ.Expect(members, "Ada|c1|ok|5|1", joe)
			},
		},
		{
			name: "swapping unique values",
			steps: []string{
				"a: DELETE FROM member; INSERT INTO member VALUES (1, 'Ida', 'c2', 'ok'), (2, 'Joe', 'c1', 'ok'); " +
					"INSERT INTO loan VALUES ('l1', 1, 'first')",
				"b: UPDATE member SET state = 'barred' WHERE id = 2",
			},
			query: members, rows: rows("Ida|c2|ok|5|1", "Joe|c1|barred|7|0"),
		},
		{
			name:  "leaving a parent that goes",
			steps: []string{"a: DELETE FROM member WHERE id = 1; INSERT INTO loan VALUES ('l1', 2, 'first')"},
			query: members, rows: rows("Joe|c2|ok|7|1"),
		},
		{
			name:  "with no right to update",
			rules: strings.Replace(libraryRules, "omit:", "accept: [insert, delete], omit:", 1),
			steps: []string{"a off: DELETE FROM member WHERE id = 2; " +
				"INSERT INTO member VALUES (2, 'Joe', 'c2', 'ok')", "a off: " + save},
			rejects: aDenied, query: members, rows: rows("Ida|c1|ok|5|1", joe),
		},
		{
			name: "where deletes are replaced",
			rules: strings.Replace(libraryRules, "omit:",
				`instead: {delete: "UPDATE member SET state = 'gone' WHERE id = :old.id"}, omit:`, 1),
			steps: []string{"a off: " + save}, query: members, rows: rows("Ada|c1|ok|5|1", joe),
		},
	})
}

func TestACorrectionAttachesNothingToAStranger(t *testing.T) {
	const (
		stranger = "hq: INSERT INTO book (code, title) VALUES ('new', 'Other')"
		rename   = "a: UPDATE book SET code = 'new' WHERE code = 'b1'"
		shelve   = "INSERT INTO shelf VALUES ('new', 'hall', 1)"
		shelved  = "SELECT title FROM shelf JOIN book USING (code)"
	)
	rules := strings.Replace(libraryRules, "shelf: {send: all", "shelf: {send: all, references: {code: book}", 1)
	tell(t, librarySchema, rules, []story{
		{
			name: "another key for a renamed row", steps: []string{stranger, rename, "a: " + shelve},
			rejects: []string{"a open collision", "a held collision"}, query: shelved,
			then: func(f *fleettest.Fleet) {
				retried(f, 1, typedSet("book.code=b9"), "1 applied", "2 released")
				f.HQ.Expect(shelved, "Tides")
			},
		},
		{
			name:    "a rename that gives way",
			steps:   []string{stranger + "; DELETE FROM book WHERE code = 'b1'", rename, "a: " + shelve},
			rejects: []string{"a open conflict", "a held conflict"}, query: shelved,
			then: func(f *fleettest.Fleet) { retried(f, 1, preferHub, "1 applied", "2 opened") },
		},
		{
			name:    "an insert that is skipped",
			steps:   []string{stranger, "a: INSERT INTO book (code, title) VALUES ('new', 'Mine'); " + shelve},
			rejects: []string{"a open collision"}, query: shelved,
			then: func(f *fleettest.Fleet) {
				retried(f, 1, typedSkip("book:new"), "1 failed")
				retried(f, 1, typedSkip("book:new", "@2"), "1 discarded")
			},
		},
	})
}

func TestApprovalIsForTheCauseShown(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", shopRulesWith("readonly: [credit]"))
		play(f, "a: UPDATE item SET price = 1; UPDATE shop SET credit = 9, phone = 'p' WHERE id = 11",
			"a: UPDATE shop SET phone = 'q' WHERE id = 11; UPDATE item SET name = 'rye' WHERE id = 1",
			"a: UPDATE shop SET phone = 'r', region_id = 2 WHERE id = 11")
		f.Settle(1)
		f.Expect("a open denied", "a held denied", "a held denied")
		const state = "SELECT credit, phone, region_id, (SELECT sum(price) FROM item) FROM shop WHERE id = 11"

		ordered(f, byID(1), office.Order{Correction: approved, DryRun: true}, "1 failed")
		if o := retried(f, 1, approved, "1 failed"); !o[0].Uncovered {
			t.Errorf("the outcome is %+v", o[0])
		}
		if message := f.Rejects()[0].Message; !strings.Contains(message, "may not set credit") {
			t.Errorf("the reject now says %q", message)
		}
		retried(f, 1, asItIs, "1 failed")
		f.HQ.Expect(state, "1000|NULL|1|10")

		// What is held gets the same approvals, and no others.
		ordered(f, byID(1), office.Order{Correction: approved, WithHeld: true}, "1 applied", "2 released", "3 opened")
		f.HQ.Expect(state, "9|q|1|3")
	})
}

func TestWhatWasAddedDuringALapseTakesASum(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newHives(t, engine)
		a.Script(sameHives)
		a.Write("UPDATE hive SET jars = jars + 5 WHERE id = 1")
		f.HQ.Write("UPDATE hive SET jars = jars + 100")
		f.Settle(2)
		if failed := retried(f, 1, asItIs, "1 failed")[0].Reject; !strings.Contains(failed.Message, "with --set") {
			t.Errorf("the retry says %q", failed.Message)
		}
		retried(f, 1, typedSet("hive.jars=115"), "1 applied")
		f.HQ.Expect("SELECT jars FROM hive WHERE id = 1", "115")
	})
}
