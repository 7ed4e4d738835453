package node

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Comms moves the node's files over a line, both ways. So that the line is held
// only for the bytes, it reads what it needs before, and stores small files after.
// It takes no write lock meanwhile.
func (n *Node) Comms(ctx context.Context, line comms.Line, progress func(comms.Progress)) (comms.Traffic, error) {
	if err := n.load(); err != nil {
		return comms.Traffic{}, err
	}
	in, err := n.newArrivals(ctx)
	if err != nil {
		return comms.Traffic{}, err
	}
	out, err := n.newOutgoing(in.reached().ack)
	if err != nil {
		return comms.Traffic{}, err
	}
	call := n.lastCall()
	traffic, err := line.Exchange(ctx, site{in, out, &call.Line}, progress)
	bar := comms.RestrictionIn(err)
	// A folder may have lost its notice, but only the hub's files show that a key works again.
	if n.state.Barred == comms.Revoked && err == nil && traffic.FilesReceived == 0 {
		bar = comms.Revoked
		err = bar.Err(n.Name())
	}
	err = errors.Join(err, in.store())
	if err != nil {
		n.saveLastCall(call)
		return traffic, errors.Join(err, n.recordAnswer(ctx, cmp.Or(bar, n.state.Barred), false))
	}
	call.At, call.Offered = n.Now(), n.state.Last
	n.saveLastCall(call)
	return traffic, n.recordAnswer(ctx, "", slices.Contains(n.state.URLs, call.Line.Answered))
}

// recordAnswer stores why the hub refuses the node, if it does. Once it has answered at a
// listed address, the former ones go. It writes only if either is news.
func (n *Node) recordAnswer(ctx context.Context, bar comms.Bar, listed bool) error {
	return n.updateIfNeeded(context.WithoutCancel(ctx), "node comms", func() error {
		n.state.Barred = bar
		if listed {
			n.state.Former = nil
		}
		return nil
	})
}

// site is the node as a comms.Site, for one exchange.
type site struct {
	*arrivals
	out   *outgoing
	found *comms.LineStats
}

func (s site) Epoch() protocol.Epoch { return s.node.state.Epoch }

func (s site) LineStats() *comms.LineStats { return s.found }

func (s site) SegmentSize(name string) int64 { return s.segments[name].Size }

func (s site) Identity() (txfile.Address, txfile.Key) {
	return s.node.state.Address, s.node.state.key()
}

func (s site) Reached() uint64 { return s.reached().cycle }

func (s site) Offers() ([]comms.Offer, error) { return s.out.after(s.reached().ack) }
