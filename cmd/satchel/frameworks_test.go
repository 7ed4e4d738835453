//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/pgtest"
)

func TestFrameworks(t *testing.T) {
	t.Parallel()
	hubs := map[string]func(t *testing.T) string{
		"sqlite":   func(t *testing.T) string { return filepath.Join(t.TempDir(), "office.db") },
		"postgres": func(t *testing.T) string { return pgtest.Start(t) },
	}
	for _, f := range frameworks {
		for engine, database := range hubs {
			t.Run(f.name+"/"+engine, func(t *testing.T) {
				t.Parallel()
				c := openChain(t, f, database(t))
				c.logIn()
				c.trade()
				c.stockOneNameTwice()
				c.releaseAtTheOfficeFirst()
				c.releaseAtAShopFirst()
				c.run("satchel hub verify north && satchel hub verify south")
			})
		}
	}
}

// chain is one application at head office and in two shops.
type chain struct {
	*machine
	office, north, south *site
	// notes has the note of each sale, by the key that its site was given.
	notes map[int64]string
}

func openChain(t *testing.T, f framework, database string) *chain {
	c := &chain{machine: newMachine(t), notes: map[int64]string{}}
	folder := f.install(t)
	newSite := func(name, database string) *site {
		return &site{t: t, framework: f, name: name, folder: folder, database: database, release: 1}
	}
	c.office = newSite("office", database)
	c.north = newSite("north", filepath.Join(c.Dir, "north.db"))
	c.south = newSite("south", filepath.Join(c.Dir, "south.db"))

	c.run(c.office.script(f.migrate))
	c.office.do("seed")
	c.run(fmt.Sprintf("satchel hub init %q --all --logins && satchel hub setup", database))
	c.run("satchel node add north --param login=manager && satchel node add south --param login=manager")
	return c
}

func (c *chain) sites() []*site { return []*site{c.office, c.north, c.south} }

func (c *chain) editRules(pattern, replacement string) {
	c.T.Helper()
	before, err := os.ReadFile(c.Config())
	c.Must(err)
	after := regexp.MustCompile(pattern).ReplaceAll(before, []byte(replacement))
	if bytes.Equal(before, after) {
		c.T.Fatalf("the rules lack %s:\n%s", pattern, before)
	}
	c.Must(os.WriteFile(c.Config(), after, 0o600))
}

func (c *chain) exchange() {
	c.T.Helper()
	const syncBoth = "satchel sync north.db && satchel sync south.db"
	c.run(syncBoth + " && satchel hub cycle && " + syncBoth)
}

// closeDay exchanges the day's work, and requires that nothing is rejected and that all sites agree.
func (c *chain) closeDay() {
	c.T.Helper()
	c.exchange()
	if open := strings.TrimSpace(c.run("satchel rejects list --json")); open != "[]" {
		c.T.Fatalf("there are rejects: %s", open)
	}
	want := c.office.report()
	for _, shop := range []*site{c.north, c.south} {
		for query, got := range shop.report() {
			if !bytes.Equal(got, want[query]) {
				c.T.Errorf("%s at %s:\n%s\nand at the office:\n%s", query, shop.name, got, want[query])
			}
		}
	}
	for key, note := range c.notes {
		c.office.expect(strconv.Quote(note), "note", key)
	}
	if c.T.Failed() {
		c.T.FailNow()
	}
}

func (c *chain) sell(s *site, note string, product int) {
	c.T.Helper()
	note = s.name + " " + note
	key := s.insert("sell", note, product)
	if other, taken := c.notes[key]; taken {
		c.T.Fatalf("the sales %q and %q both have key %d", other, note, key)
	}
	c.notes[key] = note
}

func (c *chain) logIn() {
	for _, s := range c.sites() {
		s.expect("true", "login", "right")
	}
	c.north.expect("false", "login", "wrong")
	c.exchange()
	for _, s := range c.sites() {
		s.expect("1", "sessions")
	}
}

// trade runs for two days, since on the second each site holds keys that the others made.
func (c *chain) trade() {
	for n, s := range c.sites() {
		c.sell(s, "1", n)
		s.do("sell", s.name+" by mistake", 4)
		s.do("stock", "Special of "+s.name)
	}
	c.closeDay()

	for n, s := range c.sites() {
		s.do("reprice", n, "101.25")
		s.do("cancel", c.sites()[(n+1)%3].name+" by mistake")
		c.sell(s, "2", n+1)
	}
	c.closeDay()
}

// stockOneNameTwice puts one bad row among the commits of one connection.
func (c *chain) stockOneNameTwice() {
	const pause = 600 * time.Millisecond
	c.office.do("stock", "Twin")
	c.sell(c.north, "before the twin", 0)
	time.Sleep(pause)
	c.north.do("stock", "Twin")
	time.Sleep(pause)
	c.sell(c.north, "after the twin", 1)
	c.exchange()

	whole := c.onlyReject()
	if output, err := c.try("satchel rejects retry --split " + whole); !strings.Contains(output, "into 3 parts") {
		c.T.Fatalf("the three commits are not three parts: %v\n%s", err, output)
	}
	c.run("satchel rejects discard " + c.onlyReject())
	c.closeDay()
}

var rejectID = regexp.MustCompile(`(?m)^    "id": (\d+)`)

func (c *chain) onlyReject() (id string) {
	c.T.Helper()
	list := c.run("satchel rejects list --json")
	ids := rejectID.FindAllStringSubmatch(list, -1)
	if len(ids) != 1 {
		c.T.Fatalf("want one reject: %s", list)
	}
	return ids[0][1]
}

func (c *chain) migrateOffice() {
	c.T.Helper()
	c.Must(os.WriteFile(filepath.Join(c.Dir, "release.sh"), []byte(c.office.upgrade()), 0o600))
	c.run("satchel hub migrate -- sh -e release.sh")
}

// releaseAtTheOfficeFirst renames a column and adds a required one, while both shops have work to send.
func (c *chain) releaseAtTheOfficeFirst() {
	c.sell(c.north, "before release 2", 0)
	c.sell(c.south, "before release 2", 1)
	c.south.do("stock", "Named before release 2")
	c.editRules(`(?s)(\n  (shop_product|products|Product):\n.*?\b)name\b`, "${1}title")
	c.editRules(`(?s)(\n  (shop_sale|sales|Sale):\n.*?columns: \[)(.*?\n)`,
		"${1}channel, ${3}    fill: {channel: \"'till'\"}\n")
	c.migrateOffice()
	c.sell(c.office, "on release 2", 2)

	c.run(c.north.upgrade())
	c.sell(c.north, "on release 2", 3)
	c.exchange()
	c.run(c.south.upgrade())
	c.sell(c.south, "on release 2", 4)
	c.closeDay()
}

// releaseAtAShopFirst adds a table, in which one shop works before the office has it.
func (c *chain) releaseAtAShopFirst() {
	c.run(c.north.upgrade())
	c.sell(c.north, "on release 3", 0)
	c.north.do("refund", "north 1")
	c.exchange()

	c.editRules(`\ntables:\n`, "${0}  "+c.office.framework.refunds+": {send: all}\n")
	c.migrateOffice()
	c.exchange()
	c.run(c.south.upgrade())
	c.south.do("refund", "south 1")
	c.office.do("refund", "office 1")
	c.closeDay()
}
