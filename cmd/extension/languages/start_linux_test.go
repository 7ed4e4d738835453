package languages

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestTheShellStartsAsInTheManual(t *testing.T) {
	t.Parallel()
	app := &application{t: t, dir: t.TempDir(), interpreter: []string{"sh"}}
	app.find("sqlite3", ":memory:", "CREATE TABLE t (x); INSERT INTO t VALUES (1) RETURNING x") // 3.35 or later
	app.linkLibrary()
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, "")
	(&shops{Fleet: f, line: serve(f), app: app}).startFromTheManual("start.sh")
}

func startInGo(ctx context.Context, ticket string) error {
	node, err := client.Join(ctx, ticket, "ana.db", client.JoinOptions{}) // later, client.Open
	if err != nil {
		return err
	}
	defer node.Close()
	if _, err := node.DB().Exec("UPDATE shop SET town = 'Bath' WHERE id = 11"); err != nil {
		return err
	}
	_, err = node.Sync(ctx, client.SyncOptions{Wait: true})
	return err
}

func TestGoStartsAsInTheManual(t *testing.T) {
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, "")
	s := &shops{Fleet: f, line: serve(f)}
	source, err := os.ReadFile("start_linux_test.go")
	f.Must(err)
	if !strings.Contains(strings.ReplaceAll(string(source), "\n\t", "\n"), s.codeInManual("start.go")) {
		t.Fatal("the manual's start.go differs from startInGo")
	}
	t.Chdir(t.TempDir())
	f.Must(startInGo(t.Context(), s.invite("ana")))
	f.HQ.Expect("SELECT town FROM shop WHERE id = 11", "Bath")
}
