package node

// ErrNotNode says that a database has no node in it.
var ErrNotNode = errNotNode
