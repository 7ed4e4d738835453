package office

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
)

// Request is a row of the hub's satchel_requests: a call to a node.
type Request = ledger.Request

// Request queues a request for a node, and returns its id. The node runs it
// once, after the rows of the same cycle. A node below a branch is named by its path, such as shop/till1.
func (ns *Nodes) Request(ctx context.Context, node, name string, args map[string]any) (id int64, err error) {
	text, err := protocol.EncodeArgs(args)
	if err != nil {
		return 0, err
	}
	if err := ns.epochs.checkWitnesses(ctx, false); err != nil {
		return 0, err
	}
	err = ns.store.transact(ctx, engine.ReadWrite, func(v *view) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		own, _ := protocol.SplitPath(node)
		nodes, err := v.namedNodes([]string{own})
		if err != nil {
			return err
		}
		if nodes[0].State == ledger.Revoked {
			return fmt.Errorf("%s is revoked, and takes no requests", own)
		}
		request, known := p.Node.Requests[name]
		if !known {
			return notFoundError(fmt.Sprintf("the rules have no request %q with `at: node`; they have %v",
				name, slices.Sorted(maps.Keys(p.Node.Requests))))
		}
		if _, err := protocol.BindArgs(text, request.Args, node); err != nil {
			return fmt.Errorf("request %s: %w", name, err)
		}
		id, err = v.ledger.Requests().Add(node, name, text)
		return err
	})
	return id, err
}

// Requests returns the requests that have been queued for nodes, with their results.
func (ns *Nodes) Requests(ctx context.Context) (requests []Request, err error) {
	err = ns.store.read(ctx, func(v *view) (err error) {
		requests, err = v.ledger.Requests().List(false)
		return err
	})
	return requests, err
}
