//go:build sqlite_math_functions

package sqlite

import "github.com/mattn/go-sqlite3"

// addMath has nothing to add to a build that has SQLite's own math functions.
func addMath(*sqlite3.SQLiteConn) error { return nil }
