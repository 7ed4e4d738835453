package monitor

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// Options adjust a Monitor.
type Options struct {
	// Overdue is as Check takes it.
	Overdue   time.Duration
	Receivers []Receiver
	// Warn is told when a receiver starts to fail. It may be nil.
	Warn func(error)
}

// Monitor watches a hub that is being served.
type Monitor struct {
	hub     *office.Hub
	options Options
	metrics *metrics
	// It looks after each cycle but no more than once in least, and at least once in most.
	least, most time.Duration
	wake        chan struct{}

	mutex sync.Mutex
	// unrecorded has the results of the cycles that the hub's database has not been told of.
	unrecorded []error
}

// New returns a monitor, which does nothing until Run.
func New(h *office.Hub, options Options) *Monitor {
	if options.Warn == nil {
		options.Warn = func(error) {}
	}
	m := &Monitor{hub: h, options: options, least: time.Second, most: 15 * time.Second, wake: make(chan struct{}, 1)}
	m.metrics = newMetrics(m)
	return m
}

// OnCycle takes in the result of a cycle. It never waits.
func (m *Monitor) OnCycle(cycle office.Cycle, err error) {
	m.metrics.observe(cycle, err)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err == nil {
		m.unrecorded = nil
	}
	m.unrecorded = append(m.unrecorded, err)
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// sighting is a report that speaks for some kinds of condition.
type sighting struct {
	report *Report
	about  []Kind
}

// Run records failed cycles and sends alerts, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var couriers sync.WaitGroup
	defer couriers.Wait()
	// Each receiver has a goroutine, so that one that hangs delays no other.
	var trays []chan sighting
	for _, receiver := range m.options.Receivers {
		tray := make(chan sighting, 1)
		trays = append(trays, tray)
		couriers.Go(func() { m.carry(ctx, &courier{Receiver: receiver, memos: m.hub.EditMemo, id: rand.Text()}, tray) })
	}
	for blind := 0; ctx.Err() == nil; {
		if backlog := m.record(ctx); len(trays) > 0 {
			offer(trays, m.look(ctx, backlog, &blind))
		}
		sleep(ctx, m.least, nil)
		sleep(ctx, m.most-m.least, m.wake)
	}
	m.record(context.WithoutCancel(ctx))
}

func offer(trays []chan sighting, s sighting) {
	for _, tray := range trays {
		select {
		case <-tray: // it is out of date
		default:
		}
		tray <- s
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

// record tells the hub's database of the latest cycles, and returns the results that it would not take.
func (m *Monitor) record(ctx context.Context) (left []error) {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	m.mutex.Lock()
	left, m.unrecorded = m.unrecorded, nil
	m.mutex.Unlock()
	for len(left) > 0 && m.hub.RecordCycle(ctx, left[0]) == nil {
		left = left[1:]
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if len(m.unrecorded) == 0 || m.unrecorded[0] != nil {
		m.unrecorded = append(left[:len(left):len(left)], m.unrecorded...)
	}
	return left
}

// look checks the hub. A database that cannot be read, or cannot even be told
// that cycles fail, is itself a repeated failure. blind counts such reads in a row.
func (m *Monitor) look(ctx context.Context, unrecorded []error, blind *int) sighting {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	only := func(what string, err error) sighting {
		return sighting{&Report{At: time.Now(), Conditions: []Condition{failing(what, err.Error())}}, []Kind{Failures}}
	}
	report, err := Check(ctx, m.hub, m.options.Overdue)
	*blind++
	if err == nil {
		*blind = 0
	}
	switch last := len(unrecorded) - 1; {
	case last >= repeated-1 && unrecorded[last-repeated+1] != nil:
		return only("Cycles keep failing", unrecorded[last])
	case *blind >= repeated:
		return only("The hub's database cannot be read", err)
	case err != nil:
		return sighting{report: &Report{}}
	}
	return sighting{report, kinds}
}

func (m *Monitor) carry(ctx context.Context, c *courier, tray <-chan sighting) {
	for failed := false; ; {
		select {
		case <-ctx.Done():
			return
		case s := <-tray:
			err := c.tell(ctx, s.report, s.about)
			if err != nil && ctx.Err() == nil {
				m.metrics.undelivered.Inc()
				if !failed {
					m.options.Warn(err)
				}
				sleep(ctx, m.most/3, nil)
			}
			failed = err != nil
		}
	}
}
