package office

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// AdmitOptions adjust Admit.
type AdmitOptions struct {
	// Key chooses among several keys that wait under one name. Status shows them.
	Key string
	// Params are the node's parameters. The parameters of the name's last holder do not pass to it.
	Params Params
	// Refuse ends the key instead, as Revoke would.
	Refuse bool
}

// Admit lets in a key that has called under a node's name, and that the hub does not know
// because it was restored to before that key. It fails while another database holds the
// name. A key from a Rekey ends the one that it replaced, and the node keeps its parameters.
func (ns *Nodes) Admit(ctx context.Context, name string, options AdmitOptions) error {
	if err := checkParams(options.Params); err != nil {
		return err
	}
	if err := ns.epochs.checkWitnesses(ctx, true); err != nil {
		return err
	}
	err := ns.writer.transact(ctx, func(v *view) error {
		nodes, err := v.namedNodes([]string{name})
		if errors.Is(err, ErrNotFound) {
			return notFoundError(fmt.Sprintf("no key has called as %q; "+
				"have the node sync, run a cycle, and try again", name))
		}
		if err != nil {
			return err
		}
		n := nodes[0]
		key, err := chooseApplicant(n, options.Key)
		switch {
		case err != nil:
			return err
		case options.Refuse:
			_, err := v.ledger.NodeKeys().End(ledger.EndedKey{Node: name, KeyID: key}, ns.options.Now())
			return err
		case ledger.SameHolder(key, n.KeyID):
			return v.admitNewKey(n, key, options.Params)
		case n.State != ledger.Revoked:
			return fmt.Errorf("%s has a key that is in force; if the key %s is its replacement, "+
				"run `satchel node revoke %[1]s` first, and otherwise add --refuse", name, keyName(key))
		}
		return v.admit(n, key, options.Params)
	})
	if err != nil {
		return err
	}
	ns.notices.update(ctx, []string{name})
	return nil
}

func keyName(key uint32) string { return fmt.Sprintf("%08x", key) }

func applicantNames(n *ledger.Node) (names []string) {
	for _, a := range n.Applicants {
		names = append(names, keyName(a.KeyID))
	}
	return names
}

// chooseApplicant returns the waiting key that an operator has named, or the only key that waits.
func chooseApplicant(n *ledger.Node, chosen string) (uint32, error) {
	names := applicantNames(n)
	at := slices.Index(names, chosen)
	switch {
	case len(names) == 0:
		return 0, fmt.Errorf("no unknown key has called as %s; have the node sync, run a cycle, and try again", n.Name)
	case chosen == "" && len(names) == 1:
		at = 0
	case at < 0:
		return 0, fmt.Errorf("the keys that wait as %s are %s; name one with --key", n.Name, strings.Join(names, ", "))
	}
	return n.Applicants[at].KeyID, nil
}

// admit gives a revoked node's name to a new database.
func (v *view) admit(n *ledger.Node, key uint32, params Params) error {
	if n.KeyID != 0 {
		if err := v.ledger.EndCallsFromAbove(n, v.state.Cycle); err != nil {
			return err
		}
		if err := v.ledger.NodeKeys().HandOverName(n, v.state.Cycle); err != nil {
			return err
		}
	}
	n.Activate(key)
	n.DropApplicant(key)
	if err := v.markRegistryChanged(); err != nil {
		return err
	}
	return v.saveAdmitted(n, params)
}

func (v *view) saveAdmitted(n *ledger.Node, params Params) error {
	p, err := v.plan()
	if err != nil {
		return err
	}
	p.Fresh = true // so that the lists have the node before its work is judged
	if err := v.ledger.Nodes().Save(n); err != nil {
		return err
	}
	if err := v.ledger.Params().Set(n.Name, params); err != nil {
		return err
	}
	return v.ledger.Meta().SavePlan(p)
}

func unknownKeyStall(n *ledger.Node) Stall {
	return Stall{
		Reason: string(ledger.StallUnknownKey),
		Cause:  "a key that the hub does not know waits under its name: " + strings.Join(applicantNames(n), ", "),
		Advice: "It was given after the backup. If it was not revoked since, run `satchel node admit NAME` " +
			"with the node's parameters; otherwise add --refuse. A key from before the backup is paused meanwhile.",
		Since: n.Applicants[0].Since,
	}
}
