package apply

// revision is what the tries at a transaction have found out about how to apply it. After each finding, the
// transaction is tried again from its start. The maps are keyed by the number of a change.
type revision struct {
	// count is the number of findings so far.
	count int
	// overruled has the changes that give way to the hub's rows.
	overruled map[int]bool
	// suppressed has the deletes that a trigger does not let happen.
	suppressed map[int]bool
	// lateDeletes has the deletes that must come last, since the transaction goes on to use rows that they cascade to.
	lateDeletes map[int]bool
	// triggerDeleted has the rows that triggers delete with a change. They must be judged while they are still there.
	triggerDeleted map[int][]deletedRows
	// unrepeated has the effects of the node's triggers that the hub's triggers were not seen to make.
	unrepeated map[int]bool
	// deletesForReal is set if a row that the transaction deletes and inserts again must really be deleted in between.
	deletesForReal bool
}

// revise counts a finding, and returns the revision for the caller to add the finding to.
func (tx *Transaction) revise() *revision {
	r := &tx.revision
	if r.count == 0 {
		r.overruled = map[int]bool{}
		r.suppressed = map[int]bool{}
		r.lateDeletes = map[int]bool{}
		r.triggerDeleted = map[int][]deletedRows{}
		r.unrepeated = map[int]bool{}
	}
	r.count++
	return r
}
