package hub

import (
	"context"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/txfile"
)

// Status is the state of the hub and its nodes. `satchel hub status --json` prints these facts and more.
type Status struct {
	// Cycle is the number of the last cycle.
	Cycle txfile.Cycle `json:"cycle"`
	// CycleAt is the time of the last cycle, or zero if that is longer ago than `retain`.
	CycleAt time.Time `json:"cycle_at,omitzero"`
	// Schema is the version of the nodes' schema.
	Schema uint32 `json:"schema"`
	// Open counts the rejects that wait for an operator.
	Open int `json:"open_rejects"`
	// Held counts the transactions that are held behind those rejects.
	Held int `json:"held_rejects"`
	// Drift, if not empty, says what change to the database's schema has stopped the cycles.
	Drift string `json:"drift,omitempty"`
	// Stalled is set while a cycle hangs, in any process, and once another hub has taken this hub's place.
	Stalled *Stall `json:"stalled,omitempty"`
	// RulesChanged is set if satchel.yaml has been edited since Setup.
	RulesChanged bool `json:"rules_changed"`
	// KeysLeft has, by table, how many keys for new rows have not been leased.
	KeysLeft map[string]int64 `json:"keys_left"`
	// Nodes are in order of name.
	Nodes []Node `json:"nodes"`
}

// Node is the state of a node, as far as the node has told the hub.
type Node struct {
	Name string `json:"name"`
	// State is "active", "invited" (its ticket is unused), "paused", "revoked", or
	// "waiting" (for `satchel node admit`, after a restore).
	State  string `json:"state"`
	Params Params `json:"params"`
	// LastContact is when a cycle last found a file from the node, or the node last waited at a server.
	LastContact time.Time `json:"last_contact,omitzero"`
	// Cycle is the last cycle that the node is known to have applied.
	Cycle txfile.Cycle `json:"cycle"`
	// Lag counts the files that the node has been sent since that cycle.
	Lag int `json:"lag"`
	// Backlog counts the node's own files that wait in the mailbox.
	Backlog int `json:"backlog"`
	// Open counts the node's rejects that wait for an operator.
	Open int `json:"open_rejects"`
	// Held counts the node's transactions that are held behind those rejects.
	Held int `json:"held_rejects"`
	// Schema is the version of the schema that the node has.
	Schema uint32 `json:"schema"`
	// Stalls say why work from the node or for the node waits.
	Stalls []Stall `json:"stalls,omitempty"`
}

// Stall says why work stands still. Its texts are printable, and on one line.
type Stall struct {
	// Reason is a word for programs, such as "cycle", "fenced", "missing" or "locked".
	Reason string `json:"reason"`
	// Cause says what is wrong.
	Cause string `json:"cause"`
	// Advice says what to do.
	Advice string    `json:"advice"`
	Since  time.Time `json:"since,omitzero"`
}

// Status returns the state of the hub and its nodes. It waits for no cycle.
func (h *Hub) Status(ctx context.Context) (Status, error) {
	s, err := h.office.Status(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Cycle: s.Cycle, CycleAt: s.CycleAt, Schema: s.Schema, Open: s.Open, Held: s.Held, Drift: s.Drift,
		RulesChanged: s.RulesChanged, KeysLeft: s.KeysLeft, Nodes: convertEach(s.Nodes, publicNode),
	}
	if s.Stalled != nil {
		stall := publicStall(*s.Stalled)
		status.Stalled = &stall
	}
	return status, nil
}

func publicNode(n office.NodeStatus) Node {
	return Node{
		Name: n.Name, State: n.State, Params: n.Params, LastContact: n.LastContact,
		Cycle: n.Cycle, Lag: n.Lag, Backlog: n.Backlog, Open: n.Open, Held: n.Held,
		Schema: n.Schema, Stalls: convertEach(n.Stalls, publicStall),
	}
}

func publicStall(s office.Stall) Stall {
	return Stall{Reason: s.Reason, Cause: s.Cause, Advice: s.Advice, Since: s.Since}
}
