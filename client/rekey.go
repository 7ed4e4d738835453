package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/site/node"
)

// rekey is Join for a ticket that gives the node at path a new key.
func rekey(ctx context.Context, t comms.Ticket, path string, options JoinOptions) (*Node, error) {
	if options.Adopt {
		return nil, fmt.Errorf("the ticket gives node %s a new key, and adopts nothing; leave out --adopt", t.Node)
	}
	n, err := Open(path, options.Options)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the ticket gives the database of node %s a new key, and there is none at %s; "+
			"if that is lost, revoke the node at the hub and add it again", t.Node, path)
	}
	if err != nil {
		return nil, err
	}
	err = n.use(ctx, func(ctx context.Context, site *node.Node) error { return replaceKey(ctx, site, t, options) })
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	options.Only = ""
	if _, err := n.Sync(ctx, options.SyncOptions); err != nil {
		n.warn(fmt.Errorf("the node has its new key, and its next sync does the rest: %w", err))
	}
	return n, nil
}

func replaceKey(ctx context.Context, site *node.Node, t comms.Ticket, options JoinOptions) error {
	unlock, err := site.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	joiner, done, err := site.BeginRekey(ctx, t)
	if err != nil {
		return err
	}
	if done {
		return nil
	}
	urls := options.urls(t)
	if len(urls) == 0 {
		urls, _ = site.Route()
	}
	if len(urls) == 0 {
		return errNoURL
	}
	grant, err := options.requestGrant(ctx, urls, t, joiner)
	if err != nil {
		return adviseRetry(err)
	}
	return site.Rekey(ctx, grant, t.URLs)
}
