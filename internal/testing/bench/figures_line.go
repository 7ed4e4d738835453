package main

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/client"
)

// line measures the bytes that a rep's day takes on its way to the hub, and back with its verdicts.
func line(f *fleet) {
	reps := min(f.bench.reps, 20)
	start := f.wholesale(reps, nodeNames(reps)...)
	var days []string
	var ours int64
	for route := 1; route <= reps; route++ {
		days = append(days, script(slices.Concat(f.work(route)...)...))
		var up, down client.Result
		f.command(&up, "sync", rep(route)+".db")
		f.command(nil, "hub", "cycle")
		f.command(&down, "sync", rep(route)+".db")
		f.expectSubset(rep(route))
		ours += up.BytesSent + up.BytesReceived + down.BytesSent + down.BytesReceived
	}
	theirs := f.peer(start, days, true).Compressed
	f.report("`line`: a rep's day, up and back",
		fmt.Sprintf("%d bytes", ours/int64(reps)),
		fmt.Sprintf("%d bytes: the changeset of `upload`, one way", theirs/reps),
		fmt.Sprintf("%.2f", float64(ours)/float64(theirs)))
}
