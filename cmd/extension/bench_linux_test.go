package main

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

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
	return h.number("time " + strconv.Itoa(count) + " " + command)
}

func (h *host) number(command string) float64 {
	number, err := strconv.ParseFloat(h.do(command), 64)
	if err != nil {
		h.t.Fatal(err)
	}
	return number
}

// ownCPU returns the nanoseconds of CPU time that the test has had.
func ownCPU() float64 {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // Linux has this clock
	return float64(used.Nano())
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// BenchmarkLoad measures the load in a new process, and with it the first call, which waits for Go's runtime.
func BenchmarkLoad(b *testing.B) {
	var loads, ready, cpu []float64
	compileHost(b)
	for b.Loop() {
		h := startHost(b)
		h.do("open 1 :memory:")
		before := h.number("cpu")
		load := h.time(1, "load 1")
		loads = append(loads, load)
		ready = append(ready, load+h.time(1, "1 SELECT satchel_events()"))
		cpu = append(cpu, h.number("cpu")-before)
		h.kill()
	}
	b.ReportMetric(median(loads)/1e6, "ms/load")
	b.ReportMetric(median(ready)/1e6, "ms/load+call")
	b.ReportMetric(median(cpu)/1e6, "cpu-ms/load+call")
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
			var synced, ratios, cpuRatios []float64
			for b.Loop() {
				h.time(100, "1 UPDATE shop SET credit = credit + 1 WHERE id = 11")
				for range 100 {
					_, err := n.DB().Exec("UPDATE shop SET credit = credit + 1 WHERE id = 21")
					f.Must(err)
				}
				sendItems(f, rows)
				runtime.GC() // the hub's garbage is not the client's
				hostBefore, ownBefore := h.number("cpu"), ownCPU()
				with := h.time(1, "1 SELECT satchel_sync()")
				began := time.Now()
				_, err := n.Sync(b.Context(), client.SyncOptions{})
				f.Must(err)
				ratios = append(ratios, with/float64(time.Since(began)))
				cpuRatios = append(cpuRatios, (h.number("cpu")-hostBefore)/(ownCPU()-ownBefore))
				synced = append(synced, with)
			}
			b.ReportMetric(median(synced)/1e6, "ms/sync")
			b.ReportMetric(median(ratios), "times-client")
			b.ReportMetric(median(cpuRatios), "times-client-cpu")
		})
	}
}
