package monitor

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/value"
)

// metrics counts what this process has done.
type metrics struct {
	registry                           *prometheus.Registry
	cycles, files, bytes, changes      *prometheus.CounterVec
	calls, callBytes                   *prometheus.CounterVec
	transactions, rejects, undelivered prometheus.Counter
	duration                           prometheus.Histogram
	succeeded                          prometheus.Gauge
}

func newMetrics(m *Monitor) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), fleetCollector{m})
	auto := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return auto.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, v := range values {
			vec.WithLabelValues(v) // a series that starts at 0 shows its first rise
		}
		return vec
	}
	return &metrics{
		registry:     registry,
		cycles:       counters("satchel_cycles_total", "Cycles run.", "result", "ok", "failed"),
		files:        counters("satchel_files_total", "Files applied and written.", "direction", "up", "down"),
		bytes:        counters("satchel_bytes_total", "Size of the files applied and written.", "direction", "up", "down"),
		changes:      counters("satchel_changes_total", "Changes received and distributed.", "direction", "up", "down"),
		calls:        counters("satchel_calls_total", "Requests of nodes over HTTP.", "status", "ok"),
		callBytes:    counters("satchel_call_bytes_total", "Size of their bodies.", "direction", "up", "down"),
		transactions: counter("satchel_transactions_total", "Transactions received."),
		rejects:      counter("satchel_rejected_total", "Transactions rejected or held."),
		undelivered:  counter("satchel_alert_failures_total", "Attempts to deliver an alert that failed."),
		duration: auto.NewHistogram(prometheus.HistogramOpts{Name: "satchel_cycle_duration_seconds", Help: "Time that a cycle took.",
			Buckets: prometheus.ExponentialBuckets(0.01, 3, 10)}),
		succeeded: auto.NewGauge(prometheus.GaugeOpts{Name: "satchel_last_success_timestamp_seconds", Help: "When a cycle last ended well."}),
	}
}

func (m *metrics) observe(c office.Cycle, err error) {
	result := "failed"
	if err == nil {
		result = "ok"
		m.succeeded.SetToCurrentTime()
	}
	m.cycles.WithLabelValues(result).Inc()
	m.duration.Observe(c.Duration.Seconds())
	m.transactions.Add(float64(c.Transactions))
	m.rejects.Add(float64(c.Rejects))
	both(m.files, int64(c.FilesUp), int64(c.FilesDown))
	both(m.bytes, c.BytesUp, c.BytesDown)
	both(m.changes, int64(c.Changes), int64(c.Rows))
}

func both(vec *prometheus.CounterVec, up, down int64) {
	vec.WithLabelValues("up").Add(float64(up))
	vec.WithLabelValues("down").Add(float64(down))
}

// OnCall counts a node's request.
func (m *Monitor) OnCall(call office.Call) {
	m.metrics.calls.WithLabelValues(call.Status).Inc()
	both(m.metrics.callBytes, call.BytesIn, call.BytesOut)
}

// Metrics serves them to Prometheus. They hold counts and the names of tables,
// and nothing of any one node or row.
func (m *Monitor) Metrics() http.Handler {
	return promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// fleetCollector reads the hub's state at each scrape, whichever process changed it.
type fleetCollector struct{ *Monitor }

// Describe says nothing, since which series there are depends on the hub.
func (fleetCollector) Describe(chan<- *prometheus.Desc) {}

func (f fleetCollector) Collect(out chan<- prometheus.Metric) {
	// A series is a name, or a name, a label and its value with spaces between.
	gauge := func(series, help string, v float64) {
		parts, labels := strings.SplitN(series, " ", 3), prometheus.Labels{}
		if len(parts) == 3 {
			labels[parts[1]] = value.Printable(parts[2])
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("satchel_"+parts[0], help, nil, labels), prometheus.GaugeValue, v)
	}
	ctx, cancel := context.WithTimeout(context.Background(), hubTimeout)
	defer cancel()
	r, err := Check(ctx, f.hub, f.options.Overdue)
	gauge("up", "Whether the hub's database could be read.", oneIf(err == nil))
	if err != nil {
		return
	}
	for _, kind := range kinds {
		c := r.Condition(kind)
		gauge("condition condition "+string(kind), "Subjects of a condition, 1 if it has none, and 0 while it does not hold.",
			max(float64(len(c.Subjects)), oneIf(c.Kind != "")))
	}
	states := map[string]float64{"active": 0, "invited": 0, "paused": 0, "revoked": 0}
	var up, down, bytesUp, bytesDown float64
	var silence time.Duration
	for _, n := range r.Nodes {
		states[n.State]++
		up, bytesUp, down, bytesDown = up+float64(n.Backlog), bytesUp+float64(n.BytesUp), down+float64(n.Lag), bytesDown+float64(n.BytesDown)
		if n.State == "active" {
			silence = max(silence, r.At.Sub(SilentSince(n)))
		}
	}
	for state, count := range states {
		gauge("nodes state "+state, "Nodes.", count)
	}
	for table, left := range r.KeysLeft {
		gauge("keys_left table "+table, "Keys not yet leased.", float64(left))
	}
	const rejects, files, bytes = "Rejects that are not closed.", "Files not yet applied by the other side.", "Size of the waiting files."
	gauge("rejects state open", rejects, float64(r.Open))
	gauge("rejects state held", rejects, float64(r.Held))
	gauge("waiting_files direction up", files, up)
	gauge("waiting_files direction down", files, down)
	gauge("waiting_bytes direction up", bytes, bytesUp)
	gauge("waiting_bytes direction down", bytes, bytesDown)
	gauge("longest_silence_seconds", "Time since the last contact of the active node that has been away longest.", silence.Seconds())
	gauge("cycle", "Number of the last cycle.", float64(r.Cycle))
	gauge("failed_cycles", "Cycles that have failed in a row.", float64(r.Health.Failures.Count))
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
