package plan_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

func TestRulesBind(t *testing.T) {
	h := newHub(t, clinics)
	h.setup(usual + `  ADDRESS: {send: {referenced_by: Farm, accept: update}}
  note: {send: {follow: farm, by: farm}, key: [farm, serial]}
  transfer: {send: upload-only}
`)
	p := h.plan
	farm, visit, address, note := p.Named("farm"), p.Named("visit"), p.Named("address"), p.Named("note")
	h.same(h.reloads(), words("farm visit region address note transfer"))
	h.same(farm.Rules, []plan.Rule{{
		Text:   `{list: duties, by: region_id, where: "closed = 0"}`,
		Accept: rules.All, List: p.Lists[0].ID, By: []int{1},
	}})
	h.same(visit.Rules, []plan.Rule{{
		Text:   "{follow: farm}",
		Accept: rules.All, Test: -1, By: []int{1}, Via: farm.ID, Theirs: []int{0}, Follow: true,
	}})
	h.same(address.Rules, []plan.Rule{{
		Text:   "{referenced_by: Farm, accept: [update]}",
		Accept: rules.Update, Test: -1, By: []int{0}, Via: farm.ID, Theirs: []int{2},
	}})
	h.same(farm.Names(farm.Routing), words("id closed region_id address_id"))
	toFarm := schema.Reference{Columns: []int{0}, Table: "farm", To: []string{"id"}, Undeclared: true}
	h.same(note.References, []schema.Reference{toFarm})
	h.same(p.Node.Table(note.ID).References, note.References)
	h.same(note.Key, []int{0, 1})
	h.same(note.KeyUndeclared, true)
	h.same(p.Fresh, true)
	h.same(p.Node.Version, uint32(1))
	h.same(len(p.Node.Tables), 6)
	h.same(len(p.Watched), 1)
	h.same(p.Watched[0].Name, "duty")
	h.same(p.Node.Leased, []txfile.TableID{visit.ID, farm.ID})
}

func TestListsAndParametersRun(t *testing.T) {
	h := newHub(t, clinics+`INSERT INTO region VALUES (1, 'n'), (2, 's');
		INSERT INTO duty VALUES ('ann', 1), ('ann', 2);
		INSERT INTO satchel_nodes VALUES ('ann');
		INSERT INTO satchel_params VALUES ('ann', 'it''s', '7'), ('ann', 'it''s', '8'), ('bo', 'x', '9')`)
	h.setup(`lists:
  duties: SELECT vet, region_id FROM duty ORDER BY 2; -- who goes where
tables:
  farm: {send: [{list: duties, by: region_id}, {list: duties, by: owed}, {list: duties, by: name}, {list: duties}]}
  visit: {send: [{param: it's, by: fee}, {param: it's}, {param: name, by: vet}, {param: name}]}
`)
	var got [][][]any
	for _, list := range h.plan.Lists {
		got = append(got, h.exec(list.SQL))
	}
	duties, ann := [][]any{{"ann", int64(1)}, {"ann", int64(2)}}, [][]any{{"ann"}}
	h.same(got, [][][]any{duties, duties, ann, {{"ann", "7"}, {"ann", "8"}}, ann, {{"ann", "ann"}}, ann})

	h.setup("lists: {own: \"SELECT :node WHERE date('now') > '2000'\"}\ntables: {farm: {send: {list: own}}}")
	h.same([]bool{h.plan.Lists[0].PerNode, h.plan.Lists[0].Volatile}, []bool{true, true})
}

func TestWritesBind(t *testing.T) {
	h := newHub(t, clinics)
	h.setup(`defaults:
  send: all
  omit: margin
  merge: {fee: max}
  ids: {renumber: true}
  references: {farm: farm}
  key: [farm, serial]
tables:
  farm:
    readonly: phone
    merge: {owed: add, "*": {sql: "max(:hub, :incoming)"}}
    check: EXISTS (SELECT 1 FROM duty WHERE vet = :node AND region_id = farm.region_id) -- theirs
    ids: {bits: 64}
    compute: {label: upper(name) || date(phone)}
    instead: {delete: UPDATE farm SET closed = 1 WHERE id = :OLD.Id}
  visit:
  note:
requests:
  close:
    args: farm
    holds: {farm: farm}
    sql: "UPDATE farm SET closed = 1 WHERE id = :farm; SELECT id FROM satchel_next_id"
  count: {at: node, allow: "SELECT :node", sql: SELECT max(label) FROM farm}
`)
	farm, note := h.plan.Named("farm"), h.plan.Named("note")
	h.same(fieldNames(farm), words("region_id address_id name phone owed closed label"))
	h.same(farm.Fields[2].Merge.Rule, "sql")
	h.same(farm.Fields[3].Readonly, true)
	h.same(farm.Fields[4].Merge.Rule, "add")
	h.same(farm.Fields[6], plan.Field{
		ID: 8, Name: "label", Column: -1, Compute: "upper(name) || date(phone)",
		Mask: engine.Bit(3) | engine.Bit(4), Readonly: true, Merge: rules.Merge{Rule: "reject"},
	})
	h.same(farm.Check, "EXISTS (SELECT 1 FROM duty WHERE vet = :node AND region_id = farm.region_id)")
	h.same(h.db.Dialect().Parameters(farm.Instead[txfile.Delete]), []string{"old.id"})
	h.same(farm.Bits, 64)
	h.same(farm.Renumber, true)
	h.same(farm.Key, []int{0})
	h.same(note.Bits, 0)
	h.same(note.Renumber, false)
	h.same(note.Key, []int{0, 1})
	h.same(len(note.References), 1)
	h.same(h.plan.Node.Named("visit").Columns[3].Merge, "max")
	h.same(h.plan.Requests["close"].Holds, map[string]txfile.TableID{"farm": farm.ID})
	h.same(h.plan.Node.Requests, map[string]schema.Procedure{
		"count": {Allow: "SELECT :node", SQL: "SELECT max(label) FROM farm"},
	})
	h.same(h.exec("SELECT name FROM sqlite_master WHERE name = 'satchel_next_id'"), [][]any{})
}

