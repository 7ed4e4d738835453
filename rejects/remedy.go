package rejects

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/model/value"
)

// Remedy is one way to settle a reject, or all of one cause.
type Remedy struct {
	// Purpose says what the remedy does, in a phrase.
	Purpose string `json:"purpose"`
	// Verb is "retry", "edit", "discard", or for a held reject, "show".
	Verb       string     `json:"verb"`
	Correction Correction `json:"correction,omitzero"`
	// WithHeld extends the remedy to the rejects that are held behind.
	WithHeld bool `json:"with_held,omitempty"`
	// Split takes the reject apart first.
	Split bool `json:"split,omitempty"`
	// Blank is set if the operator has yet to put a value in place of VALUE.
	Blank bool `json:"blank,omitempty"`
	// Of is the reject to act on, if that is not this reject but the reject that holds it.
	Of int64 `json:"of,omitempty"`
}

// Remedies suggests how to settle a reject, the likeliest way first. changes
// may be nil, for remedies that suit every reject of its cause, and held counts
// the rejects behind it.
func Remedies(r Reject, changes []Change, held int) []Remedy {
	discard := Remedy{Purpose: "give it up", Verb: "discard"}
	switch {
	case r.State.Closed():
		return nil
	case r.HeldBy != nil:
		return []Remedy{{Purpose: "settle what it waits behind", Verb: "show", Of: *r.HeldBy}, discard}
	case r.Site == AtNode:
		discard.Purpose = "let the node do without those rows"
		again := retry("send the rows again, once they or the node's constraint are put right", Correction{})
		return []Remedy{again, discard}
	case r.Kind == Fork:
		discard.Purpose = "close it, if the hub has all of it"
	}
	remedies := append(applyingRemedies(r, changes, held), discard)
	if held > 0 {
		discard.Purpose = "give it up, and all that is held behind it"
		discard.WithHeld = true
		remedies = append(remedies, discard)
	}
	return remedies
}

// applyingRemedies returns the remedies that apply a reject, or part of it.
func applyingRemedies(r Reject, changes []Change, held int) (remedies []Remedy) {
	keysStay := r.FixedKey || r.Kind == Collision && !canRenumber(changes)
	for _, remedy := range forCause(r) {
		if remedy.Correction.Renumber && keysStay {
			continue
		}
		remedy.WithHeld = remedy.Correction.Renumber && held > 0 // their keys come from the same source
		remedies = append(remedies, remedy)
	}
	if r.Parts >= 2 && r.Kind != Fork {
		split := Remedy{Purpose: "take its commits apart, and apply those that can be", Verb: "retry", Split: true}
		remedies = append(remedies, split)
	}
	if changes == nil {
		return remedies
	}
	if at := failedAt(changes); at >= 0 {
		remedies = append(remedies, forFailedChange(r, changes[at])...)
	}
	return append(remedies, Remedy{Purpose: "correct it in your editor", Verb: "edit"})
}

// failedAt returns the index of the change that failed, or -1.
func failedAt(changes []Change) int {
	return slices.IndexFunc(changes, func(c Change) bool { return c.Failed })
}

func retry(purpose string, c Correction) Remedy {
	return Remedy{Purpose: purpose, Verb: "retry", Correction: c}
}

// forCause returns the retries that can remove the reject's cause, whatever its changes are.
func forCause(r Reject) []Remedy {
	if remedies := forRestore(r); remedies != nil {
		return remedies
	}
	switch {
	case r.Kind == Fork:
		return []Remedy{retry("apply it, if the hub has none of it", Correction{Approve: true})}
	case r.Cause == CauseOrphaned, r.Cause == CauseOversized, r.Cause == CauseTableGone, r.Cause == CauseMalformed:
		return nil
	case r.Cause == CauseAdopted:
		return []Remedy{
			retry("it is the same row: keep what the hub has", Correction{Prefer: PreferHub}),
			retry("it is the same row: take what the node had", Correction{Prefer: PreferNode}),
			retry("it is another row: give it a new key", Correction{Renumber: true}),
		}
	case r.Cause == CauseDiffered:
		return []Remedy{retry("bring back what the node had", Correction{Prefer: PreferNode})}
	case r.Cause == CauseRevoked:
		return []Remedy{retry("apply it, if it is the node's own user's work", Correction{})}
	case r.Cause == CauseAfterRevocation:
		return []Remedy{retry("apply it, if you are sure that no thief wrote it", Correction{Approve: true})}
	case r.Kind == Conflict:
		return forConflict(r.Cause)
	case r.Kind == Collision:
		return []Remedy{retry("give the node's rows new keys", Correction{Renumber: true})}
	case r.Kind == Denied:
		return []Remedy{retry("allow it this once", Correction{Approve: true})}
	case r.Kind == Schema:
		return []Remedy{retry("apply it without the columns that are gone", Correction{Approve: true})}
	}
	return []Remedy{retry("try again, once the hub's data or rules allow it", Correction{})}
}

