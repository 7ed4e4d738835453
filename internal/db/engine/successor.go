package engine

// Successor is a DB that takes the hub's lock from a process that is frozen or cut off.
type Successor interface {
	// TookOver reports whether it has ended such a process's transactions since the last
	// call. The nodes that those had claimed are then free, and their work is not done.
	TookOver() bool
}
