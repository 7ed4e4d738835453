package plan_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/txfile"
)

func edit(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(usual) }

// farmWith adds keys to the table farm.
func farmWith(keys string) string { return edit("farm: {", "farm: {"+keys+", ") }

func TestSetupAgainSendsNothing(t *testing.T) {
	h := distributedHub(t, clinics, usual)
	node := h.plan.Node
	h.setup(`lists: {duties: "SELECT vet, region_id FROM duty"}
tables:
  region: {send: all, accept: none}
  farm: {send: {by: REGION_ID, list: duties, where: '"closed"=0'}}
  visit: {send: {follow: farm, by: farm_id}}
`)
	h.same(h.plan.Node, node)
	for _, table := range h.plan.Tables {
		got := []any{table.Label, table.RulesChanged(), table.Reload, len(table.Resend)}
		h.same(got, []any{table.Label, false, false, 0})
	}
	h.same(h.plan.Fresh, true)
}

func TestWasOutlastsSetupsWithoutACycle(t *testing.T) {
	h := distributedHub(t, clinics, usual)
	was := h.plan.Named("farm").Rules[0]
	const usualRule = "{list: duties, by: region_id, where: closed = 0}"
	h.setup(edit(usualRule, "{param: p, by: name}", "farm: {", "farm: {compute: {one: 1}, "))
	h.setup(edit(usualRule, "{where: owed > 0}", "farm: {", "farm: {compute: {one: 1}, "))
	farm := h.plan.Named("farm")
	was.Test = 1
	h.same(farm.Was[0], was)
	h.same(farm.RulesChanged(), true)
	h.same(farm.Tests, []string{"owed > 0", "closed = 0"})
	h.same(len(h.plan.Lists), 0)
	h.same(len(h.reloads()), 0)
	h.same(farm.Names(farm.Routing), words("id owed closed region_id"))
	h.same(h.resends("farm"), words("one"))

	h.lapsed = []string{"visit"}
	h.setup(usual)
	h.setup(usual)
	h.same(h.plan.Named("farm").RulesChanged(), false)
	h.same(h.reloads(), words("visit"))
	h.same(len(h.resends("farm")), 0)
}

func TestIdsSurviveRenames(t *testing.T) {
	h := distributedHub(t, clinics, farmWith("omit: margin, compute: {up: upper(phone)}"))
	before := h.plan.Named("farm")
	h.exec(`ALTER TABLE farm RENAME closed TO shut; ALTER TABLE farm RENAME TO site;
		ALTER TABLE site RENAME phone TO x; ALTER TABLE site RENAME name TO phone; ALTER TABLE site RENAME x TO name;
		ALTER TABLE site RENAME margin TO gain`)
	h.renames = []engine.Rename{
		{Table: "farm", Column: "closed", To: "shut"},
		{Table: "farm", To: "site"},
		{Table: "site", Column: "phone", To: "x"},
		{Table: "site", Column: "name", To: "phone"},
		{Table: "SITE", Column: "x", To: "name"},
		{Table: "site", Column: "margin", To: "gain"},
	}
	h.refuses(usual, 5, "table farm was renamed to site")
	h.refuses(edit("farm", "site"), 5, "column site.closed was renamed to shut")
	renamed := func(keys string) string { return edit("farm: {", "site: {"+keys, "farm", "site", "closed", "shut") }
	h.refuses(renamed("omit: margin, "), 5, "column site.margin was renamed to gain")
	h.refuses(renamed("")+"defaults: {omit: margin}", 7, "column site.margin was renamed to gain")

	h.setup(renamed("omit: gain, compute: {up: upper(name)}, "))
	site := h.plan.Named("site")
	h.same(site.ID, before.ID)
	h.same(site.LastColumn, before.LastColumn)
	h.same(site.Field(4).Name, "name")
	h.same(site.Field(8).Name, "up")
	h.same(site.RulesChanged(), false)
	h.same(len(h.reloads()), 0)
	h.same(len(site.Resend), 0)
	h.same(h.plan.Node.Version, uint32(2))
	h.warned(false, "--renamed")
}

