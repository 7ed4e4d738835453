package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/exttest"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/oldtest"
)

var callsThatOpen = []string{"satchel_sync()", "satchel_watch()", "satchel_status()", "satchel_join('x')"}

func TestCallsInATransaction(t *testing.T) {
	f, h := shop(t)
	h.do("1 BEGIN; SELECT satchel_sync()", "1 "+visit)
	for _, call := range callsThatOpen {
		h.expectCode("1 SELECT "+call, "in_transaction")
	}
	h.expect("1 SELECT satchel_stop(), satchel_events(); COMMIT", "0|[")
	h.expectCode("1 SELECT satchel_sync() FROM item", "in_transaction")
	h.expectCode("1 UPDATE shop SET town = satchel_sync()", "in_transaction")
	h.expect("1 SELECT satchel_status() FROM item", `"pending":1`)

	h.do("open 2 "+f.Node("a").Address, "2 BEGIN;"+visit)
	h.expectCode("load 2", "in_transaction")
	h.do("2 "+visit+"COMMIT", "2 SELECT load_extension('"+exttest.Library(t)+"'); "+visit+visit)
	expectPending(f, "1 2 1 1")
}

func TestDatabasesThatCannotSync(t *testing.T) {
	f, h := shop(t)
	node := "file:" + f.Node("a").Address
	notes := filepath.Join(f.Dir, "notes.txt")
	f.Must(os.WriteFile(notes, []byte(strings.Repeat("not a database\n", 100)), 0o600))
	for uri, code := range map[string]string{
		":memory:": "no_file", "": "no_file", node + "?mode=ro": "read_only", node + "?vfs=unix-none": "host",
		filepath.Join(f.Dir, "new.db"): "not_node", notes: "failed",
	} {
		h.do("open 2 "+uri, "load 2")
		for _, call := range callsThatOpen[:3] {
			h.expectCode("2 SELECT "+call, code)
		}
		h.do("close 2")
	}
	h.expectCode("1 PRAGMA locking_mode = EXCLUSIVE; SELECT satchel_sync()", "busy")
}

func TestWrongArguments(t *testing.T) {
	_, h := shop(t)
	for _, call := range []string{
		`sync('wait')`, `sync('[]')`, `sync('{"wiat": true}')`, `sync('{"live": true}')`, `sync('{"wait": 3}')`,
		`sync('{"timeout": "soon"}')`, `sync('{"timeout": 90}')`, `sync('{"only": "all"}')`,
		`sync('{"only": "comms", "wait": true}')`, `watch('{"schedule": "TZ=UTC"}')`, `stop('all')`, `events(-1)`,
	} {
		h.expectCode("1 SELECT satchel_"+call, "misuse")
	}
	h.expect("1 CREATE VIEW v AS SELECT satchel_sync(); SELECT * FROM v", "unsafe use")
	h.expect("1 SELECT satchel_sync(NULL)", `"packed":0`)
}

func TestSeveralThreadsAtOnce(t *testing.T) {
	f, h := shop(t)
	h.do("open 2 "+f.Node("a").Address, "load 2")
	for _, connection := range []string{"1", "2"} {
		h.do(connection + " " + visit)
		h.do("start " + connection + " SELECT satchel_sync()")
		h.do("start " + connection + " SELECT satchel_sync(), satchel_status()")
	}
	h.do("finish", "finish", "finish", "finish")
	expectVisits(f, "2")
}

func TestAfterAFork(t *testing.T) {
	f, h := shop(t)
	h.do("1 SELECT satchel_sync()", "close 1", "open 1 "+f.Node("b").Address, "load 1", "1 SELECT satchel_watch()")
	h.expect("fork open 2 "+f.Node("a").Address+";;load 2;;2 "+visit+visit+" ;;2 SELECT satchel_sync();;close 2",
		"ok;;ok;;ok;;error: satchel: forked: ", "parent;;ok;;")
	h.expect("1 SELECT satchel_stop()", "1")
	expectPending(f, "1 1")

	early := startHost(t)
	early.expect("fork open 1 "+f.Node("a").Address+";;load 1;;1 SELECT satchel_sync()", `"files_sent":1`)
}

func TestClosingStopsAllJobs(t *testing.T) {
	f, h := shop(t)
	options, called := silentHub(f, "")
	h.do("1 " + visit + "SELECT satchel_watch(" + options + ")")
	<-called
	h.do(`1 SELECT satchel_sync('{"background": true, "wait": true}')`, "1 BEGIN IMMEDIATE;"+visit, "close 1")
	f.Await("the last connection's end", func() bool {
		_, err := os.Stat(f.Node("a").Address + "-wal")
		return err != nil
	})
	// SQLite has unloaded the library by now, as far as it can.
	h.do("open 1 "+f.Node("a").Address, "load 1", "1 SELECT satchel_sync()")

	h.do("start 1 SELECT satchel_sync(" + options + ")")
	<-called
	h.do("interrupt 1", "close 1")
	h.expect("finish", "error")
	expectVisits(f, "1")
}

// sendItems has the hub send that many new rows to every node.
func sendItems(f *fleettest.Fleet, count int) {
	f.HQ.Write(fmt.Sprintf("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) "+
		"INSERT INTO item SELECT NULL, 'item', 1, 1 FROM n", count))
	f.Cycle()
}

func TestAChildCanUseSQLiteThoughASyncWasRunning(t *testing.T) {
	f, h := shop(t)
	sendItems(f, 20000)
	h.do(`1 SELECT satchel_sync('{"background": true}')`)
	for !strings.Contains(h.do("1 SELECT satchel_events()"), `"event":"done"`) {
		h.expect("fork open 2 :memory:;;2 SELECT 7", "ok;;7;;")
	}
	f.Converged("a")
}

func TestTheHostKeepsItsSignals(t *testing.T) {
	f, h := shop(t)
	sendItems(f, 5000)
	h.do("signals", "1 SELECT satchel_sync()", "fault", "1 SELECT satchel_status()")
	f.Converged("a")
}

func TestHostsThatAreRefused(t *testing.T) {
	f, h := shop(t)
	system, err := exec.Command("cc", "-print-file-name=libsqlite3.so").Output()
	f.Must(err)
	content, err := os.ReadFile(strings.TrimSpace(string(system)))
	f.Must(err)
	second := filepath.Join(f.Dir, "second.so")
	f.Must(os.WriteFile(second, content, 0o700))
	h.expect("copy "+second, "satchel: host: another copy of SQLite")
	h.do("1 SELECT satchel_sync()")

	single := startHost(t)
	single.do("single", "open 1 "+f.Node("b").Address, "load 1")
	single.expectCode("1 SELECT satchel_sync()", "host")
}

func TestTheOldestHost(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	load := ".load " + exttest.Library(t) + "\n"
	if got, _ := oldtest.Find(t, 26).Try(":memory:", load); !strings.Contains(got, "needs SQLite 3.35.5 or later") {
		t.Fatalf("SQLite 3.26 says %s", got)
	}
	url, ticket := invite(f)
	join := `SELECT satchel_join('` + ticket + `', '{"via": "` + url + `"}');`
	got := oldtest.Find(t, 35).Run(f.Node("d").Address, load+join+visit+visit+`SELECT satchel_sync('{"wait": true}')`)
	if !strings.Contains(got, `"verdicts":2`) {
		t.Fatalf("SQLite 3.35 says %s", got)
	}
	f.Converged("d")
}
