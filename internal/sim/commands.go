package sim

import (
	"cmp"
	"context"
	"errors"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/internal/fault"
)

// site is one database of a node.
type site struct {
	name, file string
	node       *client.Node
	app        *application
	// marks has the transactions that were committed in it, or in what it was copied from.
	marks set
	// holds and pending are as of its last whole sync.
	holds   tables
	pending int

	backup      image
	backupMarks set
}

func (w *world) openSite(s *site) {
	s.node = get(client.Open(w.path(s.file), client.Options{Warn: w.warn, Now: w.now}))
	s.app = connect("sqlite3", w.path(s.file))
}

func (s *site) close() {
	if s.app.close(); s.node != nil {
		s.node.Close()
	}
	s.app, s.node = nil, nil
}

func (w *world) openHub() {
	must(os.WriteFile(w.path("satchel.yaml"), []byte(w.yaml(cmp.Or(w.Postgres, "hub.db"))), 0o600))
	w.hub = get(hub.Open(w.ctx, w.path("satchel.yaml"), hub.Options{Warn: w.warn, Now: w.now}))
	if w.Postgres != "" {
		// Migrations would make cached statements stale.
		w.office = connect("pgx", w.Postgres+"&default_query_exec_mode=describe_exec")
	} else {
		w.office = connect("sqlite3", w.path("hub.db"))
	}
}

func (w *world) closeHub() {
	if w.server != nil {
		w.server.Close()
	}
	if w.office.close(); w.hub != nil {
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
	if f := (&plannedFault{1 + w.rand.IntN(pick(w, 2, 6, 12, 24)), w.chance(50)}); w.chance(30) && !w.Portable {
		return f
	}
	return nil
}

// command runs one under a fault, which may be nil, and reports whether that
// struck. After each commit it looks for pieces, as the site's application might.
func (w *world) command(f *plannedFault, reader *application, run func(context.Context) error) (struck bool) {
	var mutex sync.Mutex
	passed, pieces := 0, ""
	err := run(fault.With(w.ctx, func(point string) error {
		mutex.Lock()
		defer mutex.Unlock()
		if point == "hub commit:after" || point == "node apply:after" {
			if _, whole := reader.tally(); !whole {
				pieces = point
			}
		}
		if passed++; f == nil || passed < f.at || passed > f.at && !f.crash {
			return nil
		}
		if !struck {
			w.count("fault: " + point)
			w.trace("    fault at %s, point %d, crash %v", point, f.at, f.crash)
		}
		struck = true
		return errStruck
	}))
	if pieces != "" {
		fail("no pieces: at %s, a reader saw one end of a transaction without the other", pieces)
	} else if !struck || !errors.Is(err, errStruck) {
		must(err)
	}
	return struck
}

// atTheHub runs a command there, and reports whether it was left alone.
func (w *world) atTheHub(f *plannedFault, run func(context.Context) error) bool {
	struck := w.command(f, w.office, run)
	if struck && f.crash {
		w.closeHub()
		w.openHub()
	}
	return !struck
}

func (w *world) someCycle() {
	options := hub.CycleOptions{Only: pick(w, "", "", "", "", hub.Apply, hub.Distribute)}
	if w.chance(35) {
		options.Via = w.path("stick")
	}
	w.cycle(options, w.someFault())
}

func (w *world) cycle(options hub.CycleOptions, f *plannedFault) {
	w.trace("cycle %s %s", options.Only, strings.TrimPrefix(options.Via, w.path("")))
	whole := w.atTheHub(f, func(ctx context.Context) error {
		done, err := w.hub.Cycle(ctx, options)
		w.trace("    cycle %d: %d transactions up, %d files down", done.Number, done.Transactions, done.FilesDown)
		return err
	})
	w.cutOff = w.cutOff && (!whole || options.Only == hub.Distribute)
	w.checkRejects()
}

func (w *world) someSync() {
	only := pick(w, "", "", "", "", "", "", "", client.PreComms, client.Comms, client.PostComms)
	w.sync(pick(w, w.sites...), pick(w, "mailbox", "mailbox", "mailbox", "stick", "http"), only, w.someFault())
}

func (w *world) sync(s *site, via string, only client.Phase, f *plannedFault) {
	w.trace("sync %s %s %s", s.file, via, only)
	options := client.SyncOptions{Via: w.path(via), Only: only}
	if via == "http" {
		if w.server == nil {
			w.server = httptest.NewServer(w.hub.Handler())
		}
		options.Via = w.server.URL
	}
	struck := w.command(f, s.app, func(ctx context.Context) error {
		done, err := s.node.Sync(ctx, options)
		w.trace("    %d files sent, %d received, %d cycles applied", done.FilesSent, done.FilesReceived, done.Cycles)
		return err
	})
	if struck && f.crash {
		s.close()
		w.openSite(s)
	}
	if s.holds = w.checkSite(s); struck || only != "" {
		return
	}
	// With nothing pending, a node is its subset as of some moment.
	s.pending = len(get(s.node.Pending(w.ctx)))
	if got := s.holds.brief(); s.pending == 0 && !w.lapsed[s.name] && !w.subsets[s.name][got] {
		fail("convergence: %s holds what its subset never was; against the present one, it:%s",
			s.file, difference(got, w.atHub.subset(w.entitled[s.name]).brief()))
	}
}
