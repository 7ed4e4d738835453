package rejects

// The causes of the rejects that a restore of the hub leaves.
const (
	// CauseSurvived is that of a row which a node or an old hub had otherwise than the restored hub.
	CauseSurvived = "the hub lost this row, or changes to it, when it was restored"
	// CauseSurvivedDelete is that of a row which was gone there.
	CauseSurvivedDelete = "the hub has a row again that was deleted before it was restored"
	// CauseSurvivedClash is that of a row whose lost changes the hub has overwritten since.
	CauseSurvivedClash = "the hub lost changes to this row when it was restored, and has made others"
	// CauseMayHaveSurvived is that of any of those, where a person must vouch for it.
	CauseMayHaveSurvived = "a node's row differed from the hub's after what seems a restore"
	// CauseMayHaveLostAddition is that of a sum, where the hub cannot tell which additions its survivor has.
	CauseMayHaveLostAddition = "the hub may have lost an addition when it was restored"
	// CauseRejectedBefore is that of a transaction which was a reject in the past that the hub lost.
	CauseRejectedBefore = "it was a reject before the hub was restored"
	// CauseCorrectedBefore is that of one which an operator had applied there, in a way that is not known.
	CauseCorrectedBefore = "an operator had applied it before the hub was restored, perhaps with a correction"
	// CauseForgottenSchema is that of work on a table or a column that only that past had.
	CauseForgottenSchema = "it was written for a schema that the hub lost when it was restored"
)

// WasHeld starts the message of a reject that was closed while it was held.
const WasHeld = "it was held behind reject "

// remediesAfterRestore returns the remedies for those causes, and nil for any other.
func remediesAfterRestore(r Reject) []Remedy {
	retry := func(purpose string, c Correction) []Remedy {
		return []Remedy{{Purpose: purpose, Verb: "retry", Correction: c}}
	}
	switch {
	case r.Cause == CauseSurvived && r.Kind == Collision:
		return retry("bring the row back under a new key", Correction{Renumber: true})
	case r.Cause == CauseSurvived:
		return retry("bring it back", Correction{})
	case r.Cause == CauseSurvivedClash:
		return retry("put the lost changes in place of the newer", Correction{Prefer: PreferNode})
	case r.Cause == CauseSurvivedDelete:
		return retry("delete it again", Correction{})
	case r.Cause == CauseMayHaveSurvived:
		return retry("make the hub's row the node's, if you are sure", Correction{Approve: true, Renumber: r.Kind == Collision})
	case r.Cause == CauseMayHaveLostAddition:
		return retry("add the difference that it shows, if you are sure", Correction{Approve: true})
	case r.Cause == CauseRejectedBefore:
		return retry("try it again, with the correction that it shows, if any", Correction{})
	case r.Cause == CauseCorrectedBefore:
		return retry("apply it uncorrected, if you are sure that it needs none", Correction{Approve: true})
	case r.Cause == CauseForgottenSchema:
		return retry("apply it, once the migration or the change of rules is repeated", Correction{})
	}
	return nil
}
