package client_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/hub"
)

// An application writes plain SQL, and syncs when it can.
func Example() {
	servedHub := openOffice()
	defer servedHub.close()
	ctx := context.Background()

	node, err := client.Open(servedHub.path("ana.db"), client.Options{})
	check(err)
	defer node.Close()

	id, err := node.NextID(ctx, "visit")
	check(err)
	_, err = node.DB().Exec("INSERT INTO visit (id, note) VALUES (?, ?)", id, "left samples")
	check(err)

	result, err := node.Sync(ctx, client.SyncOptions{Via: servedHub.url, Wait: true, Timeout: time.Minute})
	check(err)
	fmt.Println(result.Packed, "sent,", result.Verdicts, "answered,", result.Rejects, "rejected")
	// Output: 1 sent, 1 answered, 0 rejected
}

func ExampleJoin() {
	servedHub := openOffice()
	defer servedHub.close()

	node, err := client.Join(context.Background(), servedHub.ticket, servedHub.path("ben.db"), client.JoinOptions{
		SyncOptions: client.SyncOptions{Via: servedHub.url, Timeout: time.Minute},
	})
	check(err)
	defer node.Close()

	var note string
	check(node.DB().QueryRow("SELECT note FROM visit").Scan(&note))
	fmt.Println(node.Name(), "sees:", note)
	// Output: ben sees: first call
}

// Being offline loses nothing: the work stays pending.
func ExampleNode_Sync_offline() {
	servedHub := openOffice()
	defer servedHub.close()
	ctx := context.Background()
	node, err := client.Open(servedHub.path("ana.db"), client.Options{})
	check(err)
	defer node.Close()

	_, err = node.DB().Exec("UPDATE visit SET note = 'call again'")
	check(err)
	_, err = node.Sync(ctx, client.SyncOptions{Transport: client.Folder(servedHub.path("no stick"))})
	if errors.Is(err, client.ErrOffline) {
		status, err := node.Status(ctx)
		check(err)
		fmt.Println("offline, with", status.Pending, "pending")
	}
	// Output: offline, with 1 pending
}

func ExampleNode_Watch() {
	servedHub := openOffice()
	defer servedHub.close()
	node, err := client.Open(servedHub.path("ana.db"), client.Options{})
	check(err)
	defer node.Close()
	_, err = node.DB().Exec("UPDATE visit SET note = 'call again'")
	check(err)

	ctx, stop := context.WithCancel(context.Background())
	check(node.Watch(ctx, client.WatchOptions{
		Schedule:    "0 7,19 * * *",
		OnCommit:    true,
		SyncOptions: client.SyncOptions{Via: servedHub.url, Wait: true},
		OnSync: func(result client.Result, err error) {
			fmt.Println("redraw", result.Tables, err)
			stop()
		},
	}))
	// Output: redraw [visit] <nil>
}

// servedHub is a hub that is served, with a node ana.db and a ticket for ben.
type servedHub struct {
	dir, url, ticket string
	close            func()
}

func (o *servedHub) path(name string) string { return filepath.Join(o.dir, name) }

func openOffice() *servedHub {
	dir, err := os.MkdirTemp("", "satchel")
	check(err)
	o := &servedHub{dir: dir}
	db, err := sql.Open("sqlite3", o.path("hq.db"))
	check(err)
	_, err = db.Exec("CREATE TABLE visit (id INTEGER PRIMARY KEY, note TEXT); " +
		"INSERT INTO visit VALUES (1, 'first call')")
	check(errors.Join(err, db.Close()))
	check(os.WriteFile(o.path("satchel.yaml"), []byte("database: hq.db\ntables: {visit: {send: all}}\n"), 0o600))

	ctx, stop := context.WithCancel(context.Background())
	h, err := hub.Open(ctx, o.path("satchel.yaml"), hub.Options{})
	check(err)
	_, err = h.Setup(ctx, hub.SetupOptions{})
	check(err)
	_, err = h.AddNodes(ctx, dir, nil, "ana")
	check(err)
	tickets, err := h.IssueTickets(ctx, time.Hour, nil, "ben")
	check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	served := make(chan error)
	go func() { served <- h.Serve(ctx, hub.ServeOptions{Listener: listener}) }()

	o.url, o.ticket = "http://"+listener.Addr().String(), tickets[0].Text
	o.close = func() {
		stop()
		check(errors.Join(<-served, h.Close(), os.RemoveAll(dir)))
	}
	return o
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
