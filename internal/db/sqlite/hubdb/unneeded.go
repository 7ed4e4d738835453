package hubdb

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
)

// These parts of the engine's boundary have nothing to do in SQLite.

// TookOver is false, since the hub's lock never changes hands in the middle of a write.
func (db *database) TookOver() bool { return false }

// YieldLocks does nothing, since a writer has the whole database.
func (tx *transaction) YieldLocks() {}

// CheckDeferred finds nothing, since only a commit makes SQLite check. See Referrers.
func (tx *transaction) CheckDeferred() error { return nil }

// Origin is "", since a copy of a file cannot be told from the file.
func (tx *transaction) Origin() (string, error) { return "", nil }

// Renamed finds none, since a tool runs with capture removed, and a column then has only its name.
func (tx *transaction) Renamed(engine.Capture) ([]engine.Rename, error) { return nil, nil }

// DescribeIn is Describe, since nodes hold SQLite's values as they are.
func (tx *transaction) DescribeIn(engine.ChooseForm) (*schema.Database, error) { return tx.Describe() }

// RunIn is Run, for the same reason.
func (tx *transaction) RunIn(_ []form.Form, sql string, args map[string]any, each engine.Each) ([]string, error) {
	return tx.Run(sql, args, each)
}

// FunctionSQL finds none, since SQLite's functions are not in the database.
func (tx *transaction) FunctionSQL(string) (string, error) { return "", nil }
