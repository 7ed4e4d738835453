package sublease

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/sequence"
)

// chain follows one table's rising keys at one of a number of equal shops, a minute at a time.
type chain struct {
	shops int64
	keys  Table
	stock Stock
	now   time.Time
	// spent counts the keys that the top has leased to the shop, and asked is the shop's last request.
	spent, asked int64
	spentUntil   time.Time
}

func newChain(bits int, shops, tills int64) *chain {
	keys := Table{Space: sequence.SpaceOf(bits, 0).Rising(), Rising: true, Generator: true, Nodes: tills}
	c := &chain{shops: shops, keys: keys, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	c.renew()
	return c
}

// renew gives the shop a new block.
func (c *chain) renew() {
	size := c.keys.Space.Rise(0, c.shops, true).Size
	var extra int64
	extra, c.spentUntil = Allow(c.keys.Space, c.shops, c.asked-size, c.spentUntil, c.now)
	c.keys.Blocks = []sequence.Block{{Next: c.spent + 1, Stop: c.spent + 1 + size + extra}}
	c.spent += size + extra
	c.stock.Observe(c.keys, c.now)
}

// sell runs a cycle in which every till gets a new block, and returns the size of the smallest.
func (c *chain) sell() int64 {
	c.now = c.now.Add(time.Minute)
	sizes := c.stock.Rise(c.keys, make([]Need, c.keys.Nodes), c.now)
	for _, size := range sizes {
		c.keys.Blocks[0].Next += size
	}
	return slices.Min(sizes)
}

// trade runs cycles with the line up. With shared, each also brings a higher key from another shop.
func (c *chain) trade(period time.Duration, shared bool) {
	for range period / time.Minute {
		c.sell()
		want := c.stock.Ask(c.keys, "", c.now)
		if want.Count > 0 {
			c.asked = want.Count
		}
		if want.Count > 0 || shared {
			c.renew()
		}
	}
}

// outage runs cycles with the line down, for at most limit. It returns when the keys were low, and when they ran out.
func (c *chain) outage(limit time.Duration) (low, out time.Duration) {
	for out < limit && c.sell() > 0 {
		if !c.stock.Low(c.keys) {
			low = out
		}
		out += time.Minute
	}
	return low, out
}

// life returns how long the table's keys last, if all shops go on as this one does once its savings are gone.
func (c *chain) life(shared bool) time.Duration {
	const period = 4 * week
	c.trade(period, shared)
	before := c.spent
	c.trade(period, shared)
	periods := float64(c.keys.Space.Stop) / float64((c.spent-before)*c.shops)
	return time.Duration(periods * float64(period))
}

func TestTheManualSaysHowLongKeysLast(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/branches.md")
	if err != nil {
		t.Fatal(err)
	}
	const limit = 90 * day
	for _, fleet := range []struct {
		bits         int
		shops, tills int64
		shared       bool
	}{{64, 200, 10, false}, {64, 200, 10, true}, {32, 1, 3, false}, {32, 200, 10, false}} {
		c := newChain(fleet.bits, fleet.shops, fleet.tills)
		life := c.life(fleet.shared)
		block := c.sell()
		low, out := c.outage(limit)
		if fleet.bits == 64 && (out < 2*week || out < limit && out-low < 3*day) {
			t.Errorf("%+v: the keys are low after %v, and gone after %v", fleet, low, out)
		}
		outage := spell(out)
		if out == limit {
			outage = "over " + outage
		}
		row := fmt.Sprintf("| %s | %s | %s |", spell(life), outage, humanize.Comma(block))
		if !strings.Contains(string(manual), row) {
			t.Errorf("%+v: the manual lacks %s", fleet, row)
		}
	}
}

func spell(d time.Duration) string {
	switch {
	case d >= 2*year:
		return fmt.Sprintf("%d years", d/year)
	case d >= 2*day:
		return fmt.Sprintf("%d days", d/day)
	}
	return fmt.Sprintf("%d minutes", d/time.Minute)
}

func TestOneGreedyTillLeavesKeysForOthers(t *testing.T) {
	c := newChain(64, 1, 10)
	needs := make([]Need, 10)
	needs[0].Asked = 1 << 62
	sizes := c.stock.Rise(c.keys, needs, c.now)
	if sizes[0] > c.keys.InHand()/16 || sizes[9] < 1000 {
		t.Errorf("of %d keys, the tills get %v", c.keys.InHand(), sizes)
	}
}

func TestAWrongClockEarnsNoMoreThanCanBeSaved(t *testing.T) {
	space, now := sequence.SpaceOf(64, 0), time.Now()
	most, _ := Allow(space, 200, space.Stop, now.Add(-mostSaved), now)
	if got, _ := Allow(space, 200, space.Stop, time.Time{}, now); got != most {
		t.Errorf("a new branch gets %d keys, want %d", got, most)
	}
	got, spentUntil := Allow(space, 200, space.Stop, now.Add(year), now)
	if got != 0 || !spentUntil.Equal(now) {
		t.Errorf("after the clock was put back: %d keys, spent until %v", got, spentUntil)
	}
}
