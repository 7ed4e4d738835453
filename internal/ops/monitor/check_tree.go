package monitor

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// This file decides the conditions that concern branches: below the hub, and at it.

// lineSubject is the subject that stands for a branch's line to the hub above. No node can have this name.
const lineSubject = "the line upward"

// belowWhere returns the paths of the nodes below branches that match.
func (r *Report) belowWhere(matches func(office.NodeBelow) bool) (paths []string) {
	for _, branch := range r.Status.Nodes {
		for _, n := range branch.Below() {
			if matches(n) {
				paths = append(paths, n.Name)
			}
		}
	}
	return paths
}

// overdueBelow leaves out the nodes that are silent only because their branch is.
func (r *Report) overdueBelow(overdue time.Duration) []string {
	return r.belowWhere(func(n office.NodeBelow) bool {
		return n.State == "active" && overdue > 0 && n.Silence > overdue
	})
}

func (r *Report) branchesLowOnKeys() []string {
	return slices.Concat(
		r.nodesWhere(func(n *office.NodeStatus) bool { return n.Branch != nil && n.Branch.LowKeys }),
		r.belowWhere(func(n office.NodeBelow) bool { return n.LowKeys }))
}

// branchesWithRejects returns the paths of the branches at which rejects are open.
func (r *Report) branchesWithRejects() (paths []string) {
	for _, branch := range r.Status.Nodes {
		for _, n := range branch.Below() {
			if n.Open > 0 {
				paths = append(paths, n.Hub())
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// eachTreeStall gives the stalls of the line upward, and of the nodes below branches.
func (r *Report) eachTreeStall(each func(subject string, stall office.Stall)) {
	if up := r.Status.Upstream; up != nil {
		for _, stall := range up.Stalls {
			each(lineSubject, stall)
		}
	}
	const advice = "For a node below a branch, `satchel hub status` at that branch gives the next step."
	for _, branch := range r.Status.Nodes {
		for _, n := range branch.Below() {
			if n.Stall != "" {
				each(n.Name, office.Stall{Cause: n.Stall, Advice: advice})
			}
		}
	}
}

// addUpstream adds the condition of a branch that has not synced for longer than overdue.
func (r *Report) addUpstream(overdue time.Duration) {
	up := r.Status.Upstream
	if up == nil || overdue == 0 {
		return
	}
	since := up.LastSync
	if since.IsZero() {
		since = r.At
		for _, n := range r.Status.Nodes {
			since = slices.MinFunc([]time.Time{since, n.Added}, time.Time.Compare)
		}
	}
	if r.At.Sub(since) > overdue {
		r.Conditions = append(r.Conditions, Condition{
			Kind:   Upstream,
			Text:   "This branch has not synced with the hub above for over " + spellDuration(overdue),
			Advice: "Mend the line, or run `satchel sync` on the branch's database. The work waits here meanwhile.",
		})
	}
}

// addBranchKeys adds the condition of the branches that are running out of keys, this hub among them.
func (r *Report) addBranchKeys() {
	const advice = "Have the branch sync with the hub above. If that does not help, give its tables " +
		"`ids: {bits: 64}` at the top."
	branches := r.branchesLowOnKeys()
	if up := r.Status.Upstream; up != nil && len(up.LowKeys) > 0 {
		branches = slices.Insert(branches, 0, "this branch")
	}
	r.addCounted(BranchKeys, branches, "branch is", "branches are", "running out of keys", advice)
}
