package ledger

// RefreshRepairs reports whether its refresh is also the comparison of a repair that is
// under way. That takes a database which has missed no cycle: it gets this one's changes
// first, so that what then differs from the hub's rows is its own.
func (i *Incarnation) RefreshRepairs() bool {
	inStep := !i.Next.NewBlocks && len(i.Withdrawn) == 0 && i.Refusal == 0
	return i.Refreshing() && i.Checking() && i.Check.Repair && i.Format > 1 && inStep
}
