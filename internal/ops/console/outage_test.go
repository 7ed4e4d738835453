package console

import (
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

// relay stands before a database. While it is locked, it takes connections and passes nothing
// on, as a frozen server does.
type relay struct{ sync.RWMutex }

// start returns the database's URL by way of the relay.
func (r *relay) start(f *fleettest.Fleet, database string) string {
	address, err := url.Parse(database)
	f.Must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.Must(err)
	f.T.Cleanup(func() { listener.Close() })
	go r.serve(listener, address.Host)
	address.Host = listener.Addr().String()
	return address.String()
}

func (r *relay) serve(listener net.Listener, server string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", server)
		if err != nil {
			near.Close()
			continue
		}
		go r.pass(near, far)
		go r.pass(far, near)
	}
}

func (r *relay) pass(from io.Reader, to io.WriteCloser) {
	defer to.Close()
	buffer := make([]byte, 1<<15)
	for {
		n, err := from.Read(buffer)
		r.RLock()
		_, _ = to.Write(buffer[:n]) // the other direction meets the failure too
		r.RUnlock()
		if err != nil {
			return
		}
	}
}

// reloadUntil loads the page again until it has a text. A short patience may run out on a busy machine.
func (b browser) reloadUntil(f *fleettest.Fleet, want string) {
	f.Await(want, func() bool {
		b.load(chromedp.Reload(), "")
		return strings.Contains(b.words(), want)
	})
}

func TestAnOutageIsToldAndThenPasses(t *testing.T) {
	t.Parallel()
	reading, acting, server := newTab(t), newTab(t), pgtest.StartOwn(t)
	f, line := fleettest.New(t, fleettest.SQLite, "SELECT 1", ""), &relay{}
	f.HQ.Address = line.start(f, server.URL(pgtest.Owner))
	f.HQ.Write(fleettest.ShopSchema)
	f.Setup(fleettest.ShopRules)
	f.Add("a")
	s := serveWith(f, f.Config(), Options{Patience: time.Second})
	reading.setSession(s, "ana", office.RoleViewer)
	acting.setSession(s, "ben", office.RoleOperator)
	acting.open(s, "/nodes/a", "")
	acting.reloadUntil(f, "Where it stands")
	for _, outage := range []struct {
		begin, end func()
		do, done   string
	}{
		{server.Crash, server.Start, "pause", "Paused a"},
		{line.Lock, line.Unlock, "resume", "Resumed a"},
	} {
		func() {
			outage.begin()
			defer outage.end()
			reading.open(s, "/rejects", "The hub's database does not answer")
			reading.lacks("127.0.0.1") // a driver's error would have it
			reading.checkLayout("outage")
			acting.load(press("[value="+outage.do+"]"), "Nothing was done")
		}()
		reading.reloadUntil(f, "No reject is open")
		acting.reloadUntil(f, outage.done)
	}
}
