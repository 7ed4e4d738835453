package node

import (
	"cmp"
	"context"
	"errors"

	"github.com/satchel/satchel/internal/comms"
	"github.com/satchel/satchel/internal/protocol"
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
	found := n.state.Line
	traffic, err := line.Exchange(ctx, site{in, out, &found}, progress)
	bar := comms.BarIn(err)
	// A folder may have lost its notice, but only the hub's files show that a key works again.
	if n.state.Barred == comms.Revoked && err == nil && traffic.FilesReceived == 0 {
		bar = comms.Revoked
		err = bar.Err(n.Name())
	}
	err = errors.Join(err, in.store())
	if err != nil {
		return traffic, errors.Join(err, n.recordFailure(ctx, found, cmp.Or(bar, n.state.Barred)))
	}
	return traffic, n.update(ctx, "node comms", func() error {
		// The hub reads a file's word once, so from now on a note must go with it.
		n.state.LastSync, n.state.Said = n.Now(), ""
		n.state.learnLine(found)
		return nil
	})
}

// recordFailure stores what a failed exchange has shown, if anything.
func (n *Node) recordFailure(ctx context.Context, found comms.Findings, bar comms.Bar) error {
	if found == n.state.Line && bar == n.state.Barred {
		return nil
	}
	return n.update(context.WithoutCancel(ctx), "node comms failed", func() error {
		n.state.Line, n.state.Barred = found, bar
		return nil
	})
}

// site is the node as a comms.Site, for one exchange.
type site struct {
	*arrivals
	out   *outgoing
	found *comms.Findings
}

func (s site) Epoch() protocol.Epoch { return s.node.state.Epoch }

func (s site) Findings() *comms.Findings { return s.found }

func (s site) SegmentSize(name string) int64 { return s.segments[name].Size }

func (s site) Identity() (txfile.Address, txfile.Key) {
	return s.node.state.Address, s.node.state.key()
}

func (s site) Reached() uint64 { return s.reached().cycle }

func (s site) Offers() ([]comms.Offer, error) { return s.out.after(s.reached().ack) }
