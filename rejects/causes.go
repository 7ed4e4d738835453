package rejects

// Causes that take other remedies than the rest of their kind.
const (
	// CauseOrphaned is for a transaction that uses a row which will never be inserted.
	CauseOrphaned = "it builds on a row that was not applied"
	// CauseTogether is for a transaction whose columns go together with changes that will never be applied.
	CauseTogether = "it goes together with changes that were not applied"
	// CauseOversized is for a transaction in which NULL stands for values that the node could not send.
	CauseOversized = "it had values too large to send, which the node has saved beside its database; " +
		"they are NULL here"
	// CauseTableGone and CauseMalformed are for a change that can only be skipped.
	CauseTableGone = "it changes a table that is no longer sent, or now has another key"
	CauseMalformed = "it holds a change that Satchel never writes"
	// CauseDeleted is for an update of a row that the hub no longer has.
	CauseDeleted = "the row was deleted at the hub"
	// CauseMoved is for a delete of a row that lives on under another key.
	CauseMoved = "the row was given another key at the hub"
	// CauseKeyReused ends the cause of a transaction that uses a key which now names another row.
	CauseKeyReused = "was deleted or moved at the hub, and its key has gone to another row"
	// CauseAdopted is for a row of an adopted database that has the key of one of the hub's, and other values.
	CauseAdopted = "the adopted database's rows differed from the hub's"
	// CauseDiffered is for what a node had before a repair replaced it.
	CauseDiffered = "the node's rows differed from the hub's"
)

// The causes of the rejects that keep a revoked node's work. Their kind is Denied.
const (
	// CauseRevoked is for work which was in the mailbox when its node was revoked.
	CauseRevoked = "the node was revoked before this was applied"
	// CauseAfterRevocation is for work which came later, perhaps from a thief.
	CauseAfterRevocation = "this arrived after the node was revoked"
)

// The causes of the rejects that a restore of the hub leaves.
const (
	// CauseSurvived is for a row of a node or an old hub that the restored hub lacks, or has with other values.
	CauseSurvived = "the hub lost this row, or changes to it, when it was restored"
	// CauseSurvivedDelete is for a row of the restored hub that a node or an old hub no longer had.
	CauseSurvivedDelete = "the hub has a row again that was deleted before it was restored"
	// CauseSurvivedClash is for a row whose lost changes the hub has overwritten since.
	CauseSurvivedClash = "the hub lost changes to this row when it was restored, and has made others"
	// CauseMayHaveSurvived is for any of those three rows, where a person must vouch for it.
	CauseMayHaveSurvived = "a node's row differed from the hub's after what seems a restore"
	// CauseMayHaveLostAddition is for a sum, where the hub cannot tell which additions its survivor has.
	CauseMayHaveLostAddition = "the hub may have lost an addition when it was restored"
	// CauseRejectedBefore is for a transaction which was a reject in the past that the hub lost.
	CauseRejectedBefore = "it was a reject before the hub was restored"
	// CauseCorrectedBefore is for a transaction which an operator had applied there, in a way that is not known.
	CauseCorrectedBefore = "an operator had applied it before the hub was restored, perhaps with a correction"
	// CauseForgottenSchema is for work on a table or a column that the hub had only before it was restored.
	CauseForgottenSchema = "it was written for a schema that the hub lost when it was restored"
)

// WasHeld starts the message of a reject that was closed while it was held.
const WasHeld = "it was held behind reject "
