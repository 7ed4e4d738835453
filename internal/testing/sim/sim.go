// Package sim tries to break Satchel's promises. From one seed it generates a schema, and drives a real hub and real
// nodes through work, corrections and accidents. After every step it compares them with a model of its own. Then it
// stops the accidents, and demands convergence.
//
// Every transaction has a number, its mark. Its first statement adds one to the mark's digit in the table opening,
// and its last does the same in closing. So plain SQL shows at any site which transactions it has, and whether whole.
// That is also how the model knows what a transaction saw.
//
// The model imports nothing of Satchel's: state.go has its rows, judge.go and judge_changes.go the promises,
// effects.go the hub's foreign keys and triggers, and explain.go the search for an order of verdicts that keeps
// the promises.
//
// Read sim.go first: world.play is one run, and the lists everyday and accidents name every kind of step.
package sim

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/ownwork"
	"github.com/satchel/satchel/internal/site/node"
)

// Config describes a run.
type Config struct {
	Seed  uint64
	Steps int
	// Only, if set, lists the steps to take. Each draws its choices from the seed
	// and its own number, so leaving one out changes the others little.
	Only []int
	// Dir is a folder for the run's files. Runs may share it, one after another.
	Dir string
	// Postgres is the URL of an empty database for the hub, which is else SQLite.
	Postgres string
	// Portable leaves out the accidents whose outcome depends on Satchel's own
	// random numbers or on the engine, so that runs can be compared.
	Portable bool
	// Often names a kind of accident that every run has, and three times as often.
	Often string
	// Without lists table keys to leave out of satchel.yaml, for a build that refuses them. The model keeps them.
	Without []string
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
	// Rounds is how many rounds it took to converge.
	Rounds int
}

// world is the fleet of one run.
type world struct {
	config Config
	model  model
	dice   dice
	ctx    context.Context
	step   int
	// clock is the time at the hub and nodeClock that at the nodes, in seconds since dawn.
	clock, nodeClock atomic.Int64

	hub    *office.Hub
	office *application
	server *httptest.Server
	sites  []*site
	// objectsFound is the hub's schema before Satchel came.
	objectsFound []string
	// hubBackup is the hub's last backup, while it is younger than `retain`.
	hubBackup *hubBackup
	// survivors are the rows that must come back as rejects, and returned those that have.
	survivors []survivor
	returned  map[rowKey]bool
	// calls are the hub's requests to nodes.
	calls []call
	// strayFiles are the files that will arrive late, in the order they left.
	strayFiles []strayFile
	// fileKeys open the files, and countedFiles has the paths of those that countFiles has read.
	fileKeys     office.FileKeys
	countedFiles map[string]bool

	// mutex guards result, since warnings come from other goroutines.
	mutex  sync.Mutex
	result Result
}

// runFailure is the panic value with which fail ends a run.
type runFailure struct{ error }

// action is a kind of step.
type action struct {
	name     string
	weight   int
	portable bool
	take     func(*world)
}

var everyday = []action{
	{"node writes", 60, true, (*world).nodeWrites},
	{"node works a day", 8, true, (*world).nodeWorksADay},
	{"sites write alike", 10, true, (*world).sitesWriteAlike},
	{"office writes", 20, true, (*world).officeWrites},
	{"sync", 50, true, (*world).someSync},
	{"cycle", 36, true, (*world).someCycle},
	{"operator", 14, true, (*world).operate},
}

const hubRestores = "hub backup or restore"

var accidents = []action{
	{"parameters", 4, true, (*world).setDesk},
	{"rules", 3, true, (*world).changeRules},
	{"migration", 6, true, (*world).migrate},
	{"verify", 3, true, (*world).verify},
	{"refresh", 3, true, (*world).refresh},
	{"clock jump", 3, true, (*world).jumpClock},
	{"node lapse", 3, true, (*world).nodeLapse},
	{"blob write", 2, true, (*world).blobWrite},
	{"hub lapse", 3, true, (*world).hubLapse},
	{"node refuses", 3, true, (*world).toggleGuard},
	{"node replaced", 2, true, (*world).replaceNode},
	{"files", 16, false, (*world).harmFiles},
	{"node backup or restore", 10, false, (*world).restoreNode},
	{"node copy", 3, false, (*world).copyNode},
	{hubRestores, 8, false, (*world).restoreHub},
	{"end of retain", 3, true, (*world).exceedRetain},
	{"pause", 3, true, (*world).pause},
	{"request to a node", 5, true, (*world).callNode},
	{"new key", 2, false, (*world).rekey},
	{"node migrates first", 3, true, (*world).nodeMigratesFirst},
	{piecesLost, 2, false, (*world).losePieces},
	{lapseBeforeRefresh, 2, false, (*world).lapseBeforeRefresh},
}

// Run plays one seed.
func Run(ctx context.Context, c Config) Result {
	w := &world{config: c, ctx: ctx, returned: map[rowKey]bool{}, result: Result{Counts: map[string]int{}}}
	defer w.close()
	w.result.Failure = catch(w.play)
	return w.result
}

