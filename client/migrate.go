package client

import (
	"context"

	"github.com/satchel/satchel/internal/site/node"
)

// Migrate runs the application's own migration with Satchel's triggers out of its way, and while no sync runs.
// Only a migration that drops a column needs that. What was written before the migration is packed first.
func (n *Node) Migrate(ctx context.Context, migration func(context.Context) error) error {
	return n.use(ctx, func(ctx context.Context, site *node.Node) error {
		unlock, err := site.Lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		return site.Migrate(ctx, func() error { return migration(ctx) })
	})
}

// KeepMigrations says that the migrations in the node's journal which the hub lacks are the
// node's own. It then no longer waits for the hub to run them.
func (n *Node) KeepMigrations(ctx context.Context) error {
	return n.use(ctx, func(ctx context.Context, site *node.Node) error { return site.KeepMigrations(ctx) })
}
