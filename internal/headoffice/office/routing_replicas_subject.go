package office

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// replicaSubject is what Replicas is asked about: a row, a table, or everything.
type replicaSubject struct {
	// table is 0 for everything.
	table txfile.TableID
	// rows counts, by node, the subject's rows that the rules give the node. It is nil for everything.
	rows map[engine.NodeID]int64
	// changed has, by node, the cycles that changed the subject or moved it to the node, in order.
	// The cycles that may concern any node are under anyNode.
	changed map[engine.NodeID][]txfile.Cycle
	// undistributed is set if the next cycle may change or move the subject.
	undistributed bool
}

const anyNode engine.NodeID = 0

// firstChange returns the first cycle from a given one on that changed the subject for a node, or 0.
func (s *replicaSubject) firstChange(node engine.NodeID, from txfile.Cycle) (first txfile.Cycle) {
	for _, cycles := range [][]txfile.Cycle{s.changed[anyNode], s.changed[node]} {
		at, _ := slices.BinarySearch(cycles, from)
		if at < len(cycles) && (first == 0 || cycles[at] < first) {
			first = cycles[at]
		}
	}
	return first
}

// subjectReader works out a replicaSubject from one snapshot.
type subjectReader struct {
	view    *view
	plan    *plan.Plan
	router  *routing.Router
	nodes   map[string]engine.NodeID
	subject *replicaSubject
}

func (rt *Routing) subjectOf(v *view, filter ReplicaFilter) (*replicaSubject, error) {
	p, err := v.plan()
	if err != nil {
		return nil, err
	}
	logged, err := v.ledger.Tx.Logged(p.Capture())
	if err != nil {
		return nil, err
	}
	if filter.Table == "" {
		return &replicaSubject{undistributed: p.Fresh || len(logged) > 0}, nil
	}
	t := p.Named(filter.Table)
	if t == nil {
		return nil, unknownTable(p, filter.Table)
	}
	r := &subjectReader{view: v, plan: p, router: routing.New(p, rt.store.db, v.ledger.Tx, v.ledger)}
	r.subject = &replicaSubject{table: t.ID, rows: map[engine.NodeID]int64{}, undistributed: p.Fresh}
	r.nodes, err = v.ledger.Nodes().IDsByName()
	if err != nil {
		return nil, err
	}
	if len(filter.Key) == 0 {
		if err := r.readTable(t, logged); err != nil {
			return nil, err
		}
		return r.subject, nil
	}
	key, err := rt.findKey(v, t, filter.Key)
	if err != nil {
		return nil, err
	}
	if err := r.readRow(t, key); err != nil {
		return nil, err
	}
	return r.subject, nil
}

func (r *subjectReader) readTable(t *plan.Table, logged []txfile.TableID) error {
	counts, err := r.router.CountHolders(t)
	if err != nil {
		return err
	}
	for audience, count := range counts {
		holders := audience.Nodes
		if audience.Except {
			holders = r.nodesIn(audience)
		}
		for _, node := range holders {
			r.subject.rows[node] += count
		}
	}
	r.subject.undistributed = r.subject.undistributed || r.movedBy(t, logged)
	return r.readHistory(t, func(value.Key) bool { return true })
}

func (r *subjectReader) nodesIn(audience *access.Audience) (nodes []engine.NodeID) {
	for _, node := range r.nodes {
		if audience.Has(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// movedBy reports whether a table, or one that it goes by, is among the logged.
func (r *subjectReader) movedBy(t *plan.Table, logged []txfile.TableID) bool {
	return slices.Contains(logged, t.ID) || slices.ContainsFunc(t.Rules, func(rule plan.Rule) bool {
		via := r.plan.Table(rule.Via)
		return via != nil && r.movedBy(via, logged)
	})
}

func (r *subjectReader) readRow(t *plan.Table, key []any) error {
	reasons, found, err := r.router.Explain(t, key)
	if err != nil {
		return err
	}
	if !found {
		return noSuchRow(t, key)
	}
	for _, reason := range reasons {
		for _, node := range r.nodesIn(reason.Nodes) {
			r.subject.rows[node] = 1
		}
	}
	if err := r.readLog(t, key, true); err != nil {
		return err
	}
	wanted := t.Identify(t.Key, key)
	return r.readHistory(t, func(other value.Key) bool { return other == wanted })
}

// readLog notes whether the log has a change to a row, or one that moves a row which it goes
// with. Unless the row is the subject itself, a change counts only if it may move the row.
func (r *subjectReader) readLog(t *plan.Table, key []any, itself bool) error {
	wanted := t.Identify(t.Key, key)
	captured := t.Captured()
	captured.Keys = [][]any{key}
	err := r.view.ledger.Tx.Entries(captured, 0, func(e engine.Entry) error {
		changed := func(column int) bool { return e.Changed.Has(t.Columns[column].ID) }
		counts := itself || slices.ContainsFunc(captured.Columns, changed)
		if counts && !r.subject.undistributed {
			r.subject.undistributed = t.Identify(t.Key, e.Row) == wanted
		}
		return nil
	})
	if err != nil || r.subject.undistributed {
		return err
	}
	reasons, _, err := r.router.Explain(t, key)
	if err != nil {
		return err
	}
	for _, reason := range reasons {
		for _, other := range reason.Through {
			err := r.readLog(r.plan.Table(reason.Rule.Via), other, false)
			if err != nil || r.subject.undistributed {
				return err
			}
		}
	}
	return nil
}

// readHistory finds the cycles that changed the wanted rows, of those that some node has yet to confirm.
func (r *subjectReader) readHistory(t *plan.Table, wanted func(value.Key) bool) error {
	oldest, err := r.view.ledger.Files().OldestCycle()
	if err != nil || oldest == 0 {
		return err
	}
	r.subject.changed = map[engine.NodeID][]txfile.Cycle{}
	err = r.view.ledger.History().Edits(t.ID, false, oldest-1, r.view.state.Cycle, func(key value.Key, e history.Edit) {
		node := anyNode
		if e.Kind == history.Arrived {
			node = e.Writer.Node
		}
		cycles := r.subject.changed[node]
		if wanted(key) && (len(cycles) == 0 || cycles[len(cycles)-1] != e.Cycle) {
			r.subject.changed[node] = append(cycles, e.Cycle)
		}
	})
	r.subject.changed[anyNode] = append(r.subject.changed[anyNode], r.view.state.Reloaded[t.ID])
	slices.Sort(r.subject.changed[anyNode])
	return err
}
