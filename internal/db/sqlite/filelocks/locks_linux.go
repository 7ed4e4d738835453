//go:build !satchel_extension

package filelocks

// void satchel_replace_locks(void);
import "C"

import _ "github.com/mattn/go-sqlite3" // it has the SQLite whose calls are replaced

// The locks must be replaced before any connection is open.
func init() { C.satchel_replace_locks() }
