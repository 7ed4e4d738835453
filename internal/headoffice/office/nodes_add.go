package office

import (
	"context"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/extract"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// NewNode describes a node to add.
type NewNode struct {
	Name   string
	Params Params
	// Rebuild has the node take the place of a lost branch, with the nodes below it. That branch must be revoked.
	Rebuild bool
}

// withSameParams returns nodes that all have the same parameters.
func withSameParams(params Params, names []string) []NewNode {
	nodes := make([]NewNode, len(names))
	for i, name := range names {
		nodes[i] = NewNode{Name: name, Params: params}
	}
	return nodes
}

// Add registers nodes, and writes the database of each, filled and ready,
// as dir/NAME.db. It returns those paths. A revoked node's name can be used
// again. The files hold the nodes' keys, and are private to their owner.
func (ns *Nodes) Add(ctx context.Context, dir string, params Params, names ...string) ([]string, error) {
	return ns.AddEach(ctx, dir, withSameParams(params, names))
}

// AddEach is Add for nodes with parameters of their own.
func (ns *Nodes) AddEach(ctx context.Context, dir string, nodes []NewNode) ([]string, error) {
	folder := extract.Folder(dir)
	var names, paths []string
	for _, n := range nodes {
		if err := mailbox.CheckNodeName(n.Name); err != nil {
			return nil, err
		}
		if err := folder.CheckFree(n.Name); err != nil {
			return nil, err
		}
		names = append(names, n.Name)
		paths = append(paths, folder.Path(n.Name))
	}
	if _, err := ns.mailbox.open(ctx); err != nil {
		return nil, err
	}
	defer folder.RemovePartial(names)
	err := ns.writer.locked(ctx, func() error {
		seeds, state, err := ns.registerSeeds(ctx, nodes)
		if err != nil {
			return err
		}
		if err := ns.fill(ctx, seeds, state, folder); err != nil {
			return err
		}
		if err := folder.Publish(ctx, names); err != nil {
			return err
		}
		return ns.markFinished(ctx, names)
	})
	if err != nil {
		return nil, err
	}
	return paths, nil
}

// registerSeeds registers nodes whose databases are yet to be written, and leases them their first keys.
func (ns *Nodes) registerSeeds(
	ctx context.Context, nodes []NewNode,
) (seeds []*ledger.Incarnation, state *ledger.State, err error) {
	p, err := ns.pipeline.repairCapture(ctx)
	if err != nil {
		return nil, nil, err
	}
	err = ns.store.transact(ctx, engine.ReadWrite, func(v *view) error {
		state = v.state
		return ns.register(v, nodes, func(n *ledger.Node, i *ledger.Incarnation) error {
			n.Unfinished = true
			seeds = append(seeds, i)
			return distribute.Grant(ns.pipeline.distributeConfig(p), v.ledger, n, i)
		})
	})
	return seeds, state, err
}

// fill runs a distribution whose snapshot also fills the new nodes' databases.
func (ns *Nodes) fill(
	ctx context.Context, seeds []*ledger.Incarnation, state *ledger.State, folder extract.Folder,
) error {
	distribution, err := ns.pipeline.prepareDistribution(ctx)
	if err != nil {
		return err
	}
	config := extract.Config{
		Folder: folder, Nodes: seeds, Key: state.Key, URLs: ns.rulesFile.urls(), Extend: ns.options.Extend,
	}
	if len(config.URLs) == 0 && !ns.mailbox.inBucket() {
		config.Via = ns.rules.Mailbox
	}
	return extract.Run(ctx, distribution, config)
}

// markFinished records that the databases of the named nodes are in place.
func (ns *Nodes) markFinished(ctx context.Context, names []string) error {
	return ns.store.transact(ctx, engine.ReadWrite, func(v *view) error {
		return v.changeNodes(names, func(n *ledger.Node) error {
			n.Unfinished = false
			return nil
		})
	})
}
