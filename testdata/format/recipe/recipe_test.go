package recipe

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/db/postgres/pgbin"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/ops/monitor"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// Each driver has a region, numbered from 1, and region N has shops 10N+1 and 10N+2.
var drivers = strings.Fields("rejected busy copied lapsed refusing paused stopped silent ahead behind revoked replaced")

var tariffs = map[fleettest.Engine]string{
	fleettest.SQLite: `CREATE TABLE tariff (
		code TEXT PRIMARY KEY, band TEXT COLLATE NOCASE NOT NULL ON CONFLICT REPLACE DEFAULT 'low',
		label TEXT COLLATE NOCASE UNIQUE ON CONFLICT IGNORE, amount INTEGER,
		half INTEGER GENERATED ALWAYS AS (amount / 2) STORED) STRICT, WITHOUT ROWID`,
	fleettest.Postgres: `CREATE TYPE band AS ENUM ('low', 'high');
		CREATE SCHEMA books;
		CREATE TABLE books.priced (amount NUMERIC(8, 2));
		CREATE TABLE books.tariff (code TEXT PRIMARY KEY, band band, label TEXT, cost POINT) INHERITS (books.priced)`,
}

const day = 24 * time.Hour

type story struct {
	*fleettest.Fleet
	ctx   context.Context
	rules string
}

func TestWrite(t *testing.T) {
	for _, engine := range []fleettest.Engine{fleettest.SQLite, fleettest.Postgres} {
		t.Run(string(engine), func(t *testing.T) {
			s := begin(t, engine)
			s.longAgo()
			s.Pass(35 * day)
			s.rejectsOfEveryKind()
			s.accidents()
			s.lastDay()
			s.save("1-full-" + string(engine))
		})
	}
}

func begin(t *testing.T, engine fleettest.Engine) *story {
	s := &story{Fleet: fleettest.New(t, engine, "SELECT 1", ""), ctx: t.Context()}
	script, tariff := s.read("schema.sql"), "tariff"
	if engine == fleettest.SQLite {
		script = strings.NewReplacer("SERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT", "BYTEA", "BLOB", "BIGINT", "INTEGER").Replace(script)
	} else {
		tariff = "books.tariff"
		// Capture tells a restored table by its new OID, so use OIDs that no test's server reaches.
		for range 200 {
			s.HQ.Script("SELECT count(lo_unlink(lo_create(0))) FROM generate_series(1, 5000)")
		}
	}
	s.HQ.Write(script+tariffs[engine], "INSERT INTO "+tariff+" (code, band, label, amount) VALUES ('a', 'low', 'day', 4), ('b', 'high', 'night', 6)")
	for i, name := range drivers {
		s.HQ.Write(fmt.Sprintf(`INSERT INTO region VALUES (%d, 'region %[1]d'); INSERT INTO route VALUES ('%s', %[1]d);
			INSERT INTO shop (id, region_id, owner_id, name, town) VALUES (%[1]d1, %[1]d, 1, 'shop %[1]d1', 'town'), (%[1]d2, %[1]d, 2, 'shop %[1]d2', 'town')`, i+1, name))
	}
	s.rules = strings.Replace(s.read("rules.yaml"), "  tariff:", "  "+tariff+":", 1)
	s.Must(os.WriteFile(filepath.Join(s.Dir, "node.sql"), []byte("CREATE INDEX visit_note ON visit (note);\n"), 0o600))
	s.Pass(time.Until(time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC).Add(-36 * day)))
	s.Setup(s.rules)
	for _, name := range drivers {
		s.Add(name, "band=low")
	}
	return s
}

// longAgo makes history that is past `retain` at the end.
func (s *story) longAgo() {
	s.Settle(1)
	s.Names = slices.DeleteFunc(s.Names, func(name string) bool { return name == "silent" })
	s.visit("copied", 31, "copied: long ago")
	s.HQ.Write("INSERT INTO ping VALUES (1, 'the hub''s')")
	s.write("rejected", "", "INSERT INTO ping VALUES (1, 'renumbered long ago')")
	s.Settle(1)
	s.HQ.Write("UPDATE item SET price = 4 WHERE id = 1")
	s.Settle(2)
	s.visit("silent", 81, "silent: in the log")
}

