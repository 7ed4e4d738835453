package engine

// These interfaces go as soon as package apply no longer tests for them.

// Yielder is replaced by Tx.GiveWay and DB.Traits.
type Yielder interface {
	Former
	GiveWay()
}

// EarlyChecker is now part of Tx.
type EarlyChecker interface {
	CheckDeferred() error
}

// ReferrerLister is now part of Tx.
type ReferrerLister interface {
	Referrers(table string) ([]Referrer, error)
}
