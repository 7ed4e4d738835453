package sim

import "math/rand/v2"

// dice makes a run's choices.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// pick returns one of some choices, or the zero value if there are none. It draws one number either way.
func pick[T any](d dice, choices ...T) (choice T) {
	at := d.Float64()
	if len(choices) > 0 {
		choice = choices[int(at*float64(len(choices)))]
	}
	return choice
}

// weighted returns one of some choices, each as often as its weight says.
func weighted[T any](d dice, choices []T, weight func(T) int) T {
	total := 0
	for _, choice := range choices {
		total += weight(choice)
	}
	left := d.IntN(total)
	for _, choice := range choices {
		left -= weight(choice)
		if left < 0 {
			return choice
		}
	}
	panic("the weights have changed")
}