func (s *story) rejectsOfEveryKind() {
	const name = "rejected"
	for range 2 {
		s.HQ.Write("UPDATE item SET price = price + 1 WHERE id = 2")
		s.Settle(2)
	}
	s.HQ.Write("UPDATE shop SET town = 'the hub''s', seen = '2', phone = 'hub', owed = 900 WHERE region_id = 1",
		"INSERT INTO visit (id, shop_id, note) VALUES (1, 21, 'a stranger'), (2, 21, 'another stranger')")
	s.write(name, "merged", "UPDATE shop SET seen = '1', phone = 'node' WHERE id = 11")
	s.write(name, "corrected", "UPDATE shop SET town = 'the node''s', name = 'typo' WHERE id = 11",
		"INSERT INTO visit (id, shop_id, note) VALUES (5, 11, 'skipped')")
	s.write(name, "discarded", "UPDATE shop SET owed = owed + 500 WHERE id = 11")
	s.write(name, "renumbered", "INSERT INTO visit (id, shop_id, note) VALUES (1, 11, 'rejected: renumbered')")
	s.write(name, "approved", "INSERT INTO owner VALUES (3, 'Cole')")
	s.write(name, "conflict", "UPDATE shop SET town = 'the node''s' WHERE id = 12", "INSERT INTO visit (id, shop_id) VALUES (6, 12)")
	s.write(name, "held", "UPDATE visit SET note = 'rejected: held' WHERE id = 6")
	s.write(name, "collision", "INSERT INTO visit (id, shop_id, note) VALUES (2, 12, 'rejected: collided')")
	s.write(name, "denied", "UPDATE item SET name = 'rye' WHERE id = 1")
	s.write(name, "request", `INSERT INTO satchel_requests (name, args) VALUES ('bill', '{"shop": 11}')`)
	s.write(name, "", `INSERT INTO satchel_requests (name, args) VALUES ('bill', '{"shop": 11, "amount": 7}')`)
	s.write(name, "constraint", "INSERT INTO visit (id, shop_id, note, ping_id) VALUES (8, 11, 'rejected: no ping', 404)")
	s.write(name, "schema", "UPDATE shop SET fax = '555' WHERE id = 11")
	if s.Engine == fleettest.SQLite {
		s.write(name, "oversized", "INSERT INTO visit (id, shop_id, photo) VALUES (7, 11, zeroblob(257 << 20))")
	}
	s.Migrate("ALTER TABLE shop DROP COLUMN fax", s.rules)
	s.Settle(1)
	key := "11"
	s.settle(name, "corrected", office.Order{Note: "by phone", Correction: rejects.Correction{
		Prefer: rejects.PreferNode, Skip: []rejects.Target{{Change: 2}},
		Set: []rejects.Edit{{Target: rejects.Target{Table: "shop", Key: &key}, Column: "name", Value: rejects.Literal{Value: "Dairy"}}},
	}})
	s.settle(name, "discarded", office.Order{Discard: true})
	s.settle(name, "renumbered", office.Order{Correction: rejects.Correction{Renumber: true}})
	s.settle(name, "approved", office.Order{Correction: rejects.Correction{Approve: true}})
	s.call("busy", 21)
	s.Settle(2)
}

