package office

import (
	"context"
	"time"

	"golang.org/x/mod/semver"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// NodeStatus is the state of a node, as far as the node has told the hub.
type NodeStatus struct {
	Name string `json:"name"`
	// State is "active", "invited" (its ticket is unused), "paused", "revoked", or
	// "waiting" (for Admit).
	State string `json:"state"`
	// PausedBy is the id of the reject that has paused the node, or 0.
	PausedBy int64     `json:"paused_by,omitempty"`
	Params   Params    `json:"params"`
	Added    time.Time `json:"added"`
	// TicketExpires is when the node's unused ticket expires, if it has one.
	TicketExpires time.Time `json:"ticket_expires,omitzero"`
	TicketExpired bool      `json:"ticket_expired,omitempty"`
	// LastContact is when a cycle last found a file from the node, or the node last waited at a server.
	LastContact time.Time `json:"last_contact,omitzero"`
	// Cycle is the last cycle that the node is known to have applied.
	Cycle txfile.Cycle `json:"cycle"`
	// Lag counts the files that the node has been sent since that cycle.
	Lag int `json:"lag"`
	// BytesDown is the size of those files, without their segments.
	BytesDown int64 `json:"bytes_down"`
	// Backlog counts the node's own files that wait in the mailbox.
	Backlog int `json:"backlog"`
	// BytesUp is the size of those files.
	BytesUp int64 `json:"bytes_up"`
	// Transactions counts the node's transactions that have a verdict.
	Transactions uint64 `json:"transactions"`
	// Open and Held count the node's rejects in those states.
	Open int `json:"open_rejects"`
	Held int `json:"held_rejects"`
	// Schema is the version of the schema that the node has.
	Schema uint32 `json:"schema"`
	// Format is the latest version of file that the node reads, or 0 if that is not known yet.
	Format int `json:"format"`
	// Release is the version of the node's Satchel. A node of format 1 does not report it.
	Release string `json:"release"`
	// Behind is set if the node's Satchel is older than the hub's.
	Behind bool `json:"behind"`
	// Stalls say why work from the node or for the node waits, as the last cycle found.
	Stalls []Stall `json:"stalls,omitempty"`
	// Keys is the fewest keys that the node had left for any table, or nil if it has not said.
	Keys *int64 `json:"keys"`
	// Refresh is set while the node waits for all its rows anew.
	Refresh bool `json:"refresh"`
	// Forked is when a restore or a copy of the node was last noticed.
	Forked time.Time `json:"forked,omitzero"`
	// Verify is the node's last comparison with the hub.
	Verify *Verification `json:"verify,omitempty"`
	// Branch is nil unless the node is a branch.
	Branch *BranchStatus `json:"branch,omitempty"`

	// quiet is set if the node has been silent for longer than is usual for it.
	quiet bool
}

// Verification is a comparison of a node's rows with the hub's.
type Verification struct {
	Repair  bool      `json:"repair"`
	Started time.Time `json:"started"`
	// Finished is zero while the comparison is under way.
	Finished time.Time `json:"finished,omitzero"`
	// Overtaken is set if a refresh came first, so that nothing was compared.
	Overtaken bool `json:"overtaken,omitempty"`
	// Differences counts the rows that differed, and Sample names the first few.
	Differences int      `json:"differences"`
	Sample      []string `json:"sample,omitempty"`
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
	waits, err := readMemo[lastWaits](v, waitsMemo)
	if err != nil {
		return nil, err
	}
	// A node is shown as its incarnation that called last.
	latest := latestIncarnations(incarnations)
	described := make([]NodeStatus, len(nodes))
	byID := map[engine.NodeID]*NodeStatus{}
	for at, n := range nodes {
		d := describeNode(n, latest[n.ID], now)
		if i := latest[n.ID]; i != nil {
			d.LastContact = waits.lastContact(i)
			d.quiet = isQuiet(describeContact(n, i, waits, now), now)
		}
		d.Params = params[n.Name]
		if d.Params == nil {
			d.Params = Params{}
		}
		d.Open = counts[n.Name][rejects.Open]
		d.Held = counts[n.Name][rejects.Held]
		d.Stalls = stalls[n.Name]
		d.Branch, err = v.describeBranch(n, latest[n.ID], d.LastContact)
		if err != nil {
			return nil, err
		}
		described[at] = d
		byID[n.ID] = &described[at]
	}
	lags, err := v.ledger.Files().Lags()
	if err != nil {
		return nil, err
	}
	for _, lag := range lags {
		if latest[lag.Node].ID == lag.Incarnation {
			byID[lag.Node].Lag = lag.Files
			byID[lag.Node].BytesDown = lag.Bytes
		}
	}
	return described, nil
}

// describeNode returns the status of a node, as far as its entry and its latest incarnation tell.
// The incarnation may be nil.
func describeNode(n *ledger.Node, i *ledger.Incarnation, now time.Time) NodeStatus {
	d := NodeStatus{Name: n.Name, State: n.State, PausedBy: n.PausedBy, Added: n.Added, Forked: n.Forked}
	invited := n.Ticket != nil && n.Ticket.Joiner == nil
	if n.State == ledger.Active && n.PausedBy != 0 {
		d.State = ledger.Paused
	} else if n.State == ledger.Active && invited {
		d.State = "invited"
	}
	if invited {
		d.TicketExpires = n.Ticket.Expires
		d.TicketExpired = now.After(n.Ticket.Expires)
	}
	d.describeRevoked(n)
	if i == nil {
		return d
	}
	d.describeRelease(i)
	d.describePosition(i)
	d.Schema = i.Schema
	d.Keys = i.KeysInHand
	d.Refresh = i.Dormant || i.NeedsRefresh
	if c := i.Check; c != nil {
		d.Verify = &Verification{
			Repair: c.Repair, Started: c.Started, Finished: c.Finished, Overtaken: c.Overtaken,
			Differences: c.Rows, Sample: c.Sample,
		}
	}
	return d
}

// describeRevoked says where a revoked node stood when it was revoked.
func (n *NodeStatus) describeRevoked(stored *ledger.Node) {
	revocation := stored.Revocation(stored.KeyID)
	if revocation == nil {
		return
	}
	if i := latestIncarnations(revocation.Incarnations)[stored.ID]; i != nil {
		n.describePosition(i)
	}
}

func (n *NodeStatus) describePosition(i *ledger.Incarnation) {
	n.LastContact = i.LastContact
	n.Cycle = i.Acked.Cycle()
	n.Transactions = uint64(i.Txs)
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

// describeUploads adds to the nodes what the mailbox shows of their uploads.
func describeUploads(ctx context.Context, box mailbox.Mailbox, nodes []NodeStatus) error {
	byName := map[string]*NodeStatus{}
	for i := range nodes {
		byName[nodes[i].Name] = &nodes[i]
	}
	if err := addUnstoredStalls(ctx, box, byName); err != nil {
		return err
	}
	waiting, err := box.List(ctx, mailbox.UpFolder)
	if err != nil {
		return err
	}
	for _, entry := range waiting {
		from, at, ok := mailbox.Parse(entry.Name)
		if n := byName[from.Node]; ok && at.Number > 0 && n != nil {
			n.Backlog++
			n.BytesUp += entry.Size
		}
	}
	for _, n := range byName {
		if n.PausedBy != 0 && n.Backlog > 0 {
			n.Stalls = append(n.Stalls, pausedByReject(n.PausedBy))
		}
	}
	return nil
}
