package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// inviting is a served hub that has a ticket out for d, who drives in the north.
type inviting struct {
	*fleettest.Fleet
	ticket  string
	options client.JoinOptions
}

func invite(t *testing.T, engine fleettest.Engine) *inviting {
	f := &inviting{Fleet: fleettest.Shops(t, engine, "", fleettest.ShopRules)}
	f.HQ.Write("INSERT INTO route VALUES ('d', 1)")
	f.ticket = f.Ticket("d")
	f.options.Via, _ = f.Serve(office.ServeOptions{})
	f.options.Timeout = fleettest.Patience
	return f
}

func (f *inviting) join(ctx context.Context, file string, options client.JoinOptions) error {
	n, err := client.Join(ctx, f.ticket, f.Node(file).Address, options)
	if err != nil {
		return err
	}
	return n.Close()
}

func (f *inviting) expectRefused(file, reason string) {
	f.T.Helper()
	err := f.join(f.T.Context(), file, f.options)
	expectError(f.T, err, client.ErrTicket)
	expectText(f.T, err, reason)
	if left, _ := filepath.Glob(f.Node(file).Address + "*"); left != nil {
		f.T.Fatalf("it left %q", left)
	}
}

func TestATicketWorksOnce(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := invite(t, engine)
		f.Must(f.join(t.Context(), "d", f.options))
		f.Converged("d")
		f.expectRefused("again", "used")
		expectText(t, f.join(t.Context(), "d", f.options), "already")
		// It remembers where its hub is.
		n := f.Client("d")
		mustExec(f.Fleet, n, visit)
		r := mustSync(f.Fleet, n, client.SyncOptions{Wait: true, Timeout: fleettest.Patience})
		if r.Verdicts != 1 || r.Rejects != 0 {
			t.Fatalf("it did %+v", r)
		}
		if warnings := f.Warnings(); warnings != nil {
			t.Fatal(warnings)
		}
	})
}

func TestTicketsEnd(t *testing.T) {
	t.Parallel()
	f := invite(t, fleettest.SQLite)
	second := f.Ticket("d")
	f.expectRefused("d", "replaced")
	f.ticket = second
	f.Pass(2 * time.Hour)
	f.expectRefused("d", "expired")
	f.ticket = f.Ticket("d")
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "d"))
	f.expectRefused("d", "revoked")
}

// cutLine ends a join just after the hub has answered a request to that path.
type cutLine struct {
	path string
	cut  func()
}

func (l cutLine) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil || !strings.HasSuffix(r.URL.Path, l.path) {
		return response, err
	}
	_, err = io.Copy(io.Discard, response.Body)
	l.cut()
	return nil, errors.Join(err, response.Body.Close(), io.ErrUnexpectedEOF)
}

func TestAJoinThatWasCutOffGoesOn(t *testing.T) {
	for _, path := range []string{"join", "call"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			f := invite(t, fleettest.SQLite)
			ctx, cancel := context.WithCancel(t.Context())
			cut := f.options
			cut.HTTP.Client = &http.Client{Transport: cutLine{path, cancel}}
			expectText(t, f.join(ctx, "d", cut), "run it again")
			f.expectRefused("other", "used")

			// Neither a wrong ticket nor the time takes its place from it.
			own := f.ticket
			f.ticket = f.Ticket("e")
			f.Pass(2 * time.Hour)
			if err := f.join(t.Context(), "d", f.options); err == nil {
				t.Fatal("an expired ticket worked")
			}
			f.ticket = own
			f.Must(f.join(t.Context(), "d", f.options))
			f.Converged("d")
		})
	}
}

func TestAdopt(t *testing.T) {
	t.Parallel()
	f := invite(t, fleettest.SQLite)
	site := f.Node("d")
	f.Must(os.WriteFile(site.Address, nil, 0o600))
	f.Must(os.Chmod(site.Address, 0o644))
	site.Write(`CREATE TABLE diary (entry TEXT); INSERT INTO diary VALUES ('mine');
		CREATE TABLE visit (id INTEGER PRIMARY KEY, shop_id INTEGER NOT NULL, note TEXT);
		INSERT INTO visit VALUES (7, 11, 'ours')`)
	expectText(t, f.join(t.Context(), "d", f.options), "--adopt")

	f.options.Adopt = true
	f.Pass(2 * time.Hour)
	const look = "SELECT sql, journal_mode FROM sqlite_master, pragma_journal_mode WHERE name <> 'sqlite_sequence'"
	before := site.Lines(look)
	expectError(t, f.join(t.Context(), "d", f.options), client.ErrTicket)
	site.Expect(look, before...)

	f.ticket = f.Ticket("d")
	var warned error
	f.options.Warn = func(err error) { warned = errors.Join(warned, err) }
	f.Must(f.join(t.Context(), "d", f.options))
	if runtime.GOOS != "windows" { // there it depends on the folder's access list
		expectText(t, warned, "chmod 600")
	}
	site.Expect("SELECT * FROM diary", "mine")
	f.HQ.Expect("SELECT note FROM visit WHERE id = 7", "ours")
	f.Converged("d")
}
