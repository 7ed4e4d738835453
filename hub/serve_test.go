package hub_test

import (
	"context"
	"net"
	"testing"

	"github.com/satchel/satchel/hub"
)

func TestServeThatIsStoppedWhileItStartsReturnsNil(t *testing.T) {
	f := newFixture(t, hub.Options{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	ctx, stop := context.WithCancel(t.Context())
	stop()
	f.must(f.hub.Serve(ctx, hub.ServeOptions{Listener: listener}))
}
