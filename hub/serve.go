package hub

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// ServeOptions adjust Serve. Only Listener is required.
type ServeOptions struct {
	// Listener takes the nodes' calls. Serve closes it.
	Listener net.Listener
	// TLS, if set, makes the server speak HTTPS.
	TLS *tls.Config
	// Logger gets a record of each cycle and each call. Idle cycles and calls are at level Debug.
	Logger *slog.Logger
	// HookOutput gets what the hooks before_cycle and after_cycle print.
	HookOutput io.Writer
	// OnCycle is told how each cycle ended, idle cycles too.
	OnCycle func(Cycle, error)
}

// Serve answers nodes over HTTP. It runs a cycle at the start, and then as `cycles` in satchel.yaml says.
// A cycle that fails is tried again, with growing pauses, while nodes are still answered.
// At a branch, Serve also syncs with the hub above, as `upstream` says.
// When ctx ends, Serve stops cleanly and returns nil.
//
// /healthz answers 200 while the server runs, and /readyz while it can also read the database and the mailbox.
func (h *Hub) Serve(ctx context.Context, options ServeOptions) error {
	serve := office.ServeOptions{
		Listener: options.Listener, TLS: options.TLS, Logger: options.Logger, HookOutput: options.HookOutput,
	}
	if options.OnCycle != nil {
		serve.OnCycle = func(c office.Cycle, err error) { options.OnCycle(publicCycle(c), err) }
	}
	return h.office.Serve(ctx, serve)
}

// Handler returns the handler of the nodes' syncs and joins, which can be mounted under any prefix.
// The handler moves files into and out of the mailbox, and runs no cycle.
//
// Do not give its server a ReadTimeout or WriteTimeout that a slow connection could reach.
// The handler itself drops a request that makes no progress.
func (h *Hub) Handler() http.Handler { return h.office.Handler() }
