package office

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/txfile"
)

// Params are a node's parameters. A name may have several values.
type Params = map[string][]string

// NewNode is one to add.
type NewNode struct {
	Name   string
	Params Params
}

// alike returns nodes that all have the same parameters.
func alike(params Params, names []string) []NewNode {
	nodes := make([]NewNode, len(names))
	for i, name := range names {
		nodes[i] = NewNode{name, params}
	}
	return nodes
}

// Add registers nodes, and writes the database of each, filled and ready,
// as dir/NAME.db. It returns those paths. A revoked node's name can be used
// again. The files hold the nodes' keys, and are private to their owner.
func (ns *Nodes) Add(ctx context.Context, dir string, params Params, names ...string) ([]string, error) {
	return ns.AddEach(ctx, dir, alike(params, names))
}

// AddEach is Add for nodes with parameters of their own.
func (ns *Nodes) AddEach(ctx context.Context, dir string, nodes []NewNode) ([]string, error) {
	paths := map[string]string{}
	var names, ordered []string
	for _, n := range nodes {
		name := n.Name
		if err := mailbox.CheckNodeName(name); err != nil {
			return nil, err
		}
		paths[name] = filepath.Join(dir, name+".db")
		if _, err := os.Lstat(paths[name]); !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s is in the way; move it, or name another folder with --dir", paths[name])
		}
		names, ordered = append(names, name), append(ordered, paths[name])
	}
	if _, err := ns.mailbox.open(ctx); err != nil {
		return nil, err
	}
	partial := func(name string) string { return filepath.Join(dir, "."+name+".db.partial") }
	defer func() {
		for _, name := range names {
			_ = os.Remove(partial(name)) // it is there only after a failure
		}
	}()
	err := ns.writer.locked(ctx, func() error {
		seeds, state, err := ns.registerSeeds(ctx, nodes)
		if err == nil {
			err = os.MkdirAll(dir, 0o777)
		}
		if err == nil {
			err = ns.fill(ctx, seeds, state, partial)
		}
		for i := 0; err == nil && i < len(names); i++ {
			err = place(ctx, partial(names[i]), ordered[i])
		}
		if err != nil {
			return err
		}
		if folder, err := os.Open(dir); err == nil {
			_ = folder.Sync() // not every system can
			folder.Close()
		}
		return ns.store.transact(ctx, engine.ReadWrite, func(v *view) error {
			return v.change(names, func(n *ledger.Node) error {
				n.Unfinished = false
				return nil
			})
		})
	})
	if err != nil {
		return nil, err
	}
	return ordered, nil
}

// place gives a finished database its name. What an earlier database of that
// name left beside it would be taken for its own.
func place(ctx context.Context, partial, path string) error {
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fault.Around(ctx, "node place", func() error { return os.Rename(partial, path) })
}

func (ns *Nodes) registerSeeds(ctx context.Context, nodes []NewNode) (seeds []*ledger.Incarnation, state *ledger.State, err error) {
	p, err := ns.pipeline.repairCapture(ctx)
	if err != nil {
		return nil, nil, err
	}
	err = ns.store.transact(ctx, engine.ReadWrite, func(v *view) error {
		state = v.state
		return ns.register(v, nodes, func(n *ledger.Node, i *ledger.Incarnation) error {
			n.Unfinished, seeds = true, append(seeds, i)
			return distribute.Grant(v.ledger, p, n, i, ns.options.Warn)
		})
	})
	return seeds, state, err
}