func (s *story) accidents() {
	// A copy is taken in the middle of what then travels as one transaction.
	s.visit("copied", 31, "copied: settled")
	s.Settle(1)
	s.Node("copied").Script(fmt.Sprintf(`INSERT INTO visit (id, shop_id, note) VALUES (30, 31, 'copied: in both');
		VACUUM INTO '%s';
		INSERT INTO visit (id, shop_id, note) VALUES (31, 31, 'copied: only in the first')`, s.Node("copy").Address))
	s.Settle(2)
	s.Must(os.Rename(s.Node("copy").Address, s.Node("copied").Address))
	s.Settle(3)

	// A node's own index refuses the hub's rows: given up once, then retried in vain.
	s.Node("refusing").Script("CREATE UNIQUE INDEX one_name ON shop (name)")
	s.HQ.Write("UPDATE shop SET name = 'shop 51' WHERE id = 52")
	s.Settle(2)
	s.settle("refusing", "", office.Order{Discard: true})
	s.Settle(2)
	s.Node("refusing").Script("CREATE UNIQUE INDEX one_phone ON shop (phone)")
	s.HQ.Write("UPDATE shop SET phone = 'same' WHERE region_id = 5")
	s.Settle(2)
	s.settle("refusing", "", office.Order{})
	s.Settle(2)

	// A write past capture is found by verify, and repaired.
	s.Node("stopped").Script("UPDATE shop SET town = 'unlogged' WHERE id = 72; DELETE FROM satchel_log")
	for _, repair := range []bool{false, true} {
		_, err := s.Hub.Nodes.Verify(s.ctx, repair, "stopped")
		s.Must(err)
		s.Settle(4)
	}

	s.visit("revoked", 111, "revoked: in time")
	s.Settle(1)
	s.Must(s.Hub.Nodes.Revoke(s.ctx, "revoked", "replaced"))
	s.Names = s.Names[:len(s.Names)-2]
	s.Must(os.Remove(s.Node("replaced").Address))
	s.Add("replaced", "band=high", "priority=2")

	// More is set aside than a retry covers, so a refresh follows.
	s.Settle(1)
	s.Node("replaced").Script("CREATE UNIQUE INDEX one_name ON shop (name)")
	s.HQ.Write("UPDATE shop SET name = 'shop 121' WHERE id = 122")
	s.Settle(2)
	s.HQ.Write("UPDATE shop SET town = 'moved' WHERE region_id = 12")
	s.Cycle()
	s.Sync("replaced")
	s.Node("replaced").Script("DROP INDEX one_name")
	s.settle("replaced", "", office.Order{})
	s.half(office.Distribute)
	s.Settle(4)

	// The hub is restored, behind two nodes.
	backup := s.backUp()
	s.HQ.Write("UPDATE shop SET town = 'lost' WHERE region_id IN (9, 10)")
	s.Cycle()
	s.Sync("ahead", "behind")
	s.restore(backup)
	s.Names = slices.DeleteFunc(s.Names, func(name string) bool { return name == "ahead" || name == "behind" })

	// Pending work that a download leaves no room for.
	s.write("busy", "unfit", "INSERT INTO visit (id, shop_id, note) VALUES (20, 22, 'busy: unfit')")
	s.HQ.Write("INSERT INTO visit (id, shop_id, note) VALUES (20, 22, 'took the key')")
	s.Cycle()
	s.comms("busy")
	s.postComms("busy")
	s.write("busy", "after unfit", "UPDATE shop SET credit = 5 WHERE id = 22")
	s.Settle(2)
}

