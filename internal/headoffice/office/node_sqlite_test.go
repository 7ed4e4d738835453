package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/oldtest"
)

const modernSchema = `
CREATE TABLE crate (id INTEGER PRIMARY KEY AUTOINCREMENT, label TEXT NOT NULL CHECK (octet_length(label) < 9),
	extra ANY,
  doc TEXT, kind TEXT AS (doc ->> 'kind'), twice INT AS (2 * id), weight REAL, seen INT DEFAULT (unixepoch())) STRICT;
CREATE UNIQUE INDEX crate_label ON crate (lower(label));
CREATE INDEX crate_doc ON crate (doc ->> 'size');
CREATE INDEX crate_weight ON crate (round(weight, 2));
CREATE TABLE slot (note TEXT NOT NULL, id INTEGER PRIMARY KEY) WITHOUT ROWID;
CREATE VIEW heavy AS SELECT id FROM crate WHERE weight IS DISTINCT FROM 0;
CREATE VIEW labels AS SELECT label FROM crate;
INSERT INTO crate (label, doc, weight) VALUES ('first', '{"kind": "box"}', 2.675);
INSERT INTO slot VALUES ('top', 1)`

const modernRules = "tables: {crate: {send: all}, slot: {send: all}}\n"

func TestOlderApplicationsWorkAtANode(t *testing.T) {
	t.Parallel()
	for version, setting := range map[sqlite.Version]string{sqlite.Common: "", sqlite.Oldest: "node_sqlite: 3.26"} {
		app := oldtest.Find(t, version)
		f := fleettest.New(t, fleettest.SQLite, modernSchema, "")
		expectWarnings(t, f.Setup(modernRules+setting).Warnings,
			"index crate_doc", "node_sqlite: 3.38", "index crate_weight", "view heavy", "octet_length", "column seen")
		a := f.Add("a")
		app.Run(a.Address, `BEGIN; INSERT INTO satchel_begin VALUES ('packing');
			INSERT INTO crate (id, label, extra, seen) SELECT id, 'second', '007', 0 FROM satchel_next_id
				WHERE name = 'crate';
			UPDATE crate SET weight = 3 WHERE label = 'first'; REPLACE INTO slot VALUES ('low', 2);
			DELETE FROM slot WHERE id = 1;
			COMMIT`)
		if output, err := app.Try(a.Address, "UPDATE crate SET weight = 'much'"); err == nil {
			t.Errorf("text went into a strict REAL: %s", output)
		}
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT label, quote(extra), weight FROM crate ORDER BY id", "first|NULL|3", "second|'007'|NULL")
		f.HQ.Expect("SELECT * FROM slot", "low|2")
		if got := app.Run(a.Address,
			"SELECT kind, twice, (SELECT count(*) FROM labels) FROM crate WHERE id = 1"); got != "box|2|2" {
			t.Errorf("%s reads %q", version, got)
		}
		app.ExpectSound(a.Address)
		oldtest.Find(t, 40).ExpectSound(a.Address)
	}
}

func TestNewerFeaturesComeWhenAskedForAndThenStay(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, modernSchema, modernRules)
	a := f.Add("a")
	const features = `SELECT name FROM sqlite_master WHERE name IN ('crate_doc', 'crate_weight', 'heavy')
		UNION SELECT 'strict' FROM pragma_table_list('crate') WHERE strict ORDER BY 1`
	a.Expect(features)
	f.Setup(modernRules + "node_sqlite: 3.40")
	f.Settle(1)
	a.Expect(features, "crate_doc", "heavy", "strict")
	if f.Setup(modernRules).SchemaChanged {
		t.Error("nodes lost what their applications can read")
	}
	f.Load(modernRules + "node_sqlite: 3.8")
	_, err := f.Hub.Setup(t.Context(), office.SetupOptions{})
	wantError(t, err, "3.26 or later")
}
