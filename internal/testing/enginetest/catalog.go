package enginetest

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

var catalogTests = []test{
	{"Describe", describe},
	{"Fingerprint", fingerprint},
	{"InstallAgain", installAgain},
	{"Lapse", lapse},
	{"AlterKeepsLogging", alterKeepsLogging},
	{"AlterRebuilds", alterRebuilds},
	{"FailedMigration", failedMigration},
	{"Uninstall", uninstall},
}

func (h *Hub) tableNames() (names []string) {
	h.In(engine.Read, func(tx engine.Tx) {
		db, err := tx.Describe()
		h.Must(err)
		for _, t := range db.Tables {
			names = append(names, t.FullName())
		}
	})
	slices.Sort(names)
	return names
}

func describe(h *Hub) {
	h.capture()
	h.Equal("tables", h.tableNames(), "[account price territory visit]")
	account, visit, price, territory := h.Table("account"), h.Table("visit"), h.Table("price"), h.Table("territory")
	h.Equal("keys", [][]int{account.Key, price.Key, territory.Key}, "[[0] [1 0] []]")
	h.Equal("unusable", account.Unusable+territory.Unusable, "")
	name, balance := account.Columns[1], account.Columns[3]
	h.Equal("name", []any{name.Name, name.Affinity, name.NotNull}, []any{"name", value.Text, true})
	h.Equal("balance", []any{balance.Name, balance.Affinity, balance.NotNull}, []any{"balance", value.Integer, false})
	if len(account.Checks) != 1 || len(account.Indexes) != 1 || len(visit.References) != 1 {
		h.Fatalf("checks %v, indexes %v, references %v", account.Checks, account.Indexes, visit.References)
	}
	index, r := account.Indexes[0], visit.References[0]
	h.Equal("index", []any{index.Unique, index.Terms[0].Column}, "[true name]")
	h.Equal("reference", []any{r.Columns, r.Table, r.To, r.OnDelete, r.OnUpdate, r.Deferred},
		"[[1] account [id] CASCADE  false]")
}

func fingerprint(h *Hub) {
	h.capture()
	before := h.Fingerprint()
	h.App("DELETE FROM visit; DELETE FROM territory")
	h.Equal("after a change of rows", h.Fingerprint(), before)
	for _, sql := range []string{
		"ALTER TABLE visit ADD COLUMN mood TEXT", "ALTER TABLE visit RENAME COLUMN mood TO temper",
		"CREATE INDEX visit_account ON visit (account)", "DROP TABLE price",
	} {
		h.App(sql)
		after := h.Fingerprint()
		if after == before {
			h.Errorf("%s left the fingerprint as it was", sql)
		}
		before = after
	}
}

func installAgain(h *Hub) {
	account, _ := h.capture()
	h.App("UPDATE account SET region = 'east' WHERE id = 1")
	h.Install(h.Capture)
	h.Equal("same capture", h.Log(account), "~(1, 'north')")
	account.Columns = []int{0, 3, 2}
	h.Install(engine.Capture{Tables: []engine.Captured{account}})
	h.App("DELETE FROM account WHERE id = 2")
	h.Equal("with another column", h.Log(account), "~(1, 10, 'north') -(2, 20, 'south')")
	h.Equal("lapsed", h.Lapsed(), "[]")
	_, visit := h.capture()
	h.Equal("a table that was not captured meanwhile", h.Log(visit), "")
}

func lapse(h *Hub) {
	h.capture()
	h.App("ALTER TABLE visit ADD COLUMN mood TEXT")
	h.Equal("after adding a column", h.Lapsed(), "[]")
	h.In(engine.Read, func(tx engine.Tx) {
		needed, err := tx.NeedsReinstall(h.Capture)
		h.Equal("needs reinstall", []any{needed, err}, "[false <nil>]")
	})
	h.App(`DROP TABLE visit; CREATE TABLE visit (id BIGINT PRIMARY KEY, account BIGINT, note TEXT);
		DROP TABLE territory; CREATE TABLE territory (rep TEXT, region TEXT)`)
	h.Equal("after a rebuild", slices.Sorted(slices.Values(h.Lapsed())), "[territory visit]")
	h.capture()
	h.Equal("after Install", h.Lapsed(), "[]")
}

func alterKeepsLogging(h *Hub) {
	_, visit := h.capture()
	tx := h.Begin(engine.Migrate)
	var renames []engine.Rename
	var unlogged []string
	for _, statement := range []string{
		"BEGIN", "ALTER TABLE visit DROP COLUMN note", "UPDATE visit SET account = 3 WHERE id = 1",
		"ALTER TABLE visit RENAME COLUMN account TO customer", `ALTER TABLE visit RENAME TO "call"`,
		`DELETE FROM "call" WHERE id = 3`, "COMMIT",
	} {
		renamed, lost, err := tx.Alter(statement, h.Capture)
		h.Must(err)
		renames = append(renames, renamed...)
		unlogged = append(unlogged, lost...)
	}
	h.Equal("renames", renames, "[{visit account customer} {visit  call}]")
	visit.Table = h.tableIn(tx, "call")
	visit.Table.ID = 2
	h.Capture.Tables[1] = visit
	h.Must(tx.Install(h.Capture))
	h.Must(tx.Commit())
	if len(unlogged) == 0 {
		h.Equal("log", h.Log(visit), "~(1, 1) -(3, 2)")
	}
	h.App(`INSERT INTO "call" VALUES (9, 1)`)
	logged := h.Entries(visit)
	h.Equal("logged afterwards", len(logged) > 0 && logged[len(logged)-1].Row[0] == int64(9), true)
	h.Equal("lapsed", h.Lapsed(), "[]")
}

func alterRebuilds(h *Hub) {
	h.capture()
	renames, unlogged, err := h.Migrate(
		"CREATE TABLE visit_new (id BIGINT PRIMARY KEY, account BIGINT NOT NULL REFERENCES account, note TEXT)",
		"INSERT INTO visit_new SELECT * FROM visit", "DROP TABLE visit", "ALTER TABLE visit_new RENAME TO visit")
	h.Must(err)
	h.Equal("renames, and unlogged", []any{renames, unlogged}, "[[] [visit]]")
	h.Equal("visits", h.Rows("SELECT id FROM visit"), "1 2 3")
}

func failedMigration(h *Hub) {
	h.capture()
	before := h.Fingerprint()
	for _, last := range []string{"SELECT 1 FROM absent", "INSERT INTO visit (id, account) VALUES (9, 9)"} {
		if _, _, err := h.Migrate("ALTER TABLE visit DROP COLUMN note", "COMMIT", last); err == nil {
			h.Errorf("a migration ended with %s", last)
		}
		h.Equal("fingerprint", h.Fingerprint(), before)
	}
}

func uninstall(h *Hub) {
	h.capture()
	h.In(engine.ReadWrite, func(tx engine.Tx) { h.Must(tx.Uninstall()) })
	h.App("DELETE FROM account WHERE id = 1; DELETE FROM territory")
	h.Equal("tables", h.tableNames(), "[account price territory visit]")
	h.In(engine.Read, func(tx engine.Tx) {
		installed, err := tx.Installed()
		h.Equal("installed", []any{installed, err}, "[false <nil>]")
	})
	account, _ := h.capture()
	h.Equal("log of a new installation", h.Log(account), "")
}
