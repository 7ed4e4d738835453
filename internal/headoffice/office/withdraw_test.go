package office_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

const (
	clinics = `
CREATE TABLE rota (nurse TEXT, ward TEXT, PRIMARY KEY (nurse, ward));
CREATE TABLE patient (id INTEGER PRIMARY KEY, ward TEXT, name TEXT, diagnosis TEXT);
CREATE TABLE chart (id INTEGER PRIMARY KEY, patient_id INTEGER REFERENCES patient, entry TEXT);
CREATE TABLE memo (id INTEGER PRIMARY KEY, body TEXT);
INSERT INTO rota VALUES ('a', 'east'), ('a', 'west');
INSERT INTO patient VALUES (1, 'east', 'Eve', ''), (2, 'west', 'Wes', ''), (3, 'north', 'Nat', '');
INSERT INTO chart VALUES (1, 1, ''), (2, 2, ''), (3, 3, '');
INSERT INTO memo VALUES (1, '')`
	clinicRules = `lists: {wards: "SELECT nurse, ward FROM rota"}
tables:
  memo: {send: all}
  patient: {send: [{list: wards, by: ward}, {param: ward, by: ward}]}
  chart: {send: {follow: patient}}
`
)

func newClinic(t *testing.T, engine fleettest.Engine) *fleettest.Fleet {
	f := fleettest.New(t, engine, clinics, clinicRules)
	f.Add("a", "ward=north")
	f.Settle(1)
	return f
}

// waiting returns the values in the mailbox's files for node a and in their segments, and
// how many of those files are refreshes. It fails if the mailbox has any other segment.
func waiting(f *fleettest.Fleet) (values string, refreshes int) {
	const name = "a"
	f.T.Helper()
	n := f.Open(name)
	defer n.Close()
	_, key, _ := n.Identity()
	var text strings.Builder
	show := func(c txfile.Change) error {
		fmt.Fprintln(&text, c.New...)
		return nil
	}
	read := func(file string) *bytes.Reader {
		content, err := os.ReadFile(filepath.Join(f.Mailbox(), file))
		f.Must(err)
		return bytes.NewReader(content)
	}
	box := os.DirFS(f.Mailbox())
	files, _ := fs.Glob(box, mailbox.DownFolder(name)+"/*")
	used := map[string]bool{}
	for _, file := range files {
		header, body, err := txfile.Open(read(file), func(txfile.Address) (txfile.Key, error) { return key, nil })
		f.Must(err)
		f.Must(txfile.Each(txfile.Read(body), show))
		var control protocol.Down
		if header.Position.Number > 0 { // else it is a notice
			f.Must(protocol.Decode(header.Control, &control))
		}
		if control.Refresh {
			refreshes++
		}
		for _, segment := range header.Segments {
			used[mailbox.SegmentName(segment)] = true
			body, err := txfile.OpenSegment(read(mailbox.SegmentName(segment)), segment)
			f.Must(err)
			f.Must(txfile.Each(txfile.Read(body), show))
		}
	}
	if segments, _ := fs.Glob(box, mailbox.SegmentFolder+"/*"); len(segments) != len(used) {
		f.T.Errorf("the mailbox has the segments %q, and its files use %v", segments, used)
	}
	return text.String(), refreshes
}

