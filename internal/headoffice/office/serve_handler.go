package office

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Call describes a node's HTTP request that has ended. It holds no secret.
type Call struct {
	// Node is who the caller claimed to be. It is empty if the call did not get that far.
	Node string
	// Status is one of ok, cut, limit, revoked, paused, unknown, ticket, invalid and error.
	Status string
	// BytesIn and BytesOut count the bodies.
	BytesIn, BytesOut int64
	Duration          time.Duration
	// Err is why Status is not ok.
	Err error
}

// Handler returns the hub's end of comms and joins, which can be mounted under
// any prefix. It moves files into and out of the mailbox, and runs no cycle.
// Comms waits for the hub's lock only to write the files of a node that cycles have passed over.
func (h *Hub) Handler() http.Handler { return h.newHandler(nil, nil) }

// A call reads its node's entry anew, so a pause or a revocation holds at once.
const (
	// maxLookups bounds the connections that callers can occupy.
	maxLookups = 4
	// lookupTimeout is how long a caller waits for the database before it is told to try later.
	lookupTimeout = 5 * time.Second
)

// handler answers the nodes' HTTP requests. It gives package server the keys and tickets of the registry.
//
// A node takes the first of its addresses that answers. So a server whose database is not
// the hub at work must not answer, even before a cycle has found that out.
type handler struct {
	hub     *Hub
	config  server.Config
	lookups *semaphore.Weighted
	absent  *callers
	// cycled says that this process has run a cycle, which nodes may be waiting for.
	cycled chan struct{}

	mutex sync.Mutex
	// server is made by the first call that finds the hub set up.
	server http.Handler
	// identity is the hub's state as that call read it. Only its secret is used, which never changes.
	identity *ledger.State
}

// newHandler returns a handler that calls arrived when a node's file is in the mailbox, and observe
// when a call has ended. Either may be nil.
func (h *Hub) newHandler(arrived func(node string, data bool), observe func(server.Call)) *handler {
	d := &handler{hub: h, lookups: semaphore.NewWeighted(maxLookups), cycled: make(chan struct{}, 1)}
	d.absent = newCallers()
	changes := &changeReader{lookUp: d.lookUp}
	d.config = server.Config{
		Key: d.key, Ticket: d.ticket, Redeem: d.redeem, Arrived: arrived, Observe: observe,
		Changes: changes.read, Changed: d.cycled, Prepare: d.catchUp, Waiting: newWaitRecorder(h).record,
	}
	return d
}

func (d *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	served, err := d.open(r.Context())
	if err != nil {
		d.answerNotReady(w, err)
		return
	}
	if err := d.checkCallerEpoch(r); err != nil {
		d.answerNotReady(w, err)
		return
	}
	if r.Method == http.MethodHead {
		d.answerProbe(w, r)
		return
	}
	served.ServeHTTP(w, r)
}

func (d *handler) answerNotReady(w http.ResponseWriter, cause error) {
	d.hub.options.Warn(cause)
	http.Error(w, "the hub is not ready; try again later", http.StatusServiceUnavailable)
}

// answerProbe tells a standby whether this hub is at work, and in which epoch.
func (d *handler) answerProbe(w http.ResponseWriter, r *http.Request) {
	var epoch protocol.Epoch
	err := d.lookUp(r.Context(), func(v *view) error {
		epoch = v.state.Epoch()
		return checkFence(v.state)
	})
	if err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.Header().Set(hubHeader, fmt.Sprint(d.config.Hub))
	text, _ := epoch.MarshalText() // it cannot fail
	w.Header().Set(wire.EpochHeader, string(text))
}

// open returns the server, and makes it if no earlier call could.
func (d *handler) open(ctx context.Context) (_ http.Handler, err error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.server != nil {
		return d.server, nil
	}
	err = d.lookUp(ctx, func(v *view) error {
		d.config.Hub = v.state.Hub
		d.identity = v.state
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := d.hub.store.checkNotStandby(ctx); err != nil {
		return nil, err
	}
	d.config.Mailbox, err = d.hub.mailbox.open(ctx)
	if err != nil {
		return nil, err
	}
	d.server = server.New(d.config)
	return d.server, nil
}

// lookUp runs work once, on a snapshot, or fails quickly.
func (d *handler) lookUp(ctx context.Context, work func(*view) error) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if err := d.lookups.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.lookups.Release(1)
	return d.hub.store.transact(ctx, engine.Read, work)
}

// key returns a caller's secret key, and says if the caller may not sync. A key that the registry lacks may
// deliver its files, so that a cycle can show it to the operator of a restored hub. A fenced hub sends
// every caller away.
func (d *handler) key(ctx context.Context, caller txfile.Address) (key txfile.Key, err error) {
	var n *ledger.Node
	key = d.identity.Key(caller.Node, caller.Incarnation)
	err = d.lookUp(ctx, func(v *view) (err error) {
		if err := checkFence(v.state); err != nil {
			return err
		}
		n, err = v.ledger.Nodes().ByName(caller.Node)
		return err
	})
	switch id := ledger.KeyID(caller.Incarnation); {
	case err != nil:
		return key, err
	case n != nil && n.HasEnded(id):
		return key, comms.ErrRevoked
	case n == nil || id != n.KeyID:
		return key, comms.ErrUnadmitted
	case n.State == ledger.Paused:
		return key, comms.ErrPaused
	}
	return key, nil
}

// checkCallerEpoch fences the hub if a request names a later epoch. An epoch carries its own proof,
// so the caller need not be authenticated.
func (d *handler) checkCallerEpoch(r *http.Request) error {
	var named protocol.Epoch
	text := r.Header.Get(wire.EpochHeader)
	if text == "" {
		return nil
	}
	if err := named.UnmarshalText([]byte(text)); err != nil {
		return nil // a header that cannot be read proves nothing
	}
	// The node hangs up once another address has answered.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), retryTimeout)
	defer cancel()
	isLater := false
	err := d.lookUp(ctx, func(v *view) error {
		isLater = !v.state.Fenced() && v.state.AuthenticEpoch(named).After(v.state.Epoch())
		return nil
	})
	if err != nil || !isLater {
		return err
	}
	if err := d.hub.epochs.checkWitnesses(ctx, false); err != nil {
		return err
	}
	return d.hub.epochs.fence(ctx, named)
}
