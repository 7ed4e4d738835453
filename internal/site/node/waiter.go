package node

import "github.com/satchel/satchel/internal/line/comms"

// Waiter returns the node as it waits for the hub's next file. seen is the last news that it got.
func (n *Node) Waiter(seen comms.News) (comms.Waiter, error) {
	if err := n.load(); err != nil {
		return comms.Waiter{}, err
	}
	s := n.state
	url := n.lastCall().Line.Answered
	return comms.Waiter{Address: s.Address, Key: s.key(), Reached: s.cycle(), Seen: seen, URL: url}, nil
}
