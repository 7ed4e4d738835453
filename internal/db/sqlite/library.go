package sqlite

import (
	"fmt"

	"github.com/mattn/go-sqlite3"

	_ "github.com/satchel/satchel/internal/db/sqlite/filelocks" // the process may have a second SQLite
)

// Satchel runs on the driver's SQLite, on the system's under the tag libsqlite3, or on that of the extension's host.

// libraryDefaults undo what that SQLite may have been built or configured with.
const libraryDefaults = "cache=private&_foreign_keys=off&_recursive_triggers=off"

// oldestLibrary is the first version whose RETURNING and DROP COLUMN are sound. The extension's header repeats it.
const oldestLibrary = 3_035_005

// oldestHubLibrary is the first version with octet_length, which a hub's ledger calls.
const oldestHubLibrary = 3_043_000

// CheckHubLibrary fails if this program's SQLite is too old to hold a hub.
func CheckHubLibrary() error { return checkLibrary("a SQLite hub", oldestHubLibrary) }

func checkLibrary(user string, oldest int) error {
	name, number, _ := sqlite3.Version()
	if number < oldest {
		return fmt.Errorf("this program runs on SQLite %s, and %s needs 3.%d.%d or later; "+
			"build it without the tag libsqlite3", name, user, oldest/1000%1000, oldest%1000)
	}
	return nil
}

// canCall reports whether a connection has the function of a call.
func canCall(conn *sqlite3.SQLiteConn, call string) bool {
	stmt, err := conn.Prepare("SELECT " + call)
	return err == nil && stmt.Close() == nil
}
