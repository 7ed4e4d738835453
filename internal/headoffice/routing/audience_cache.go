package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
)

// audienceCache interns sets of nodes, and remembers what it has combined: a cycle has few audiences and many rows.
type audienceCache struct {
	interned map[string]*access.Audience
	combined map[combination]*access.Audience
}

// combination is a call of combine.
type combination struct {
	a, b *access.Audience
	op   setOp
}

func newAudienceCache() audienceCache {
	return audienceCache{interned: map[string]*access.Audience{}, combined: map[combination]*access.Audience{}}
}

// setOp is a truth table: bit 2*inA+inB says whether a node is in the result.
type setOp uint8

const (
	union     setOp = 0b1110
	intersect setOp = 0b1000
	minus     setOp = 0b0100
)

// of reports whether a node is in the result, given whether it is in each operand.
func (op setOp) of(inA, inB bool) bool {
	if inA {
		op >>= 2
	}
	if inB {
		op >>= 1
	}
	return op&1 == 1
}

// read returns the interned set that has this stored form.
func (s *audienceCache) read(stored []byte) *access.Audience {
	if len(stored) == 1 && stored[0] == 0 {
		return nil
	}
	if a := s.interned[string(stored)]; a != nil {
		return a
	}
	a := access.ReadAudience(stored)
	s.interned[string(stored)] = a
	return a
}

// of returns the set of these nodes, which it sorts.
func (s *audienceCache) of(nodes ...engine.NodeID) *access.Audience {
	slices.Sort(nodes)
	return s.read((&access.Audience{Nodes: slices.Compact(nodes)}).Bytes())
}

func (s *audienceCache) everyone() *access.Audience { return s.read([]byte{1}) }

// combine returns "a op b". Both sets must be interned, and so is the result.
func (s *audienceCache) combine(a *access.Audience, op setOp, b *access.Audience) *access.Audience {
	switch {
	case a == b && op.of(true, true), b == nil && op.of(true, false):
		return a
	case a == nil && op.of(false, true):
		return b
	case a == b, a == nil, b == nil:
		return nil
	}
	if result, cached := s.combined[combination{a, b, op}]; cached {
		return result
	}
	set := access.Audience{Except: op.of(a.Except, b.Except)}
	named := slices.Concat(a.Nodes, b.Nodes)
	slices.Sort(named)
	for _, node := range slices.Compact(named) {
		if op.of(a.Has(node), b.Has(node)) != set.Except {
			set.Nodes = append(set.Nodes, node)
		}
	}
	result := s.read(set.Bytes())
	s.combined[combination{a, b, op}] = result
	return result
}

// unite joins many sets without interning the steps on the way.
func (s *audienceCache) unite(sets map[*access.Audience]bool) *access.Audience {
	var nodes []engine.NodeID
	var unbounded *access.Audience
	for set := range sets {
		if set != nil && set.Except {
			unbounded = s.combine(unbounded, union, set)
		} else if set != nil {
			nodes = append(nodes, set.Nodes...)
		}
	}
	return s.combine(unbounded, union, s.of(nodes...))
}
