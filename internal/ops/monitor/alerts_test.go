package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// webhook receives alerts on a loopback port.
type webhook struct {
	*testing.T
	Receiver
	alerts chan Alert
	down   atomic.Bool
}

func startWebhook(t *testing.T) *webhook {
	in := &webhook{T: t, alerts: make(chan Alert, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var alert Alert
		if err := json.NewDecoder(r.Body).Decode(&alert); err != nil || in.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		in.alerts <- alert
	}))
	t.Cleanup(server.Close)
	in.Receiver, _ = Webhook(server.URL + "/secret")
	return in
}

// expect fails the test unless the next alert starts with that state and text.
func (in *webhook) expect(want string) {
	in.Helper()
	select {
	case alert := <-in.alerts:
		if got := alert.State + ": " + alert.Text; !strings.HasPrefix(got, want) {
			in.Fatalf("got the alert %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		in.Fatalf("no alert came, want %q", want)
	}
}

// watch runs an eager monitor on a connection of its own, as another process would.
func watch(f *fleettest.Fleet, options Options) (m *Monitor, stop func()) {
	h, err := office.Open(f.T.Context(), f.Config(), office.Options{})
	f.Must(err)
	m = New(h, options)
	m.minInterval, m.maxInterval = 5*time.Millisecond, 15*time.Millisecond
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		m.Run(ctx)
		h.Close()
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	f.T.Cleanup(stop)
	return m, stop
}

func discardRejects(f *fleettest.Fleet) {
	_, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{}, office.Order{Discard: true})
	f.Must(err)
}

func TestEachAlertGoesOnceAcrossProcessesAndRestarts(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, in := fleettest.Shops(t, engine, "", fleettest.ShopRules), startWebhook(t)
		options := Options{Receivers: []Receiver{in.Receiver}}
		_, stopOne := watch(f, options)
		_, stopOther := watch(f, options)
		causeReject(f)
		in.expect("firing: 1 reject is open: 1")
		stopOne()
		stopOther()
		m, _ := watch(f, options)
		watch(f, options)
		causeReject(f)
		in.expect("firing: 2 rejects are open; new: 2")
		discardRejects(f)
		in.expect("cleared: No reject is open")
		for range failuresInARow {
			m.OnCycle(office.Cycle{}, errors.New("disk full"))
		}
		in.expect("firing: 3 cycles in a row have failed: disk full")
		m.OnCycle(office.Cycle{}, nil)
		in.expect("cleared: Cycles work again")
	})
}

func TestAReceiverThatIsDownStopsNothingAndCatchesUp(t *testing.T) {
	f, down, up := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules), startWebhook(t), startWebhook(t)
	down.down.Store(true)
	release := make(chan struct{})
	hung := Receiver{memoName: "hung", send: func(context.Context, Alert, []byte) error {
		<-release
		return nil
	}}
	warnings := make(chan error, 100)
	_, stop := watch(f, Options{
		Receivers: []Receiver{hung, down.Receiver, up.Receiver},
		Warn:      func(err error) { warnings <- err },
	})
	causeReject(f)
	up.expect("firing")
	if warning := (<-warnings).Error(); !strings.Contains(warning, "503") || strings.Contains(warning, "secret") {
		t.Errorf("the warning is %q", warning)
	}
	discardRejects(f)
	f.Cycle()
	up.expect("cleared")
	close(release)
	stop()
	down.down.Store(false)
	watch(f, Options{Receivers: []Receiver{down.Receiver}})
	down.expect("firing: 1 reject is open")
	down.expect("cleared")
	if len(warnings) > 0 {
		t.Errorf("warned again: %v", <-warnings)
	}
}

func TestAHubThatCannotBeReadStillAlerts(t *testing.T) {
	f, in := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules), startWebhook(t)
	watch(f, Options{Receivers: []Receiver{in.Receiver}})
	causeReject(f)
	in.expect("firing: 1 reject")
	f.HQ.Write("UPDATE satchel_meta SET name = 'away' WHERE name = 'state'")
	in.expect("firing: The hub's database cannot be read")
	f.HQ.Write("UPDATE satchel_meta SET name = 'state' WHERE name = 'away'")
	in.expect("cleared: Cycles work again")
	discardRejects(f)
	in.expect("cleared: No reject")
}

func TestAnOutageSendsFewAlertsAndMissesNoNode(t *testing.T) {
	const nodes, step = 2000, 43 * time.Second // they fall due over a day, and return over another
	names := make([]string, nodes)
	for i := range names {
		names[i] = fmt.Sprint("n", i)
	}
	var b outbox
	for i := range 2*nodes + 1 {
		r := &Report{At: time.Unix(0, 0).Add(time.Duration(i) * step)}
		r.addCounted(Overdue, names[max(i-nodes, 0):min(i+100, nodes)], "node has", "nodes have", "gone", "")
		b.queueChanges(r, kinds)
	}
	alerts, subjects := map[string]int{}, map[string]int{}
	for _, a := range b.Unsent {
		alerts[a.State]++
		subjects[a.State] += a.Count
	}
	few := alerts[firing] <= 30 && alerts[cleared] <= 30
	complete := subjects[firing] == nodes && subjects[cleared] == nodes && len(b.Told) == 0
	if !few || !complete {
		t.Errorf("%v alerts told of %v nodes", alerts, subjects)
	}
	const want = "100 nodes have gone: n0, n1, n2, n3, n4 and 95 more"
	if first := b.Unsent[0]; first.Text != want || !slices.Equal(first.Subjects, names[:maxSubjects]) {
		t.Errorf("the first alert is %+v", first)
	}
}

func TestEveryConditionSaysThatItHasCleared(t *testing.T) {
	for _, kind := range kinds {
		var o outbox
		o.queueChanges(&Report{Conditions: []Condition{{Kind: kind, Subjects: []string{"x"}}}}, kinds)
		o.queueChanges(&Report{}, kinds)
		if len(o.Unsent) != 2 || o.Unsent[1].State != cleared {
			t.Fatalf("%s gives the alerts %+v", kind, o.Unsent)
		}
		if words := strings.TrimSuffix(o.Unsent[1].Text, ": x"); words == "" {
			t.Errorf("%s clears with the text %q", kind, o.Unsent[1].Text)
		}
	}
}

func TestACommandGetsTheFactsAsText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the command is for a POSIX shell")
	}
	out := filepath.Join(t.TempDir(), "out")
	t.Setenv("OUT", out)
	alert := Alert{Condition: Failures, State: firing, Text: `$(echo run) "; exit 1`}
	command := Command(`printf '%s %s %s' "$SATCHEL_CONDITION" "$SATCHEL_STATE" "$SATCHEL_TEXT" >"$OUT"`, io.Discard)
	if err := command.deliver(t.Context(), alert); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(out); string(got) != "failures firing "+alert.Text {
		t.Errorf("the command got %q", got)
	}
	err := Command("exit 1 # secret", io.Discard).deliver(t.Context(), alert)
	if err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a command that fails gives %v", err)
	}
}

func TestAWebhookMustTakeThePostItself(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	receiver, _ := Webhook(server.URL + "/secret")
	if err := receiver.deliver(t.Context(), Alert{}); err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("a redirect gives %v", err)
	}
	server.Close()
	if err := receiver.deliver(t.Context(), Alert{}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a closed port gives %v", err)
	}
	for _, bad := range []string{"", "hooks/secret", "file:///secret", "http://"} {
		if _, err := Webhook(bad); err == nil {
			t.Errorf("%q is taken for a webhook", bad)
		}
	}
}