func TestWrongRulesAreRefused(t *testing.T) {
	h := newHub(t, clinics+"CREATE VIRTUAL TABLE words USING fts4(body)")
	// Each is line 6, after these.
	const head = `lists: {pairs: "SELECT vet, region_id FROM duty", vets: SELECT vet FROM duty}
tables:
  region: {send: {list: vets}}
  address: {send: upload-only}
  `
	for text, want := range map[string]string{
		"farms: {send: all}":                                         `did you mean "farm"?`,
		"REGION: {send: all}":                                        "listed twice",
		"debtor: {send: all}":                                        "is a view",
		"words: {send: all}":                                         "cannot be sent",
		"satchel_nodes: {send: all}":                                 "Satchel's own",
		"note: {send: all}":                                          "no primary key",
		"note: {send: all, key: [farm, body]}":                       "several rows have (1, 'a')",
		"note: {send: all, key: [farm, FARM]}":                       "named twice",
		"duty: {send: all}":                                          "state `accept: none`",
		"farm: {send: {list: pair, by: id}}":                         `did you mean "pairs"?`,
		"farm: {send: {list: pairs, by: regionid}}":                  `did you mean "region_id"?`,
		"farm: {send: {list: vets, by: id}}":                         "nodes alone",
		"farm: {send: {follow: farm, by: id}}":                       "farm → farm",
		"farm: {send: {follow: address}}":                            "upload-only",
		"visit: {send: {follow: farm}}":                              "not under `tables`",
		"visit: {send: {follow: region}}":                            "add `by: COLUMN`",
		"farm: {send: {referenced_by: region}}":                      "other way",
		"visit: {send: {follow: region, by: [id, fee]}}":             "as many columns",
		"farm: {send: {where: closd = 0}}":                           "closd",
		`farm: {send: {where: '"closd" = 0'}}`:                       "closd",
		"farm: {send: {where: rowid > 5}}":                           "rowid",
		"farm: {send: {where: count(*) > 5}}":                        "does not compile",
		"farm: {send: {where: 1) OR (1}}":                            "brackets",
		"farm: {send: {where: 1; SELECT 1}}":                         "semicolon",
		"farm: {send: {where: 'name <> :node'}}":                     "COLUMN = :node",
		"farm: {send: {where: 'id = 1 OR id = 2 AND name = :node'}}": "several rules",
		"farm: {send: {where: 'name = :node AND name = :node'}}":     "COLUMN = :node",
		"farm: {send: {param: p, where: 'name = :node'}}":            "by itself",
		"farm: {send: {where: phone < date('now')}}":                 "as the time does",
		"farm: {send: {where: phone < CURRENT_DATE}}":                "as the time does",
		"farm: {send: {where: random() > 0}}":                        "can change",
		"farm: {send: {where: name IN debtor}}":                      "other rows",
		"farm: {send: all, compute: {n: (SELECT 1)}}":                "send a `query`",
		"farm: {send: all, compute: {Name: 1}}":                      "already get",
		"farm: {send: all, compute: {satchel_x: 1}}":                 "Satchel's own",
		"farm: {send: all, omit: id}":                                "in the key",
		"farm: {send: all, omit: margn}":                             `"margin"`,
		"farm: {send: all, rename: {name: Phone}}":                   "would both be",
		"farm: {send: all, rename: {name: n}, omit: n}":              "write the hub's, name",
		"farm: {send: all, as: Region}":                              "would both be",
		"farm: {send: all, as: satchel_farm}":                        "taken at nodes",
		"farm: {send: all, merge: {name: add}}":                      "holds text",
		"farm: {send: all, merge: {id: max}}":                        "never merged",
		"farm: {send: all, merge: {owed: {sql: ':new'}}}":            ":base, :hub, :incoming, :node",
		"farm: {send: all, check: 'owed < ?'}":                       "unknown parameter ?",
		"farm: {send: all, check: owes > 0}":                         "owes",
		"farm: {send: all, references: {owed: duty}}":                "key has 2 columns",
		"transfer: {send: all, ids: {renumber: true}}":               "not one integer",

		"farm: {send: all, instead: {delete: 'SELECT :new.id'}}":        "may use :old.COLUMN",
		"farm: {send: all, instead: {update: 'SELECT :new.ide'}}":       `"id"`,
		"farm: {send: all, instead: {insert: 'SELECT 1; COMMIT'}}":      "COMMIT",
		"q: {send: all, key: id, query: DELETE FROM farm RETURNING id}": "only read",
		"q: {send: all, key: farm, query: SELECT farm FROM note}":       "no key of q",
		"q: {send: all, key: id, query: 'SELECT id, id FROM farm'}":     "two columns called id",
		"q: {send: all, key: id, query: 'SELECT :node AS id'}":          "{param: name, by: COLUMN}",
		"q: {send: all, key: id, query: 'SELECT :vet AS id'}":           "no parameters",
		"transfer: {send: {follow: farm}}\n  farm: {send: all}":         "`by: [source]`",
	} {
		h.refuses(head+text, 6, want)
	}
	h.refuses(head+"visit: {send: {follow: farm}}\n  farm: {send: {referenced_by: visit}}", 7, "visit → farm → visit")

	const tables = "tables: {farm: {send: all, as: site}, duty: {send: all}}\n"
	for text, want := range map[string]string{
		"lists: {l: SELECT * FROM farm}":                                     "gives 8 columns",
		"lists: {l: SELECT vet FROM duties}":                                 "duties",
		"lists: {l: DELETE FROM duty RETURNING vet}":                         "only read",
		"lists: {l: 'SELECT :vet'}":                                          "may use :node",
		"requests: {r: {allow: all, args: a, sql: 'SELECT :b'}}":             "may use :a, :node",
		"requests: {r: {allow: DELETE FROM duty, sql: SELECT 1}}":            "only read",
		"requests: {r: {args: a, holds: {a: duty}, sql: SELECT 1}}":          "2 columns",
		"requests: {r: {allow: all, sql: SELECT 1; SELECT * FROM site}}":     "site",
		"requests: {r: {at: node, sql: SELECT * FROM farm}}":                 "at a node",
		"requests: {r: {at: node, allow: DELETE FROM duty, sql: SELECT 1 }}": "only read",
	} {
		h.refuses(tables+text, 3, want)
	}
}

