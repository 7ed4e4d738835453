package client

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/site/node"
)

var (
	// ErrNotNode says that a database has not joined a hub.
	ErrNotNode = node.ErrNotNode
	// ErrBusy says that another connection has kept the database locked for too long.
	ErrBusy = engine.ErrTransient
)
