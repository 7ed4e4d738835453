package rejects

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// CauseCode is a short name for the reject's site, kind, table and cause
// together. A Filter takes it as its Cause.
func (r Reject) CauseCode() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", r.Site, r.Kind, r.Table, r.Cause))
	return fmt.Sprintf("%x", sum[:4])
}

// Group is the rejects of one cause.
type Group struct {
	Code  string `json:"code"`
	Kind  Kind   `json:"kind"`
	Site  Site   `json:"site"`
	Table string `json:"table"`
	Cause string `json:"cause"`
	// Open counts the group's rejects.
	Open int `json:"open"`
	// Held counts the rejects that wait behind them, directly or not.
	Held int `json:"held"`
	// Nodes counts the nodes that the open rejects come from.
	Nodes int `json:"nodes"`
	// First is the id of the oldest reject, and Since is its time.
	First int64     `json:"first"`
	Since time.Time `json:"since"`
	// Remedies act on the group when their selection is `--cause Code`.
	Remedies []Remedy `json:"remedies"`
}

// Summarize groups the open rejects of a list by cause, the largest group
// first. The list is oldest first. A held reject counts with the open one that it
// waits for, and not at all if the list lacks that.
func Summarize(list []Reject) []Group {
	type presence struct {
		group int
		node  string
	}
	groups := []Group{}
	var firsts []Reject // each group's oldest
	byCause := map[[4]string]int{}
	byID := map[int64]int{}
	seen := map[presence]bool{}
	for _, r := range list {
		if r.HeldBy != nil {
			if at, listed := byID[*r.HeldBy]; listed {
				byID[r.ID] = at
				groups[at].Held++
			}
		}
		if r.State != Open {
			continue
		}
		cause := [4]string{string(r.Site), string(r.Kind), r.Table, r.Cause}
		at, known := byCause[cause]
		if !known {
			at = len(groups)
			firsts = append(firsts, r)
			groups = append(groups, Group{
				Code: r.CauseCode(), Kind: r.Kind, Site: r.Site, Table: r.Table, Cause: r.Cause,
				First: r.ID, Since: r.Created,
			})
		}
		firsts[at].Parts = max(firsts[at].Parts, r.Parts)
		byCause[cause] = at
		byID[r.ID] = at
		groups[at].Open++
		if !seen[presence{at, r.Node}] {
			seen[presence{at, r.Node}] = true
			groups[at].Nodes++
		}
	}
	for i := range groups {
		groups[i].Remedies = Remedies(firsts[i], nil, groups[i].Held)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return b.Open + b.Held - a.Open - a.Held })
	return groups
}