func TestWhatIsWithdrawnLeavesTheWaitingFiles(t *testing.T) {
	rules := func(old, now string) func(*fleettest.Fleet) {
		return func(f *fleettest.Fleet) { f.Setup(strings.Replace(clinicRules, old, now, 1)) }
	}
	leaveWest := func(f *fleettest.Fleet) { f.HQ.Write("DELETE FROM rota WHERE ward = 'west'") }
	const inWest = "UPDATE patient SET diagnosis = 'PRIVATE' WHERE id = 2"
	for name, c := range map[string]struct {
		queued   []string
		withdraw func(*fleettest.Fleet)
		patients string
	}{
		"omit":         {[]string{inWest}, rules("patient: {", "patient: {omit: diagnosis, "), "1 2 3"},
		"a table":      {[]string{"UPDATE memo SET body = 'PRIVATE'"}, rules("  memo: {send: all}\n", ""), "1 2 3"},
		"a rule":       {[]string{inWest}, rules("wards, by: ward", "wards, by: ward, where: id = 1"), "1 3"},
		"a list":       {[]string{inWest}, leaveWest, "1 3"},
		"what follows": {[]string{"UPDATE chart SET entry = 'PRIVATE' WHERE id = 2"}, leaveWest, "1 3"},
		"a row since gone": {[]string{inWest, "DELETE FROM chart WHERE id = 2; DELETE FROM patient WHERE id = 2"},
			leaveWest, "1 3"},
		"a parameter": {[]string{"UPDATE patient SET diagnosis = 'PRIVATE' WHERE id = 3"}, func(f *fleettest.Fleet) {
			f.Must(f.Hub.Nodes.SetParams(f.T.Context(), "a", office.Params{"ward": nil}))
		}, "1 2"},
		"a segment": {[]string{inWest, ""}, leaveWest, "1 3"},
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := newClinic(t, engine)
				f.Node("a").Write("UPDATE patient SET name = 'mine' WHERE id = 1")
				for _, sql := range c.queued {
					if sql == "" { // a refresh travels as a segment
						f.Must(f.Hub.Nodes.Refresh(t.Context(), "a"))
					} else {
						f.HQ.Write(sql)
					}
					f.Cycle()
				}
				if values, _ := waiting(f); !strings.Contains(values, "PRIVATE") {
					t.Fatalf("at first the files hold %q", values)
				}
				c.withdraw(f)
				f.Cycle()
				if values, refreshes := waiting(f); strings.Contains(values, "PRIVATE") || refreshes != 1 {
					t.Errorf("the files hold %q, in %d refreshes", values, refreshes)
				}
				f.HQ.Expect("SELECT count(*) FROM satchel_files", "1")
				f.Sync()
				f.Node("a").Expect("SELECT id FROM patient ORDER BY 1", strings.Fields(c.patients)...)
				f.Settle(1)
				f.Expect()
				f.HQ.Expect("SELECT name FROM patient WHERE id = 1", "mine")
				verified(f)
			})
		})
	}
}

func TestCommandsWithdrawFilesAtOnce(t *testing.T) {
	for name, command := range map[string]func(*fleettest.Fleet){
		"setup": func(f *fleettest.Fleet) {
			f.Setup(strings.Replace(clinicRules, "patient: {", "patient: {omit: diagnosis, ", 1))
		},
		"set": func(f *fleettest.Fleet) {
			f.Must(f.Hub.Nodes.SetParams(f.T.Context(), "a", office.Params{"ward": nil}))
		},
		"refresh": func(f *fleettest.Fleet) { f.Must(f.Hub.Nodes.Refresh(f.T.Context(), "a")) },
		"revoke":  func(f *fleettest.Fleet) { f.Must(f.Hub.Nodes.Revoke(f.T.Context(), "a")) },
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := newClinic(t, engine)
				f.HQ.Write("UPDATE patient SET name = 'Eva' WHERE id = 1")
				f.Cycle()
				f.Sync() // the hub does not hear that this file is applied
				f.HQ.Write("UPDATE patient SET diagnosis = 'PRIVATE' WHERE id = 3")
				f.Cycle()
				command(f)
				if values, _ := waiting(f); values != "" {
					t.Errorf("the files hold %q", values)
				}
				if name == "revoke" {
					return
				}
				f.Node("a").Write("UPDATE patient SET name = 'mine' WHERE id = 1")
				f.Settle(1)
				f.Expect()
				f.HQ.Expect("SELECT name FROM patient WHERE id = 1", "mine")
				f.Node("a").Expect("SELECT name FROM patient WHERE id = 1", "mine")
				verified(f)
			})
		})
	}
}

func TestANodeGoesOnFromAWithdrawnFile(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newClinic(t, engine)
		a := f.Node("a")
		f.HQ.Write("UPDATE patient SET diagnosis = 'first' WHERE id = 2")
		f.Cycle()
		f.Sync() // the hub does not hear that this file is applied
		f.HQ.Write("UPDATE patient SET diagnosis = 'second' WHERE id = 2")
		f.Cycle()
		f.HQ.Write("DELETE FROM rota WHERE ward = 'west'")
		f.Cycle()
		f.HQ.Write("DELETE FROM rota")
		f.Cycle()
		a.Write("INSERT INTO chart VALUES ((SELECT id FROM satchel_next_id WHERE name = 'chart'), 2, 'mine')")
		f.Sync()
		a.Expect("SELECT id FROM patient", "3")
		f.Cycle()
		if _, refreshes := waiting(f); refreshes != 1 {
			t.Errorf("there are %d refreshes, and one is enough", refreshes)
		}
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT patient_id FROM chart WHERE entry = 'mine'", "2")
		if _, refreshes := waiting(f); refreshes != 0 {
			t.Errorf("%d refreshes follow", refreshes)
		}
		verified(f)
	})
}

