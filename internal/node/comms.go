package node

import (
	"context"
	"errors"

	"github.com/satchel/satchel/internal/comms"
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
	traffic, err := line.Exchange(ctx, site{in, out}, progress)
	if err = errors.Join(err, in.store()); err != nil {
		return traffic, err
	}
	return traffic, n.update(ctx, "node comms", func() error {
		// The hub reads a file's word once, so from now on a note must go with it.
		n.state.LastSync, n.state.Said = n.Now(), ""
		return nil
	})
}

// site is the node as a comms.Site, for one exchange.
type site struct {
	*arrivals
	out *outgoing
}

func (s site) Identity() (txfile.Address, txfile.Key) {
	return s.node.state.Address, s.node.state.key()
}

func (s site) Reached() uint64 { return s.reached().cycle }

func (s site) Offers() ([]comms.Offer, error) { return s.out.after(s.reached().ack) }
