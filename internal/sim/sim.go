// Package sim tries to break Satchel's promises. From one seed it drives a real
// hub and real nodes through work, corrections and accidents, checks each promise
// against records of its own after every step, then heals and demands convergence.
//
// Every transaction has a number, its mark. Its first statement adds one to the
// mark's digit in the table opening, and its last does the same in closing. So
// plain SQL shows at any site how often each has been applied, and whether whole.
package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/hub"
)

// Config describes a run.
type Config struct {
	Seed  uint64
	Steps int
	// Only, if set, lists the steps to take. Each draws its choices from the seed
	// and its own number, so leaving one out changes the others little.
	Only []int
	// Dir is a folder for the run's files. Runs that share it, one after another,
	// share the cost of setting up a SQLite hub.
	Dir string
	// Postgres is the URL of an empty database for the hub, which is else SQLite.
	Postgres string
	// Portable leaves out the accidents whose outcome depends on Satchel's own
	// random numbers or on the engine, so that runs can be compared.
	Portable bool
}

// Result is what happened in a run.
type Result struct {
	// Failure is the first promise that was broken, if any was.
	Failure error
	Trace   []string
	// Outcome has the fate of each transaction, and the hub's rows.
	Outcome string
	// Counts says how often each kind of step, fault and reject came up.
	Counts map[string]int
	// Rounds is how many it took to converge.
	Rounds int
}

// world is the fleet of one run.
type world struct {
	Config
	model
	ctx  context.Context
	rand *rand.Rand
	step int
	// clock is the time of day at every site, in Unix seconds.
	clock atomic.Int64

	hub    *hub.Hub
	office *application
	server *httptest.Server
	sites  []*site
	// hubBackup is the last, while it is younger than `retain`.
	hubBackup *hubBackup
	// strayFiles are those that will turn up later, in the order they left.
	strayFiles []strayFile

	// mutex guards result, since warnings come from other goroutines.
	mutex  sync.Mutex
	result Result
}

// broken ends a run.
type broken struct{ error }

// action is a kind of step.
type action struct {
	name     string
	weight   int
	portable bool
	take     func(*world)
}

var everyday = []action{
	{"node writes", 60, true, (*world).nodeWrites},
	{"hub writes", 20, true, (*world).hubWrites},
	{"sync", 50, true, (*world).someSync},
	{"cycle", 36, true, (*world).someCycle},
	{"operator", 14, true, (*world).operate},
}

var accidents = []action{
	{"parameters", 4, true, (*world).setDesk},
	{"rules", 3, true, (*world).changeRules},
	{"migration", 6, true, (*world).migrate},
	{"verify", 3, true, (*world).verify},
	{"refresh", 3, true, (*world).refresh},
	{"clock jump", 3, true, (*world).jump},
	{"node lapse", 3, true, (*world).nodeLapse},
	{"hub lapse", 3, true, (*world).hubLapse},
	{"node refuses", 3, true, (*world).refuse},
	{"files", 16, false, (*world).harmFiles},
	{"node backup or restore", 10, false, (*world).restoreNode},
	{"node copy", 3, false, (*world).copyNode},
	{"hub backup or restore", 8, false, (*world).restoreHub},
}

// Run plays one seed.
func Run(ctx context.Context, c Config) (result Result) {
	w := &world{Config: c, model: newModel(), ctx: ctx, result: Result{Counts: map[string]int{}}}
	defer func() {
		switch stop := recover().(type) {
		case nil:
		case broken:
			w.result.Failure = stop.error
		default:
			w.result.Failure = fmt.Errorf("panic: %v\n%s", stop, debug.Stack())
		}
		w.close()
		result = w.result
	}()
	w.start()
	// Each run has only some kinds of accident, so that those come up often.
	actions := slices.Clone(everyday)
	for _, a := range accidents {
		if w.chance(45) && (a.portable || !c.Portable) {
			actions = append(actions, a)
		}
	}
	for step := 1; step <= c.Steps; step++ {
		if c.Only == nil || slices.Contains(c.Only, step) {
			w.enter(step)
			w.take(actions)
		}
	}
	w.enter(c.Steps + 1)
	w.heal()
	return w.result
}

