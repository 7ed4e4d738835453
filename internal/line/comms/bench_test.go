package comms_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// BenchmarkRush has 2,000 nodes call one server, 200 at a time, each on a new
// connection. Memory is that of the whole process, nodes included.
func BenchmarkRush(b *testing.B) {
	for _, kind := range []string{"idle", "ordinary"} {
		b.Run(kind, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				took = append(took, rush(b, kind == "ordinary")...)
			}
			slices.Sort(took)
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
			b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB")
		})
	}
}

func rush(b *testing.B, ordinary bool) []time.Duration {
	b.StopTimer()
	h := newHub(b)
	sites := make([]*site, 2000)
	for i := range sites {
		sites[i] = newSite(b, fmt.Sprintf("rep-%04d", i))
		if ordinary {
			sites[i].offer(3000)
			h.leave(sites[i], 1, 1000, 2000+i%10)
		} else {
			sites[i].note(1)
		}
	}
	url := h.serve().URL
	took := make([]time.Duration, len(sites))
	var group errgroup.Group
	group.SetLimit(200)
	b.StartTimer()
	for i, s := range sites {
		line := dial(b, url)
		group.Go(func() error {
			began := time.Now()
			_, err := line.Exchange(b.Context(), s, nil)
			took[i] = time.Since(began)
			return err
		})
	}
	must(b, group.Wait())
	return took
}
