package office

import (
	"context"
	"errors"
	"time"

	"golang.org/x/mod/semver"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Status is the state of the fleet.
type Status struct {
	// Cycle is the number of the last, and CycleAt its time, if it is within `retain`.
	Cycle   uint64    `json:"cycle"`
	CycleAt time.Time `json:"cycle_at,omitzero"`
	// Epoch counts the hub's restores and promotions.
	Epoch int `json:"epoch"`
	// Schema is the version of the nodes' schema.
	Schema uint32 `json:"schema"`
	// Release is that of this Satchel, and Format the latest version of file that it reads.
	Release string `json:"release"`
	Format  int    `json:"format"`
	Open    int    `json:"open_rejects"`
	Held    int    `json:"held_rejects"`
	// Drift says how the hub's schema has changed so that cycles must stop, if it has.
	Drift string `json:"drift,omitempty"`
	// Stalled is set while a cycle hangs, in any process, and once the hub is fenced.
	Stalled *Stall `json:"stalled,omitempty"`
	// RulesChanged is set if satchel.yaml has been edited since Setup.
	RulesChanged bool `json:"rules_changed"`
	// KeysLeft has, by table, how many keys have not been leased.
	KeysLeft map[string]int64 `json:"keys_left"`
	// Backup is nil if none is on record.
	Backup *LastBackup  `json:"backup,omitempty"`
	Nodes  []NodeStatus `json:"nodes"`
}

// NodeStatus is the state of one.
type NodeStatus struct {
	Name string `json:"name"`
	// State is "active", "invited" (its ticket is unused), "paused", "revoked", or
	// "waiting" (for Admit).
	State string `json:"state"`
	// PausedBy is the reject that has paused it, if one has.
	PausedBy int64     `json:"paused_by,omitempty"`
	Params   Params    `json:"params"`
	Added    time.Time `json:"added"`
	// TicketExpires is the end of the ticket that it has yet to use, if it has one. TicketExpired
	// is set once that has passed.
	TicketExpires time.Time `json:"ticket_expires,omitzero"`
	TicketExpired bool      `json:"ticket_expired,omitempty"`
	// LastContact is when a cycle last found a file of its own.
	LastContact time.Time `json:"last_contact,omitzero"`
	// Cycle is the last that it is known to have applied. Lag counts the files
	// that it has been sent since, and BytesDown their size without segments.
	Cycle     uint64 `json:"cycle"`
	Lag       int    `json:"lag"`
	BytesDown int64  `json:"bytes_down"`
	// Backlog counts its files that wait in the mailbox, and BytesUp their size.
	Backlog int   `json:"backlog"`
	BytesUp int64 `json:"bytes_up"`
	// Transactions counts those of its own with a verdict.
	Transactions uint64 `json:"transactions"`
	Open         int    `json:"open_rejects"`
	Held         int    `json:"held_rejects"`
	// Schema is the version that it has.
	Schema uint32 `json:"schema"`
	// Format is the latest version of file that it reads, or 0 if that is not known
	// yet. Release is its Satchel, which a node of format 1 does not report.
	Format  int    `json:"format"`
	Release string `json:"release"`
	// Behind is set if its Satchel is older than the hub's.
	Behind bool `json:"behind"`
	// Stalls say why work from it or for it waits, as the last cycle found.
	Stalls []Stall `json:"stalls,omitempty"`
	// Keys is the fewest that it had in hand for any table, if it has said.
	Keys *int64 `json:"keys"`
	// Refresh is set while it waits for all its rows anew.
	Refresh bool `json:"refresh"`
	// Forked is when a restore or a copy of it was last noticed.
	Forked time.Time `json:"forked,omitzero"`
	// Verify is its last comparison with the hub.
	Verify *Verification `json:"verify,omitempty"`
}

// Verification is a comparison of a node's rows with the hub's.
type Verification struct {
	Repair  bool      `json:"repair"`
	Started time.Time `json:"started"`
	// Finished is zero while it is under way.
	Finished time.Time `json:"finished,omitzero"`
	// Overtaken is set if a refresh came first, so that nothing was compared.
	Overtaken bool `json:"overtaken,omitempty"`
	// Differences counts the rows that differed, and Sample names the first few.
	Differences int      `json:"differences"`
	Sample      []string `json:"sample,omitempty"`
}

// Status returns the state of the fleet, its nodes by name. It waits for no cycle.
func (h *Hub) Status(ctx context.Context) (status Status, err error) {
	err = h.store.readStatus(ctx, func(v *view, limited bool) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		status = Status{Cycle: v.state.Cycle, Schema: p.Node.Version, RulesChanged: h.rulesFile.differsFromInstalled(v)}
		status.Release, status.Format = protocol.Release(), txfile.Version
		status.Epoch = int(v.state.Epoch().Number())
		if last, err := v.ledger.Cycles().ByNumber(v.state.Cycle); err != nil {
			return err
		} else if last != nil {
			status.CycleAt = last.At
		}
		status.Drift, err = v.describeDrift(p, limited)
		if err != nil {
			return err
		}
		status.Backup, err = lastBackup(v)
		if err != nil {
			return err
		}
		status.KeysLeft, err = keysLeft(v, p)
		if err != nil {
			return err
		}
		nodes, err := v.ledger.Nodes().All()
		if err != nil {
			return err
		}
		status.Nodes, err = describeNodes(v, nodes, h.options.Now())
		if err != nil {
			return err
		}
		if err := v.describeMirror(status.Nodes); err != nil {
			return err
		}
		v.describeEpoch(&status, nodes)
		return nil
	})
	if err != nil {
		return status, err
	}
	byName := map[string]*NodeStatus{}
	for i := range status.Nodes {
		n := &status.Nodes[i]
		byName[n.Name], status.Open, status.Held = n, status.Open+n.Open, status.Held+n.Held
	}
	box, err := h.mailbox.open(ctx)
	if err != nil {
		return status, err
	}
	if err := noteUnstored(ctx, box, byName); err != nil {
		return status, err
	}
	waiting, err := box.List(ctx, mailbox.UpFolder)
	if err != nil {
		return status, err
	}
	for _, entry := range waiting {
		if from, at, ok := mailbox.Parse(entry.Name); ok && at.Number > 0 && byName[from.Node] != nil {
			byName[from.Node].Backlog++
			byName[from.Node].BytesUp += entry.Size
		}
	}
	for _, n := range byName {
		if n.PausedBy != 0 && n.Backlog > 0 {
			n.Stalls = append(n.Stalls, pausedByReject(n.PausedBy))
		}
	}
	if status.Stalled == nil {
		status.Stalled, err = hangingCycle(ctx, box, h.options.Now())
	}
	return status, err
}

