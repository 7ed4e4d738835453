package sim

import (
	"context"
	"errors"
	"math"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/system/fault"
)

func (w *world) openHub() {
	must(os.WriteFile(w.path("satchel.yaml"), []byte(w.rulesYAML()), 0o600))
	w.hub = get(office.Open(w.ctx, w.path("satchel.yaml"), w.hubOptions()))
	if w.config.Postgres != "" {
		// Migrations would make cached statements stale.
		w.office = connect("pgx", w.config.Postgres+"&default_query_exec_mode=describe_exec")
	} else {
		w.office = connect("sqlite3", w.path("hub.db")+"?_foreign_keys=on")
	}
}

// absences are what the runs take in turn, so that a few nodes are enough to have files merged and changes deferred.
var absences = []distribute.Absence{{}, {Files: 1}, {Files: 1, PerCycle: 1, Pace: math.MaxInt64}}

func (w *world) hubOptions() office.Options {
	return office.Options{Warn: w.warn, Now: w.now, Absence: absences[w.config.Seed%uint64(len(absences))]}
}

func (w *world) closeHub() {
	if w.server != nil {
		w.server.Close()
	}
	w.office.close()
	if w.hub != nil {
		w.hub.Close()
	}
	w.server, w.office, w.hub = nil, nil, nil
}

// plannedFault strikes at one of the points that a command passes. After a crash,
// the command gets past no further point, and its handles are not used again.
type plannedFault struct {
	at    int
	crash bool
}

var errStruck = errors.New("the simulator has struck")

func (w *world) someFault() *plannedFault {
	f := &plannedFault{at: 1 + w.dice.IntN(pick(w.dice, 2, 6, 12, 24)), crash: w.dice.chance(50)}
	if w.dice.chance(30) && !w.config.Portable {
		return f
	}
	return nil
}

// command runs a command under a fault, which may be nil, and reports whether the fault
// struck. It calls committed after each commit, which may fail the run.
func (w *world) command(f *plannedFault, committed func(), run func(context.Context) error) (struck bool) {
	var mutex sync.Mutex
	var passed int
	var failure error
	err := run(fault.With(w.ctx, func(point string) error {
		mutex.Lock()
		defer mutex.Unlock()
		if failure == nil && (point == "hub commit:after" || point == "node apply:after") {
			failure = catch(committed)
		}
		if point == "node survey:after" || point == "node stage:after" {
			w.count("reached: " + point)
		}
		passed++
		if f == nil || passed < f.at || passed > f.at && !f.crash {
			return nil
		}
		if !struck {
			w.count("fault: " + point)
			w.trace("    fault at %s, point %d, crash %v", point, f.at, f.crash)
		}
		struck = true
		return errStruck
	}))
	if failure != nil {
		fail("%w", failure)
	}
	if !struck || !errors.Is(err, errStruck) {
		must(err)
	}
	return struck
}

// atTheHub runs a command at the hub, and reports whether no fault struck it.
func (w *world) atTheHub(f *plannedFault, run func(context.Context) error) bool {
	return w.watchingHub(f, func(tally) {}, run)
}

// watchingHub is atTheHub, and shows the hub's tally to a function after each commit.
func (w *world) watchingHub(f *plannedFault, watch func(tally), run func(context.Context) error) bool {
	struck := w.command(f, func() { watch(w.office.wholeTally("after a commit, the hub")) }, run)
	if struck && f.crash {
		w.closeHub()
		w.openHub()
	}
	return !struck
}

func (w *world) someCycle() {
	options := office.CycleOptions{Only: pick(w.dice, "", "", "", "", office.Apply, office.Distribute)}
	if w.dice.chance(35) {
		options.Via = w.path("stick")
	}
	w.cycle(options, w.someFault())
}

func (w *world) cycle(options office.CycleOptions, f *plannedFault) {
	w.trace("cycle %s %s", options.Only, strings.TrimPrefix(options.Via, w.path("")))
	whole := w.mayDistribute(f, func(ctx context.Context) error {
		done, err := w.hub.Cycle(ctx, options)
		w.trace("    cycle %d: %d transactions up, %d files down", done.Number, done.Transactions, done.FilesDown)
		return err
	})
	w.model.interrupted = w.model.interrupted && (!whole || options.Only == office.Distribute)
	w.noteDistribution(whole && options.Only != office.Apply)
	w.countAbsence()
	w.countFiles()
}

// countAbsence counts the cycles after which something waits for an absent node.
func (w *world) countAbsence() {
	if len(w.office.rows("SELECT 1 FROM satchel_files WHERE since < cycle")) > 0 {
		w.count("absent: a merged file waits")
	}
	if len(w.office.rows("SELECT 1 FROM satchel_deferred")) > 0 {
		w.count("absent: changes are deferred")
	}
}

func (w *world) someSync() {
	only := pick(w.dice, "", "", "", "", "", "", "", client.PreComms, client.Comms, client.PostComms)
	s := pick(w.dice, w.sites...)
	via := pick(w.dice, "mailbox", "mailbox", "mailbox", "stick", "http")
	w.sync(s, via, only, w.someFault())
	if w.config.Portable {
		w.cycle(office.CycleOptions{Only: office.Apply, Via: w.path("stick")}, nil)
	}
}

// url returns the address at which the hub is served.
func (w *world) url() string {
	if w.server == nil {
		w.server = httptest.NewServer(w.hub.Handler())
	}
	return w.server.URL
}

func (w *world) sync(s *site, via string, only client.Phase, f *plannedFault) {
	w.trace("sync %s %s %s", s.file, via, only)
	options := client.SyncOptions{Via: w.path(via), Only: only}
	if via == "http" {
		options.Via = w.url()
	}
	struck := w.command(f, func() { s.app.wholeTally("after a commit, " + s.file) }, func(ctx context.Context) error {
		done, err := s.node.Sync(ctx, options)
		w.trace("    %d files sent, %d received, %d cycles applied", done.FilesSent, done.FilesReceived, done.Cycles)
		if errors.Is(err, client.ErrPaused) && w.model.everPaused.has(s.name) {
			w.trace("    it is told that it is paused")
			return nil
		}
		return err
	})
	if struck && f.crash {
		s.close()
		w.openSite(s)
	}
	w.countFiles()
	w.checkSite(s)
}
