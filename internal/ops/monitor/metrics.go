package monitor

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// metrics counts what this process has done.
type metrics struct {
	registry                           *prometheus.Registry
	cycles, files, bytes, changes      *prometheus.CounterVec
	calls, callBytes                   *prometheus.CounterVec
	transactions, rejects, undelivered prometheus.Counter
	duration                           prometheus.Histogram
	lastSuccess                        prometheus.Gauge
}

// newMetrics registers the counters, beside the gauges of the fleet and those of the Go process.
func newMetrics(fleet fleetCollector) *metrics {
	registry := prometheus.NewRegistry()
	process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	registry.MustRegister(collectors.NewGoCollector(), process, fleet)
	auto := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return auto.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help, label string, values []string) *prometheus.CounterVec {
		vec := auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, v := range values {
			vec.WithLabelValues(v) // a series that starts at 0 shows its first rise
		}
		return vec
	}
	upDown := []string{"up", "down"}
	return &metrics{
		registry:     registry,
		cycles:       counters("satchel_cycles_total", "Cycles run.", "result", []string{"ok", "failed"}),
		files:        counters("satchel_files_total", "Files applied and written.", "direction", upDown),
		bytes:        counters("satchel_bytes_total", "Size of the files applied and written.", "direction", upDown),
		changes:      counters("satchel_changes_total", "Changes received and distributed.", "direction", upDown),
		calls:        counters("satchel_calls_total", "Requests of nodes over HTTP.", "status", []string{"ok"}),
		callBytes:    counters("satchel_call_bytes_total", "Size of their bodies.", "direction", upDown),
		transactions: counter("satchel_transactions_total", "Transactions received."),
		rejects:      counter("satchel_rejected_total", "Transactions rejected or held."),
		undelivered:  counter("satchel_alert_failures_total", "Attempts to deliver an alert that failed."),
		duration: auto.NewHistogram(prometheus.HistogramOpts{
			Name:    "satchel_cycle_duration_seconds",
			Help:    "Time that a cycle took.",
			Buckets: prometheus.ExponentialBuckets(0.01, 3, 10),
		}),
		lastSuccess: auto.NewGauge(prometheus.GaugeOpts{
			Name: "satchel_last_success_timestamp_seconds",
			Help: "When a cycle last ended well.",
		}),
	}
}

func (m *metrics) countCycle(c office.Cycle, err error) {
	result := "failed"
	if err == nil {
		result = "ok"
		m.lastSuccess.SetToCurrentTime()
	}
	m.cycles.WithLabelValues(result).Inc()
	m.duration.Observe(c.Duration.Seconds())
	m.transactions.Add(float64(c.Transactions))
	m.rejects.Add(float64(c.Rejects))
	addByDirection(m.files, int64(c.FilesUp), int64(c.FilesDown))
	addByDirection(m.bytes, c.BytesUp, c.BytesDown)
	addByDirection(m.changes, int64(c.Changes), int64(c.Rows))
}

func addByDirection(vec *prometheus.CounterVec, up, down int64) {
	vec.WithLabelValues("up").Add(float64(up))
	vec.WithLabelValues("down").Add(float64(down))
}

// OnCall counts a node's request.
func (m *Monitor) OnCall(call office.Call) {
	m.metrics.calls.WithLabelValues(call.Status).Inc()
	addByDirection(m.metrics.callBytes, call.BytesIn, call.BytesOut)
}

// Metrics returns the handler that Prometheus scrapes. The metrics hold counts and the names of tables,
// and nothing of any one node or row.
func (m *Monitor) Metrics() http.Handler {
	return promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}
