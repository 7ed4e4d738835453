package sqlite

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// BlobGuard returns the statement that makes an index of that name on t, or ""
// if t needs none. With it, SQLite refuses to open the sent columns for
// incremental writing (sqlite3_blob_write), which fires no trigger and so would
// never be captured. Incremental reading still works. The index holds no row.
//
// An index on an expression guards every column and names none, so it is in the
// way of no DROP COLUMN. The sent columns are named only where that keeps
// another column for blobs writable.
func BlobGuard(name string, t *schema.Table, sent func(column int) bool) string {
	if t.WithoutRowID { // SQLite opens no blob in such a table
		return ""
	}
	var guarded []string
	hasUnsentBlobs := false
	for i, c := range t.Columns {
		switch {
		case c.Expression != "":
		case sent(i) || slices.Contains(t.Key, i):
			guarded = append(guarded, Quote(c.Name))
		case c.Affinity == value.None:
			hasUnsentBlobs = true
		}
	}
	if !hasUnsentBlobs {
		guarded = []string{"0"}
	}
	return "CREATE INDEX " + name + " ON " + Quote(t.Name) + " (" + strings.Join(guarded, ", ") + ") WHERE 0"
}
