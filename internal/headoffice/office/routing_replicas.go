package office

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

// ReplicaFilter says what to find the replicas of. The zero value asks for every node.
type ReplicaFilter struct {
	// Table asks for the nodes that hold rows of that table, or with Key, that one row.
	Table string
	Key   []any
	// Fresh, unless it is 0, leaves out the replicas whose AsOf is longer ago.
	Fresh time.Duration
}

// Replica is a node's copy of what was asked for, as far as the node has told the hub.
type Replica struct {
	Node string `json:"node"`
	// Branch names the node's branch, if it is below one. Such a node confirms nothing to this hub, so it is never
	// Current, and its AsOf may be too late by the time between two of its calls.
	Branch string `json:"branch,omitempty"`
	// State is "active" or "paused".
	State string `json:"state"`
	// Current is set if the node has confirmed the hub's latest version. A node confirms
	// what it has applied with its next sync.
	Current bool `json:"current"`
	// AsOf is the last time at which the node is known to have had all that the hub had
	// distributed. It is zero if that is not known, or older than history.
	AsOf time.Time `json:"as_of,omitzero"`
	// Rows counts the table's rows that the rules give the node, if a table was asked for.
	Rows int64 `json:"rows,omitempty"`
	// Cycle is the last cycle that the node is known to have applied.
	Cycle       txfile.Cycle `json:"cycle"`
	LastContact time.Time    `json:"last_contact,omitzero"`
	// Calls counts the cycles that have found the node to have called.
	Calls int64 `json:"calls"`
	// Interval is the usual time between those calls. It is 0 until the node has called twice.
	Interval time.Duration `json:"interval_ns"`
	// Jitter is how far that time usually is from Interval.
	Jitter time.Duration `json:"jitter_ns"`
	// Late is set if the node has been silent for far longer than is usual for it.
	Late bool `json:"late"`
	// Speed is the speed of the node's line over HTTP, in bytes a second, or 0 until it has moved enough to tell.
	Speed int64 `json:"bytes_per_second"`
}

// Replicas returns the nodes that hold something, best first: the current before the
// others, and of those the fresher; then the active, the punctual, the fuller, the faster
// and the more regular. It goes by the rules as Explain does, and waits for no cycle.
func (rt *Routing) Replicas(ctx context.Context, filter ReplicaFilter) (replicas []Replica, err error) {
	switch {
	case filter.Fresh < 0:
		return nil, errors.New("freshness cannot be a negative time")
	case filter.Table == "" && len(filter.Key) > 0:
		return nil, errors.New("a key needs its table")
	}
	now := rt.options.Now()
	err = rt.store.read(ctx, func(v *view) error {
		s, err := rt.subjectOf(v, filter)
		if err != nil {
			return err
		}
		replicas, err = v.replicas(s, now)
		return err
	})
	if err != nil {
		return nil, err
	}
	if filter.Fresh > 0 {
		replicas = slices.DeleteFunc(replicas, func(r Replica) bool { return r.AsOf.Before(now.Add(-filter.Fresh)) })
	}
	slices.SortFunc(replicas, compareReplicas)
	return replicas, nil
}

func (v *view) replicas(s *replicaSubject, now time.Time) ([]Replica, error) {
	nodes, err := v.ledger.Nodes().All()
	if err != nil {
		return nil, err
	}
	incarnations, err := v.ledger.Incarnations().All()
	if err != nil {
		return nil, err
	}
	waits, err := readMemo[lastWaits](v, waitsMemo)
	if err != nil {
		return nil, err
	}
	latest := latestIncarnations(incarnations)
	replicas := []Replica{}
	for _, n := range nodes {
		i := latest[n.ID]
		neverFilled := i == nil || i.Acked.Cycle() == 0
		if n.State == ledger.Revoked || neverFilled || s.rows != nil && s.rows[n.ID] == 0 {
			continue
		}
		r := describeContact(n, i, waits, now)
		r.Rows = s.rows[n.ID]
		if err := v.judgeFreshness(&r, s, i); err != nil {
			return nil, err
		}
		branch, err := v.describeBranch(n, i, r.LastContact)
		if err != nil {
			return nil, err
		}
		replicas = append(replicas, r)
		replicas = append(replicas, branch.replicasBelow(r, s.table)...)
	}
	return replicas, nil
}

