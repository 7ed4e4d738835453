package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// These tests have tables and migrations in the shapes that Django and Rails give them.

func TestGenericReferencesFollowEarlyRows(t *testing.T) {
	const notes = `;
		CREATE TABLE django_content_type (id SERIAL, app_label TEXT, model TEXT);
		CREATE TABLE note (id TEXT PRIMARY KEY, content_type_id INTEGER REFERENCES django_content_type (id),
			object_id BIGINT);
		CREATE TABLE photo (id TEXT PRIMARY KEY, owner_type TEXT, owner_id TEXT);
		INSERT INTO django_content_type (app_label, model) VALUES ('shop', 'kind');
		INSERT INTO note VALUES ('moved', 1, 1), ('stays', 1, 1)`
	const rules = stallRules + "  django_content_type: {send: all, accept: none}\n  note: {send: all}\n" +
		"  photo: {send: all}\n"
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, spell(engine, stall+notes), rules)
		a := f.Add("a")
		r := release{
			atHub: `CREATE TABLE shop_shelf (id SERIAL, word TEXT); CREATE TABLE box_categories (id SERIAL, word TEXT);
				INSERT INTO django_content_type (app_label, model) VALUES ('shop', 'shelf')`,
			rules: rules + "  shop_shelf: {send: all}\n  box_categories: {send: all}\n",
		}
		r.migrateNode(a)
		a.Write("INSERT INTO shop_shelf (word) VALUES ('top')", "INSERT INTO box_categories (word) VALUES ('small')",
			"INSERT INTO note SELECT 'new', max(id), 1 FROM django_content_type",
			"UPDATE note SET content_type_id = (SELECT max(id) FROM django_content_type) WHERE id = 'moved'",
			"INSERT INTO photo VALUES ('box', 'Shop::BoxCategory', '1'), ('other', 'Kind', '1')")
		r.migrateHub(f)
		f.Settle(2)
		f.Expect()
		for _, db := range []*fleettest.DB{f.HQ, a} {
			db.Expect("SELECT count(*) FROM shop_shelf WHERE id > 1", "1")
			db.Expect("SELECT note.id, word FROM note JOIN shop_shelf s ON s.id = object_id ORDER BY 1",
				"moved|top", "new|top")
			db.Expect("SELECT object_id FROM note WHERE id = 'stays'", "1")
			db.Expect("SELECT photo.id FROM photo JOIN box_categories c ON CAST(c.id AS TEXT) = owner_id", "box")
			db.Expect("SELECT owner_id FROM photo WHERE id = 'other'", "1")
		}
	})
}

func TestANarrowGenericReferenceNarrowsKeys(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE TABLE django_content_type (id serial PRIMARY KEY);
		CREATE TABLE item (id bigserial PRIMARY KEY);
		CREATE TABLE note (id bigserial PRIMARY KEY, content_type_id int REFERENCES django_content_type,
			object_id int)`, "")
	rules, report := initWith(f, office.InitOptions{All: true})
	wantGap(t, report, "are no BIGINT: note.object_id.")
	if strings.Contains(rules, "bits: 64") {
		t.Errorf("the first rules are\n%s", rules)
	}
	f.Load(strings.Replace(rules, "bits: 32", "bits: 64", 1))
	setup, err := f.Hub.Setup(t.Context(), office.SetupOptions{})
	f.Must(err)
	if !strings.Contains(strings.Join(setup.Warnings, "\n"), "note.object_id seems to hold the keys") {
		t.Errorf("the warnings are %q", setup.Warnings)
	}
}

func TestInitSendsJoinTablesAndAddsCounters(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE ar_internal_metadata (key TEXT PRIMARY KEY, value TEXT);
			CREATE TABLE posts (id INTEGER PRIMARY KEY, comments_count INTEGER, word_count INTEGER);
			CREATE TABLE comments (id INTEGER PRIMARY KEY);
			CREATE TABLE posts_tags (post_id BIGINT NOT NULL, tag_id BIGINT NOT NULL);
			INSERT INTO posts VALUES (1, 0, 100)`, "")
		rules, _ := initWith(f, office.InitOptions{All: true})
		f.Setup(rules)
		a, b := f.Add("a"), f.Add("b")
		a.Write("UPDATE posts SET comments_count = comments_count + 1", "INSERT INTO posts_tags VALUES (1, 1)")
		b.Write("UPDATE posts SET comments_count = comments_count + 1", "INSERT INTO posts_tags VALUES (1, 2)")
		f.Settle(1)
		f.Expect()
		a.Expect("SELECT comments_count, tag_id FROM posts JOIN posts_tags ON id = post_id ORDER BY 2", "2|1", "2|2")

		a.Write("UPDATE posts SET word_count = 120")
		b.Write("UPDATE posts SET word_count = 130")
		f.Settle(1)
		f.Expect("b open conflict")
	})
}