// lastDay leaves work at every stage of its way.
func (s *story) lastDay() {
	s.Pass(day)
	s.Must(s.Hub.Nodes.Pause(s.ctx, "paused"))
	s.visit("paused", 61, "paused: in the mailbox")
	s.Sync("paused")
	n := s.Open("paused")
	s.Must(errors.Join(n.Hold(s.ctx, 2), n.Close()))

	s.visit("stopped", 71, "stopped: before")
	s.write("stopped", "till", "INSERT INTO till VALUES (71, 1, -5)")
	s.visit("stopped", 71, "stopped: behind the reject")
	s.Sync("stopped")

	// A lapse, up to the hub's hearing where the rows differ.
	for _, name := range s.Node("lapsed").Lines("SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'shop'") {
		s.Node("lapsed").Script("DROP TRIGGER " + name)
	}
	s.Node("lapsed").Write("UPDATE shop SET town = 'unlogged' WHERE id = 41", "UPDATE shop SET phone = 'overwritten' WHERE id = 42")
	s.HQ.Write("UPDATE shop SET phone = 'the hub''s' WHERE id = 42")
	s.Sync("lapsed", "behind")
	s.Cycle()
	s.Sync("lapsed")
	s.comms("behind")
	s.postComms("behind")

	// So many bytes for so many nodes make a segment.
	s.HQ.Write(`WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 299)
		INSERT INTO item SELECT i, 'item ' || (CAST(i AS BIGINT) * i * i * i * i * i * 7919 % 1000000000000000003), 1, 1 FROM n`)
	s.call("busy", 22)
	s.write("busy", "redone", "UPDATE shop SET owed = owed + 3 WHERE id = 21")
	s.Must(s.Hub.Nodes.Refresh(s.ctx, "replaced"))
	s.verify("copied")
	s.half(office.Distribute)
	s.comms("replaced")
	s.comms("busy")
	n = s.Open("busy")
	_, err := n.PostComms(s.failAt("node call:before", 1))
	s.Must(n.Close())
	if err == nil {
		s.T.Fatal("the call has run")
	}
	s.joins()

	s.visit("busy", 21, "busy: applied")
	s.preComms("busy")
	s.comms("busy")
	s.visit("busy", 21, "busy: lost on the way")
	s.preComms("busy")
	s.visit("busy", 21, "busy: early")
	s.preComms("busy")
	s.comms("busy")
	s.Must(os.Remove(s.lastUploads("busy")[0]))
	s.visit("ahead", 91, "ahead: after the restore")
	s.preComms("ahead")
	s.comms("ahead")
	s.write("rejected", "", "INSERT INTO ping VALUES (1, 'renumbered lately')")
	n = s.Open("rejected")
	status, err := n.Status(s.ctx)
	s.Must(err)
	_, err = n.Reserve(s.ctx, "visit", status.Keys["visit"]-10)
	s.Must(errors.Join(err, n.Close()))
	s.Sync("rejected")
	s.HQ.Write("INSERT INTO cover VALUES ('busy', 12)", "UPDATE shop SET region_id = 12 WHERE id = 112")
	s.half(office.Distribute)
	s.HQ.Write("INSERT INTO cover VALUES ('copied', 12)")
	killed := fault.With(s.ctx, func(string) error {
		if strings.Contains(s.HQ.Text("SELECT data FROM satchel_meta WHERE name = 'state'"), `"Stale"`) {
			return errors.New("killed before the lists have run")
		}
		return nil
	})
	if _, err := s.Hub.Cycle(killed, office.CycleOptions{Only: office.Distribute}); err == nil {
		s.T.Fatal("the lists have run")
	}
	s.half(office.Apply)
	s.settle("refusing", "", office.Order{})
	s.verify("replaced")
	s.call("copied", 31)
	s.alerts()

	s.visit("copied", 31, "copied: in the mailbox")
	s.preComms("copied")
	s.comms("copied")
	s.visit("busy", 21, "busy: packed")
	s.preComms("busy")
	s.visit("busy", 21, "busy: cut")
	n = s.Open("busy")
	_, err = n.Mark(s.ctx)
	s.Must(errors.Join(err, n.Close()))
	s.visit("busy", 21, "busy: in the log")
	s.Node("busy").Write("UPDATE shop SET town = 'in the log' WHERE id = 21", "DELETE FROM visit WHERE note = 'another stranger'")

	// New rules, whose rows have yet to move.
	s.rules = strings.Replace(s.rules, "{twice: amount * 2}", "{twice: amount * 2, thrice: amount * 3}", 1)
	s.rules = strings.Replace(s.rules, "requests:", "  cover: {send: {where: driver = :node}, accept: none}\nrequests:", 1)
	s.Setup(s.rules)
	s.HQ.Write("UPDATE item SET price = 8 WHERE id = 1", "DELETE FROM item WHERE id = 299", "INSERT INTO item VALUES (3, 'eggs', 5, 2)",
		"UPDATE route SET region_id = 11 WHERE driver = 'behind'", "UPDATE shop SET town = 'in the hub''s log' WHERE id = 22")
}

