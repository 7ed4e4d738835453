package node

import "github.com/satchel/satchel/internal/site/store"

// WrapDB puts a test's own store between the node and its database.
func (n *Node) WrapDB(wrap func(store.DB) store.DB) { n.db = wrap(n.db) }