func TestDroppedIdsAreNotReused(t *testing.T) {
	h := distributedHub(t, clinics, usual)
	h.exec("ALTER TABLE farm DROP phone; ALTER TABLE farm ADD mobile TEXT; ALTER TABLE visit RENAME TO trip")
	h.refuses(usual, 4, "table visit was dropped")
	h.refuses(strings.Replace(farmWith("readonly: phone"), "visit", "trip", 1), 5, "column farm.phone was dropped")
	h.refuses(edit("visit", "trip"), 4, "`--renamed visit=trip`, and if not, with `--dropped visit`")
	h.dropped = []plan.Drop{{Table: "visit"}, {Table: "farm", Column: "name"}}
	h.refuses(edit("visit", "trip"), 5, "`--renamed farm.phone=mobile`, and if not, with `--dropped farm.phone`")
	h.dropped = append(h.dropped, plan.Drop{Table: "FARM", Column: "Phone"})
	h.setup(edit("visit", "trip"))
	h.warned(true, "--dropped farm.name changes nothing")
	h.warned(false, "--dropped visit")
	farm := h.plan.Named("farm")
	h.same(farm.Columns[7].ID, txfile.ColumnID(8))
	h.same(h.plan.Named("trip").ID, txfile.TableID(4))
	h.same(h.reloads(), words("trip"))

	h.setup(edit("visit: {", "trip: {key: [id, farm_id], "))
	h.same(h.plan.Named("trip").ID, txfile.TableID(5))
}

func TestAnOmittedColumnDoesNotSlipOutUnderANewName(t *testing.T) {
	const text = usual + "defaults: {omit: margin}"
	for name, renames := range map[string][]engine.Rename{
		"told":   {{Table: "farm", Column: "margin", To: "gain"}},
		"untold": nil,
	} {
		t.Run(name, func(t *testing.T) {
			h := distributedHub(t, clinics, text)
			h.exec("ALTER TABLE farm RENAME margin TO gain")
			h.renames = renames
			if renames != nil {
				h.exec("ALTER TABLE farm ADD margin")
			}
			h.refuses(text, 5, "farm.gain is ")
		})
	}
}