// joins leaves a ticket that is unused, an adoption that has had no rows yet, and a `node add` that was killed.
func (s *story) joins() {
	s.Ticket("invited")
	s.Must(os.WriteFile(s.Node("adopted").Address, nil, 0o600))
	s.Node("adopted").Write("CREATE TABLE diary (entry TEXT)", "INSERT INTO diary VALUES ('its own')")
	server := httptest.NewServer(s.Hub.Handler())
	defer server.Close()
	options := client.JoinOptions{Adopt: true, SyncOptions: client.SyncOptions{Via: server.URL}}
	options.Before = func(_ context.Context, phase client.Phase) error {
		if phase == client.PreComms {
			return errors.New("killed")
		}
		return nil
	}
	_, err := client.Join(s.ctx, s.Ticket("adopted"), s.Node("adopted").Address, options)
	_, failed := s.Hub.Nodes.Add(s.failAt("node place:before", 1), s.Dir, nil, "unfinished")
	if err == nil || failed == nil {
		s.T.Fatal("they have finished")
	}
}

// alerts leaves failed cycles, and the book of a monitor that was killed while it sent an alert.
func (s *story) alerts() {
	s.Must(s.Hub.RecordCycle(s.ctx, errors.New("the disk is full")))
	ctx, stop := context.WithCancel(s.ctx)
	var name, book string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		name, book, _ = strings.Cut(s.HQ.Text("SELECT name, data FROM satchel_meta WHERE data LIKE '%\"Unsent\"%'"), "|")
		stop()
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	webhook, err := monitor.Webhook(server.URL)
	s.Must(err)
	monitor.New(s.Hub, monitor.Options{Receivers: []monitor.Receiver{webhook}}).Run(ctx)
	s.Must(s.Hub.EditMemo(s.ctx, strings.TrimPrefix(name, "memo "), func(string) (string, error) { return book, nil }))
}

func (s *story) verify(name string) {
	_, err := s.Hub.Nodes.Verify(s.ctx, false, name)
	s.Must(err)
}

// lastUploads returns a node's last two files in the mailbox.
func (s *story) lastUploads(name string) []string {
	paths := s.glob("mailbox/up/" + name + ".*")
	return paths[len(paths)-2:]
}

func (s *story) read(name string) string {
	content, err := os.ReadFile(name)
	s.Must(err)
	return string(content)
}

func (s *story) write(name, label string, statements ...string) {
	s.Node(name).Write(append([]string{"INSERT INTO satchel_begin VALUES ('" + label + "')"}, statements...)...)
}

func (s *story) visit(name string, shop int, note string) {
	s.write(name, "visit", fmt.Sprintf("INSERT INTO visit (id, shop_id, note) SELECT id, %d, '%s' FROM satchel_next_id WHERE name = 'visit'", shop, note))
}

func (s *story) call(name string, shop int) {
	_, err := s.Hub.Nodes.Request(s.ctx, name, "count_visits", map[string]any{"shop": shop})
	s.Must(err)
}

// settle carries out an order on a node's open reject with that label.
func (s *story) settle(name, label string, order office.Order) {
	s.T.Helper()
	for _, r := range s.Rejects() {
		if r.Node == name && r.Label == label {
			order.By = "olive"
			outcomes, err := s.Hub.Rejects.Settle(s.ctx, rejects.Filter{IDs: []int64{r.ID}}, order)
			if err != nil || outcomes[0].Failed() {
				s.T.Fatal(outcomes, err)
			}
			return
		}
	}
	s.T.Fatalf("%s has no reject %q in %+v", name, label, s.Rejects())
}

