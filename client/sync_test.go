package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

type transportFunc func(context.Context, *client.Call) error

func (t transportFunc) Exchange(ctx context.Context, call *client.Call) error { return t(ctx, call) }

func expectError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func expectText(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q in it", err, want)
	}
}

func mustSync(f *fleettest.Fleet, n *client.Node, options client.SyncOptions) client.Result {
	f.T.Helper()
	result, err := n.Sync(f.T.Context(), options)
	f.Must(err)
	return result
}

func TestPhasesOneByOne(t *testing.T) {
	f, n := shop(t)
	mustExec(f, n, visit+"UPDATE shop SET owed = 900 WHERE id = 11")
	f.HQ.Write("UPDATE shop SET credit = 10 WHERE id = 11")
	if r := mustSync(f, n, client.SyncOptions{Only: client.PreComms}); r.Packed != 2 || r.FilesSent != 0 {
		t.Fatalf("pre-comms did %+v", r)
	}
	mustSync(f, n, client.SyncOptions{Only: client.Comms})
	f.Cycle()
	if r := mustSync(f, n, client.SyncOptions{Only: client.Comms}); r.FilesReceived == 0 || r.Cycles != 0 {
		t.Fatalf("comms did %+v", r)
	}
	var changed []string
	r := mustSync(f, n, client.SyncOptions{Only: client.PostComms, Changed: func(tables []string) { changed = tables }})
	if r.Verdicts != 2 || r.Rejects != 1 || !slices.Contains(changed, "shop") || !slices.Contains(r.Tables, "shop") {
		t.Fatalf("post-comms did %+v, and changed %q", r, changed)
	}
	rejects, err := n.Rejects(t.Context())
	f.Must(err)
	if len(rejects) != 1 || rejects[0].Kind != "constraint" {
		t.Fatalf("rejects are %+v", rejects)
	}
	f.Converged("a")
}

func TestWhatHasArrivedIsAppliedThoughCommsFails(t *testing.T) {
	f, n := shop(t)
	f.HQ.Write("UPDATE item SET price = 9")
	f.Cycle()
	mustSync(f, n, client.SyncOptions{Only: client.Comms})
	r, err := n.Sync(t.Context(), client.SyncOptions{Via: filepath.Join(f.Dir, "no stick")})
	expectError(t, err, client.ErrOffline)
	if r.Changes != 3 {
		t.Fatalf("it did %+v", r)
	}
	f.Converged("a")
}

func TestATimeoutEndsCommsAlone(t *testing.T) {
	f, n := shop(t)
	f.HQ.Write("UPDATE item SET price = 9")
	f.Cycle()
	mustSync(f, n, client.SyncOptions{Only: client.Comms})
	hungUp := false
	_, err := n.Sync(t.Context(), client.SyncOptions{
		Timeout: 500 * time.Millisecond,
		Transport: transportFunc(func(ctx context.Context, _ *client.Call) error {
			<-ctx.Done()
			return ctx.Err()
		}),
		After: func(ctx context.Context, phase client.Phase, _ client.Result, _ error) error {
			hungUp = hungUp || phase == client.Comms && ctx.Err() == nil
			return nil
		},
	})
	expectError(t, err, context.DeadlineExceeded)
	f.Converged("a")
	if !hungUp {
		t.Fatal("it did not hang up")
	}
	mustExec(f, n, visit)
	calls := 0
	hangsLater := transportFunc(func(ctx context.Context, _ *client.Call) error {
		calls++
		if calls == 1 {
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	})
	_, err = n.Sync(t.Context(), client.SyncOptions{Wait: true, Timeout: time.Second, Transport: hangsLater})
	expectError(t, err, context.DeadlineExceeded)
	expectText(t, err, "has not answered yet")
}

func TestHooks(t *testing.T) {
	f, n := shop(t)
	errHook := errors.New("no dial tone")
	for failing, want := range map[client.Phase]string{
		"":               "<precomms precomms> <comms line comms> <postcomms postcomms>",
		client.PreComms:  "<precomms <comms line comms> <postcomms postcomms>",
		client.Comms:     "<precomms precomms> <comms comms> <postcomms postcomms>",
		client.PostComms: "<precomms precomms> <comms line comms> <postcomms",
	} {
		var got []string
		_, err := n.Sync(t.Context(), client.SyncOptions{
			Transport: transportFunc(func(context.Context, *client.Call) error {
				got = append(got, "line")
				return nil
			}),
			Before: func(_ context.Context, phase client.Phase) error {
				got = append(got, "<"+string(phase))
				if phase == failing {
					return errHook
				}
				return nil
			},
			After: func(_ context.Context, phase client.Phase, _ client.Result, _ error) error {
				got = append(got, string(phase)+">")
				return nil
			},
		})
		if strings.Join(got, " ") != want || errors.Is(err, errHook) != (failing != "") {
			t.Errorf("with %q failing it ran %q, and gave %v", failing, got, err)
		}
	}
	f.Converged("a")
}

func TestQuickCallsDoNotWaitForTheLine(t *testing.T) {
	f, n := shop(t)
	online, ended := make(chan struct{}), make(chan error)
	go func() {
		hangs := transportFunc(func(ctx context.Context, _ *client.Call) error {
			close(online)
			<-ctx.Done()
			return ctx.Err()
		})
		_, err := n.Sync(t.Context(), client.SyncOptions{Transport: hangs})
		ended <- err
	}()
	<-online
	_, err := n.NextID(t.Context(), "visit")
	f.Must(err)
	mustExec(f, n, visit)
	status, err := n.Status(t.Context())
	f.Must(err)
	if status.Pending != 1 {
		t.Fatalf("status is %+v", status)
	}
	// A second sync does wait.
	_, err = n.Sync(t.Context(), client.SyncOptions{Timeout: 30 * time.Millisecond})
	expectText(t, err, "another sync")
	f.Must(n.Close())
	expectError(t, <-ended, context.Canceled)
	_, err = n.Status(t.Context())
	expectError(t, err, fs.ErrClosed)
}

// courier is a transport of an application's own, to the mailbox at its path.
type courier string

func (dir courier) Exchange(_ context.Context, call *client.Call) error {
	receive := func(name string) error {
		content, err := os.ReadFile(filepath.Join(string(dir), name))
		return errors.Join(err, call.Receive(name, int64(len(content)), bytes.NewReader(content)))
	}
	files, err := fs.Glob(os.DirFS(string(dir)), call.Folder()+"/*")
	for _, name := range files {
		err = errors.Join(err, receive(name))
	}
	for _, name := range call.Segments() {
		err = errors.Join(err, receive(name))
	}
	return errors.Join(err, call.Outgoing(func(name string, _ int64, content io.Reader) error {
		data, err := io.ReadAll(content)
		path := filepath.Join(string(dir), name)
		return errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
	}))
}

func TestATransportOfOnesOwn(t *testing.T) {
	f, n := shop(t)
	options := client.SyncOptions{Transport: courier(f.Mailbox())}
	mustExec(f, n, visit)
	f.HQ.Write("UPDATE item SET name = hex(randomblob(20000))") // large enough to be shared
	if r := mustSync(f, n, options); r.FilesSent != 1 {
		t.Fatalf("it did %+v", r)
	}
	f.Cycle()
	if r := mustSync(f, n, options); r.Verdicts != 1 || r.FilesReceived < 2 {
		t.Fatalf("it did %+v", r)
	}
	f.Converged("a")
}

func TestTheHubGetsItsAnswerInTheSameSync(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "",
		fleettest.ShopRules+"requests:\n  count: {at: node, sql: 'SELECT count(*) AS n FROM shop'}\n")
	_, err := f.Hub.Nodes.Request(t.Context(), "a", "count", nil)
	f.Must(err)
	f.Cycle()
	mustSync(f, f.Client("a"), client.SyncOptions{})
	f.Cycle()
	f.HQ.Expect("SELECT state FROM satchel_requests", "done")
}

