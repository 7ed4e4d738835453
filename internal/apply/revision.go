package apply

// revision is what the tries at a transaction have found out about how to apply it.
// Each finding has it tried again from its start.
type revision struct {
	// count is that of the findings.
	count int
	// kept numbers the changes that give way to the hub's rows.
	kept map[int]bool
	// taken has, by the number of a change, the rows that triggers delete with it,
	// to be logged before they go.
	taken map[int][]loss
	// removes is set if the rows that it saves must really be deleted meanwhile.
	removes bool
}

// revise returns the revision, for the caller to add a finding to.
func (tx *Transaction) revise() *revision {
	r := &tx.revision
	if r.count == 0 {
		r.kept, r.taken = map[int]bool{}, map[int][]loss{}
	}
	r.count++
	return r
}
