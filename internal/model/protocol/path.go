package protocol

import (
	"strings"

	"github.com/satchel/satchel/txfile"
)

// A path names a node at any depth below a hub: the names of the branches on the way and then its own, as in
// region/shop/till1.

// SplitPath returns the hub's own node that a path starts with, and the rest of the path, which may be empty.
func SplitPath(path string) (node, rest string) {
	node, rest, _ = strings.Cut(path, "/")
	return node, rest
}

// PathOf returns the path of whoever first committed a transaction that a node has sent. origin may be nil.
func PathOf(node string, origin *txfile.Origin) string {
	if origin == nil {
		return node
	}
	return node + "/" + origin.Path
}

// IsWithin reports whether a path is that of a node, or of one below it.
func IsWithin(path, node string) bool { return path == node || strings.HasPrefix(path, node+"/") }
