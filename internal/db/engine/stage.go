package engine

// Stager is a Tx of an engine in which Install holds up applications until the transaction ends.
type Stager interface {
	// Stage lets the log be read as if Install had run, and locks no table of the user's.
	// Install must follow, unless the transaction is rolled back.
	Stage(c Capture) error
}