// register enters nodes, each with a new key and an incarnation that gets
// nothing until it is filled or calls in.
func (ns *Nodes) register(v *view, nodes []NewNode, adjust func(*ledger.Node, *ledger.Incarnation) error) error {
	if len(nodes) == 0 {
		return errors.New("name at least one node")
	}
	all, err := v.ledger.Nodes().All()
	if err != nil {
		return err
	}
	known := map[string]*ledger.Node{}
	for _, n := range all {
		known[mailbox.FoldName(n.Name)] = n
	}
	passed, named := false, map[string]bool{}
	for _, added := range nodes {
		name, params := added.Name, added.Params
		n := known[mailbox.FoldName(name)]
		switch err := cmp.Or(mailbox.CheckNodeName(name), checkParams(params)); {
		case err != nil:
			return err
		case n == nil:
			n = &ledger.Node{Name: name}
			known[mailbox.FoldName(name)] = n
		case n.Name != name:
			return fmt.Errorf("%s and %s would share a folder on some disks; choose another name", name, n.Name)
		case named[name]:
			return fmt.Errorf("%s is named twice", name)
		case n.State != ledger.Revoked && !n.AwaitsDatabase():
			return fmt.Errorf("there is a node %s already; to replace its database, run `satchel node revoke %[1]s` first", name)
		default:
			// An add that was cut off may have left a database that has been put to work.
			if n.Unfinished && n.State != ledger.Revoked {
				if _, err := v.ledger.NodeKeys().Revoke(n); err != nil {
					return err
				}
			}
			if err := v.ledger.NodeKeys().HandOverName(n, v.state.Cycle); err != nil {
				return err
			}
			passed = true
		}
		named[name] = true
		n.Added = ns.options.Now()
		n.Activate(n.KeyForNewHolder())
		if err := errors.Join(v.ledger.Nodes().Save(n), v.ledger.Params().Set(name, params)); err != nil {
			return err
		}
		i := n.FirstIncarnation()
		if err := adjust(n, i); err != nil {
			return err
		}
		if err := errors.Join(v.ledger.Nodes().Save(n), v.ledger.Incarnations().Save(i)); err != nil {
			return err
		}
	}
	if _, err := v.ledger.Counters().Add(ledger.RegistryCounter, 1); err != nil || !passed {
		return err
	}
	// No work is applied under a fresh plan, so the last holder's rows move first.
	p, err := v.ledger.Meta().Plan()
	if err != nil {
		return err
	}
	p.Fresh = true
	return v.ledger.Meta().SavePlan(p)
}

// batchBytes is about how many bytes of rows cross to a node's writer at once.
const batchBytes = 256 << 10

// fill runs a distribution whose snapshot also fills the new nodes. One
// goroutine reads the hub while others write the files.
func (ns *Nodes) fill(ctx context.Context, seeds []*ledger.Incarnation, state *ledger.State, path func(string) string) error {
	writers, stopped := errgroup.WithContext(ctx)
	writers.SetLimit(min(runtime.GOMAXPROCS(0)+1, 8))
	urls, via := ns.rulesFile.urls(), ""
	if len(urls) == 0 && !ns.mailbox.inBucket() {
		via = ns.rules.Mailbox
	}
	one := func(header txfile.Header, control protocol.Down, rows func(func(txfile.Change) error) error) error {
		batches := make(chan []txfile.Change, 4)
		defer close(batches)
		seed := node.Seed{Header: header, Control: control, Key: state.Key(header.Node, header.Incarnation)}
		seed.URLs, seed.Via = urls, via
		seed.Rows = func(yield func([]txfile.Change) bool) {
			for batch := range batches {
				if !yield(batch) {
					return
				}
			}
		}
		writers.Go(func() error {
			return node.Create(ctx, path(header.Node), seed, node.Options{Extend: ns.options.Extend})
		})
		var batch []txfile.Change
		size := 0
		send := func() error {
			select {
			case batches <- batch:
				batch, size = make([]txfile.Change, 0, len(batch)), 0
				return nil
			case <-stopped.Done():
				return context.Cause(stopped)
			}
		}
		err := rows(func(c txfile.Change) error {
			batch, size = append(batch, c), size+128+value.Size(c.New)
			if size < batchBytes {
				return nil
			}
			return send()
		})
		if err != nil {
			return err
		}
		return send()
	}
	filled := &distribute.Seeds{Incarnations: seeds, Fill: one, Wait: writers.Wait}
	_, err := ns.pipeline.distribute(ctx, &Cycle{}, filled)
	if err := cmp.Or(err, writers.Wait()); err != nil {
		return err
	}
	return ns.raiseSeeds(ctx, filled.Raised, path)
}

// raiseSeeds gives new nodes their rising blocks.
func (ns *Nodes) raiseSeeds(ctx context.Context, raised map[string][]protocol.Raised, path func(string) string) error {
	var writers errgroup.Group
	writers.SetLimit(8)
	for name, blocks := range raised {
		if len(blocks) > 0 {
			writers.Go(func() error { return node.Raise(ctx, path(name), blocks, node.Options{Extend: ns.options.Extend}) })
		}
	}
	return writers.Wait()
}