func TestWarnings(t *testing.T) {
	h := newHub(t, clinics)
	h.setup(usual)
	h.warned(true, "in: farm; set `ids: {bits: 64}`")
	h.warned(false, "dangle")
	h.warned(false, "no index")
	h.warned(false, "cannot set")

	h.setup(`lists: {spare: SELECT vet FROM duty}
tables:
  region: {send: {param: region, by: id}, accept: none}
  farm: {send: {param: region, by: region_id}, readonly: region_id, omit: name, ids: {renumber: true}}
  address: {send: {referenced_by: farm}, accept: update}
  visit: {send: {param: name, by: vet}}
`)
	h.warned(false, "satchel_next_id")
	h.warned(true, "refers to: visit(farm_id) → farm;")
	h.warned(true, "farm.region_id, which decides who holds a row")
	h.warned(true, "farm.name, which is NOT NULL")
	h.warned(true, "list spare")
	h.warned(true, "not sent: debtor")
	h.warned(true, `CREATE INDEX "visit_by_vet" ON "visit" ("vet");`)
	h.warned(true, `CREATE INDEX "farm_by_address_id" ON "farm" ("address_id");`)
}

func TestWarningsOfWhatOmitDoesNotHide(t *testing.T) {
	h := newHub(t, "CREATE TABLE part (id INTEGER PRIMARY KEY, cost INT, price INT, "+
		"gain AS (price - cost), twice AS (price * 2)); "+
		"CREATE TABLE bin (id INTEGER PRIMARY KEY)")
	h.setup("defaults: {send: all, omit: [cost, pirce], readonly: [prize]}\ntables: {part: {}, bin: {}}")
	h.warned(true, `names the column pirce, which no listed table has; did you mean "price"?`)
	h.warned(true, "names the column prize")
	h.warned(false, "names the column cost")
	h.warned(true, "part.gain is generated from cost, which nodes do not get, so it stays at the hub too")
	h.warned(false, "part.twice")

	h.setup("tables: {part: {send: all, omit: [cost, gain]}}")
	h.warned(false, "part.gain")
}

func TestTheManualsExamplesBind(t *testing.T) {
	page, err := os.ReadFile("../../../docs/rules.md")
	if err != nil {
		t.Fatal(err)
	}
	yamlBlock := regexp.MustCompile("(?s)```yaml\r?\n(?:database: \\S+)?(.*?)```")
	examples := yamlBlock.FindAllStringSubmatch(string(page), -1)
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	const accounts = "CREATE TABLE auth_user (id INTEGER PRIMARY KEY, username, password, last_login, is_staff);"
	for _, example := range examples {
		newHub(t, accounts+clinics).setup(example[1])
	}
}