// Shrink returns as few steps as it can find with which a run still fails.
func Shrink(c Config, fails func(Config) bool) []int {
	steps := make([]int, c.Steps)
	for i := range steps {
		steps[i] = i + 1
	}
	for _, size := range []int{16, 8, 4, 2, 1, 1} {
		for end := len(steps); end > 0; end -= size {
			if c.Only = slices.Delete(slices.Clone(steps), max(end-size, 0), end); fails(c) {
				steps = c.Only
			}
		}
	}
	return steps
}

var dawn = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func (w *world) now() time.Time { return dawn.Add(time.Duration(w.clock.Load()) * time.Second) }

func (w *world) enter(step int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.step, w.rand = step, rand.New(rand.NewPCG(w.Seed, uint64(step)))
	w.clock.Add(60)
}

func (w *world) take(actions []action) {
	total := 0
	for _, a := range actions {
		total += a.weight
	}
	left := w.rand.IntN(total)
	for _, a := range actions {
		if left -= a.weight; left < 0 {
			w.count("step: " + a.name)
			a.take(w)
			return
		}
	}
}

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

// pick returns one of some choices, or the zero value if there are none.
func pick[T any](w *world, choices ...T) (choice T) {
	if at := w.rand.Float64(); len(choices) > 0 {
		choice = choices[int(at*float64(len(choices)))]
	}
	return choice
}

func (w *world) trace(format string, args ...any) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.result.Trace = append(w.result.Trace, fmt.Sprintf("%3d ", w.step)+fmt.Sprintf(format, args...))
}

func (w *world) count(what string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.result.Counts[what]++
}

func (w *world) warn(err error) { w.trace("    warning: %v", err) }

func fail(format string, args ...any) { panic(broken{fmt.Errorf(format, args...)}) }

// must ends the run at an error that no fault explains.
func must(err error) {
	if err != nil {
		fail("unexpected error: %w", err)
	}
}

func get[T any](v T, err error) T {
	must(err)
	return v
}

// path names a file of this run.
func (w *world) path(name string) string { return filepath.Join(w.Dir, "run", name) }

// start sets up the hub and its nodes, or for SQLite, copies those of an earlier run.
func (w *world) start() {
	w.enter(0)
	must(os.RemoveAll(w.path("")))
	must(os.MkdirAll(w.path("stick"), 0o700))
	template := filepath.Join(w.Dir, "template")
	if _, err := os.Stat(template); err == nil && w.Postgres == "" {
		must(os.CopyFS(w.path(""), os.DirFS(template)))
	} else {
		w.build()
		if w.Postgres == "" {
			must(os.CopyFS(template, os.DirFS(w.path(""))))
		}
	}
	w.openHub()
	for _, name := range nodeNames {
		s := &site{name: name, file: name + ".db", marks: set{}}
		w.sites = append(w.sites, s)
		w.openSite(s)
	}
	w.checkHub()
}

func (w *world) build() {
	if w.Postgres == "" {
		must(os.WriteFile(w.path("hub.db"), nil, 0o600))
	}
	w.openHub()
	defer w.closeHub()
	w.office.exec(w.dialect(hubSchema()))
	found := w.objects()
	must(os.WriteFile(w.path("objects"), []byte(strings.Join(found, "\n")), 0o600))
	get(w.hub.Setup(w.ctx, hub.SetupOptions{}))
	for _, path := range get(w.hub.AddNodes(w.ctx, w.path(""), nil, nodeNames...)) {
		app := connect("sqlite3", path)
		app.exec("CREATE TABLE own (text TEXT); INSERT INTO own VALUES ('kept'); CREATE INDEX own_index ON visit (mark)")
		app.close()
	}
}

func (w *world) close() {
	for _, s := range w.sites {
		s.close()
	}
	w.closeHub()
}
