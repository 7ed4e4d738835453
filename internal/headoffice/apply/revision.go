package apply

// revision is what the tries at a transaction have found out about how to apply it.
// Each finding has it tried again from its start.
type revision struct {
	// count is that of the findings.
	count int
	// overruled numbers the changes that give way to the hub's rows.
	overruled map[int]bool
	// suppressed numbers the deletes that a trigger does not let happen.
	suppressed map[int]bool
	// late numbers the deletes that must come last, since it goes on to use rows that they cascade to.
	late map[int]bool
	// triggerDeleted has, by the number of a change, rows that triggers delete with it, and
	// that must be judged while they are still there.
	triggerDeleted map[int][]deletedRows
	// unrepeated numbers the effects of the node's triggers that the hub's were not seen to make.
	unrepeated map[int]bool
	// removes is set if the rows that it saves must really be deleted meanwhile.
	removes bool
}

// revise returns the revision, for the caller to add a finding to.
func (tx *Transaction) revise() *revision {
	r := &tx.revision
	if r.count == 0 {
		r.overruled, r.suppressed, r.late = map[int]bool{}, map[int]bool{}, map[int]bool{}
		r.triggerDeleted, r.unrepeated = map[int][]deletedRows{}, map[int]bool{}
	}
	r.count++
	return r
}