func (s *story) half(only office.Half) {
	_, err := s.Hub.Cycle(s.ctx, office.CycleOptions{Only: only})
	s.Must(err)
}

func (s *story) preComms(name string) {
	n := s.Open(name)
	_, err := n.PreComms(s.ctx)
	s.Must(errors.Join(err, n.Close()))
}

func (s *story) comms(name string) {
	box, err := mailbox.Folder(s.Mailbox())
	s.Must(err)
	n := s.Open(name)
	_, err = n.Comms(s.ctx, comms.ViaMailbox(box), nil)
	s.Must(errors.Join(err, n.Close()))
}

func (s *story) postComms(name string) {
	n := s.Open(name)
	_, err := n.PostComms(s.ctx)
	s.Must(errors.Join(err, n.Close()))
}

// failAt returns a context under which a step fails from the nth time that it is reached.
func (s *story) failAt(point string, nth int) context.Context {
	return fault.With(s.ctx, func(reached string) error {
		if reached != point {
			return nil
		}
		if nth--; nth > 0 {
			return nil
		}
		return errors.New("killed")
	})
}

// backUp returns a SQLite hub's bytes, or a PostgreSQL hub as SQL that any client can run.
func (s *story) backUp() string {
	if s.Engine == fleettest.SQLite {
		path := filepath.Join(s.T.TempDir(), "backup")
		s.Must(s.Hub.Backup(s.ctx, path))
		return s.read(path)
	}
	program, err := pgbin.Find("pg_dump")
	s.Must(err)
	dump, err := exec.Command(program, "--rows-per-insert=1000", "--no-owner", "--no-privileges", s.HQ.Address).Output()
	s.Must(err)
	return regexp.MustCompile(`(?m)^(--.*|COMMENT ON SCHEMA .*|\\(un)?restrict .*|)\n`).ReplaceAllString(string(dump), "")
}

func (s *story) restore(backup string) {
	s.Must(s.Hub.Close())
	s.Hub = nil
	if s.Engine == fleettest.SQLite {
		s.Must(os.WriteFile(s.HQ.Address, []byte(backup), 0o600))
	} else {
		s.HQ.Script("DROP SCHEMA public, books CASCADE; CREATE SCHEMA public")
		s.HQ.Script(backup)
	}
	s.Load(s.rules)
}

// save writes the fleet, in small pages and without the paths of this machine.
func (s *story) save(dir string) {
	s.Must(os.MkdirAll(dir, 0o777))
	if s.Engine == fleettest.Postgres {
		s.Must(os.WriteFile(filepath.Join(dir, "hq.sql"), []byte(s.backUp()), 0o666))
	}
	for _, r := range s.Rejects() {
		s.T.Log(r.ID, r.Node, r.State, r.Kind, r.Label, r.Message)
	}
	s.Must(s.Hub.Close())
	s.Hub = nil
	s.Must(os.WriteFile(filepath.Join(s.Dir, "rules.yaml"), []byte(s.rules), 0o600))
	for _, pattern := range []string{"satchel.yaml", "*lock", "*-tx*"} {
		for _, path := range s.glob(pattern) {
			s.Must(os.Remove(path))
		}
	}
	for _, path := range s.glob("*.db") {
		s.Node(strings.TrimSuffix(filepath.Base(path), ".db")).Script("PRAGMA page_size = 512; VACUUM INTO '" + path + ".small'")
		s.Must(os.Rename(path+".small", path))
	}
	file, err := os.Create(filepath.Join(dir, "fleet.zip"))
	s.Must(err)
	archive := zip.NewWriter(file)
	s.Must(errors.Join(archive.AddFS(os.DirFS(s.Dir)), archive.Close(), file.Close()))
}

func (s *story) glob(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(s.Dir, pattern))
	s.Must(err)
	return paths
}
