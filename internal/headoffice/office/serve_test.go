package office_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

const servedVisit = "INSERT INTO visit SELECT id, 11, 'served' FROM satchel_next_id WHERE name = 'visit'"

// callHub has a write a visit, and waits for all its verdicts.
func callHub(f *fleettest.Fleet, via string, options client.HTTPOptions) error {
	f.Node("a").Write(servedVisit)
	_, err := f.Client("a").Sync(f.T.Context(), client.SyncOptions{
		Via: via, HTTP: options, Wait: true, Timeout: fleettest.Patience,
	})
	return err
}

func expectServed(f *fleettest.Fleet, visits int) {
	f.T.Helper()
	f.HQ.Expect("SELECT count(*) FROM visit WHERE note = 'served'", fmt.Sprint(visits))
}

func httpStatus(f *fleettest.Fleet, url string) int {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	f.Must(err)
	f.Must(response.Body.Close())
	return response.StatusCode
}

func TestServePauseResumeRevoke(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		var log bytes.Buffer
		var revoked atomic.Bool
		via, stop := f.Serve(office.ServeOptions{
			Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
			OnCall: func(c office.Call) { revoked.CompareAndSwap(false, c.Node == "a" && c.Status == "revoked") },
		})
		expect := func(want error) {
			t.Helper()
			if err := callHub(f, via, client.HTTPOptions{}); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
		expect(nil)
		f.Must(f.Hub.Nodes.Pause(t.Context(), "a"))
		expect(client.ErrPaused)
		f.Must(f.Hub.Nodes.Resume(t.Context(), "a"))
		expect(nil)
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
		expect(client.ErrRevoked)
		// The name is given to another, and the old key stays ended.
		ticket := f.Ticket("a")
		expect(client.ErrRevoked)
		expectServed(f, 3)
		stop()
		n := f.Open("a")
		defer n.Close()
		_, key, _ := n.Identity()
		for _, secret := range []string{ticket, fmt.Sprintf("%x", key[:]), fmt.Sprintf("%d", key[:]), string(key[:])} {
			if strings.Contains(log.String(), secret) {
				t.Fatal("a key is in the log")
			}
		}
		if !revoked.Load() || !strings.Contains(log.String(), "node=a status=paused") {
			t.Fatalf("calls went untold:\n%s", &log)
		}
	})
}

func TestServeAdmitsANodeAddedSinceTheBackup(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, fleettest.ShopRules)
	backup := filepath.Join(f.Dir, "backup.db")
	f.Must(f.Hub.Backup(t.Context(), backup))
	f.Add("a")
	f.HQ.Address = backup
	f.Load(fleettest.ShopRules)
	via, _ := f.Serve(office.ServeOptions{})
	_, err := f.Client("a").Sync(t.Context(), client.SyncOptions{Via: via})
	f.Must(err)
	f.Cycle()
	f.Must(f.Hub.Nodes.Admit(t.Context(), "a", office.AdmitOptions{}))
	f.Must(callHub(f, via, client.HTTPOptions{}))
	f.Converged("a")
}

func TestServeTLS(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	f.Must(fleettest.Certificates(f.Dir))
	in := func(name string) string { return filepath.Join(f.Dir, name) }
	config, err := office.ServerTLS(in("hub.pem"), in("hub.key"), in("ca.pem"))
	f.Must(err)
	via, _ := f.Serve(office.ServeOptions{TLS: config})
	for _, options := range []client.HTTPOptions{
		{CertFile: in("node.pem"), KeyFile: in("node.key")}, {CAFile: in("ca.pem")},
	} {
		if err := callHub(f, via, options); err == nil {
			t.Fatalf("it got through with only %+v", options)
		}
	}
	expectServed(f, 0)
	f.Must(callHub(f, via, client.HTTPOptions{CAFile: in("ca.pem"), CertFile: in("node.pem"), KeyFile: in("node.key")}))
	expectServed(f, 3)
	if _, err := office.ServerTLS(in("hub.pem"), in("hub.key"), in("hub.key")); err == nil {
		t.Fatal("a key was taken for an authority")
	}
}

func TestTwoServersBehindAProxyWithAPrefix(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		var backends [2]*url.URL
		for i := range backends {
			via, _ := f.Serve(office.ServeOptions{})
			backends[i], _ = url.Parse(via)
		}
		var turn atomic.Int32
		proxy := httptest.NewServer(&httputil.ReverseProxy{
			Transport: &http.Transport{DisableKeepAlives: true},
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(backends[turn.Add(1)%2]) },
		})
		defer proxy.Close()
		for range 3 {
			f.Node("a").Write("UPDATE visit SET note = hex(randomblob(100000)) WHERE id = 110")
			f.Must(callHub(f, proxy.URL+"/field/sync", client.HTTPOptions{}))
		}
		expectServed(f, 3)
		f.Converged("a")
		if status := httpStatus(f, proxy.URL+"/field/sync/readyz"); status != http.StatusOK {
			t.Fatalf("readyz gave %d", status)
		}
	})
}

