package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/txfile"
)

// The scenario `week` has a large fleet of which few nodes call. Its clock is simulated, so its two servers run in
// the benchmark's own process. Each has its own connections to the hub's database, and they run cycles in turn.

const (
	weekDays     = 7
	cyclesPerDay = 12
	// Of weekProducts, the head office changes pricesPerCycle before each cycle.
	weekProducts   = 1000
	pricesPerCycle = 5
	// callsAtOnce is how many nodes are on the line together.
	callsAtOnce = 32
)

const weekSchema = `CREATE TABLE visit (id TEXT PRIMARY KEY, rep TEXT NOT NULL);
CREATE INDEX visit_rep ON visit (rep)`

const weekRules = `url: %s
tables:
  product: {send: all, accept: none}
  visit: {send: {where: "rep = :node"}}
`

// largeFleet is the state of the scenario.
type largeFleet struct {
	fleet *fleet
	trial *trial
	hubs  []*office.Hub
	urls  []string
	lines []comms.Line
	// ahead is how far the simulated clock has gone beyond the real one, in nanoseconds.
	ahead atomic.Int64
	// prices has the prices that have changed, by product.
	prices map[int64]int64
	cycles int
	active []*standIn
	rep    tableColumn
}

func week(f *fleet, t *trial, nodes int) {
	w := &largeFleet{fleet: f, trial: t, prices: map[int64]int64{}}
	w.create(nodes)
	if f.err != nil {
		return
	}
	w.makeAbsent(nodes)
	waiting := f.hub.number("SELECT max(cycle) FROM satchel_files")
	w.logStorage()
	for day := range weekDays {
		w.playDay(day)
		w.logStorage()
	}
	f.expect("visits", f.hub.number("SELECT count(*) FROM visit"), weekDays*len(w.active))
	if nodes-len(w.active) > 100 { // a cycle serves a smaller count
		f.expect("the last cycle with a file for a node that stayed away", w.lastCycleForAbsent(), waiting)
	}
	w.operate(nodes)
}

// create makes the hub with its servers, and the nodes. Only ana has a database.
func (w *largeFleet) create(nodes int) {
	f := w.fleet
	servers := []*httptest.Server{httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(nil)}
	scripts := []string{catalogueSchema, weekSchema, fill("product", weekProducts, "i, 'Product ' || i, 100")}
	f.create(scripts, fmt.Sprintf(weekRules, "http://"+servers[0].Listener.Addr().String()), "ana")
	clones := f.cloneNode("ana", nodes-1)
	w.activate(clones[:min(len(clones), max(1, nodes/20))])
	for _, server := range servers {
		w.serve(server)
	}
}

// activate gives a stand-in to each of some nodes.
func (w *largeFleet) activate(incarnations []*ledger.Incarnation) {
	w.fleet.inLedger(func(l ledger.Ledger) error {
		state, err := l.Meta().State()
		if err != nil {
			return err
		}
		p, err := l.Meta().Plan()
		if err != nil {
			return err
		}
		lastColumn := func(t *plan.Table) tableColumn { return tableColumn{t.ID, t.Fields[len(t.Fields)-1].ID} }
		w.rep = lastColumn(p.Named("visit"))
		for _, i := range incarnations {
			address := i.Address(state.Hub)
			address.Direction = txfile.Up
			w.active = append(w.active, &standIn{
				address: address, key: state.Key(i.Name, i.ID), schema: i.Schema, applied: i.Acked,
				price: lastColumn(p.Named("product")), prices: map[int64]int64{},
			})
		}
		return nil
	})
}

// serve opens the hub once more, and has it answer at a server until the fleet is removed.
func (w *largeFleet) serve(server *httptest.Server) {
	f := w.fleet
	warn := func(err error) { fmt.Fprintln(f.bench.log, "warning:", err) }
	hub, err := office.Open(f.bench.ctx, f.path("satchel.yaml"), office.Options{Now: w.now, Warn: warn})
	if err != nil {
		f.fail(errors.Join(err, server.Listener.Close()))
		return
	}
	server.Config.Handler = hub.Handler()
	server.Start()
	f.cleanups = append(f.cleanups, func() {
		server.Close()
		f.fail(hub.Close())
	})
	line, err := comms.HTTP([]string{server.URL}, comms.HTTPOptions{Client: server.Client()})
	f.fail(err)
	w.hubs, w.urls, w.lines = append(w.hubs, hub), append(w.urls, server.URL), append(w.lines, line)
}

