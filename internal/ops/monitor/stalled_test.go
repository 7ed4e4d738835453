package monitor

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestAStallAlertsAndShowsInTheMetrics(t *testing.T) {
	f, in := fleettest.Stalled(t), startWebhook(t)
	m, _ := watch(f, Options{Receivers: []Receiver{in.Receiver}})
	expectMetric := func(want string) {
		t.Helper()
		response := httptest.NewRecorder()
		m.Metrics().ServeHTTP(response, httptest.NewRequest("GET", "/metrics", nil))
		if !strings.Contains(response.Body.String(), "\n"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
	in.expect("firing: Work stands still")
	in.expect("firing: 1 reject is open")
	expectMetric(`satchel_condition{condition="stalled"} 1`)
	discardRejects(f)
	in.expect("cleared: No longer stalled")
	expectMetric(`satchel_condition{condition="stalled"} 0`)
}