// catch runs a function, and returns the failure with which it ended the run, if any.
func catch(run func()) (failure error) {
	defer func() {
		switch stop := recover().(type) {
		case nil:
		case runFailure:
			failure = stop.error
		default:
			failure = fmt.Errorf("panic: %v\n%s", stop, debug.Stack())
		}
	}()
	run()
	return nil
}

func (w *world) play() {
	w.start()
	// Each run has only some kinds of accident, so that those come up often.
	actions := slices.Clone(everyday)
	for _, a := range accidents {
		chosen := w.dice.chance(45)
		if a.name == w.config.Often {
			chosen = true
			a.weight *= 3
		}
		if chosen && (a.portable || !w.config.Portable) {
			actions = append(actions, a)
		}
	}
	for step := 1; step <= w.config.Steps; step++ {
		if w.config.Only == nil || slices.Contains(w.config.Only, step) {
			w.startStep(step)
			w.take(weighted(w.dice, actions, func(a action) int { return a.weight }))
		}
	}
	w.startStep(w.config.Steps + 1)
	w.heal()
	if w.result.Counts[wrongReference] > 0 {
		fail(wrongReference)
	}
	w.result.Outcome = w.outcome()
	if slices.ContainsFunc(actions, func(a action) bool { return a.name == hubRestores }) {
		w.startStep(w.config.Steps + 2)
		w.loseAndRecover()
	}
	w.checkFootprint()
}

// Shrink returns as few steps as it can find with which a run still fails.
func Shrink(c Config, fails func(Config) bool) []int {
	steps := make([]int, c.Steps)
	for i := range steps {
		steps[i] = i + 1
	}
	for _, size := range []int{16, 8, 4, 2, 1, 1} {
		for end := len(steps); end > 0; end -= size {
			c.Only = slices.Delete(slices.Clone(steps), max(end-size, 0), end)
			if fails(c) {
				steps = c.Only
			}
		}
	}
	return steps
}

var startTime = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func (w *world) now() time.Time { return startTime.Add(time.Duration(w.clock.Load()) * time.Second) }

func (w *world) nodeNow() time.Time {
	return startTime.Add(time.Duration(w.nodeClock.Load()) * time.Second)
}

func (w *world) pass(seconds int64) {
	w.clock.Add(seconds)
	w.nodeClock.Add(seconds)
}

// startStep starts a step, with dice of its own.
func (w *world) startStep(step int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.step = step
	w.dice = newDice(w.config.Seed, uint64(step))
	w.pass(60)
}

func (w *world) take(a action) {
	w.count("step: " + a.name)
	a.take(w)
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

func (w *world) counted(what string) int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.result.Counts[what]
}

func (w *world) warn(err error) {
	w.trace("    warning: %v", err)
	if errors.Is(err, ownwork.ErrMismatch) {
		w.count(wrongReference)
	}
	if errors.Is(err, node.ErrDeclined) {
		w.count(declinedRefresh)
	}
}

// wrongReference counts the references to a node's own work that the node could not follow. That heals by itself,
// but no accident of a run explains it.
const wrongReference = "the hub referred to work that its node lacks"

func fail(format string, args ...any) { panic(runFailure{fmt.Errorf(format, args...)}) }

// must ends the run at an error that no fault explains.
func must(err error) {
	if err != nil {
		fail("unexpected error: %w", err)
	}
}

// get returns v, or ends the run if there is an error.
func get[T any](v T, err error) T {
	must(err)
	return v
}

// path names a file of this run.
func (w *world) path(name string) string { return filepath.Join(w.config.Dir, "run", name) }

// start generates a schema, and sets up the hub and its nodes.
func (w *world) start() {
	w.startStep(0)
	w.model = newModel(generateSchema(w.dice))
	w.trace("the schema:\n%s%s", w.schemaSQL(), w.tablesYAML())
	must(os.RemoveAll(w.path("")))
	must(os.MkdirAll(w.path("stick"), 0o700))
	if w.config.Postgres == "" {
		must(os.WriteFile(w.path("hub.db"), nil, 0o600))
	}
	must(os.WriteFile(w.path("node.sql"), []byte(nodeSQL), 0o600))
	w.openHub()
	w.office.exec("BEGIN;" + w.createSQL() + "COMMIT")
	w.officeWriter().commit(false, (*writer).populate)
	w.checkHub()
	w.objectsFound = w.objects()
	get(w.hub.Setup(w.ctx, office.SetupOptions{}))
	get(w.hub.Nodes.Add(w.ctx, w.path(""), nil, nodeNames...))
	w.fileKeys = get(w.hub.FileKeys(w.ctx))
	w.countedFiles = map[string]bool{}
	w.model.snapshots = []snapshot{{}}
	w.noteDistribution(true)
	for _, name := range nodeNames {
		w.sites = append(w.sites, w.addSite(name, name+".db"))
	}
}

func (w *world) close() {
	for _, s := range w.sites {
		s.close()
	}
	w.closeHub()
}
