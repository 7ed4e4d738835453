package office

import (
	"context"
	"path"
	"time"

	"github.com/satchel/satchel/internal/line/mailbox"
)

// unstoredFor is how long a refused upload counts, since it may have come another way.
const unstoredFor = 24 * time.Hour

// noteUnstored adds a stall for each node whose upload the mailbox has had no room for.
func noteUnstored(ctx context.Context, box mailbox.Mailbox, nodes map[string]*NodeStatus) error {
	refused, err := box.List(ctx, mailbox.UnstoredFolder)
	for _, entry := range refused {
		if n := nodes[path.Base(entry.Name)]; n != nil && time.Since(entry.Modified) < unstoredFor {
			n.Stalls = append(n.Stalls, Stall{
				Reason: "undelivered", Cause: "the mailbox has no room for its upload", Since: entry.Modified,
				Advice: "Make room in the mailbox for twice the upload; the node's next sync then sends it.",
			})
		}
	}
	return err
}