// latestIncarnations returns, for each node, the incarnation that called last.
func latestIncarnations(incarnations []*ledger.Incarnation) map[engine.NodeID]*ledger.Incarnation {
	latest := map[engine.NodeID]*ledger.Incarnation{}
	for _, i := range incarnations {
		if latest[i.Node] == nil || i.LastContact.After(latest[i.Node].LastContact) {
			latest[i.Node] = i
		}
	}
	return latest
}

// minLateSilence is the shortest silence that counts as late.
const minLateSilence = time.Minute

func describeContact(n *ledger.Node, i *ledger.Incarnation, waits lastWaits, now time.Time) Replica {
	r := Replica{
		Node: n.Name, State: n.State, Cycle: i.Acked.Cycle(), LastContact: waits.lastContact(i),
		Calls: i.Contact.Calls, Speed: i.Contact.Speed,
		Interval: time.Duration(i.Contact.Interval) * time.Millisecond,
		Jitter:   time.Duration(i.Contact.Jitter) * time.Millisecond,
	}
	if n.PausedBy != 0 {
		r.State = ledger.Paused
	}
	allowed := max(2*r.Interval+4*r.Jitter, minLateSilence)
	if r.LastContact.After(i.LastContact) {
		allowed += 2 * waitsPeriod // The node may still be waiting.
	}
	r.Late = r.Interval > 0 && now.Sub(r.LastContact) > allowed
	return r
}

// lastSeen returns when an incarnation last called, or else when it was filled, if that is within history.
func (v *view) lastSeen(i *ledger.Incarnation) (time.Time, error) {
	if !i.LastContact.IsZero() {
		return i.LastContact, nil
	}
	filled, err := v.ledger.Cycles().ByNumber(i.Acked.Cycle())
	if err != nil || filled == nil {
		return time.Time{}, err
	}
	return filled.At, nil
}

// judgeFreshness sets Current and AsOf.
func (v *view) judgeFreshness(r *Replica, s *replicaSubject, i *ledger.Incarnation) error {
	seen, err := v.lastSeen(i)
	if err != nil {
		return err
	}
	lacks, err := v.firstMissingCycle(s, i)
	if err != nil {
		return err
	}
	if lacks == 0 {
		r.Current = !s.undistributed && !i.NeedsRefresh
		r.AsOf = seen
		return nil
	}
	cycle, err := v.ledger.Cycles().ByNumber(lacks)
	if err != nil || cycle == nil {
		return err
	}
	r.AsOf = slices.MinFunc([]time.Time{seen, cycle.At}, time.Time.Compare)
	return nil
}

// firstMissingCycle returns the first cycle that may have changed the subject for an
// incarnation, and that it has not confirmed; or 0.
func (v *view) firstMissingCycle(s *replicaSubject, i *ledger.Incarnation) (txfile.Cycle, error) {
	from := i.Acked.Cycle() + 1
	switch {
	case i.Dormant || len(i.Withdrawn) > 0 || i.RefusalID != 0:
		return from, nil // its rows are in doubt, whatever has changed
	case i.HasAllCycles():
		return 0, nil
	}
	// It lacks nothing of the cycles that had no file for it.
	next, err := v.ledger.Files().OldestCycleFor(i)
	if err != nil {
		return 0, err
	}
	from = max(from, next)
	if s.rows == nil {
		return from, nil
	}
	return s.firstChange(i.Node, from), nil
}

func compareReplicas(a, b Replica) int {
	staleness := 0
	if !a.Current && !b.Current {
		staleness = b.AsOf.Compare(a.AsOf)
	}
	return cmp.Or(
		trueFirst(a.Current, b.Current),
		staleness,
		trueFirst(a.Branch == "", b.Branch == ""),
		trueFirst(a.State == ledger.Active, b.State == ledger.Active),
		trueFirst(!a.Late, !b.Late),
		cmp.Compare(b.Rows, a.Rows),
		trueFirst(a.Calls > 0, b.Calls > 0),
		cmp.Compare(b.Speed, a.Speed),
		trueFirst(a.Interval > 0, b.Interval > 0),
		cmp.Compare(a.Interval+a.Jitter, b.Interval+b.Jitter),
		b.AsOf.Compare(a.AsOf),
		strings.Compare(a.Node, b.Node),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
