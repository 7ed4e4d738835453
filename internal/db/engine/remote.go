package engine

import "context"

// Remote is a DB that is a server of its own: it can go silent, and it has roles.
type Remote interface {
	// Ping returns nil if the server answers. It waits for no transaction or lock.
	Ping(ctx context.Context) error
	// GrantStatus lets a role of the database read what the hub's status is made of, and none
	// of its secrets; or with false, takes that back.
	GrantStatus(ctx context.Context, role string, granted bool) error
	// BeginStatus is Begin in the mode Read. For a role that has only what GrantStatus
	// gave, limited is set, and the Tx serves just the Ledger's queries for the status.
	BeginStatus(ctx context.Context) (tx Tx, limited bool, err error)
}
