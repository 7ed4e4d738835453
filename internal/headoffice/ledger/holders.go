package ledger

// lastHolderResult answers the requests that a name's last holder has left open.
const lastHolderResult = "the node was replaced before it answered"

// PassName readies a node for the next holder of its name, who must get nothing of
// the last one's. The rejects stay, with the new keys that they may need: their
// writer's key tells them apart. cycle is the hub's last. The caller gives the node
// its new key, and saves it.
func (l Ledger) PassName(n *Node, cycle uint64) error {
	n.Ended = append(n.Ended, n.KeyID)
	n.Noticed, n.PausedBy, n.Parted = n.Notices, 0, nil
	// The next cycle records the loss of what the last holder had.
	n.Floor = cycle + 1
	err := l.Tx.Post(`UPDATE satchel_requests SET state = 'rejected', result = ?, call = coalesce(call, 0)
		WHERE node = ? AND state = 'pending'`, lastHolderResult, n.Name)
	if err != nil {
		return err
	}
	return l.ForgetNode(n)
}