// makeAbsent starts the week with every node absent. To save the run's time, one unanswered file is enough for that.
func (w *largeFleet) makeAbsent(nodes int) {
	f := w.fleet
	options := office.Options{Now: w.now, Absence: distribute.Absence{Files: 1}}
	hub, err := office.Open(f.bench.ctx, f.path("satchel.yaml"), options)
	if err != nil {
		f.fail(err)
		return
	}
	f.expect("files", w.cycle(hub).FilesDown, nodes)
	f.fail(hub.Close())
	f.analyze()
}

func (w *largeFleet) now() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }

// playDay has each active node call once. The day's calls and the day's cycles are each a step.
func (w *largeFleet) playDay(day int) {
	var calls, cycles cost
	for turn := 0; turn < cyclesPerDay && w.fleet.err == nil; turn++ {
		callers := w.active[turn*len(w.active)/cyclesPerDay : (turn+1)*len(w.active)/cyclesPerDay]
		calls = calls.then(costWithin(os.Getpid(), func() { w.callAll(callers, day) }))
		cycles = cycles.then(costWithin(os.Getpid(), func() {
			done := w.cycle(w.hubs[turn%len(w.hubs)])
			w.fleet.expect("transactions applied", done.Transactions-done.Rejects, len(callers))
		}))
	}
	w.trial.record([]string{fmt.Sprintf("day %d: %d calls", day+1, len(w.active))}, calls)
	w.trial.record([]string{fmt.Sprintf("day %d: %d cycles", day+1, cyclesPerDay)}, cycles)
}

// callAll has some nodes report a visit, at either server. Each must then have the hub's prices, and the verdicts
// of all its earlier days.
func (w *largeFleet) callAll(callers []*standIn, day int) {
	calls, ctx := errgroup.WithContext(w.fleet.bench.ctx)
	calls.SetLimit(callsAtOnce)
	for n, s := range callers {
		name := s.address.Node
		visit := txfile.Change{
			Op: txfile.Insert, Table: w.rep.table, Key: []any{fmt.Sprint(name, "-", day)},
			Columns: []txfile.ColumnID{w.rep.column}, New: []any{name},
		}
		calls.Go(func() error {
			if err := s.call(ctx, w.lines[(n+day)%len(w.lines)], visit); err != nil {
				return err
			}
			if !maps.Equal(s.prices, w.prices) || int(s.verdicts) != day {
				return fmt.Errorf("%s is not current after its call on day %d", name, day+1)
			}
			return nil
		})
	}
	w.fleet.fail(calls.Wait())
}

// cycle lets the time between two cycles pass, changes some prices, and runs a cycle.
func (w *largeFleet) cycle(hub *office.Hub) office.Cycle {
	w.ahead.Add(int64(24 * time.Hour / cyclesPerDay))
	w.cycles++
	var updates []statement
	for n := range pricesPerCycle {
		id := int64((w.cycles*pricesPerCycle+n)*7%weekProducts + 1)
		w.prices[id] = int64(100 + w.cycles)
		updates = append(updates, statement{"UPDATE product SET price = ? WHERE id = ?", []any{w.prices[id], id}})
	}
	w.fleet.hub.write(script(updates...))
	done, err := hub.Cycle(w.fleet.bench.ctx, office.CycleOptions{})
	w.fleet.fail(err)
	return done
}

// lastCycleForAbsent returns the last cycle that has written a file for a node which has never called.
func (w *largeFleet) lastCycleForAbsent() int {
	return w.fleet.hub.number(`SELECT max(cycle) FROM satchel_files f JOIN satchel_nodes n ON n.id = f.node
		WHERE NOT EXISTS (SELECT 1 FROM visit WHERE rep = n.name)`)
}

func (w *largeFleet) logStorage() {
	if !w.fleet.bench.verbose {
		return
	}
	var files, size int
	w.fleet.hub.scan("SELECT count(*), coalesce(sum(length(content)), 0) FROM satchel_files", &files, &size)
	segments := w.fleet.hub.number("SELECT coalesce(sum(length(content)), 0) FROM satchel_segments")
	const format = "%s  the hub holds %d files of %d bytes, and %d bytes of segments\n"
	fmt.Fprintf(w.fleet.bench.log, format, w.trial.label, files, size, segments)
}

// operate measures what an operator does with such a fleet, and the call of a node that was away all week.
func (w *largeFleet) operate(nodes int) {
	f, t := w.fleet, w.trial
	f.expect("nodes", len(t.status().Nodes), nodes)
	t.addNodes([]string{"ben"})
	t.step(nil, []string{"node", "revoke", "ben"}, nil)
	t.cycle()
	t.record([]string{"sync", "ana.db"}, f.command(nil, "sync", "ana.db", "--via", w.urls[1]))
	f.expectAll("ana", "product")
}