func TestFilesThatHoldNothingWithdrawnStay(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newClinic(t, engine)
		f.HQ.Write("UPDATE patient SET name = 'Eva' WHERE id = 1")
		f.Cycle()
		f.HQ.Write("DELETE FROM rota WHERE ward = 'west'")
		f.Setup(strings.Replace(clinicRules, "patient: {", "patient: {omit: diagnosis, ", 1))
		f.Cycle()
		if values, refreshes := waiting(f); values != "Eva\n\n\n" || refreshes != 0 {
			t.Errorf("the files hold %q, in %d refreshes", values, refreshes)
		}
	})
}

func TestLeasesInWithdrawnFilesAreMadeGood(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, clinics, "tables: {patient: {send: all}}")
		a := f.Add("a")
		f.Setup("tables: {patient: {send: all}, memo: {send: all}, chart: {send: all}}")
		f.Cycle()
		f.Setup("tables: {patient: {send: all}, memo: {send: all}}")
		f.Cycle()
		f.Sync()
		a.Expect("SELECT name FROM satchel_next_id WHERE id IS NOT NULL ORDER BY 1", "memo", "patient")
	})
}

// passName revokes node a, and adds another of that name.
func passName(f *fleettest.Fleet, params ...string) *fleettest.DB {
	f.Must(f.Hub.Nodes.Revoke(f.T.Context(), "a"))
	f.Must(os.Remove(f.Node("a").Address))
	f.Names = nil
	return f.Add("a", params...)
}

func TestANamesNextHolderHasNoAuthorityFromTheLast(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := newClinic(t, engine)
		passName(f, "ward=south")
		g := newForger(f)
		g.address.Incarnation++ // as a copy would, and with a base from before its time
		patient := g.schema.Named("patient")
		g.send(g.honest(), []txfile.Change{{Op: txfile.Begin, Tx: &txfile.Tx{}}, {
			Op: txfile.Update, Table: patient.ID, Key: []any{int64(3)},
			Columns: []txfile.ColumnID{patient.Columns[2].ID}, Old: []any{"Nat"}, New: []any{"taken"},
		}})
		f.Cycle()
		f.Expect("a open denied")
	})
}

func TestANamesNextHolderGetsNothingOfTheLast(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, clinics, `tables:
  patient: {send: {param: ward, by: ward}, on_reject: pause}
  memo: {send: all, ids: {renumber: true}}
requests:
  ask: {allow: all, sql: SELECT 'PRIVATE answer'}
  tell: {at: node, args: [what], sql: "SELECT :what"}
`)
		ctx, last := t.Context(), f.Add("a", "ward=west", "priority=9")
		tell := func(what string) {
			_, err := f.Hub.Nodes.Request(ctx, "a", "tell", map[string]any{"what": what})
			f.Must(err)
		}
		f.HQ.Write("INSERT INTO memo VALUES (2, 'first')", "UPDATE patient SET name = 'Wesley' WHERE id = 2")
		last.Write("INSERT INTO memo VALUES (2, 'second')", "INSERT INTO satchel_requests (name) VALUES ('ask')")
		f.Sync()
		last.Write("UPDATE patient SET name = 'PRIVATE name' WHERE id = 2")
		f.Sync()
		tell("PRIVATE, and in a file")
		f.Cycle()
		reject := f.Expect("a open conflict")[0]
		tell("PRIVATE, and in none yet")
		next := passName(f, "ward=east")
		_, err := f.Hub.Rejects.Settle(ctx, rejects.Filter{IDs: []int64{reject.ID}}, office.Order{})
		f.Must(err)
		f.Must(f.Hub.Nodes.Refresh(ctx, "a"))
		f.Cycle()
		f.Sync()
		for _, table := range []string{"rejects", "requests", "calls", "renumbered"} {
			next.Expect("SELECT count(*) FROM satchel_"+table, "0")
		}
		f.HQ.Expect("SELECT state FROM satchel_requests", "rejected", "rejected")
		f.HQ.Expect("SELECT name, value FROM satchel_params", "ward|east")

		// It is not paused, and its keys mean what they say.
		next.Write("UPDATE memo SET body = 'third' WHERE id = 2")
		f.Settle(1)
		f.HQ.Expect("SELECT body FROM memo WHERE id > 1 ORDER BY id", "third", "second")
	})
}
