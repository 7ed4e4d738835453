// Package driver chooses the database engine of a node. It is the only package at a site that names one.
package driver

import (
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/db/sqlite/nodedb"
	"github.com/satchel/satchel/internal/site/store"
)

// Extend registers an application's functions and collations on a SQLite connection.
type Extend = sqlite.Extend

// Open connects to the database at path, which must exist but need not be a node yet. extend may be nil.
func Open(path string, extend Extend) (store.DB, error) {
	db, err := nodedb.Open(path, extend)
	if err != nil {
		return nil, err
	}
	return db, nil
}
