package rejects

// The causes of the rejects that keep a revoked node's work. Their kind is Denied.
const (
	// CauseRevoked is that of work which was in the mailbox when its node was revoked.
	CauseRevoked = "the node was revoked before this was applied"
	// CauseAfterRevocation is that of work which came later, perhaps from a thief.
	CauseAfterRevocation = "this arrived after the node was revoked"
)
