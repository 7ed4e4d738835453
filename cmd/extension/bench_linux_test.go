package main

import (
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/testing/exttest"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestTheLibraryIsSmall(t *testing.T) {
	info, err := os.Stat(exttest.Library(t))
	if err != nil {
		t.Fatal(err)
	}
	if info.Size() > 12e6 {
		t.Fatalf("it has %d bytes", info.Size())
	}
}

// time returns the nanoseconds that a command takes count times.
func (h *host) time(count int, command string) float64 {
	elapsed, err := strconv.ParseFloat(h.do("time "+strconv.Itoa(count)+" "+command), 64)
	if err != nil {
		h.t.Fatal(err)
	}
	return elapsed
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// BenchmarkLoad measures the load in a new process, and with it the first call, which waits for Go's runtime.
func BenchmarkLoad(b *testing.B) {
	var loads, ready []float64
	for b.Loop() {
		h := startHost(b)
		h.do("open 1 :memory:")
		load := h.time(1, "load 1")
		loads = append(loads, load)
		ready = append(ready, load+h.time(1, "1 SELECT satchel_events()"))
		h.kill()
	}
	b.ReportMetric(median(loads)/1e6, "ms/load")
	b.ReportMetric(median(ready)/1e6, "ms/load+call")
}

// BenchmarkMarking compares commits of one row with and without the extension. They skip the
// flush to disk, which would hide the difference.
func BenchmarkMarking(b *testing.B) {
	f := fleettest.Shops(b, fleettest.SQLite, "", fleettest.ShopRules)
	h := hostOf(f, "a")
	h.do("open 2 "+f.Node("a").Address, "1 PRAGMA synchronous = OFF", "2 PRAGMA synchronous = OFF")
	timeCommits := func(connection string) float64 {
		h.do("keep "+connection+" UPDATE shop SET credit = credit + 1 WHERE id = 11", "step")
		return h.time(1000, "step") / 1000
	}
	var marked, ratios []float64
	for b.Loop() {
		with := timeCommits("1")
		marked = append(marked, with)
		ratios = append(ratios, with/timeCommits("2"))
	}
	b.ReportMetric(median(marked), "ns/commit")
	b.ReportMetric(median(ratios), "times-unmarked")
}

// BenchmarkSync compares a sync through the extension with the same through package client. Each sends
// 100 commits, and applies as many rows as its name says.
func BenchmarkSync(b *testing.B) {
	for _, rows := range []int{10, 10000} {
		b.Run(strconv.Itoa(rows), func(b *testing.B) {
			f := fleettest.Shops(b, fleettest.SQLite, "", fleettest.ShopRules)
			h := hostOf(f, "a")
			n := f.Client("b")
			var synced, ratios []float64
			for b.Loop() {
				h.time(100, "1 UPDATE shop SET credit = credit + 1 WHERE id = 11")
				for range 100 {
					_, err := n.DB().Exec("UPDATE shop SET credit = credit + 1 WHERE id = 21")
					f.Must(err)
				}
				sendItems(f, rows)
				with := h.time(1, "1 SELECT satchel_sync()")
				began := time.Now()
				_, err := n.Sync(b.Context(), client.SyncOptions{})
				f.Must(err)
				ratios = append(ratios, with/float64(time.Since(began)))
				synced = append(synced, with)
			}
			b.ReportMetric(median(synced)/1e6, "ms/sync")
			b.ReportMetric(median(ratios), "times-client")
		})
	}
}
