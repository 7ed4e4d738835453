package server

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// maxUnauthenticated bounds a server's connections that have shown no key, unless a quarter
	// of the process's descriptors is less.
	maxUnauthenticated = 4096
	// unauthenticatedGrace is how long such a connection is safe from being closed for a newer one. New callers
	// wait meanwhile, so a node gets through a flood of up to the bound in each period of this length.
	unauthenticatedGrace = 500 * time.Millisecond
	// maxCalls bounds the requests of one node that are under way.
	maxCalls = 32
)

// LimitUnauthenticated bounds the connections of s on which no node is being served, so that they
// leave the process its descriptors. Past the bound, each new one closes the oldest.
func LimitUnauthenticated(s *http.Server) {
	newGate(min(maxUnauthenticated, max(descriptorLimit()/4, 1)), unauthenticatedGrace).guard(s)
}

// gate bounds a server's unauthenticated connections.
type gate struct {
	limit int
	grace time.Duration

	mutex sync.Mutex
	// queue has each unauthenticated connection, oldest first. places finds a connection in the queue.
	queue  list.List
	places map[net.Conn]*list.Element
}

type unauthenticatedConn struct {
	conn  net.Conn
	since time.Time
}

func newGate(limit int, grace time.Duration) *gate {
	return &gate{limit: limit, grace: grace, places: map[net.Conn]*list.Element{}}
}

type authenticatedKey struct{}

// markAuthenticated says that a request has shown a key. Its connection is safe until it has been answered.
func markAuthenticated(ctx context.Context) {
	if leave, ok := ctx.Value(authenticatedKey{}).(func()); ok {
		leave()
	}
}

// guard has the server tell the gate of each connection.
func (g *gate) guard(s *http.Server) {
	s.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, authenticatedKey{}, func() { g.leave(conn) })
	}
	s.ConnState = func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			// The server accepts nothing meanwhile, and callers wait in the system's queue.
			for pause := g.makeRoom(); pause > 0; pause = g.makeRoom() {
				time.Sleep(min(pause, 10*time.Millisecond))
			}
			g.enter(conn)
		case http.StateIdle:
			g.enter(conn)
		case http.StateClosed, http.StateHijacked:
			g.leave(conn)
		case http.StateActive:
		}
	}
}

func (g *gate) enter(conn net.Conn) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.places[conn] == nil {
		g.places[conn] = g.queue.PushBack(unauthenticatedConn{conn, time.Now()})
	}
}

func (g *gate) leave(conn net.Conn) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if place := g.places[conn]; place != nil {
		g.queue.Remove(place)
		delete(g.places, conn)
	}
}

// makeRoom closes connections until one more fits, or returns the grace that the oldest has left.
func (g *gate) makeRoom() time.Duration {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for g.queue.Len() >= g.limit {
		oldest := g.queue.Front().Value.(unauthenticatedConn)
		if left := g.grace - time.Since(oldest.since); left > 0 {
			return left
		}
		g.queue.Remove(g.queue.Front())
		delete(g.places, oldest.conn)
		conn := oldest.conn
		if secure, ok := conn.(*tls.Conn); ok {
			conn = secure.NetConn() // closing TLS writes, and so may wait
		}
		conn.Close()
	}
	return 0
}
