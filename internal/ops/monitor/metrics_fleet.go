package monitor

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/value"
)

// fleetCollector reads the hub's state at each scrape, whichever process changed it.
type fleetCollector struct {
	hub     *office.Hub
	overdue time.Duration
}

// Describe announces no series, since which series there are depends on the hub.
func (fleetCollector) Describe(chan<- *prometheus.Desc) {}

// Collect checks the hub, and writes its gauges. If the hub cannot be read, it writes only satchel_up.
func (f fleetCollector) Collect(metrics chan<- prometheus.Metric) {
	out := gaugeWriter(metrics)
	ctx, cancel := context.WithTimeout(context.Background(), hubTimeout)
	defer cancel()
	r, err := Check(ctx, f.hub, f.overdue)
	out.write("up", "Whether the hub's database could be read.", oneIf(err == nil))
	if err != nil {
		return
	}
	out.writeConditions(r)
	out.writeNodes(r)
	keysLeft := map[string]float64{}
	for table, left := range r.Status.KeysLeft {
		keysLeft[table] = float64(left)
	}
	out.writeEach("keys_left", "Keys not yet leased.", "table", keysLeft)
	rejects := map[string]float64{"open": float64(r.Status.Open), "held": float64(r.Status.Held)}
	out.writeEach("rejects", "Rejects that are not closed.", "state", rejects)
	out.write("cycle", "Number of the last cycle.", float64(r.Status.Cycle))
	out.write("failed_cycles", "Cycles that have failed in a row.", float64(r.Health.Failures.Count))
}

// gaugeWriter writes the gauges of one scrape. It puts "satchel_" before their names.
type gaugeWriter chan<- prometheus.Metric

func (out gaugeWriter) writeConditions(r *Report) {
	subjects := map[string]float64{}
	for _, kind := range kinds {
		c := r.Condition(kind)
		subjects[string(kind)] = max(float64(len(c.Subjects)), oneIf(c.Kind != ""))
	}
	const help = "Subjects of a condition, 1 if it has none, and 0 while it does not hold."
	out.writeEach("condition", help, "condition", subjects)
}

// writeNodes writes totals over the nodes.
func (out gaugeWriter) writeNodes(r *Report) {
	states := map[string]float64{"active": 0, "invited": 0, "paused": 0, "revoked": 0}
	files := map[string]float64{"up": 0, "down": 0}
	bytes := map[string]float64{"up": 0, "down": 0}
	var silence time.Duration
	for _, n := range r.Status.Nodes {
		states[n.State]++
		files["up"] += float64(n.Backlog)
		files["down"] += float64(n.Lag)
		bytes["up"] += float64(n.BytesUp)
		bytes["down"] += float64(n.BytesDown)
		if n.State == "active" {
			silence = max(silence, r.At.Sub(SilentSince(n)))
		}
	}
	out.writeEach("nodes", "Nodes.", "state", states)
	out.writeEach("waiting_files", "Files not yet applied by the other side.", "direction", files)
	out.writeEach("waiting_bytes", "Size of the waiting files.", "direction", bytes)
	const help = "Time since the last contact of the active node that has been away longest."
	out.write("longest_silence_seconds", help, silence.Seconds())
}

// write writes a gauge that has no label.
func (out gaugeWriter) write(name, help string, v float64) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("satchel_"+name, help, nil, nil), prometheus.GaugeValue, v)
}

// writeEach writes a gauge with a series for each value of one label.
func (out gaugeWriter) writeEach(name, help, label string, series map[string]float64) {
	desc := prometheus.NewDesc("satchel_"+name, help, []string{label}, nil)
	for labelValue, v := range series {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, v, value.Printable(labelValue))
	}
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
