package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/txfile"
)

// Prepare makes the database at path ready to join a hub, and returns the secret that names this
// join. It makes the file if there is none; a file that has tables is taken only with adopt.
// It can be called again after a join was cut off.
func Prepare(ctx context.Context, path string, adopt bool, options Options) (n *Node, secret [16]byte, err error) {
	if err := ensureFile(path, adopt); err != nil {
		return nil, secret, err
	}
	n, err = connect(path, options)
	if err != nil {
		return nil, secret, err
	}
	if err := n.prepare(ctx, adopt); err != nil {
		n.Close()
		return nil, secret, fmt.Errorf("join into %s: %w", path, err)
	}
	return n, [16]byte(n.state.JoinSecret), nil
}

// ensureFile makes an empty, private file if there is none. A database to adopt must exist.
func ensureFile(path string, adopt bool) error {
	file, err := disk.OpenPrivate(path, os.O_RDWR|os.O_EXCL)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	file.Close()
	if adopt {
		missing := fmt.Errorf("there is no database at %s to adopt; check the path", path)
		return errors.Join(missing, os.Remove(path))
	}
	return nil
}

// prepare loads a join that was cut off, or begins a new one.
func (n *Node) prepare(ctx context.Context, adopt bool) error {
	err := n.loadAndUpgrade(ctx)
	if errors.Is(err, ErrNotNode) {
		return n.installToJoin(ctx, adopt)
	}
	if err != nil {
		return err
	}
	if n.state.JoinSecret == nil {
		return fmt.Errorf("it is node %s already; sync it, or join into another file", n.Name())
	}
	return nil
}

// installToJoin makes Satchel's tables in a database that is not a node yet, with a new join secret.
func (n *Node) installToJoin(ctx context.Context, adopt bool) error {
	own, objects, err := n.db.CountObjects()
	if err != nil {
		return err
	}
	if own > 0 {
		return errors.New("it is a hub, or has other objects named satchel_*; join into another file, " +
			"and if that is to be a hub too, make it a branch with `satchel hub init`")
	}
	if objects > 0 && !adopt {
		return errors.New("it has tables of its own; add --adopt to make it a node, or name a new file")
	}
	s := &state{Adopt: adopt, JoinSecret: make([]byte, 16)}
	rand.Read(s.JoinSecret)
	if err := n.db.AllowReaders(); err != nil {
		return err
	}
	return n.db.Transact(ctx, "node prepare", func() error { return n.install(s) })
}

// Grant gives a joining node its identity, the URLs of its ticket, and any place that it was told to use.
// The node's next syncs fill it.
func (n *Node) Grant(ctx context.Context, grant comms.Grant, urls []string, via string) error {
	return n.update(ctx, "node grant", func() error {
		grant.Address.Direction = txfile.Up
		if n.Granted() && n.state.Address != grant.Address {
			return fmt.Errorf("%s has begun to join as %s; go on with that ticket, or name a new file",
				n.path, n.Name())
		}
		n.state.Address = grant.Address
		n.state.Key = grant.Key[:]
		n.state.Via = via
		n.state.learnURLs(urls)
		return nil
	})
}

// Granted reports whether a joining node has its identity.
func (n *Node) Granted() bool { return n.state.Key != nil }