func TestHold(t *testing.T) {
	f, first := shop(t)
	status, err := first.Status(t.Context())
	f.Must(err)
	n, err := client.Open(f.Node("a").Address, client.Options{Hold: status.Schema})
	f.Must(err)
	defer n.Close()
	f.Migrate("ALTER TABLE visit ADD COLUMN mood TEXT", fleettest.ShopRules)
	url, _ := f.Serve(office.ServeOptions{})
	mustExec(f, n, visit)
	options := client.SyncOptions{Via: url, Wait: true, Timeout: fleettest.Patience}
	_, err = n.Sync(t.Context(), options)
	expectError(t, err, client.ErrSchema)
	f.Await("the held node's work", func() bool {
		return f.HQ.Text("SELECT count(*) FROM visit WHERE note = 'new'") == "1"
	})
	f.Node("a").Expect("SELECT count(*) FROM pragma_table_info('visit')", "3")
	f.Must(n.Hold(t.Context(), 0))
	mustSync(f, n, options)
	f.Converged("a")
}

func TestUninstall(t *testing.T) {
	f, n := shop(t)
	mustExec(f, n, visit)
	path := f.Node("a").Address
	expectText(t, client.Uninstall(t.Context(), path, false, client.Options{}), "pending")
	f.Must(client.Uninstall(t.Context(), path, true, client.Options{}))
	f.Node("a").Expect("SELECT count(*), (SELECT count(*) FROM visit) FROM sqlite_master WHERE name LIKE 'satchel%'",
		"0|3")
	_, err := client.Open(path, client.Options{})
	expectText(t, err, "not a Satchel node")
}

func TestBadInput(t *testing.T) {
	f, n := shop(t)
	ctx := t.Context()
	for want, options := range map[string]client.SyncOptions{
		"no phase":         {Only: "all"},
		"all three phases": {Only: client.Comms, Wait: true},
		"negative":         {Timeout: -1},
		"URL is not valid": {Via: "s3://bucket"},
		"CA file":          {Via: "https://127.0.0.1", HTTP: client.HTTPOptions{CAFile: filepath.Join(f.Dir, "none")}},
	} {
		_, err := n.Sync(ctx, options)
		expectText(t, err, want)
		expectText(t, n.Watch(ctx, client.WatchOptions{SyncOptions: options}), want)
	}
	expectText(t, n.Watch(ctx, client.WatchOptions{Schedule: "TZ=UTC"}), "TZ=UTC")
	_, err := n.Reserve(ctx, "visit", 1<<40)
	expectError(t, err, client.ErrNoKeys)
	_, err = n.NextID(ctx, "item")
	expectText(t, err, "no keys are leased")
	_, err = n.Request(ctx, "any", map[string]any{"x": make(chan int)})
	expectText(t, err, "x")
	_, err = client.Open(filepath.Join(f.Dir, "none.db"), client.Options{})
	expectError(t, err, fs.ErrNotExist)

	f.Node("a").Script(`UPDATE satchel_node SET data = json_set(data, '$.Via', '') WHERE name = 'state'`)
	_, err = f.Client("a").Sync(ctx, client.SyncOptions{})
	expectText(t, err, "does not know where its hub is")
	f.Node("a").Script("DROP TABLE line")
	_, err = n.Sync(ctx, client.SyncOptions{Via: f.Mailbox()})
	expectError(t, err, client.ErrSchema)
}
