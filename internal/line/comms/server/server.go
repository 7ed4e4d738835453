// Package server is the hub's end of comms over HTTP. It moves files into and
// out of a mailbox, where it keeps all that it must remember, so any number of
// servers can share one. docs/protocol.md specifies it. Start at ServeHTTP, and go on to call.go
// and wait.go.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

const (
	defaultIdle    = time.Minute
	maxHeaderBytes = 16 << 10
)

// Config is what a server needs of its hub. Mailbox and Key are required, and
// joining needs Ticket and Redeem. The functions are called concurrently.
type Config struct {
	Mailbox mailbox.Mailbox
	Hub     txfile.HubID
	// Key returns the key of a caller, who has proved nothing yet. It returns
	// the error of a comms.Restriction together with the key, which seals the
	// refusal. Any error but those and comms.ErrUnknown means "try later".
	Key func(ctx context.Context, caller txfile.Address) (txfile.Key, error)
	// Ticket returns a ticket's secret, also once it is redeemed; or comms.ErrTicket
	// wrapped with a reason that anyone may read.
	Ticket func(ctx context.Context, node string, id uint32) (txfile.Key, error)
	// Redeem gives the first joiner the same grant every time, and any other
	// comms.ErrTicket. joiner is a digest of what comms.Join was given.
	Redeem func(ctx context.Context, node string, id uint32, joiner [16]byte) (comms.Grant, error)
	// Prepare may add to a caller's down folder, just before that is listed.
	Prepare func(ctx context.Context, caller txfile.Address)
	// Arrived is told of each file put into the mailbox; data is false for a note.
	Arrived func(node string, data bool)
	// Changes returns what has changed since its last result. It is polled while any node waits.
	Changes func(ctx context.Context) (Changes, error)
	// Changed has Changes polled at once.
	Changed <-chan struct{}
	// Waiting is told of a node that waits, at each heartbeat but the first.
	Waiting func(ctx context.Context, caller txfile.Address)
	// Observe is told of each request when it ends, except for a wait that was not refused.
	Observe func(Call)
	Limits  Limits
}

// Limits bound what one node can make the hub hold. Zero means the default.
type Limits struct {
	// FileBytes is the size of the largest file: 4 GiB.
	FileBytes int64
	// BacklogFiles and BacklogBytes bound a node's files that the hub has not yet
	// taken, unfinished ones included: 10,000 and 16 GiB.
	BacklogFiles int
	BacklogBytes int64
	// Idle is how long a request or a response may stand still: a minute.
	Idle time.Duration
	// Unfinished is how long an upload that has stopped is kept: a week.
	Unfinished time.Duration
	// Waits bounds the requests that wait for news, of all nodes: half of the process's descriptors.
	Waits int
}

// Call describes a request that has ended. It holds no secret.
type Call struct {
	// Node is who the caller claimed to be; empty if it did not get that far.
	Node string
	// Status is one of ok, cut, limit, revoked, paused, unknown, ticket, invalid and error.
	Status string
	// BytesIn and BytesOut count the bodies.
	BytesIn, BytesOut int64
	Duration          time.Duration
	// Err is why Status is not ok.
	Err error
}

type server struct {
	Config
	store     *store
	waits     *waitList
	listings  *semaphore.Weighted
	shutdowns shutdowns
}

// New returns the handler. It goes by the end of a request's path, and so can be
// mounted under any prefix.
func New(c Config) http.Handler {
	limits := &c.Limits
	limits.FileBytes = cmp.Or(limits.FileBytes, 4<<30)
	limits.BacklogFiles = cmp.Or(limits.BacklogFiles, 10_000)
	limits.BacklogBytes = cmp.Or(limits.BacklogBytes, 16<<30)
	limits.Idle = cmp.Or(limits.Idle, defaultIdle)
	limits.Unfinished = cmp.Or(limits.Unfinished, 7*24*time.Hour)
	limits.Waits = cmp.Or(limits.Waits, descriptorLimit()/2)
	if c.Arrived == nil {
		c.Arrived = func(string, bool) {}
	}
	return &server{
		Config:    c,
		store:     &store{box: c.Mailbox, limits: c.Limits, arrived: c.Arrived},
		waits:     newWaitList(c),
		listings:  semaphore.NewWeighted(maxListings),
		shutdowns: shutdowns{byServer: map[*http.Server]context.Context{}},
	}
}

// HTTPServer returns a server for h that limits unauthenticated connections, and drops idle ones
// and large headers. It bounds no whole request, which on a slow line may take hours:
// the handler watches that each keeps moving. It logs nothing until ErrorLog is replaced.
func HTTPServer(h http.Handler) *http.Server {
	s := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: defaultIdle / 2,
		IdleTimeout:       defaultIdle,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	LimitUnauthenticated(s)
	guarded := s.ConnContext
	s.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		delayKeepAlive(conn)
		return guarded(ctx, conn)
	}
	return s
}

// delayKeepAlive sets wire.KeepAlive on a connection, if that is over TCP.
func delayKeepAlive(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetKeepAlivePeriod(wire.KeepAlive) // a failure only costs some packets
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	x := newExchange(w, r, s.Limits.Idle)
	var err error
	switch path := endpoint(r); {
	case path == "":
		why := fmt.Errorf("%w: this is a Satchel hub, which speaks version 1 to nodes", wire.ErrMalformed)
		err = x.refuseUnsealed(http.StatusNotFound, "", why)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		err = x.refuseUnsealed(http.StatusMethodNotAllowed, "", fmt.Errorf("%w: use POST", wire.ErrMalformed))
	case path == wire.JoinPath:
		err = s.serveJoin(r.Context(), x)
	case path == wire.WaitPath:
		err = s.serveWait(r.Context(), x)
		if err == nil {
			return // its length says nothing about the hub's speed
		}
	default:
		err = s.serveCall(r.Context(), x, path)
	}
	if s.Observe != nil {
		s.Observe(Call{
			Node: x.node, Status: callStatus(x, err),
			BytesIn: x.bytesIn, BytesOut: x.bytesOut, Duration: time.Since(began), Err: err,
		})
	}
}

// endpoint returns the endpoint that a request's path ends in, or "".
func endpoint(r *http.Request) string {
	for _, path := range []string{wire.CallPath, wire.PartPath, wire.WaitPath, wire.JoinPath} {
		// A mount point's closing slash may have been stripped with it.
		if strings.HasSuffix("/"+r.URL.Path, path) {
			return path
		}
	}
	return ""
}

// callStatus returns the Status of a Call that ended with err.
func callStatus(x *exchange, err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, comms.ErrLimit):
		return "limit"
	case errors.Is(err, comms.ErrRevoked):
		return "revoked"
	case errors.Is(err, comms.ErrPaused):
		return "paused"
	case errors.Is(err, comms.ErrUnknown):
		return "unknown"
	case errors.Is(err, comms.ErrTicket):
		return "ticket"
	case errors.Is(err, wire.ErrMalformed), errors.Is(err, wire.ErrForged):
		return "invalid"
	case x.cut, errors.Is(err, context.Canceled):
		return "cut"
	}
	return "error"
}