func TestAnInsertMayLeaveADroppedColumnBlank(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const rules = "tables: {card: {send: all}}"
		f := fleettest.New(t, engine, `CREATE TABLE card (id TEXT PRIMARY KEY, name TEXT,
			fax TEXT NOT NULL, vip BOOLEAN NOT NULL, tier TEXT DEFAULT 'tin', visits INTEGER)`, rules)
		for name, values := range map[string]string{
			"a": "'', 0, 'tin', NULL", "b": "'555', 0, 'tin', NULL", "c": "'', 1, 'tin', NULL",
			"d": "'', 0, '', NULL", "e": "'', 0, 'tin', 0",
		} {
			f.Add(name).Write("INSERT INTO card VALUES ('" + name + "', 'ann', " + values + ")")
		}
		f.Migrate("ALTER TABLE card DROP COLUMN fax; ALTER TABLE card DROP COLUMN vip", rules)
		f.Migrate("ALTER TABLE card DROP COLUMN tier; ALTER TABLE card DROP COLUMN visits", rules)
		f.Settle(1)
		f.HQ.Expect("SELECT id FROM card", "a")
		f.HQ.Expect("SELECT count(*) FROM satchel_rejects", "4")
	})
}

func TestWorkFromBeforeAColumnWasRequired(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, first := newStall(t, engine)
		last := f.Add("b")
		first.Write("INSERT INTO item VALUES ('e', 'early', 1, NULL)")
		last.Write("INSERT INTO item VALUES ('l', 'late', 1, NULL), ('m', 'more', 1, '777')")
		r := release{
			atHub: "UPDATE item SET fax = 'none' WHERE fax IS NULL; ALTER TABLE item ALTER fax SET NOT NULL",
			atNode: "UPDATE item SET fax = 'none' WHERE fax IS NULL;" +
				rebuildItems("name TEXT NOT NULL, price INTEGER, fax TEXT NOT NULL", "name, price, fax"),
			rules: strings.Replace(stallRules, "item: {send: all", `item: {send: all, fill: {fax: "'filled'"}`, 1),
		}
		r.migrateNode(first)
		r.migrateHub(f)
		f.Settle(2)
		f.Expect()
		for _, db := range []*fleettest.DB{f.HQ, first, last} {
			db.Expect("SELECT id, fax FROM item ORDER BY id", "a|555", "b|none", "c|none", "e|none",
				"l|filled", "m|777")
		}
		verified(f)
	})
}

func TestSetupSuggestsTheLikeliestRename(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, "CREATE TABLE tag (id INTEGER PRIMARY KEY, name VARCHAR(30))",
			"tables: {tag: {send: all}}")
		f.HQ.Write("ALTER TABLE tag RENAME TO label", "CREATE TABLE bin (id INTEGER PRIMARY KEY, name VARCHAR(9))")
		f.Load("tables: {bin: {send: all}, label: {send: all}}")
		_, err := f.Hub.Setup(t.Context(), office.SetupOptions{})
		wantError(t, err, "--renamed tag=label")
	})
}

func TestARebuildsCascadesStayAtTheNode(t *testing.T) {
	const children = `;
		CREATE TABLE note (id TEXT PRIMARY KEY, item TEXT REFERENCES item (id) ON DELETE CASCADE);
		CREATE TABLE reply (id TEXT PRIMARY KEY, note TEXT REFERENCES note (id) ON DELETE CASCADE);
		CREATE TABLE offer (id TEXT PRIMARY KEY, item TEXT REFERENCES item (id) ON DELETE SET NULL);
		INSERT INTO note VALUES ('1', 'a'), ('2', 'b'); INSERT INTO reply VALUES ('1', '1');
		INSERT INTO offer VALUES ('1', 'a')`
	const rules = stallRules + "  note: {send: all}\n  reply: {send: all}\n  offer: {send: all}\n"
	const rebuildNotes = `PRAGMA foreign_keys = OFF;
		CREATE TABLE next (id TEXT PRIMARY KEY, item TEXT REFERENCES item (id) ON DELETE CASCADE);
		INSERT INTO next SELECT * FROM note; DROP TABLE note; ALTER TABLE next RENAME TO note;`
	for name, c := range map[string]struct {
		before  string
		rejects []string
	}{
		"logged":           {"", []string{"a open conflict"}},
		"unlogged":         {rebuildNotes + "PRAGMA foreign_keys = ON;", []string{"a open conflict"}},
		"foreign keys off": {"PRAGMA foreign_keys = OFF;", nil},
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := fleettest.New(t, engine, spell(engine, stall+children), rules)
				a := f.Add("a")
				a.Write("INSERT INTO note VALUES ('3', 'c')")
				r := release{atHub: "ALTER TABLE item ADD tier TEXT", rules: rules}
				rebuild := rebuildItems("name TEXT NOT NULL, price INTEGER, fax TEXT, tier TEXT",
					"name, price, fax, NULL")
				a.Script(c.before + rebuild + noteRelease)
				a.Write("INSERT INTO note VALUES ('4', 'c')", "DELETE FROM note WHERE id = '2'")
				r.migrateHub(f)
				f.Settle(3)
				f.Expect(c.rejects...)
				notes := []string{"1", "2", "3", "4"}
				if c.rejects == nil { // only there did the application find a note to delete
					notes = []string{"1", "3", "4"}
				}
				for _, db := range []*fleettest.DB{f.HQ, a} {
					db.Expect("SELECT id FROM note ORDER BY id", notes...)
					db.Expect("SELECT note, item FROM reply, offer", "1|a")
				}
				verified(f)
			})
		})
	}
}
