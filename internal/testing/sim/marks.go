package sim

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
)

const (
	// A counter holds this many marks, as digits in base 4.
	digits   = 30
	counters = 8
	maxMark  = digits*counters - 1
)

// marks is a set of transactions. Mark 0 wrote the rows that the hub began with.
type marks [4]uint64

var everyMark = marks{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}

func (m marks) has(mark int) bool { return m[mark/64]>>(mark%64)&1 == 1 }

func (m marks) with(mark int) marks {
	m[mark/64] |= 1 << (mark % 64)
	return m
}

func (m marks) union(other marks) marks {
	for i := range m {
		m[i] |= other[i]
	}
	return m
}

func (m marks) minus(other marks) marks {
	for i := range m {
		m[i] &^= other[i]
	}
	return m
}

func (m marks) empty() bool             { return m == marks{} }
func (m marks) within(other marks) bool { return m.minus(other).empty() }
func (m marks) meets(other marks) bool  { return m.minus(other) != m }

// all yields the marks in ascending order.
func (m marks) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for mark := range 64 * len(m) {
			if m.has(mark) && !yield(mark) {
				return
			}
		}
	}
}

func (m marks) String() string { return fmt.Sprint(slices.Collect(m.all())) }

// token is a mark as a transaction writes it into a text, or uses it as a label.
func token(mark int) string { return fmt.Sprintf("(%d)", mark) }

var tokenPattern = regexp.MustCompile(`\((\d+)\)`)

// tokensIn returns the marks whose tokens a value holds.
func tokensIn(value any) (found marks) {
	text, _ := value.(string)
	if blob, isBlob := value.([]byte); isBlob {
		text = string(blob)
	}
	for _, match := range tokenPattern.FindAllStringSubmatch(text, -1) {
		found = found.with(get(strconv.Atoi(match[1])))
	}
	return found
}

// tally says how often a site has counted each mark.
type tally [maxMark + 1]int

func (t *tally) add(counter int, n int64) {
	for digit := range digits {
		t[counter*digits+digit] += int(n >> (2 * digit) & 3)
	}
}

func (t *tally) marks() (counted marks) {
	for mark, n := range t {
		if n > 0 {
			counted = counted.with(mark)
		}
	}
	return counted
}
