package main

import (
	"fmt"
	"slices"
	"time"
)

// live measures how long a commit takes to reach a node under `watch --live`.
func live(f *fleet) {
	f.accounts(1, "ana", "ben")
	f.cycleOnChange()
	_, url := f.serve("off")
	for _, name := range []string{"ana", "ben"} {
		f.awaitOutput(f.start("watch", name+".db", "--live", "--via", url), "packed")
	}
	rating := 0
	measure := func(what string, writer database) {
		var times []time.Duration
		for turn := range f.bench.sized(21) {
			// The pause varies, so that the commits fall at all points between two polls.
			time.Sleep(300*time.Millisecond + time.Duration(turn)*37*time.Millisecond)
			rating++
			writer.write(script(rate(1, rating)))
			began := time.Now()
			f.await("the change", func() bool { return f.node("ben").number("SELECT rating FROM account") == rating })
			times = append(times, time.Since(began))
		}
		ours := fmt.Sprintf("%s, at most %s", seconds(median(times)), seconds(slices.Max(times)))
		f.report(what, ours, "", "")
	}
	measure("`live`: from a commit at one node to another's table", f.node("ana"))
	measure("`live`: the same from the hub", f.hub)
}
