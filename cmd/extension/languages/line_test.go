package languages

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// A line lies between a hub and the nodes that have its tickets.
type line struct {
	// down makes the line drop each call before it reaches the hub.
	down atomic.Bool
	// beforeAnswer, if set, runs once the hub has answered a call. That answer is lost.
	beforeAnswer atomic.Pointer[func()]
}

// serve serves a fleet's hub behind a line, which it names in the rules.
func serve(f *fleettest.Fleet) *line {
	l := &line{}
	front := httptest.NewUnstartedServer(nil)
	f.Setup("url: http://" + front.Listener.Addr().String() + "\n" + fleettest.ShopRules)
	address, _ := f.Serve(office.ServeOptions{})
	hub, err := url.Parse(address)
	f.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(hub)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = l.loseAnswer
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.down.Load() {
			panic(http.ErrAbortHandler)
		}
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 has it
		proxy.ServeHTTP(w, r)
	})
	front.Start()
	f.T.Cleanup(front.Close)
	return l
}

func (l *line) loseAnswer(answer *http.Response) error {
	action := l.beforeAnswer.Swap(nil)
	if action == nil {
		return nil
	}
	_, _ = io.Copy(io.Discard, answer.Body) // the answer is lost in any case
	(*action)()
	return io.ErrUnexpectedEOF
}
