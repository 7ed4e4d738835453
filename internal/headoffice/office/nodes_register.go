package office

import (
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// prepareNode adjusts a node that is being registered, and its first incarnation, before they are saved.
type prepareNode func(*ledger.Node, *ledger.Incarnation) error

// register enters nodes in the registry. Each gets a new key, and an incarnation that is sent
// nothing until it is filled or calls in.
func (ns *Nodes) register(v *view, nodes []NewNode, prepare prepareNode) error {
	if len(nodes) == 0 {
		return errors.New("name at least one node")
	}
	r := &registration{view: v, claimed: map[string]bool{}}
	for _, added := range nodes {
		if err := mailbox.CheckNodeName(added.Name); err != nil {
			return err
		}
		if err := checkParams(added.Params); err != nil {
			return err
		}
		n, err := r.claimName(added)
		if err != nil {
			return err
		}
		if err := r.activate(n, added.Params, ns.options.Now(), prepare); err != nil {
			return err
		}
	}
	return r.finish()
}

// registration is one call of register.
type registration struct {
	view *view
	// claimed has the names that have been registered so far.
	claimed map[string]bool
	// reusedName is set once a name has passed from an earlier database to a new one.
	reusedName bool
}

// claimName returns the registry's entry for a name, free of any earlier database that had the name.
func (r *registration) claimName(added NewNode) (*ledger.Node, error) {
	name := added.Name
	n, err := r.view.ledger.Nodes().ByFoldedName(name)
	switch {
	case err != nil:
		return nil, err
	case added.Rebuild && (n == nil || n.KeyID == 0):
		return nil, fmt.Errorf("there has been no node %s, so there is none to rebuild; check the name", name)
	case n == nil:
		n = &ledger.Node{Name: name}
	case n.Name != name:
		return nil, fmt.Errorf("%s and %s would share a folder on some disks; choose another name", name, n.Name)
	case r.claimed[name]:
		return nil, fmt.Errorf("%s is named twice", name)
	case n.State != ledger.Revoked && !n.AwaitsDatabase():
		return nil, fmt.Errorf("there is a node %s already; "+
			"to replace its database, run `satchel node revoke %[1]s` first", name)
	default:
		if err := r.reuseName(n, added.Rebuild); err != nil {
			return nil, err
		}
	}
	r.claimed[name] = true
	return n, nil
}

func (r *registration) reuseName(n *ledger.Node, rebuild bool) error {
	keys := r.view.ledger.NodeKeys()
	// An add that was cut off may have left a database that has been put to work.
	if n.Unfinished && n.State != ledger.Revoked {
		if _, err := keys.Revoke(n); err != nil {
			return err
		}
	}
	if err := r.view.ledger.EndCallsFromAbove(n, r.view.state.Cycle); err != nil {
		return err
	}
	r.reusedName = true
	if rebuild {
		return keys.HandOverBranch(n, r.view.state.Cycle)
	}
	return keys.HandOverName(n, r.view.state.Cycle)
}

// activate gives a node a new key, its parameters and its first incarnation.
func (r *registration) activate(n *ledger.Node, params Params, now time.Time, prepare prepareNode) error {
	l := r.view.ledger
	n.Added = now
	n.Activate(n.KeyForNewHolder())
	if err := l.Nodes().Save(n); err != nil { // this gives a new node its id
		return err
	}
	if err := l.Params().Set(n.Name, params); err != nil {
		return err
	}
	i := n.FirstIncarnation()
	if err := l.Notices().AddInherited(n); err != nil {
		return err
	}
	if err := prepare(n, i); err != nil {
		return err
	}
	if err := l.Nodes().Save(n); err != nil {
		return err
	}
	return l.Incarnations().Save(i)
}

func (r *registration) finish() error {
	if err := r.view.markRegistryChanged(); err != nil {
		return err
	}
	if !r.reusedName {
		return nil
	}
	// No work is applied under a fresh plan, so the rows of the name's last holder move first.
	p, err := r.view.ledger.Meta().Plan()
	if err != nil {
		return err
	}
	p.Fresh = true
	return r.view.ledger.Meta().SavePlan(p)
}

// markRegistryChanged tells the next cycle, and the witnesses, that a node or its parameters have changed.
func (v *view) markRegistryChanged() error {
	_, err := v.ledger.Counters().Add(ledger.RegistryCounter, 1)
	return err
}
