package sublease

import (
	"time"

	"github.com/satchel/satchel/sequence"
)

// A branch's rising block is large, and is spent whenever the branch is sent a higher key. So the hub above does not
// simply give what a branch asks for. Each branch earns an allowance as time passes, at a rate that makes the table's
// keys last, even if every node claims to be a branch.

const (
	year = 365 * day
	// wideLife and narrowLife are how long the allowances of all nodes take to spend a space of 64 or 32 bits.
	wideLife   = 25 * year
	narrowLife = 5 * year
	// mostSaved is the longest time whose allowance a branch can have saved. A new branch starts with that.
	mostSaved = 4 * week
	// leastNodes keeps one branch from having more than a quarter of the keys.
	leastNodes = 4
)

// Allow returns how many of count keys a branch gets beyond a standard rising block, from a hub with so many nodes.
// The branch has spent what it earned up to spentUntil, of which Allow also returns the new value.
func Allow(space sequence.Space, nodes, count int64, spentUntil, now time.Time) (int64, time.Time) {
	life := narrowLife
	if space.Wide() {
		life = wideLife
	}
	perSecond := float64(sequence.Block(space).Size()) / float64(max(nodes, leastNodes)) / life.Seconds()
	saved := min(max(now.Sub(spentUntil), 0), mostSaved)
	// Half is kept, since the next block may be due at once.
	allowed := max(min(count, int64(saved.Seconds()*perSecond/2)), 0)
	cost := time.Duration(float64(allowed) / perSecond * float64(time.Second))
	return allowed, now.Add(cost - saved)
}

// Counted returns how many of the keys that a branch has had in fixed blocks count against the most that a node may
// have.
func Counted(leased int64) int64 { return leased / leastNodes }