// describeDrift says how the schema has changed so that cycles must stop, if it has.
func (v *view) describeDrift(p *plan.Plan, limited bool) (string, error) {
	if limited {
		return v.notedDrift()
	}
	fingerprint, err := v.ledger.Tx.Fingerprint()
	if err != nil || fingerprint == v.state.Fingerprint {
		return "", err
	}
	err = drift(v, p)
	if errors.Is(err, ErrDrift) {
		return err.Error(), nil
	}
	return "", err
}

func keysLeft(v *view, p *plan.Plan) (map[string]int64, error) {
	left := map[string]int64{}
	for _, t := range p.Tables {
		if t.Bits != 0 {
			count, err := v.ledger.Leases().KeysLeft(t)
			if err != nil {
				return nil, err
			}
			left[t.Label] = count
		}
	}
	return left, nil
}

func (n *NodeStatus) describeRelease(i *ledger.Incarnation) {
	n.Format = i.Format
	if n.Format == 0 && i.LastSent.Number > 0 {
		n.Format = 1 // it has not called since the hub was upgraded
	}
	if n.Format > 1 {
		n.Release = i.Release
	}
	// A build that has no version, such as "(devel)", is neither older nor newer.
	older := semver.IsValid(n.Release) && semver.Compare(n.Release, protocol.Release()) < 0
	n.Behind = older || n.Format != 0 && n.Format < txfile.Version
}

// describeRevoked says where a node stood when it was revoked, if it is.
func (n *NodeStatus) describeRevoked(stored *ledger.Node) {
	revocation := stored.Revocation(stored.KeyID)
	if revocation == nil {
		return
	}
	if i := latestIncarnations(revocation.Incarnations)[stored.ID]; i != nil {
		n.LastContact, n.Cycle, n.Transactions = i.LastContact, i.Acked.Number, i.Txs
	}
}

func describeNodes(v *view, nodes []*ledger.Node, now time.Time) ([]NodeStatus, error) {
	params, err := v.ledger.Params().All()
	if err != nil {
		return nil, err
	}
	counts, err := v.ledger.Rejects().CountByNode()
	if err != nil {
		return nil, err
	}
	incarnations, err := v.ledger.Incarnations().All()
	if err != nil {
		return nil, err
	}
	stalls, err := describeStalls(v, nodes)
	if err != nil {
		return nil, err
	}
	// A node is shown as the incarnation that it was last heard from.
	latest := latestIncarnations(incarnations)
	described, byID := make([]NodeStatus, len(nodes)), map[int64]*NodeStatus{}
	for at, n := range nodes {
		d := &described[at]
		*d = NodeStatus{Name: n.Name, State: n.State, PausedBy: n.PausedBy, Params: params[n.Name], Added: n.Added, Forked: n.Forked}
		d.Open, d.Held, byID[n.ID] = counts[n.Name][rejects.Open], counts[n.Name][rejects.Held], d
		if d.Params == nil {
			d.Params = Params{}
		}
		if n.State == ledger.Active && n.PausedBy != 0 {
			d.State = ledger.Paused
		} else if n.State == ledger.Active && n.Ticket != nil && n.Ticket.Joiner == nil {
			d.State = "invited"
		}
		if n.Ticket != nil && n.Ticket.Joiner == nil {
			d.TicketExpires, d.TicketExpired = n.Ticket.Expires, now.After(n.Ticket.Expires)
		}
		d.describeRevoked(n)
		d.Stalls = stalls[n.Name]
		if i := latest[n.ID]; i != nil {
			d.describeRelease(i)
			d.LastContact, d.Cycle, d.Transactions, d.Schema, d.Keys, d.Refresh = i.LastContact, i.Acked.Number, i.Txs, i.Schema, i.KeysInHand, i.Dormant || i.NeedsRefresh
			if c := i.Check; c != nil {
				d.Verify = &Verification{c.Repair, c.Started, c.Finished, c.Overtaken, c.Rows, c.Sample}
			}
		}
	}
	files, err := v.ledger.Files().WaitingThrough(protocol.UpgradeCycle - 1)
	for _, f := range files {
		if latest[f.Node].ID == f.Incarnation {
			byID[f.Node].Lag++
			byID[f.Node].BytesDown += f.Size
		}
	}
	return described, err
}
