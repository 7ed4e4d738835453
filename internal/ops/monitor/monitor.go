package monitor

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// hubTimeout is how long the monitor waits for the hub's database.
const hubTimeout = 10 * time.Second

// A check reads every node. So in a large fleet the monitor rests for restFactor times as long, up to maxRest.
const (
	restFactor = 20
	maxRest    = time.Minute
)

// Options adjust a Monitor.
type Options struct {
	// Overdue is how long a node may be silent, as for Check.
	Overdue   time.Duration
	Receivers []Receiver
	// Warn is called when a receiver starts to fail. It may be nil.
	Warn func(error)
}

// Monitor watches a hub that is being served.
type Monitor struct {
	hub     *office.Hub
	options Options
	metrics *metrics
	// The hub is checked after each cycle, but at most once in minInterval, and at least once in maxInterval.
	minInterval, maxInterval time.Duration
	// cycleEnded wakes Run.
	cycleEnded chan struct{}
	// failedChecks counts the checks in a row that could not read the hub. Only Run's goroutine uses it.
	failedChecks int

	mutex sync.Mutex
	// unrecorded has the results of the cycles that are not yet recorded in the hub's database, oldest
	// first. A success makes all before it irrelevant, so only the first can be nil.
	unrecorded []error
}

// New returns a monitor, which does nothing until Run.
func New(h *office.Hub, options Options) *Monitor {
	if options.Warn == nil {
		options.Warn = func(error) {}
	}
	return &Monitor{
		hub:         h,
		options:     options,
		metrics:     newMetrics(fleetCollector{hub: h, overdue: options.Overdue}),
		minInterval: time.Second,
		maxInterval: 15 * time.Second,
		cycleEnded:  make(chan struct{}, 1),
	}
}

// OnCycle takes the result of a cycle. It never waits.
func (m *Monitor) OnCycle(cycle office.Cycle, err error) {
	m.metrics.countCycle(cycle, err)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err == nil {
		m.unrecorded = nil
	}
	m.unrecorded = append(m.unrecorded, err)
	select {
	case m.cycleEnded <- struct{}{}:
	default:
	}
}

// observation is a report, and the kinds of condition that it has decided. It says nothing of the other kinds.
type observation struct {
	report *Report
	about  []Kind
}

// Run records the results of cycles and sends alerts, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var senders sync.WaitGroup
	defer senders.Wait()
	// Each receiver has a goroutine, so that one that hangs delays no other.
	var queues []chan observation
	for _, receiver := range m.options.Receivers {
		queue := make(chan observation, 1)
		queues = append(queues, queue)
		s := &sender{receiver: receiver, editMemo: m.hub.EditMemo, id: rand.Text()}
		senders.Go(func() { m.runSender(ctx, s, queue) })
	}
	m.failedChecks = 0
	for ctx.Err() == nil {
		unrecorded := m.recordCycles(ctx)
		began := time.Now()
		if len(queues) > 0 {
			broadcast(queues, m.observe(ctx, unrecorded))
		}
		sleep(ctx, max(m.minInterval, min(restFactor*time.Since(began), maxRest)), nil)
		sleep(ctx, m.maxInterval-m.minInterval, m.cycleEnded)
	}
	m.recordCycles(context.WithoutCancel(ctx))
}

// broadcast puts an observation into every queue, in place of any that still waits there.
func broadcast(queues []chan observation, latest observation) {
	for _, queue := range queues {
		select {
		case <-queue:
		default:
		}
		queue <- latest
	}
}

// sleep waits for d, or less if ctx ends or wake receives. wake may be nil.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

// recordCycles writes the results of the latest cycles to the hub's database. It returns those
// that it could not write, and keeps them for its next call.
func (m *Monitor) recordCycles(ctx context.Context) (unrecorded []error) {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	m.mutex.Lock()
	results := m.unrecorded
	m.unrecorded = nil
	m.mutex.Unlock()

	for len(results) > 0 {
		if err := m.hub.RecordCycle(ctx, results[0]); err != nil {
			break
		}
		results = results[1:]
	}

	m.mutex.Lock()
	defer m.mutex.Unlock()
	succeededSince := len(m.unrecorded) > 0 && m.unrecorded[0] == nil
	if !succeededSince {
		m.unrecorded = slices.Concat(results, m.unrecorded)
	}
	return results
}

// observe checks the hub. It reports Failures, and nothing else, if the database has failed time
// after time to be read, or to record that cycles fail.
func (m *Monitor) observe(ctx context.Context, unrecorded []error) observation {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	report, err := Check(ctx, m.hub, m.options.Overdue)
	if err != nil {
		m.failedChecks++
	} else {
		m.failedChecks = 0
	}
	switch n := len(unrecorded); {
	case n >= failuresInARow && unrecorded[n-failuresInARow] != nil:
		return failureObservation("Cycles keep failing", unrecorded[n-1])
	case m.failedChecks >= failuresInARow:
		return failureObservation("The hub's database cannot be read", err)
	case err != nil:
		return observation{report: &Report{}} // it decides nothing, but has unsent alerts tried again
	}
	return observation{report: report, about: kinds}
}

func failureObservation(what string, cause error) observation {
	report := &Report{At: time.Now(), Conditions: []Condition{failureCondition(what, cause.Error())}}
	return observation{report: report, about: []Kind{Failures}}
}

// runSender sends the alerts for each observation in a queue, until ctx ends. It warns
// only of the first failure in a row.
func (m *Monitor) runSender(ctx context.Context, s *sender, queue <-chan observation) {
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case latest := <-queue:
			err := s.send(ctx, latest.report, latest.about)
			if err != nil && ctx.Err() == nil {
				m.metrics.undelivered.Inc()
				if !failing {
					m.options.Warn(err)
				}
				sleep(ctx, m.maxInterval/3, nil)
			}
			failing = err != nil
		}
	}
}
