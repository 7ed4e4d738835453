package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func TestResentWorkDoesNotAttachToTheFirstRowOfAReusedKey(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		firstRep string
		cycles   int
	}{
		"within a cycle":           {"a", 0},
		"in a later cycle":         {"a", 1},
		"of a row of another node": {"b", 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.New(t, fleettest.SQLite, `
				CREATE TABLE shop (id INTEGER PRIMARY KEY, name TEXT, rep TEXT, phone TEXT);
				CREATE TABLE visit (id INTEGER PRIMARY KEY, shop_id INTEGER REFERENCES shop (id));
				INSERT INTO shop (name, rep) VALUES ('other', 'a'), ('first', '`+c.firstRep+`')`,
				"tables: {shop: {send: {param: name, by: rep}}, visit: {send: all}}")
			a := f.Add("a")
			backup := takeBackup(f)
			f.HQ.Write("DELETE FROM shop WHERE id = 2")
			f.Settle(c.cycles)
			f.HQ.Write("INSERT INTO shop (name, rep) VALUES ('second', 'a')")
			f.Settle(1)
			for _, sql := range []string{"INSERT INTO visit VALUES (1, 1)", "INSERT INTO visit VALUES (2, 2)"} {
				a.Write(sql)
				f.Settle(1)
			}
			restoreFrom(f, backup)
			f.Settle(4)
			f.HQ.Expect("SELECT id FROM visit", "1")
			all := f.Expect("a open conflict", "a open conflict")
			if !strings.Contains(all[0].Message, rejects.CauseKeyReused) {
				t.Errorf("the reject says %q", all[0].Message)
			}
			if c.firstRep == "a" {
				retryWith(f, all[1].ID, rejects.Correction{})
				retryWith(f, all[0].ID, rejects.Correction{Approve: true})
				f.HQ.Expect("SELECT name FROM visit JOIN shop ON shop.id = shop_id ORDER BY 1", "other", "second")
			}
		})
	}
}

func TestResentWorkFromBeforeAKeyWasReusedIsApplied(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, `CREATE TABLE shop (id INTEGER PRIMARY KEY, phone TEXT, town TEXT);
		INSERT INTO shop (id) VALUES (1)`, "tables: {shop: {send: all}}")
	a := f.Add("a")
	backup := takeBackup(f)
	a.Write("UPDATE shop SET phone = 'of the first'")
	f.Settle(1)
	f.HQ.Write("DELETE FROM shop", "INSERT INTO shop (phone) VALUES (NULL)")
	f.Settle(1)
	a.Write("UPDATE shop SET town = 'of the second'")
	f.Settle(1)
	restoreFrom(f, backup)
	f.Settle(4)
	f.HQ.Expect("SELECT phone, coalesce(town, 'none') FROM shop", "of the first|none")
}
