package engine

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
)

// Upstream is what a database that is a node has from its hub.
type Upstream struct {
	Schema *schema.NodeSchema
	// Terms is nil until the hub has sent them.
	Terms *schema.Terms
	// Secret is the one that the database is to have as a hub. It comes with Terms.
	Secret []byte
	// Relabelled is set once the ids of Schema have changed, until DropRelabelled.
	Relabelled *protocol.Relabelled
	// Addresses has the URLs and the folder at which the node reaches its hub.
	Addresses []string
}

// AboveReader is a Tx whose database may be a node too.
type AboveReader interface {
	// Above returns nil unless the database is a node. The Fingerprint changes with its Schema and Terms.
	Above() (*Upstream, error)
	// DropRelabelled records that the hub half has followed Upstream.Relabelled.
	DropRelabelled() error
}

// AboveOf returns what a database has from the hub above it, or nil if it is no node.
func AboveOf(tx Tx) (*Upstream, error) {
	if reader, ok := tx.(AboveReader); ok {
		return reader.Above()
	}
	return nil, nil
}
