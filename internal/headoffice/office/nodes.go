package office

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/protocol"
)

// Nodes adds the hub's nodes, changes their parameters and states, and queues requests for them.
type Nodes struct {
	options   Options
	rules     *rules.File
	rulesFile *rulesFile
	store     *store
	mailbox   *ownMailbox
	notices   *noticeWriter
	epochs    *epochs
	writer    *writer
	pipeline  *pipeline
}

// namedNodes returns the nodes with the given names, or says which one does not exist.
func (v *view) namedNodes(names []string) ([]*ledger.Node, error) {
	nodes := make([]*ledger.Node, len(names))
	for i, name := range names {
		if !isStorableText(name) {
			return nil, v.unknownNode(name)
		}
		n, err := v.ledger.Nodes().ByName(name)
		if err != nil {
			return nil, err
		}
		if n == nil {
			return nil, v.unknownNode(name)
		}
		nodes[i] = n
	}
	return nodes, nil
}

// unknownNode returns an ErrNotFound that suggests a similar name.
func (v *view) unknownNode(name string) error {
	all, err := v.ledger.Nodes().All()
	var known []string
	for _, n := range all {
		known = append(known, n.Name)
	}
	next := "add it with `satchel node add`"
	switch branch, below := protocol.SplitPath(name); {
	case below != "" && slices.Contains(known, branch):
		next = fmt.Sprintf("a node below a branch is managed there, so run this at %s, for %q", branch, below)
	case len(known) > 0:
		next = rules.Suggest(name, known)
	}
	return errors.Join(notFoundError(fmt.Sprintf("there is no node %q; %s", name, next)), err)
}

// isStorableText reports whether every engine can take a string as text.
func isStorableText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsRune(text, 0)
}

// notFoundError is an ErrNotFound in words of its own.
type notFoundError string

func (e notFoundError) Error() string        { return string(e) }
func (e notFoundError) Is(target error) bool { return target == ErrNotFound }

// changeNodes edits the named nodes, and saves them.
func (v *view) changeNodes(names []string, edit func(*ledger.Node) error) error {
	nodes, err := v.namedNodes(names)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if err := edit(n); err != nil {
			return err
		}
		if err := v.ledger.Nodes().Save(n); err != nil {
			return err
		}
	}
	return nil
}

// changeLive edits the named nodes, unless one is revoked.
func (ns *Nodes) changeLive(ctx context.Context, names []string, edit func(*view, *ledger.Node) error) error {
	return ns.writer.transact(ctx, func(v *view) error {
		return v.changeNodes(names, func(n *ledger.Node) error {
			if n.State == ledger.Revoked {
				return fmt.Errorf("%s is revoked; `satchel node add %[1]s` gives it a new database", n.Name)
			}
			return edit(v, n)
		})
	})
}

// changeIncarnations edits the incarnations of a node, and saves them.
func (v *view) changeIncarnations(n *ledger.Node, edit func(*ledger.Incarnation) error) error {
	incarnations, err := v.ledger.Incarnations().OfNodes(n.ID)
	if err != nil {
		return err
	}
	for _, i := range incarnations {
		if err := edit(i); err != nil {
			return err
		}
		if err := v.ledger.Incarnations().Save(i); err != nil {
			return err
		}
	}
	return nil
}

// Refresh withdraws the files that wait for nodes, and has the next cycle send them all
// their rows anew. Their pending work is kept.
func (ns *Nodes) Refresh(ctx context.Context, nodes ...string) error {
	err := ns.changeLive(ctx, nodes, func(v *view, n *ledger.Node) error {
		return v.changeIncarnations(n, func(i *ledger.Incarnation) error {
			i.RequireRefresh()
			if i.RefreshRepairs() {
				return nil // the repair needs the node to have missed no file
			}
			return distribute.WithdrawAll(v.ledger, v.state, i)
		})
	})
	if err != nil {
		return err
	}
	ns.pipeline.removeWithdrawn(ctx)
	return nil
}

// Pause stops the exchange of nodes, and loses nothing.
func (ns *Nodes) Pause(ctx context.Context, nodes ...string) error {
	err := ns.changeLive(ctx, nodes, func(v *view, n *ledger.Node) error {
		n.Pause()
		return v.markRegistryChanged()
	})
	if err != nil {
		return err
	}
	ns.notices.update(ctx, nodes)
	return nil
}

// Resume restarts the exchange of nodes, whether Pause or a reject stopped it.
func (ns *Nodes) Resume(ctx context.Context, nodes ...string) error {
	err := ns.changeLive(ctx, nodes, func(v *view, n *ledger.Node) error {
		n.Resume()
		if err := v.markRegistryChanged(); err != nil {
			return err
		}
		return v.changeIncarnations(n, func(i *ledger.Incarnation) error {
			i.RequireRedelivery()
			i.RequireFile() // a later file shows that any notice of the pause is an old one
			return nil
		})
	})
	if err != nil {
		return err
	}
	ns.notices.update(ctx, nodes)
	return nil
}