// forRestore returns the remedies for the causes that a restore of the hub leaves, and nil for any other.
func forRestore(r Reject) []Remedy {
	only := func(purpose string, c Correction) []Remedy { return []Remedy{retry(purpose, c)} }
	switch {
	case r.Cause == CauseSurvived && r.Kind == Collision:
		return only("bring the row back under a new key", Correction{Renumber: true})
	case r.Cause == CauseSurvived:
		return only("bring it back", Correction{})
	case r.Cause == CauseSurvivedClash:
		return only("put the lost changes in place of the newer", Correction{Prefer: PreferNode})
	case r.Cause == CauseSurvivedDelete:
		return only("delete it again", Correction{})
	case r.Cause == CauseMayHaveSurvived:
		vouched := Correction{Approve: true, Renumber: r.Kind == Collision}
		return only("make the hub's row the node's, if you are sure", vouched)
	case r.Cause == CauseMayHaveLostAddition:
		return only("add the difference that it shows, if you are sure", Correction{Approve: true})
	case r.Cause == CauseRejectedBefore:
		return only("try it again, with the correction that it shows, if any", Correction{})
	case r.Cause == CauseCorrectedBefore:
		return only("apply it uncorrected, if you are sure that it needs none", Correction{Approve: true})
	case r.Cause == CauseForgottenSchema:
		return only("apply it, once the migration or the change of rules is repeated", Correction{})
	}
	return nil
}

// forConflict returns the remedies for a conflict of that cause.
func forConflict(cause string) []Remedy {
	// A cause that is about a row which the change only names has "the row of TABLE that …".
	namesRow := strings.Contains(cause, "the row of ")
	switch {
	case strings.HasSuffix(cause, CauseKeyReused):
		return []Remedy{retry("apply it, if the row that has the key now is the same one", Correction{Approve: true})}
	case cause == CauseDeleted:
		return []Remedy{retry("do without that update, and apply the rest", Correction{Prefer: PreferHub})}
	case cause == CauseMoved:
		return []Remedy{retry("do without that delete, and apply the rest", Correction{Prefer: PreferHub})}
	case namesRow && strings.HasSuffix(cause, " at the hub"):
		return []Remedy{retry("apply it, though the row that it names is gone", Correction{Approve: true})}
	case namesRow:
		return []Remedy{retry("apply it, if the row that it names is the same one", Correction{Prefer: PreferNode})}
	case strings.HasPrefix(cause, "it was deleted and inserted again"):
		return []Remedy{
			retry("it is the same row", Correction{Approve: true}),
			retry("it is another row: give it a new key", Correction{Renumber: true}),
		}
	case strings.HasPrefix(cause, "a trigger on "):
		return []Remedy{retry("apply it, if no trigger made that change", Correction{Approve: true})}
	case cause == CauseTogether:
		return []Remedy{retry("apply it without those changes", Correction{Prefer: PreferNode})}
	}
	return []Remedy{
		retry("let the node's change win", Correction{Prefer: PreferNode}),
		retry("keep what the hub has, and apply the rest", Correction{Prefer: PreferHub}),
	}
}

// canRenumber reports whether a new key may help the change that failed: that change is not known,
// or inserts a row whose key is one integer.
func canRenumber(changes []Change) bool {
	at := failedAt(changes)
	if at < 0 {
		return true
	}
	_, err := strconv.ParseInt(changes[at].Key, 10, 64)
	return changes[at].Op == "insert" && err == nil
}

// forFailedChange returns the remedies that name the change that failed.
func forFailedChange(r Reject, failed Change) (remedies []Remedy) {
	target := Target{Change: failed.Number}
	if failed.Op != "request" && spelling.IsPlain(failed.Table) && spelling.IsPlain(failed.Key) {
		target = Target{Table: failed.Table, Key: &failed.Key}
	}
	clashing := slices.IndexFunc(failed.Columns, func(c Column) bool { return c.Clash && c.Wrote != nil && !c.Gone })
	if strings.HasSuffix(r.Cause, CauseKeyReused) && len(r.Columns) == 0 {
		clashing = -1 // the row is wrong, rather than any value
	}
	if clashing >= 0 && value.Printable(failed.Columns[clashing].Name) == failed.Columns[clashing].Name {
		edit := Edit{Target: target, Column: failed.Columns[clashing].Name, Value: Literal{"VALUE"}}
		another := retry("apply it with another value", Correction{Set: []Edit{edit}})
		another.Blank = true
		remedies = append(remedies, another)
	}
	if r.Changes > 1 && !failed.BuiltOn {
		remedies = append(remedies, retry("apply it without that change", Correction{Skip: []Target{target}}))
	}
	return remedies
}

// Command returns the remedy as a line for a POSIX shell. selection is the
// arguments that pick its rejects: an id, or filters.
func (r Remedy) Command(selection ...string) string {
	if r.Of != 0 {
		selection = []string{fmt.Sprint(r.Of)}
	}
	words := slices.Concat([]string{"satchel", "rejects", r.Verb}, selection, r.Correction.Flags())
	if r.Split {
		words = append(words, "--split")
	}
	if r.WithHeld {
		words = append(words, "--with-held")
	}
	return spelling.Shell(words...)
}
