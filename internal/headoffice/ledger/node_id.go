package ledger

// NodeID returns the id of the node of that name, or 0.
func (l Ledger) NodeID(name string) (int64, error) {
	return l.integer("SELECT id FROM satchel_nodes WHERE name = ?", name)
}
