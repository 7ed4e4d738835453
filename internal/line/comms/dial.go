package comms

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/satchel/satchel/internal/line/comms/wire"
)

// dialStagger is how long an address has before the next is tried beside it, as in RFC 8305.
const dialStagger = 300 * time.Millisecond

// dialer connects to whichever address of a host answers first. Package net tries those of one family in turn,
// so an address that drops packets would use up the caller's whole time-out.
type dialer struct {
	lookup func(ctx context.Context, host string) ([]string, error)
}

func (d dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	hosts, err := d.lookup(ctx, host)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan dialed)
	var firstFailure error
	for started, ended := 0, 0; ended < len(hosts); {
		var next <-chan time.Time
		if started < len(hosts) {
			go dialOne(ctx, network, net.JoinHostPort(hosts[started], port), outcomes)
			started++
			next = time.After(dialStagger)
		}
		select {
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		case outcome := <-outcomes:
			if outcome.err == nil {
				return outcome.conn, nil
			}
			firstFailure = cmp.Or(firstFailure, outcome.err)
			ended++
		}
	}
	return nil, firstFailure
}

type dialed struct {
	conn net.Conn
	err  error
}

// dialOne closes a connection that comes too late to be wanted.
func dialOne(ctx context.Context, network, address string, outcomes chan<- dialed) {
	conn, err := (&net.Dialer{KeepAlive: wire.KeepAlive}).DialContext(ctx, network, address)
	select {
	case outcomes <- dialed{conn, err}:
	case <-ctx.Done():
		if err == nil {
			conn.Close()
		}
	}
}
