package office

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// ServeOptions adjust Serve. Only Listener is required.
type ServeOptions struct {
	// Listener takes the nodes' calls. Serve closes it.
	Listener net.Listener
	// TLS, if set, makes the server speak HTTPS. ServerTLS reads a configuration from files.
	TLS *tls.Config
	// Logger gets a record of each cycle and each call. Idle cycles and calls are at level Debug.
	Logger *slog.Logger
	// HookOutput gets what before_cycle and after_cycle print.
	HookOutput io.Writer
	// OnCycle is told how each cycle ended, idle ones too.
	OnCycle func(Cycle, error)
	// OnCall is told of each request of a node when it ends. It is called concurrently.
	OnCall func(Call)
}

// shutdownTimeout is how long a stop waits for the calls under way. A call that is cut off
// goes on from the same byte later.
const shutdownTimeout = 10 * time.Second

// Serve answers nodes over HTTP, and runs cycles as `cycles` in satchel.yaml
// says, and one at the start. A cycle that fails is tried again, with growing
// pauses, while comms goes on. When ctx ends, it stops cleanly and returns nil.
//
// At a branch, it also syncs with the hub above, as `upstream` says.
//
// /healthz answers 200 while it runs, and /readyz while it can also read the
// database and the mailbox.
func (h *Hub) Serve(ctx context.Context, options ServeOptions) error {
	if options.Listener == nil {
		return errors.New("there is nothing to serve on; give a Listener")
	}
	defer options.Listener.Close()
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	s := &service{hub: h, options: options, kicks: make(chan struct{}, 1)}
	s.due = s.kicks
	if h.rules.Cycles != rules.OnChange {
		s.due = make(chan struct{}, 1)
	}
	s.handler = h.newHandler(func(string, bool) { kick(s.kicks) }, s.observe)
	if _, err := s.handler.open(ctx); err != nil {
		if ctx.Err() != nil {
			return nil // it was stopped while it started
		}
		return err
	}
	web := server.HTTPServer(s)
	web.ErrorLog = slog.NewLogLogger(s.options.Logger.Handler(), slog.LevelWarn)
	listener := s.options.Listener
	scheme := "http"
	if s.options.TLS != nil {
		listener = tls.NewListener(listener, s.options.TLS)
		scheme = "https"
	}
	s.options.Logger.Info("serving", "url", scheme+"://"+listener.Addr().String(), "cycles", h.rules.Cycles)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.runCycles(ctx) })
	group.Go(func() error {
		s.syncUpstream(ctx)
		return nil
	})
	group.Go(func() error {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		if err := web.Shutdown(stopping); err != nil {
			return web.Close()
		}
		return nil
	})
	defer s.options.Logger.Info("stopped")
	return group.Wait()
}

// service is one run of Serve.
type service struct {
	hub     *Hub
	options ServeOptions
	handler *handler
	// kicks says that a cycle would find work.
	kicks chan struct{}
	// due asks for a cycle, whatever `cycles` says. At a hub that runs on change, it is kicks.
	due chan struct{}
}

// kick sends a signal, unless one is pending already.
func kick(kicks chan<- struct{}) {
	select {
	case kicks <- struct{}{}:
	default:
	}
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path.Base(r.URL.Path) {
	case "healthz":
		fmt.Fprintln(w, "ok")
	case "readyz":
		if err := s.ready(r.Context()); err != nil {
			// The cause may name hosts and paths, so only the log has it.
			s.options.Logger.Warn("not ready", "error", err)
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	default:
		s.handler.ServeHTTP(w, r)
	}
}

func (s *service) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if err := s.handler.lookUp(ctx, func(v *view) error { return checkFence(v.state) }); err != nil {
		return err
	}
	// No node has this name, so the answer is short.
	_, err := s.handler.config.Mailbox.List(ctx, mailbox.DownFolder("-"))
	return err
}

func (s *service) observe(c server.Call) {
	// An idle call is under 1 KB.
	level := slog.LevelDebug
	facts := []slog.Attr{
		slog.String("node", c.Node), slog.String("status", c.Status),
		slog.Int64("bytes_in", c.BytesIn), slog.Int64("bytes_out", c.BytesOut), slog.Duration("duration", c.Duration),
	}
	if c.Err != nil {
		level = slog.LevelWarn
		facts = append(facts, slog.Any("error", c.Err))
	} else if c.BytesIn+c.BytesOut >= 1<<10 {
		level = slog.LevelInfo
	}
	s.options.Logger.LogAttrs(context.Background(), level, "call", facts...)
	if s.options.OnCall != nil {
		s.options.OnCall(Call(c))
	}
}
