package main

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// silentHub returns the options of a sync that stands still in comms, and a channel that tells of each call.
func silentHub(f *fleettest.Fleet, more string) (options string, called <-chan net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.Must(err)
	f.T.Cleanup(func() { listener.Close() })
	calls := make(chan net.Conn, 10)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			calls <- conn
			defer conn.Close()
		}
	}()
	return fmt.Sprintf(`'{"via": "http://%s"%s}'`, listener.Addr(), more), calls
}

// invite serves the hub, and returns its URL and a ticket for d, who drives in the north.
func invite(f *fleettest.Fleet) (url, ticket string) {
	f.HQ.Write("INSERT INTO route VALUES ('d', 1)")
	ticket = f.Ticket("d")
	url, _ = f.Serve(office.ServeOptions{})
	return url, ticket
}

func TestAProgramJoinsWorksOfflineIsKilledAndConverges(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	url, ticket := invite(f)
	h := hostOf(f, "d")
	h.expectCode("1 SELECT satchel_join('mistyped')", "ticket")
	h.expect(fmt.Sprintf(`1 SELECT satchel_join('%s', '{"via": "%s"}')`, ticket, url), `"node":"d"`, `"filled":true`)
	if info, err := os.Stat(f.Node("d").Address); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the node is %v, %v", info.Mode(), err)
	}

	h.do("1 " + visit + visit)
	h.expectCode(`1 SELECT satchel_sync('{"via": "`+f.Dir+`/no stick"}')`, "offline")
	h.expect("1 SELECT satchel_status()", `"pending":2`)
	options, called := silentHub(f, "")
	h.do("start 1 " + visit + "SELECT satchel_sync(" + options + ")")
	<-called
	h.kill()

	hostOf(f, "d").expect(`1 SELECT satchel_sync('{"wait": true}')`, `"verdicts":3`, `"rejects":0`)
	f.HQ.Expect("SELECT count(*) FROM visit WHERE note = 'new'", "3")
	f.Converged("d")
}

func TestASyncInTheBackgroundReports(t *testing.T) {
	f, h := shop(t)
	f.HQ.Write("UPDATE item SET price = 9")
	f.Cycle()
	job := h.do(`1 SELECT satchel_sync('{"background": true}')`)
	events := h.awaitEvent("done")
	for _, want := range []string{
		`"progress","job":` + job + `,"done":`, `"changed","job":` + job + `,"tables":["item"]`, `"changes":3`,
	} {
		if !strings.Contains(events, want) {
			t.Fatalf("got %s, want %s in it", events, want)
		}
	}
	h.expect("1 SELECT satchel_events(), sum(price) FROM item", "[]|27")
}

func TestAWatchSyncsUntilItIsStopped(t *testing.T) {
	f, h := shop(t)
	url, _ := f.Serve(office.ServeOptions{})
	job := h.do(`1 SELECT satchel_watch('{"live": true, "via": "` + url + `"}')`)
	h.awaitEvent("synced")
	h.do("1 " + visit)
	f.Await("the visit", func() bool { return f.HQ.Text("SELECT count(*) FROM visit WHERE note = 'new'") == "1" })
	h.expect("1 SELECT satchel_stop(99), satchel_stop("+job+"), satchel_stop()", "0|1|0")
	h.expect("1 SELECT satchel_events()", `{"event":"done","job":`+job+`}]`)
}

func TestASyncCanBeCancelled(t *testing.T) {
	f, h := shop(t)
	options, called := silentHub(f, "")
	h.do("start 1 " + visit + "SELECT satchel_sync(" + options + ")")
	<-called
	h.do("interrupt 1")
	h.expectCode("finish", "canceled")

	options, called = silentHub(f, `, "background": true`)
	h.do("1 SELECT satchel_sync(" + options + ")")
	<-called
	h.expect("1 SELECT satchel_stop(); SELECT satchel_events()", "1|", `"code":"canceled"`)
	h.expectCode(`1 SELECT satchel_sync('{"wait": true, "timeout": "300ms"}')`, "timeout")
	expectVisits(f, "1")
}

func TestSatchelHasTheHostsFunctionsAndCollations(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	h := startHost(t)
	h.do("everywhere", "open 1 "+f.Node("a").Address,
		"1 CREATE INDEX own ON item (shout(name) COLLATE backwards);"+visit+visit)
	f.HQ.Write("UPDATE item SET name = 'rye' WHERE id = 1")
	f.Cycle()
	h.expect("1 SELECT satchel_sync()", `"packed":2`, `"changes":1`)
	h.expect("1 SELECT id FROM item INDEXED BY own WHERE shout(name) COLLATE backwards = 'rye!'", "1")
	h.expect("1 PRAGMA integrity_check", "ok")
}
