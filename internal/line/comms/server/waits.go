package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// maxNodeWaits bounds the waits of one node. It leaves room for those whose connections have died unnoticed.
	maxNodeWaits = 8
	// maxListings bounds the folders that are being listed for waits.
	maxListings = 16
	// changesPoll is the time between two calls of Config.Changes.
	changesPoll = 200 * time.Millisecond
	// maxFailedPolls is how many of those calls may fail in a row before each wait looks up its key.
	maxFailedPolls = 10
)

// Changes names the nodes that have got files, or whose keys have been restricted.
type Changes struct {
	Nodes []string
	// All is set if any node may be among them.
	All bool
}

// waitList has a server's waits. While there are any, one goroutine polls the hub for all of them.
type waitList struct {
	changes func(context.Context) (Changes, error)
	changed <-chan struct{}
	limit   int

	mutex sync.Mutex
	// byNode has the channel that wakes each wait, and count is their number.
	byNode map[string][]chan struct{}
	count  int
	// stopPolling ends the goroutine, and returns when it has ended.
	stopPolling func()
}

func newWaitList(c Config) *waitList {
	return &waitList{
		changes: c.Changes, changed: c.Changed, limit: c.Limits.Waits, byNode: map[string][]chan struct{}{},
	}
}

// enter adds a wait, or says which limit that would pass. The caller must call leave.
func (l *waitList) enter(node string) (wakes <-chan struct{}, leave func(), err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.count >= l.limit {
		return nil, nil, fmt.Errorf("%d nodes are waiting at this server; raise its limit on open files", l.count)
	}
	if len(l.byNode[node]) >= maxNodeWaits {
		return nil, nil, fmt.Errorf("%s is already waiting %d times", node, maxNodeWaits)
	}
	if l.count == 0 {
		l.stopPolling = l.startPolling()
	}
	wake := make(chan struct{}, 1)
	l.byNode[node] = append(l.byNode[node], wake)
	l.count++
	return wake, func() { l.leave(node, wake) }, nil
}

func (l *waitList) leave(node string, wake chan struct{}) {
	l.mutex.Lock()
	l.byNode[node] = slices.DeleteFunc(l.byNode[node], func(other chan struct{}) bool { return other == wake })
	if len(l.byNode[node]) == 0 {
		delete(l.byNode, node)
	}
	l.count--
	wasLast := l.count == 0
	stopPolling := l.stopPolling
	l.mutex.Unlock()
	if wasLast {
		stopPolling()
	}
}

func (l *waitList) startPolling() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	if l.changes != nil {
		polling.Go(func() { l.poll(ctx) })
	}
	return func() {
		cancel()
		polling.Wait()
	}
}

// poll wakes the waits that the hub's changes concern, until ctx ends.
func (l *waitList) poll(ctx context.Context) {
	ticks := time.NewTicker(changesPoll)
	defer ticks.Stop()
	failures := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		case <-l.changed:
		}
		changes, err := l.changes(ctx)
		if err == nil {
			failures = 0
			l.wake(changes)
			continue
		}
		failures++
		if failures%maxFailedPolls == 0 {
			l.wake(Changes{All: true}) // the nodes are sent away, and may find another server
		}
	}
}

func (l *waitList) wake(changes Changes) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	nodes := slices.Values(changes.Nodes)
	if changes.All {
		nodes = maps.Keys(l.byNode)
	}
	for node := range nodes {
		for _, wake := range l.byNode[node] {
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}
}

// shutdowns tells waits when their http.Server shuts down. Its Shutdown would otherwise wait for them.
type shutdowns struct {
	mutex    sync.Mutex
	byServer map[*http.Server]context.Context
}

// contextOf returns a context that ends when the server of a request shuts down.
func (s *shutdowns) contextOf(request context.Context) context.Context {
	web, ok := request.Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return request
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.byServer[web] == nil {
		ctx, cancel := context.WithCancel(context.Background())
		web.RegisterOnShutdown(cancel)
		s.byServer[web] = ctx
	}
	return s.byServer[web]
}