func TestWhatAChangeSendsAgain(t *testing.T) {
	const both = "farm visit"
	const farm = "CREATE TABLE f (id INTEGER PRIMARY KEY, region_id INTEGER NOT NULL REFERENCES region, " +
		"address_id INTEGER, name TEXT NOT NULL, phone TEXT, " +
		"owed INTEGER NOT NULL DEFAULT 0, margin REAL, closed INTEGER NOT NULL DEFAULT 0); " +
		"DROP VIEW debtor; DROP TABLE farm; ALTER TABLE f RENAME TO farm"
	rebuild := func(old, now string) string { return strings.Replace(farm, old, now, 1) }
	for name, c := range map[string]struct {
		before, sql, after string
		renames            []engine.Rename
		reloads, resends   string
	}{
		"nullable column":  {sql: "ALTER TABLE farm ADD a TEXT", resends: "a"},
		"constant default": {sql: "ALTER TABLE farm ADD a NOT NULL DEFAULT -1", resends: "a"},
		"changing default": {sql: rebuild("phone TEXT", "phone TEXT, a DEFAULT CURRENT_TIME"), reloads: both},
		"checked column":   {sql: "ALTER TABLE farm ADD a CHECK (a > 0)", reloads: both},
		"generated column": {sql: "ALTER TABLE farm ADD a AS (owed + 1)", reloads: both},
		"dropped column":   {sql: "ALTER TABLE farm DROP phone"},
		"index":            {sql: "CREATE INDEX i ON farm (name)"},
		"unique index":     {sql: "CREATE UNIQUE INDEX i ON farm (name)", reloads: both},
		"default":          {sql: rebuild("DEFAULT 0", "DEFAULT 1")},
		"type":             {sql: rebuild("phone TEXT", "phone INTEGER"), reloads: both},
		"omitted type": {
			before: farmWith("omit: phone"),
			sql:    rebuild("phone TEXT", "phone INTEGER"),
			after:  farmWith("omit: phone"),
		},
		"type under a where": {
			before:  farmWith("omit: closed"),
			sql:     rebuild("closed INTEGER", "closed TEXT"),
			after:   farmWith("omit: closed"),
			reloads: both,
		},
		"column under a where": {
			sql:     "ALTER TABLE farm DROP closed",
			after:   edit(", where: closed = 0", ""),
			reloads: both,
		},
		"no longer omitted":     {before: farmWith("omit: phone"), resends: "phone"},
		"required, was omitted": {before: farmWith("omit: name"), reloads: both},
		"names at nodes":        {after: farmWith("as: site, rename: {name: title}, merge: {owed: add}")},
		"compute": {
			before:  farmWith("compute: {a: owed, b: owed}"),
			after:   farmWith("compute: {b: OWED, a: -owed}"),
			resends: "a",
		},
		"parent unlisted": {after: "tables: {visit: {send: all}}", reloads: "visit"},
		"route reversed": {
			after:   "tables: {visit: {send: all}, farm: {send: {referenced_by: visit}}, region: {send: all}}",
			reloads: "visit farm",
		},
		"column swapped in": {
			sql:     "ALTER TABLE farm ADD x TEXT; ALTER TABLE farm DROP phone; ALTER TABLE farm RENAME x TO phone",
			renames: []engine.Rename{{Table: "farm", Column: "x", To: "phone"}}, reloads: both,
		},
		"table moved aside": {sql: farm, renames: []engine.Rename{{Table: "farm", To: "old"}}, reloads: both},
	} {
		t.Run(name, func(t *testing.T) {
			h := distributedHub(t, clinics, cmp.Or(c.before, usual))
			if c.sql != "" {
				h.exec(c.sql)
			}
			h.renames = c.renames
			h.setup(cmp.Or(c.after, usual))
			h.same(h.reloads(), words(c.reloads))
			h.same(h.plan.LastTable, txfile.TableID(3))
			if h.plan.Named("farm") != nil {
				h.same(h.resends("farm"), words(c.resends))
			}
		})
	}
}

func TestDrift(t *testing.T) {
	const region = "DROP TABLE region; CREATE TABLE region "
	for sql, want := range map[string]string{
		"ALTER TABLE farm ADD a; CREATE TABLE b (c); CREATE INDEX i ON farm (name)": "",
		"ALTER TABLE duty DROP since":                           "",
		"ALTER TABLE farm RENAME phone TO mobile":               "--renamed farm.phone=NEW",
		"ALTER TABLE visit RENAME TO trip":                      "--renamed visit=NEW",
		"ALTER TABLE duty RENAME vet TO who":                    "column duty.vet is gone",
		"DROP TABLE duty":                                       "table duty is gone",
		region + "(id INTEGER, name TEXT NOT NULL PRIMARY KEY)": "primary key of region",
		region + "(id INTEGER PRIMARY KEY, name TEXT)":          "allow NULL",
		region + "(id INTEGER PRIMARY KEY, name BLOB NOT NULL)": "type or collation of column region.name",
	} {
		h := distributedHub(t, clinics+"ALTER TABLE duty ADD since", usual)
		h.exec(sql)
		err := h.drift()
		explained := err == nil ||
			strings.Contains(err.Error(), want) && strings.Contains(err.Error(), "satchel hub setup")
		if (err == nil) != (want == "") || !explained {
			t.Errorf("%s gave %v, want %q", sql, err, want)
		}
	}
}
