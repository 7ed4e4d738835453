package hub_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"

	"github.com/satchel/satchel/hub"
)

// This program installs the rules of satchel.yaml, makes the database of a node, and serves the fleet.
func Example() {
	ctx := context.Background()
	h, err := hub.Open(ctx, "satchel.yaml", hub.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	if _, err := h.Setup(ctx, hub.SetupOptions{}); err != nil {
		log.Panic(err)
	}
	paths, err := h.AddNodes(ctx, "nodes", hub.Params{"region": {"north"}}, "ana")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("copy this file to Ana's laptop:", paths[0])

	listener, err := net.Listen("tcp", "localhost:8080")
	if err != nil {
		log.Panic(err)
	}
	if err := h.Serve(ctx, hub.ServeOptions{Listener: listener, Logger: slog.Default()}); err != nil {
		log.Panic(err)
	}
}
