package comms

import (
	"context"
	"net"
	"net/http"
	"time"
)

// SetTimeouts sets how long a line waits in silence, and how long it keeps trying without progress.
func SetTimeouts(l Line, silence, retry time.Duration) {
	for _, line := range l.(addresses) {
		line.unanswered = timeouts{silence, retry}
		line.answered = line.unanswered
	}
}

// SetDial makes a line connect by that function, and through no proxy.
func SetDial(l Line, dial func(ctx context.Context, network, address string) (net.Conn, error)) {
	for _, line := range l.(addresses) {
		transport := line.client.Transport.(*http.Transport)
		transport.DialContext = dial
		transport.Proxy = nil
	}
}
