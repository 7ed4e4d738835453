package office_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func TestWhatLeavesANodeLeavesItsFile(t *testing.T) {
	t.Parallel()
	const rules = "tables: {note: {send: {param: name, by: owner}, omit: [OMIT]}}"
	f := fleettest.New(t, fleettest.SQLite,
		`CREATE TABLE note (id INTEGER PRIMARY KEY, owner TEXT, body TEXT, phone TEXT);
		INSERT INTO note VALUES (1, 'a', 'STAYS', 'PHONE'), (2, 'a', replace(hex(zeroblob(5000)), '00', 'LONG'), ''),
			(3, 'a', 'SHORT', '')`,
		strings.Replace(rules, "OMIT", "", 1))
	node := f.Add("a")
	expect := func(there bool, words ...string) {
		t.Helper()
		content, err := os.ReadFile(node.Address)
		f.Must(err)
		for _, word := range words {
			if bytes.Contains(content, []byte(word)) != there {
				t.Errorf("%s is in the node's file: %t, want %t", word, !there, there)
			}
		}
	}
	expect(true, "STAYS", "PHONE", "LONGLONG", "SHORT")
	f.HQ.Write("UPDATE note SET owner = 'b' WHERE id > 1")
	f.Settle(1)
	expect(false, "LONGLONG", "SHORT")
	f.Setup(strings.Replace(rules, "OMIT", "phone", 1))
	f.Settle(1)
	expect(false, "PHONE")
	expect(true, "STAYS")
}

func TestUnloggedWorkSurvivesTheHubsWholeRows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		atNode string
		atHub  func(*fleettest.Fleet)
	}{
		"table sent anew": {"UPDATE note SET body = 'unlogged'", func(f *fleettest.Fleet) {
			dropCapture(f, f.HQ, "note")
		}},
		"same key": {"INSERT INTO note VALUES (2, 'unlogged')", func(f *fleettest.Fleet) {
			f.HQ.Write("INSERT INTO note VALUES (2, 'new')")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.New(t, fleettest.SQLite,
				"CREATE TABLE note (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO note VALUES (1, 'old')",
				"tables: {note: {send: all}}")
			node := f.Add("a")
			dropCapture(f, node, "note")
			node.Write(c.atNode)
			c.atHub(f)
			f.Cycle()
			f.Settle(3)
			f.Same("a", "note", "SELECT * FROM note")
			f.Expect("a open conflict")
			_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{},
				office.Order{Correction: rejects.Correction{Renumber: true}})
			f.Must(err)
			f.HQ.Expect("SELECT count(*) FROM note WHERE body = 'unlogged'", "1")
		})
	}
}

func TestACycleWarnsOfRowsThatShareAKey(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, "CREATE TABLE note (code TEXT, body TEXT)",
			"tables: {note: {send: all, key: code}}")
		f.Add("a")
		f.HQ.Write("INSERT INTO note VALUES ('x', 'first'), ('y', 'other')")
		f.Settle(1)
		if warnings := f.Warnings(); len(warnings) > 0 {
			t.Fatalf("distinct keys gave %q", warnings)
		}
		f.HQ.Write("INSERT INTO note VALUES ('x', 'second')")
		f.Cycle()
		if warnings := f.Warnings(); len(warnings) != 1 ||
			!strings.Contains(warnings[0], "several rows of note have the key 'x'") {
			t.Fatalf("a shared key gave %q", warnings)
		}
	})
}
