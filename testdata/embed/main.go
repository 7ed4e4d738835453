// Command app stands for an application in a module of its own. It changes a
// row of the demo's node, and syncs.
package main

import (
	"context"
	"log"
	"os"

	"github.com/satchel/satchel/client"
)

func main() {
	node, err := client.Open(os.Args[1], client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	if _, err := node.DB().Exec("UPDATE account SET name = name || ' Ltd'"); err != nil {
		log.Fatal(err)
	}
	if _, err := node.Sync(context.Background(), client.SyncOptions{}); err != nil {
		log.Fatal(err)
	}
}
