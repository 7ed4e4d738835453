package office

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/rules"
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

// nodes returns the named nodes, or says which one does not exist.
func (v *view) nodes(names []string) ([]*ledger.Node, error) {
	nodes := make([]*ledger.Node, len(names))
	for i, name := range names {
		var err error
		if utf8.ValidString(name) && !strings.ContainsRune(name, 0) {
			nodes[i], err = v.ledger.Nodes().ByName(name)
		}
		if err != nil {
			return nil, err
		}
		if nodes[i] != nil {
			continue
		}
		all, err := v.ledger.Nodes().All()
		var known []string
		for _, n := range all {
			known = append(known, n.Name)
		}
		next := "add it with `satchel node add`"
		if len(known) > 0 {
			next = rules.Suggest(name, known)
		}
		return nil, errors.Join(notFound(fmt.Sprintf("there is no node %q; %s", name, next)), err)
	}
	return nodes, nil
}

// notFound is an ErrNotFound in words of its own.
type notFound string

func (e notFound) Error() string        { return string(e) }
func (e notFound) Is(target error) bool { return target == ErrNotFound }

// change edits the named nodes.
func (v *view) change(names []string, edit func(*ledger.Node) error) error {
	nodes, err := v.nodes(names)
	for i := 0; err == nil && i < len(nodes); i++ {
		err = edit(nodes[i])
		if err == nil {
			err = v.ledger.Nodes().Save(nodes[i])
		}
	}
	return err
}

// changeLive edits the named nodes, unless one is revoked.
func (ns *Nodes) changeLive(ctx context.Context, names []string, edit func(*view, *ledger.Node) error) error {
	return ns.writer.transact(ctx, func(v *view) error {
		return v.change(names, func(n *ledger.Node) error {
			if n.State == ledger.Revoked {
				return fmt.Errorf("%s is revoked; `satchel node add %[1]s` gives it a new database", n.Name)
			}
			return edit(v, n)
		})
	})
}

// changeIncarnations edits those of a node.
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

func checkParams(params Params) error {
	for name, values := range params {
		if name == "" || name == "name" {
			return fmt.Errorf("a parameter cannot be called %q; `name` is always the node's own", name)
		}
		if slices.ContainsFunc(append(values[:len(values):len(values)], name), func(text string) bool {
			return !utf8.ValidString(text) || strings.ContainsRune(text, 0)
		}) {
			return fmt.Errorf("the parameter %q must be UTF-8 text", name)
		}
	}
	return nil
}

// SetParams replaces the values of the given parameters of a node. One with no
// values goes. Waiting files that hold what the node loses are withdrawn at once, and
// the next cycle moves the rows.
func (ns *Nodes) SetParams(ctx context.Context, node string, params Params) error {
	return ns.SetParamsOf(ctx, params, node)
}

// SetParamsOf is SetParams for several nodes, all of them or none.
func (ns *Nodes) SetParamsOf(ctx context.Context, params Params, nodes ...string) error {
	if err := checkParams(params); err != nil {
		return err
	}
	err := ns.changeLive(ctx, nodes, func(v *view, n *ledger.Node) error {
		if _, err := v.ledger.Counters().Add(ledger.RegistryCounter, 1); err != nil {
			return err
		}
		if err := v.ledger.Params().Set(n.Name, params); err != nil {
			return err
		}
		return ns.withdrawOutdated(v, n)
	})
	if err == nil {
		ns.pipeline.removeWithdrawn(ctx)
	}
	return err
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
	if err == nil {
		ns.pipeline.removeWithdrawn(ctx)
	}
	return err
}

// Pause stops the exchange of nodes, and loses nothing.
func (ns *Nodes) Pause(ctx context.Context, nodes ...string) error {
	err := ns.changeLive(ctx, nodes, func(v *view, n *ledger.Node) error {
		n.Pause()
		_, err := v.ledger.Counters().Add(ledger.RegistryCounter, 1)
		return err
	})
	if err == nil {
		ns.notices.update(ctx, nodes)
	}
	return err
}

// Resume restarts the exchange of nodes, whether Pause or a reject stopped it.
func (ns *Nodes) Resume(ctx context.Context, nodes ...string) error {
	err := ns.changeLive(ctx, nodes, func(v *view, n *ledger.Node) error {
		n.Resume()
		if _, err := v.ledger.Counters().Add(ledger.RegistryCounter, 1); err != nil {
			return err
		}
		return v.changeIncarnations(n, func(i *ledger.Incarnation) error {
			i.RequireRedelivery()
			i.RequireFile() // a later file shows that any notice of the pause is an old one
			return nil
		})
	})
	if err == nil {
		ns.notices.update(ctx, nodes)
	}
	return err
}

// Verify has nodes, or with no names all, compare their rows with the hub's over
// their next syncs. Status shows what they found. With repair the hub's rows
// win, and what a node had becomes one conflict reject. It returns the nodes asked.
// A repair that is under way stays one.
// It fails, having asked them, if nodes compute another value for a generated column than the hub.
func (ns *Nodes) Verify(ctx context.Context, repair bool, nodes ...string) ([]string, error) {
	if len(nodes) == 0 {
		err := ns.store.read(ctx, func(v *view) error {
			ids, err := v.ledger.Nodes().IDsByName()
			nodes = slices.Sorted(maps.Keys(ids))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	err := ns.changeLive(ctx, nodes, func(v *view, n *ledger.Node) error {
		return v.changeIncarnations(n, func(i *ledger.Incarnation) error {
			i.BeginCheck(repair || i.Checking() && i.Check.Repair, ns.options.Now())
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return nodes, ns.verifyComputed(ctx)
}
