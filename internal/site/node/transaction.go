package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// The names under which the node keeps its store.Documents.
const (
	stateDocument     = "state"
	schemaDocument    = "schema"
	lostNamesDocument = "lost names"
)

// update runs work in a write transaction. It loads the state before the work, and saves it after.
// Within another update, the work is a part of that one. point names the commit to package fault.
func (n *Node) update(ctx context.Context, point string, work func() error) error {
	if n.db.InTransaction() {
		return work()
	}
	return n.withState(ctx, work, func(all func() error) error { return n.db.Transact(ctx, point, all) })
}

// updateIfNeeded is update for work that often has nothing to write. It takes the write lock
// only at its first write, since holding it fails the application's deferred transactions.
// The work is run again if another connection has written by then.
func (n *Node) updateIfNeeded(ctx context.Context, point string, work func() error) error {
	transact := func(all func() error) error {
		return n.db.Deferred(func() error {
			if err := all(); err != nil {
				return err
			}
			return n.db.Commit(ctx, point)
		})
	}
	err := n.withState(ctx, work, transact)
	if errors.Is(err, engine.ErrTransient) {
		return n.update(ctx, point, work)
	}
	return err
}

// withState has transact run the work between the loading and the saving of the state.
// After a failure, the state in memory is the stored one again.
func (n *Node) withState(ctx context.Context, work func() error, transact func(all func() error) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := transact(func() error {
		if err := n.load(); err != nil {
			return err
		}
		if err := work(); err != nil {
			return err
		}
		return n.saveStateIfChanged()
	})
	if err != nil {
		n.schema = nil // the schema in memory may be one that was rolled back
		return errors.Join(err, n.load())
	}
	return nil
}

// load reads the state, and the schema if that may have changed.
func (n *Node) load() error {
	installed, err := n.db.Installed()
	if err != nil {
		return err
	}
	if !installed {
		return ErrNotNode
	}
	s := &state{}
	stored, err := n.readDocument(stateDocument, s)
	if err != nil {
		return err
	}
	if s.Format > format {
		return fmt.Errorf("it has format %d, and this Satchel reads %d; upgrade Satchel", s.Format, format)
	}
	if n.schema == nil || n.schema.Version != s.Schema || n.state.Cycle != s.Cycle {
		n.schema = &schema.NodeSchema{}
		if _, err := n.readDocument(schemaDocument, n.schema); err != nil {
			n.schema = nil
			return err
		}
	}
	n.state = s
	n.storedState = stored
	return nil
}

// saveStateIfChanged writes nothing if the state is as it was loaded, so an idle sync commits nothing.
func (n *Node) saveStateIfChanged() error {
	data, err := json.Marshal(n.state)
	if err != nil {
		return err
	}
	if string(data) == n.storedState {
		return nil
	}
	return n.db.SetDocument(stateDocument, string(data))
}

// setSchema makes s the node's schema, and stores it. The tables must have been changed to fit.
func (n *Node) setSchema(s *schema.NodeSchema) error {
	n.schema = s
	n.state.Schema = s.Version
	return n.writeDocument(schemaDocument, s)
}

// readDocument decodes a document that must exist, and also returns its JSON.
func (n *Node) readDocument(name string, into any) (string, error) {
	text, found, err := n.db.Document(name)
	if err != nil {
		return "", err
	}
	if !found {
		return "", errors.New("its table satchel_node has been emptied; " +
			"restore it from a backup, or add the node again")
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return "", err
	}
	return text, nil
}

func (n *Node) writeDocument(name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return n.db.SetDocument(name, string(data))
}
