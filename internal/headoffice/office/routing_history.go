package office

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// rowHistory says which nodes the cycles gave one row to. It goes by what the cycles recorded,
// and not by the rules or the row's values, which may have changed since.
type rowHistory struct {
	// since is the first cycle for which the row's holders are known.
	since txfile.Cycle
	// last is the row's audience as of lastCycle.
	last      *access.Audience
	lastCycle txfile.Cycle
	// moves are in order of cycle, and within a cycle, of kind.
	moves []rowMove
}

// rowMove says what a cycle did for some nodes, and so what they had before it.
type rowMove struct {
	cycle txfile.Cycle
	kind  moveKind
	nodes *access.Audience
}

type moveKind int

// The kinds of move, in order of precedence within a cycle. A node also loses a row
// that it has inserted for others, though it had none before.
const (
	rowInserted moveKind = iota
	rowLost
	rowArrived
)

// heldAt reports whether the row belonged to a database as of a cycle. The first move after
// that cycle which concerns its node tells.
func (p *rowHistory) heldAt(d nodeDatabase, cycle txfile.Cycle) bool {
	// After a revocation has taken effect, an audience that names the node means the name's next holder.
	includes := func(nodes *access.Audience, at txfile.Cycle) bool {
		return nodes.Has(d.node) && (d.revoked == 0 || nodes.Except || at <= d.revoked+1)
	}
	for _, move := range p.moves {
		if move.cycle > cycle && includes(move.nodes, move.cycle) {
			return move.kind == rowLost
		}
	}
	return includes(p.last, p.lastCycle)
}

// readRowHistory reads a row's history back to a cycle, or as far as the hub knows it.
func (v *view) readRowHistory(
	router *routing.Router, t *plan.Table, key []any, oldest txfile.Cycle,
) (*rowHistory, error) {
	if t.Reload {
		return &rowHistory{since: v.state.Cycle + 1}, nil
	}
	last, err := router.LastAudience(t, key)
	if err != nil {
		return nil, err
	}
	after := max(oldest, v.state.Horizon, v.state.Reloaded[t.ID])
	p := &rowHistory{since: after, last: last, lastCycle: v.state.Cycle}
	id := t.Identify(t.Key, key)
	recorded := v.ledger.Access()
	if err := recorded.AudiencesAfter(access.TableSubject(t.ID), id, after, p.adder(rowLost)); err != nil {
		return nil, err
	}
	if err := recorded.AudiencesAfter(access.ArrivalSubject(t.ID), id, after, p.adder(rowArrived)); err != nil {
		return nil, err
	}
	startAtReload := func(cycle txfile.Cycle, _ *access.Audience) { p.since = max(p.since, cycle) }
	if err := recorded.AudiencesAfter(access.ReloadSubject(t.ID), value.Key{}, after, startAtReload); err != nil {
		return nil, err
	}
	var previous txfile.Cycle
	err = v.ledger.History().Edits(t.ID, false, after, v.state.Cycle, func(other value.Key, e history.Edit) {
		if other == id {
			p.addEdit(e, e.Cycle != previous)
			previous = e.Cycle
		}
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(p.moves, func(a, b rowMove) int {
		return cmp.Or(cmp.Compare(a.cycle, b.cycle), cmp.Compare(a.kind, b.kind))
	})
	return p, nil
}

// adder returns a function that records moves of one kind.
func (p *rowHistory) adder(kind moveKind) func(txfile.Cycle, *access.Audience) {
	return func(cycle txfile.Cycle, nodes *access.Audience) {
		p.moves = append(p.moves, rowMove{cycle: cycle, kind: kind, nodes: nodes})
	}
}

// addEdit takes the next edit of the row. first is set for the first of its cycle.
func (p *rowHistory) addEdit(e history.Edit, first bool) {
	recorded := func(move rowMove) bool { return move.cycle == e.Cycle && move.kind == rowArrived }
	switch {
	case e.Kind == history.Inserted && first:
		p.adder(rowInserted)(e.Cycle, &access.Audience{Except: true})
	case e.Kind == history.Arrived && e.Writer.Node != 0:
		p.adder(rowArrived)(e.Cycle, &access.Audience{Nodes: []engine.NodeID{e.Writer.Node}})
	case e.Kind == history.Unclear, e.Kind == history.Arrived && !slices.ContainsFunc(p.moves, recorded):
		p.since = max(p.since, e.Cycle) // format 1 did not record whom a row reached
	}
}
