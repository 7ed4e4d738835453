package engine

// An application's own migration tool runs in another process, so an engine learns what it did afterwards.

// Lifter is a Tx of an engine in which capture keeps columns from being dropped.
type Lifter interface {
	// Lift drops the triggers of captured and watched tables, which so lapse until Install.
	Lift() error
}

// RenameFinder is a Tx of an engine that knows a column by more than its name.
type RenameFinder interface {
	// Renamed lists the columns of captured tables that have been renamed since Install.
	Renamed(c Capture) ([]Rename, error)
}
