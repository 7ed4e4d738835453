package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/system/disk"
)

// JoinOptions adjust Join. Every field may be left out.
type JoinOptions struct {
	// Options apply to the Node.
	Options
	// SyncOptions apply to the syncs that fill it. Via is the hub's URL, by
	// default those in the ticket, and the node remembers it.
	SyncOptions
	// Adopt makes a node of a database that exists. Its other tables stay, rows
	// that the hub lacks go up, and rows that differ become rejects.
	Adopt bool
}

// Join makes a node at path from a ticket, and returns it open once it is filled.
// If it is cut off it can be called again, with the same ticket and path. A ticket
// that is refused leaves no new file, and changes no database.
//
// With a ticket from a rekey, path is the node that gets the new key. Join then
// syncs once, and waits for verdicts only if the options say so.
func Join(ctx context.Context, ticket, path string, options JoinOptions) (*Node, error) {
	t, err := comms.ParseTicket(ticket)
	if err != nil {
		return nil, err
	}
	if _, err := overHTTP(options.urls(t), options.HTTP); err != nil {
		return nil, err
	}
	if t.Rekey {
		return rekey(ctx, t, path, options)
	}
	if len(options.urls(t)) == 0 {
		return nil, errNoURL
	}
	site, err := redeem(ctx, t, path, options)
	if err != nil {
		return nil, err
	}
	n, err := start(site, path, options.Options)
	if err != nil {
		return nil, err
	}
	if disk.IsOpenToOthers(path) {
		// Which account the application runs under is not known here.
		n.warn(fmt.Errorf("%s now holds the node's key, and is open to other accounts; "+
			"if the application runs as its owner, close it with `%s`", path, disk.MakePrivateCommand))
	}
	// A sync that waits also waits for the node's first rows.
	options.Wait = true
	options.Only = ""
	_, err = n.Sync(ctx, options.SyncOptions)
	if err == nil {
		return n, nil
	}
	status, _ := n.Status(context.WithoutCancel(ctx))
	if !status.Filled {
		return nil, errors.Join(adviseRetry(err), n.Close())
	}
	n.warn(fmt.Errorf("the node is filled, and its next sync does the rest: %w", err))
	return n, nil
}

var errNoURL = errors.New("the ticket does not say where the hub is; give its URL with --via")

// urls returns where to redeem a ticket.
func (o JoinOptions) urls(t comms.Ticket) []string {
	if o.Via != "" {
		return []string{o.Via}
	}
	return t.URLs
}

// requestGrant redeems a ticket at the hub. It runs the hooks of the comms phase around that.
func (o JoinOptions) requestGrant(
	ctx context.Context, urls []string, t comms.Ticket, joiner [16]byte,
) (comms.Grant, error) {
	limited, cancel := o.withTimeout(ctx)
	defer cancel()
	var grant comms.Grant
	s := &syncer{options: SyncOptions{Before: o.Before, After: o.After}, result: &Result{}}
	err := s.runPhase(limited, Comms, func() (err error) {
		grant, err = comms.Join(limited, urls, comms.HTTPOptions(o.HTTP), t, joiner)
		return err
	})
	return grant, err
}

// adviseRetry tells the user to run the join again, unless err shows that this cannot help.
func adviseRetry(err error) error {
	if errors.Is(err, ErrRevoked) || errors.Is(err, ErrTicket) {
		return err
	}
	return fmt.Errorf("%w\nthe join is unfinished; run it again with the same ticket and database", err)
}

// redeem gives the database at path the ticket's identity.
func redeem(ctx context.Context, t comms.Ticket, path string, o JoinOptions) (*node.Node, error) {
	putBack, err := prepareUndo(path, o.Options)
	if err != nil {
		return nil, err
	}
	site, joiner, err := node.Prepare(ctx, path, o.Adopt, o.forNode())
	if err != nil {
		return nil, err
	}
	if site.Granted() {
		address, _, _ := site.Identity()
		if address.Node != t.Node || address.Hub != t.Hub {
			err = fmt.Errorf("%s has begun to join as %s; go on with that ticket, or name a new file",
				path, site.Name())
			return nil, errors.Join(err, site.Close())
		}
	}
	err = o.obtainGrant(ctx, site, t, joiner)
	switch {
	case err == nil:
		return site, nil
	case errors.Is(err, ErrTicket) && putBack != nil:
		uninstallErr := site.Uninstall(context.WithoutCancel(ctx), true)
		closeErr := site.Close()
		return nil, errors.Join(err, uninstallErr, closeErr, putBack())
	}
	return nil, errors.Join(adviseRetry(err), site.Close())
}

// obtainGrant redeems the ticket, unless an earlier join has, and stores the grant at the node.
func (o JoinOptions) obtainGrant(ctx context.Context, site *node.Node, t comms.Ticket, joiner [16]byte) error {
	if site.Granted() {
		address, key, _ := site.Identity()
		return site.Grant(ctx, comms.Grant{Address: address, Key: key}, t.URLs, o.Via)
	}
	grant, err := o.requestGrant(ctx, o.urls(t), t, joiner)
	if err != nil {
		return err
	}
	return site.Grant(ctx, grant, t.URLs, o.Via)
}

// prepareUndo returns a function that puts the file at path back as it is now, once Satchel is
// out of it again. It returns nil if an earlier join has begun there, since that
// one's secret may be all that can finish it.
func prepareUndo(path string, o Options) (putBack func() error, err error) {
	conn, err := sqlite.Open(path, o.Extend)
	if errors.Is(err, fs.ErrNotExist) {
		return func() error { return os.Remove(path) }, nil
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	row, err := conn.Row("SELECT journal_mode FROM pragma_journal_mode " +
		"WHERE NOT EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'satchel_node')")
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if row == nil {
		return nil, nil
	}
	return func() error {
		conn, err := sqlite.Open(path, o.Extend)
		if err != nil {
			return err
		}
		err = conn.Script(fmt.Sprint("PRAGMA journal_mode = ", row[0]))
		return errors.Join(err, conn.Close())
	}, nil
}
