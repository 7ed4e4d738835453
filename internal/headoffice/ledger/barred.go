package ledger

// NodesWithBars returns those that are paused or revoked, or that have ended or unknown keys.
func (l Ledger) NodesWithBars() ([]*Node, error) {
	return all[Node](l, `SELECT data FROM satchel_nodes
		WHERE state <> 'active' OR data LIKE '%"Ended":%' OR data LIKE '%"Applicants":%'`)
}
