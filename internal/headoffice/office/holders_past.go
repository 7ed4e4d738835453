package office

import (
	"cmp"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/value"
)

// rowPast is whom the cycles gave one row to. It goes by what they recorded, and not by
// the rules or the row's values, which may have changed since.
type rowPast struct {
	// since is the first cycle for which that is known.
	since uint64
	// last is the row's audience as of lastCycle.
	last      *access.Audience
	lastCycle uint64
	// moves are by cycle, and within one, by kind.
	moves []rowMove
}

// rowMove says what a cycle did for some nodes, and so what they had before it.
type rowMove struct {
	cycle uint64
	kind  moveKind
	nodes *access.Audience
}

type moveKind int

// The kinds, in the order in which they are believed. A node also loses a row
// that it has inserted for others, though it had none before.
const (
	rowInserted moveKind = iota
	rowLost
	rowArrived
)

// gave reports whether the row belonged to a database as of a cycle. The first move after
// that cycle which concerns its node tells.
func (p *rowPast) gave(d nodeDatabase, cycle uint64) bool {
	// After a revocation has taken effect, an audience that names the node means the name's next holder.
	includes := func(nodes *access.Audience, at uint64) bool {
		return nodes.Has(d.node) && (d.revoked == 0 || nodes.Except || at <= d.revoked+1)
	}
	for _, move := range p.moves {
		if move.cycle > cycle && includes(move.nodes, move.cycle) {
			return move.kind == rowLost
		}
	}
	return includes(p.last, p.lastCycle)
}

// readRowPast reads it back to a cycle, or as far as the hub knows it.
func (v *view) readRowPast(router *routing.Router, t *plan.Table, key []any, oldest uint64) (*rowPast, error) {
	if t.Reload {
		return &rowPast{since: v.state.Cycle + 1}, nil
	}
	last, err := router.LastAudience(t, key)
	if err != nil {
		return nil, err
	}
	p := &rowPast{since: max(oldest, v.state.Horizon, v.state.Reloaded[t.ID]), last: last, lastCycle: v.state.Cycle}
	id, after := t.Identify(t.Key, key), p.since
	err = errors.Join(
		v.ledger.Access().AudiencesAfter(access.TableSubject(t.ID), id, after, p.adder(rowLost)),
		v.ledger.Access().AudiencesAfter(access.ArrivalSubject(t.ID), id, after, p.adder(rowArrived)),
		v.ledger.Access().AudiencesAfter(access.ReloadSubject(t.ID), value.Key{}, after, func(cycle uint64, _ *access.Audience) {
			p.since = max(p.since, cycle)
		}))
	if err != nil {
		return nil, err
	}
	var previous uint64
	err = v.ledger.History().Edits(t.ID, false, after, v.state.Cycle, func(other value.Key, e history.Edit) {
		if other == id {
			p.addEdit(e, e.Cycle != previous)
			previous = e.Cycle
		}
	})
	slices.SortFunc(p.moves, func(a, b rowMove) int {
		return cmp.Or(cmp.Compare(a.cycle, b.cycle), cmp.Compare(a.kind, b.kind))
	})
	return p, err
}

func (p *rowPast) adder(kind moveKind) func(uint64, *access.Audience) {
	return func(cycle uint64, nodes *access.Audience) { p.moves = append(p.moves, rowMove{cycle, kind, nodes}) }
}

// addEdit takes the next edit of the row. first is set for the first of its cycle.
func (p *rowPast) addEdit(e history.Edit, first bool) {
	recorded := func(move rowMove) bool { return move.cycle == e.Cycle && move.kind == rowArrived }
	switch {
	case e.Kind == history.Inserted && first:
		p.adder(rowInserted)(e.Cycle, &access.Audience{Except: true})
	case e.Kind == history.Arrived && e.Writer.Node != 0:
		p.adder(rowArrived)(e.Cycle, &access.Audience{Nodes: []int64{e.Writer.Node}})
	case e.Kind == history.Unclear, e.Kind == history.Arrived && !slices.ContainsFunc(p.moves, recorded):
		p.since = max(p.since, e.Cycle) // format 1 did not record whom a row reached
	}
}
