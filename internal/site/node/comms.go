package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Comms moves the node's files over a line, both ways. So that the line is held only for the bytes,
// Comms reads what it needs before, and stores small files after. It takes no write lock meanwhile.
func (n *Node) Comms(ctx context.Context, line comms.Line, progress func(comms.Progress)) (comms.Traffic, error) {
	if err := n.load(); err != nil {
		return comms.Traffic{}, err
	}
	in, err := newArrivals(ctx, n)
	if err != nil {
		return comms.Traffic{}, err
	}
	out, err := newOutgoing(n, in.reached().ack)
	if err != nil {
		return comms.Traffic{}, err
	}
	call := n.lastCall()
	traffic, err := line.Exchange(ctx, commsSite{node: n, in: in, out: out, stats: &call.Line}, progress)
	restriction := comms.RestrictionIn(err)
	// A folder may have lost its notice, but only the hub's files show that a key works again.
	if n.state.Restriction == comms.Revoked && err == nil && traffic.FilesReceived == 0 {
		restriction = comms.Revoked
		err = restriction.Err(n.Name())
	}
	storeErr := in.storeBuffered() // what has arrived is kept even if the exchange failed
	if err := errors.Join(err, storeErr); err != nil {
		n.saveLastCall(call)
		recordErr := n.recordAnswer(ctx, cmp.Or(restriction, n.state.Restriction), false)
		return traffic, errors.Join(err, recordErr)
	}
	call.At = n.now()
	call.Offered = n.state.LastFile
	n.saveLastCall(call)
	return traffic, n.recordAnswer(ctx, "", slices.Contains(n.state.URLs, call.Line.Answered))
}

// recordAnswer stores why the hub refuses the node, if it does. Once the hub has answered at a
// listed address, the former addresses are dropped. It writes only if either is news.
func (n *Node) recordAnswer(ctx context.Context, restriction comms.Restriction, atListedURL bool) error {
	return n.updateIfNeeded(context.WithoutCancel(ctx), "node comms", func() error {
		n.state.Restriction = restriction
		if atListedURL {
			n.state.FormerURLs = nil
		}
		return nil
	})
}

// commsSite is the node as a comms.Site, for one exchange.
type commsSite struct {
	node  *Node
	in    *arrivals
	out   *outgoing
	stats *comms.LineStats
}

func (s commsSite) Identity() (txfile.Address, txfile.Key) {
	return s.node.state.Address, s.node.state.key()
}

func (s commsSite) Epoch() protocol.Epoch { return s.node.state.Epoch }

func (s commsSite) LineStats() *comms.LineStats { return s.stats }

func (s commsSite) Reached() txfile.Cycle { return s.in.reached().cycle }

func (s commsSite) Offers() ([]comms.Offer, error) {
	return s.out.offersAfter(s.in.reached().ack, s.in.downloads)
}

func (s commsSite) Segments() []string { return s.in.missingSegments() }

func (s commsSite) SegmentSize(name string) int64 { return s.in.segments[name].Size }

func (s commsSite) Wants(name string) (have int64, wanted bool) { return s.in.wants(name) }

func (s commsSite) Receive(name string, size, offset int64, content io.Reader) error {
	return s.in.receive(name, size, offset, content)
}
