package rules_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/satchel/satchel/internal/headoffice/rules"
)

const whole = `database: data/hub.db
mailbox: s3://bucket/files
url: https://hub.example.com
cycles: "*/5 * * * *"
retain: 2w
hooks: {before_cycle: 'echo ${UNSET_HERE}', after_cycle: ./done}
lists:
  zones: |
    SELECT login, zone
    FROM staff
tables:
  shop:
    send:
      - {list: zones, by: zone, where: open = 1}
      - {param: shop, by: id, accept: update}
    accept: [insert, update]
    omit: margin
    readonly: [zone]
    key: [id]
    references: {zone: zone}
    merge: {stock: add, "*": {sql: "max(:hub, :incoming)"}}
    check: stock >= 0
    on_reject: pause
    ids: {bits: 64, renumber: true}
    instead: {delete: UPDATE shop SET open = 0 WHERE id = :old.id}
    as: store
    rename: {stock: units}
    compute: {label: upper(name)}
  ping: {send: upload-only}
  total: {send: all, query: SELECT 1 AS id, key: id}
requests:
  close:
    args: [shop]
    holds: {shop: shop}
    sql:
      - DELETE FROM shop WHERE id = :shop
      - SELECT 1
`

func parse(t *testing.T, text string) *rules.File {
	t.Helper()
	file, err := rules.Parse("satchel.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func text(value string, line int) rules.At[string] { return rules.At[string]{Value: value, Line: line} }

func pair(name, value string, line int) []rules.Entry[string] {
	return []rules.Entry[string]{{Name: name, Value: value, Line: line}}
}

// noDefaults is the Defaults of a file without that key.
var noDefaults = rules.Table{
	Send: []rules.Rule{{Accept: rules.All}}, Accept: rules.At[rules.Accept]{Value: rules.All}, Bits: 32,
}

func TestEveryKey(t *testing.T) {
	t.Chdir(t.TempDir())
	database, _ := filepath.Abs("data/hub.db")
	unstated := rules.At[rules.Accept]{Value: rules.All}
	same(t, parse(t, whole), &rules.File{
		Path: "satchel.yaml", Database: database, Mailbox: "s3://bucket/files",
		URLs:   []string{"https://hub.example.com"},
		Cycles: "*/5 * * * *", Retain: 14 * 24 * time.Hour, BeforeCycle: "echo ${UNSET_HERE}", AfterCycle: "./done",
		Lists:    pair("zones", "SELECT login, zone\nFROM staff", 8),
		Defaults: noDefaults,
		Tables: []rules.Table{{
			Name: "shop", Line: 12,
			Send: []rules.Rule{
				{Line: 14, List: "zones", By: []string{"zone"}, Where: "open = 1", Accept: rules.All},
				{Line: 15, Param: "shop", By: []string{"id"}, Accept: rules.Update},
			},
			Accept:     rules.At[rules.Accept]{Value: rules.Insert | rules.Update, Line: 16},
			Omit:       []rules.Column{text("margin", 17)},
			Readonly:   []rules.Column{text("zone", 18)},
			Key:        []rules.Column{text("id", 19)},
			References: pair("zone", "zone", 20),
			Merge: []rules.Entry[rules.Merge]{
				{Name: "stock", Value: rules.Merge{Rule: "add"}, Line: 21},
				{Name: "*", Value: rules.Merge{Rule: "sql", SQL: "max(:hub, :incoming)"}, Line: 21},
			},
			Check: text("stock >= 0", 22), Pause: true, Bits: 64, Renumber: rules.At[bool]{Value: true, Line: 24},
			IDsLine: 24,
			Instead: pair("delete", "UPDATE shop SET open = 0 WHERE id = :old.id", 25),
			As:      text("store", 26), Rename: pair("stock", "units", 27), Compute: pair("label", "upper(name)", 28),
		}, {
			Name: "ping", Line: 29, Accept: unstated, Bits: 32,
		}, {
			Name: "total", Line: 30, Send: []rules.Rule{{Line: 30, Accept: rules.All}}, Accept: unstated, Bits: 32,
			Query: text("SELECT 1 AS id", 30), Key: []rules.Column{text("id", 30)},
		}},
		Requests: []rules.Request{{
			Name: "close", Line: 32, Args: []string{"shop"}, Holds: pair("shop", "shop", 34),
			SQL: text("DELETE FROM shop WHERE id = :shop\n;\nSELECT 1", 35),
		}},
	})
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	crlf := strings.ReplaceAll(whole, "\n", "\r\n")
	padded := strings.ReplaceAll(whole, "\n", "  \n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, variant := range map[string]string{
		"crlf": crlf, "mark": "\uFEFF" + whole, "utf-16": utf16, "no last newline": strings.TrimSpace(whole),
		"trailing spaces": strings.ReplaceAll(padded, "zone  \n    FROM staff  ", "zone\n    FROM staff"),
		"end marker":      whole + "...\n",
	} {
		t.Run(name, func(t *testing.T) { same(t, parse(t, variant), parse(t, whole)) })
	}
}

func TestLoadFindsPathsFromTheFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "satchel.yaml")
	if _, err := rules.Load(path); err == nil || !strings.Contains(err.Error(), "satchel hub init") {
		t.Fatalf("a missing file gave %v", err)
	}
	for name, content := range map[string]string{
		"satchel.yaml": "database: a.db\nnode_sql: n.sql",
		"n.sql":        "\uFEFFSELECT 1;\r\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, err := rules.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	same(t, file, &rules.File{
		Path: path, Database: filepath.Join(dir, "a.db"), Mailbox: filepath.Join(dir, "mailbox"),
		Cycles: rules.OnChange, Retain: 30 * 24 * time.Hour, NodeSQL: text("SELECT 1;\n", 2), Defaults: noDefaults,
	})
}

