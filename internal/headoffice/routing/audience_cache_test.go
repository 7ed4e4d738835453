package routing

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
)

// namedNodes are the nodes that the sets in these tests name. Their ids need varints of several lengths.
var namedNodes = []engine.NodeID{1, 2, 3, 70, 9000, 1 << 40}

// unnamedNode stands for all the nodes that no set names.
const unnamedNode engine.NodeID = 5

var allNodes = append([]engine.NodeID{unnamedNode}, namedNodes...)

// modelledSet is an Audience, and a plain map that says for each of allNodes whether it should be a member.
type modelledSet struct {
	audience *access.Audience
	members  map[engine.NodeID]bool
}

func newModelledSet(audience *access.Audience, isMember func(engine.NodeID) bool) modelledSet {
	set := modelledSet{audience: audience, members: map[engine.NodeID]bool{}}
	for _, node := range allNodes {
		set.members[node] = isMember(node)
	}
	return set
}

func TestSetOperationsAgreeWithMaps(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1))
		cache := newAudienceCache()
		sets := []modelledSet{
			newModelledSet(nil, func(engine.NodeID) bool { return false }),
			newModelledSet(cache.everyone(), func(engine.NodeID) bool { return true }),
		}
		for range 200 {
			sets = append(sets, nextSet(random, &cache, sets))
		}
		checkSets(t, seed, &cache, sets)
	}
}

// nextSet makes a set from random nodes, or by a random operation on earlier sets.
func nextSet(random *rand.Rand, cache *audienceCache, earlier []modelledSet) modelledSet {
	pick := func() modelledSet { return earlier[random.IntN(len(earlier))] }
	a, b, c := pick(), pick(), pick()
	switch random.IntN(5) {
	case 0:
		result := cache.combine(a.audience, union, b.audience)
		return newModelledSet(result, func(n engine.NodeID) bool { return a.members[n] || b.members[n] })
	case 1:
		result := cache.combine(a.audience, intersect, b.audience)
		return newModelledSet(result, func(n engine.NodeID) bool { return a.members[n] && b.members[n] })
	case 2:
		result := cache.combine(a.audience, minus, b.audience)
		return newModelledSet(result, func(n engine.NodeID) bool { return a.members[n] && !b.members[n] })
	case 3:
		result := cache.unite(map[*access.Audience]bool{a.audience: true, b.audience: true, c.audience: true})
		inAny := func(n engine.NodeID) bool { return a.members[n] || b.members[n] || c.members[n] }
		return newModelledSet(result, inAny)
	}
	var nodes []engine.NodeID // in no order, and with repeats
	for range random.IntN(6) {
		nodes = append(nodes, namedNodes[random.IntN(len(namedNodes))])
	}
	result := cache.of(slices.Clone(nodes)...)
	return newModelledSet(result, func(n engine.NodeID) bool { return slices.Contains(nodes, n) })
}

// checkSets checks that each set has its members, survives being stored, and shares its pointer with its equals.
func checkSets(t *testing.T, seed uint64, cache *audienceCache, sets []modelledSet) {
	t.Helper()
	byMembers := map[uint]*access.Audience{0: nil}
	for _, set := range sets {
		stored := access.ReadAudience(set.audience.Bytes())
		var members uint
		for i, node := range allNodes {
			want := set.members[node]
			if set.audience.Has(node) != want || stored.Has(node) != want {
				t.Fatalf("seed %d: %v, read back as %v, should have the members %v",
					seed, set.audience, stored, set.members)
			}
			if want {
				members |= 1 << i
			}
		}
		if equal, seen := byMembers[members]; seen && equal != set.audience {
			t.Fatalf("seed %d: the equal sets %v and %v have two pointers", seed, equal, set.audience)
		}
		byMembers[members] = set.audience
		if cache.read(set.audience.Bytes()) != set.audience {
			t.Fatalf("seed %d: %v is read back under another pointer", seed, set.audience)
		}
	}
}