func TestHandlerIsMountableAndWaitsForNoWriter(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	mux := http.NewServeMux()
	mux.Handle("/sync/", f.Hub.Handler())
	server := httptest.NewServer(mux)
	defer server.Close()
	f.Node("a").Write(servedVisit)
	n := f.Client("a")
	// Validate runs while a cycle holds both the hub's lock and the database's.
	f.Node("b").Write("UPDATE shop SET town = 'x' WHERE id = 21")
	f.Sync("b")
	called := errors.New("Validate did not run")
	busy, err := office.Open(t.Context(), f.Config(), office.Options{Validate: func(office.Change) error {
		_, called = n.Sync(t.Context(), client.SyncOptions{Via: server.URL + "/sync", Timeout: fleettest.Patience})
		return nil
	}})
	f.Must(err)
	defer busy.Close()
	_, err = busy.Cycle(t.Context(), office.CycleOptions{})
	f.Must(errors.Join(err, called))
	f.Cycle()
	expectServed(f, 1)
}

func TestServeNoticesWorkAndThenRests(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const request = "requests:\n  count: {at: node, sql: 'SELECT 1'}\n"
		f, ctx := fleettest.Shops(t, engine, "", fleettest.ShopRules+request), t.Context()
		var cycles, down atomic.Int64
		f.Serve(office.ServeOptions{OnCycle: func(c office.Cycle, _ error) {
			cycles.Add(1)
			down.Add(int64(c.FilesDown))
		}})
		rest := func() {
			f.Await("the cycles to end", func() bool {
				before := cycles.Load()
				time.Sleep(700 * time.Millisecond)
				return before > 0 && cycles.Load() == before
			})
		}
		rest()
		for what, work := range map[string]func(){
			"a change":       func() { f.HQ.Write("UPDATE item SET price = 7") },
			"a list's table": func() { f.HQ.Write("INSERT INTO cover VALUES ('a', 31)") },
			"a dropped file": func() {
				f.Node("a").Write(servedVisit)
				f.Sync("a")
			},
			"a refresh": func() { f.Must(f.Hub.Nodes.Refresh(ctx, "b")) },
			"a request": func() {
				_, err := f.Hub.Nodes.Request(ctx, "c", "count", nil)
				f.Must(err)
			},
			"a schema change": func() {
				f.Migrate("ALTER TABLE item ADD COLUMN colour TEXT", fleettest.ShopRules+request)
			},
		} {
			before := down.Load()
			work()
			f.Await("a cycle after "+what, func() bool { return down.Load() > before })
		}
		// Work that must wait starts no cycles for ever.
		f.Must(errors.Join(f.Hub.Nodes.Pause(ctx, "a"), f.Hub.Nodes.Refresh(ctx, "a")))
		f.Node("a").Write(servedVisit)
		f.Sync("a")
		rest()
	})
}

func TestServeOnAScheduleWithHooks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the hooks are for sh")
	}
	t.Parallel()
	gate := filepath.Join(t.TempDir(), "open")
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules+fmt.Sprintf(
		"cycles: '@every 1s'\nhooks:\n  before_cycle: test -e '%s'\n"+
			"  after_cycle: echo $SATCHEL_HOOK $SATCHEL_TRANSACTIONS\n", gate))
	var output bytes.Buffer
	var failed atomic.Bool
	via, stop := f.Serve(office.ServeOptions{HookOutput: &output, OnCycle: func(_ office.Cycle, err error) {
		failed.Store(err != nil)
	}})
	f.Await("a failed cycle", failed.Load)
	if health, ready := httpStatus(f, via+"/healthz"), httpStatus(f, via+"/readyz"); health != http.StatusOK ||
		ready != http.StatusOK {
		t.Fatalf("with cycles failing, healthz gave %d and readyz %d", health, ready)
	}
	f.Must(os.WriteFile(gate, nil, 0o600))
	f.Await("a good cycle", func() bool { return !failed.Load() })
	f.Must(callHub(f, via, client.HTTPOptions{}))
	f.HQ.Script("DELETE FROM satchel_meta")
	if status := httpStatus(f, via+"/readyz"); status != http.StatusServiceUnavailable {
		t.Fatalf("without its tables, readyz gave %d", status)
	}
	stop()
	if !strings.Contains(output.String(), "after_cycle 1\n") {
		t.Fatalf("the hook printed %q", &output)
	}
}

func TestServeNeedsAHub(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, "")
	f.Load(fleettest.ShopRules)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.Must(err)
	if err := f.Hub.Serve(t.Context(), office.ServeOptions{Listener: listener}); !errors.Is(err, office.ErrNotSetUp) {
		t.Fatalf("got %v", err)
	}
}