func TestEnvironment(t *testing.T) {
	t.Setenv("SATCHEL_TEST_PASSWORD", "a: #b ${C}")
	file := parse(t, "database: postgres://u:${SATCHEL_TEST_PASSWORD}@h/$${D}$E # ${UNSET_HERE}")
	same(t, file.Database, "postgres://u:a: #b ${C}@h/${D}$E")
}

func TestNamesStayAsWritten(t *testing.T) {
	table := parse(t, "database: a\ntables:\n"+
		"  007: {send: all, omit: [1e3, true, null, 0x1F, 1_0, .inf, no], rename: {null: 1.50}}").Tables[0]
	got := []string{table.Name, table.Rename[0].Name, table.Rename[0].Value}
	for _, c := range table.Omit {
		got = append(got, c.Value)
	}
	same(t, got, strings.Fields("007 null 1.50 1e3 true null 0x1F 1_0 .inf no"))
}

func TestQuoteReadsBack(t *testing.T) {
	for _, name := range []string{
		"Order Details", "a: b", "#x", "<<", "*", "-", "null", "12", " a ", "a,b",
		"a\nb\t\x01", `"'\`, "é日本", "${HOME}", "$${HOME}", "\u2028\U000E0001", "? x",
	} {
		key, value := rules.Quote(name), rules.Quote(rules.Escape(name))
		written := fmt.Sprintf("database: a\ntables:\n  %s:\n    send: all\n    omit: [%s]", key, value)
		table := parse(t, written).Tables[0]
		same(t, []string{table.Name, table.Omit[0].Value}, []string{name, name})
	}
}

func TestRuleTextReadsBack(t *testing.T) {
	for _, written := range []string{
		"all",
		"{list: zones, by: id}",
		`{follow: a b, by: [x, z], where: "f(1, 2)", accept: [insert, delete]}`,
		"{accept: none}",
	} {
		same(t, parse(t, "database: a\ntables: {t: {send: "+written+"}}").Tables[0].Send[0].String(), written)
	}
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	tables := parse(t, `database: a
tables:
  a: &fixed {send: all, accept: none, omit: &hidden [x]}
  b:
    accept: update
    <<: *fixed
    readonly: *hidden
`).Tables
	b := tables[1]
	same(t, b.Send, tables[0].Send)
	same(t, b.Accept.Value, rules.Update)
	same(t, b.Omit, tables[0].Omit)
	same(t, b.Readonly, tables[0].Omit)
}

func TestDefaultsAddToListsAndYieldOtherwise(t *testing.T) {
	tables := parse(t, `database: a
tables:
  a:
  b: {send: upload-only, accept: insert, omit: cost, merge: {stamp: hub}, ids: {renumber: yes}}
defaults:
  send: all
  accept: none
  omit:
    - password
  merge: {stamp: max, n: add}
  ids: {bits: 64}
`).Tables
	a, b := tables[0], tables[1]
	same(t, len(a.Send), 1)
	same(t, a.Accept.Line, 7)
	same(t, len(a.Omit), 1)
	same(t, a.Merge[0].Value.Rule, "max")
	same(t, b.Omit, []rules.Column{text("password", 9), text("cost", 4)})
	same(t, len(b.Send), 0)
	same(t, b.Accept.Value, rules.Insert)
	same(t, b.Merge[0].Name, "n")
	same(t, b.Merge[1].Value.Rule, "hub")
	same(t, b.Bits, 64)
	same(t, b.Renumber.Value, true)
	same(t, []bool{b.Inherited[9], b.Inherited[10], b.Inherited[4]}, []bool{true, true, false})
}

func TestWritableMakesTheOtherColumnsReadonly(t *testing.T) {
	table := parse(t, "database: a\ntables:\n  t: {send: all, writable: SEEN, columns: [id, seen, role]}").Tables[0]
	same(t, table.Readonly, []rules.Column{text("id", 3), text("role", 3)})
}

func TestFaults(t *testing.T) {
	table := func(body string) string { return "database: a\ntables:\n  t: " + body }
	request := func(body string) string { return "database: a\nrequests:\n  r: " + body }
	laughs := "database: a\na0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"", 0, "names no database"},
		{"- a", 1, "must be a map"},
		{table("{send: all, writable: seen}"), 3, "give the table those"},
		{table("{send: all, columns: [id, seen], writable: sean}"), 3, `did you mean "seen"`},
		{"databse: a", 1, `did you mean "database"?`},
		{"database: a\ndatabase: b", 2, "here and on line 1"},
		{"database: mysql://u:secret@h", 1, "postgres://"},
		{"database: ${UNSET_HERE}", 1, "not set"},
		{"database: a\n---\nurl: b", 3, "second YAML document"},
		{"database: a\ntables:\n\tt: {send: all}", 3, "not tabs"},
		{"database: a\n# caf\xe9", 2, "UTF-8"},
		{`database: "C:\data\hub.db"`, 1, "single quotes"},
		{"database: a\nurl: hub:80", 2, "https://"},
		{"database: a\nretain: 30", 2, "30d"},
		{"database: a\nretain: 0d", 2, "above zero"},
		{"database: a\ncycles: TZ=UTC", 2, "cron"},
		{"database: a\ncycles: */5 * * * *", 2, "quotes"},
		{"database: a\nnode_sql: absent.sql", 2, "absent.sql"},
		{"database: a\nhooks: {before: x}", 2, "before_cycle"},
		{"database: a\ndefaults: {as: x}", 2, "belong to one table"},
		{table("all"), 3, "{send: all}"},
		{table("{accept: all}"), 3, "no `send`"},
		{table("{send: none}"), 3, "leave out a table"},
		{table("{send: []}"), 3, "send is empty"},
		{table("{send: {}}"), 3, "rule is empty"},
		{table("{send: {where: }}"), 3, "where has no value"},
		{table("{send: {list: l, by: []}}"), 3, "by has no value"},
		{table("{send: {folow: a}}"), 3, `"follow"`},
		{table("{send: {list: a, follow: b}}"), 3, "both list and follow"},
		{table("{send: {by: a}}"), 3, "nothing to compare"},
		{table("{send: {param: p, by: [a, b]}}"), 3, "one column"},
		{table("{send: {where: a IN (1, 2)}}"), 3, "comma"},
		{table("{send: all, compute: {a: substr(b, 2)}}"), 3, "comma"},
		{table("{send: all, accept: [insert, updat]}"), 3, `"update"`},
		{table("{send: all, accept: [none, insert]}"), 3, "none beside"},
		{table("{send: all, omit: [a, a]}"), 3, "twice"},
		{table("{send: all, merge: {a: sum}}"), 3, "add"},
		{table("{send: all, merge: {*: hub}}"), 3, "quotes"},
		{table("{send: all, ids: {bits: 16}}"), 3, "64"},
		{table("{send: all, instead: {upsert: x}}"), 3, "insert"},
		{table("{send: all, check: !a}"), 3, "quotes"},
		{table("{send: all, query: SELECT 1}"), 3, "no `key`"},
		{table("{send: all, query: SELECT 1, key: a, accept: all}"), 3, "remove `accept`"},
		{table("{send: upload-only, accept: none}"), 3, "no inserts"},
		{table("&self {send: *self}"), 3, "no &self"},
		{request("{sql: x}"), 3, "who may call"},
		{request("{allow: all}"), 3, "no `sql`"},
		{request("{sql: x, args: [id], holds: {idd: t}}"), 3, `"id"`},
		{request("{sql: x, allow: all, args: node}"), 3, ":node"},
		{request("{sql: x, allow: all, args: a b}"), 3, "letters, digits"},
		{request("{sql: x, at: node, args: a, holds: {a: t}}"), 3, "remove `holds`"},
		{strings.Repeat("#", 1<<20+1), 0, "limit of 1 MiB"},
		{strings.Repeat("[", 1000), 1, "too deeply"},
		{strings.Repeat("- ", 1000), 1, "too deeply"},
		{strings.Repeat("a:\n", 20_001), 20_001, "20000 keys"},
		{strings.Repeat("k", 257) + ": 1", 1, "256 bytes"},
		{"database: a\nurl:\u00a0b\nretain: 1d", 2, "no-break space"},
		{laughs, 0, "aliases written out"},
	} {
		_, err := rules.Parse("satchel.yaml", []byte(c.text))
		var fault *rules.Error
		expected := errors.As(err, &fault) && fault.Line == c.line && strings.Contains(fault.Message, c.want)
		if !expected || strings.Contains(fault.Message, "secret") {
			t.Errorf("%.70q gave %.300v\nwant line %d and %q", c.text, err, c.line, c.want)
		}
	}
}

func TestFaultsComeTogetherInOrder(t *testing.T) {
	_, err := rules.Parse("s.yaml", []byte("tables:\n  t: {sent: all}\nretian: 1d\ndatabase: a"))
	same(t, fmt.Sprint(err), `s.yaml:2: unknown key "sent" in table t; did you mean "send"?
s.yaml:3: unknown key "retian" in the file; did you mean "retain"?`)
}

func TestNearest(t *testing.T) {
	same(t, rules.Nearest("ACOUNT", []string{"call", "account"}), "account")
	same(t, rules.Nearest("a", nil), "")
}

func FuzzParse(f *testing.F) {
	f.Add(whole)
	f.Add("database: a\ndefaults: &d {send: all}\ntables:\n  ? a\n  : {<<: [*d], omit: !!str x}\n")
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(content, "node_sql") {
			t.Skip("it would read a file")
		}
		file, err := rules.Parse("satchel.yaml", []byte(content))
		var fault *rules.Error
		if (file == nil) != errors.As(err, &fault) {
			t.Fatalf("got %v and %v", file, err)
		}
		if file != nil && (file.Database == "" || file.Retain <= 0) {
			t.Fatalf("accepted %+v", file)
		}
	})
}
