package sqlite

import (
	"runtime"

	"github.com/satchel/satchel/internal/system/disk"
)

// WAL needs memory that all who open the database share, which two machines do not. SQLite
// does not check. So on a network disk, Satchel leaves the journal as the user has set it.

// NetworkDiskWithoutWAL returns the kind of network disk that the database is on, unless it has WAL already.
// It returns "" for a local disk.
func (c *Conn) NetworkDiskWithoutWAL() (string, error) {
	row, err := c.Row("PRAGMA journal_mode")
	if err != nil {
		return "", err
	}
	if row[0] == "wal" {
		return "", nil
	}
	return c.network()
}

// PreferWAL turns WAL on, except on a network disk.
func (c *Conn) PreferWAL() error {
	network, err := c.NetworkDiskWithoutWAL()
	if err != nil {
		return err
	}
	if network != "" {
		return nil
	}
	if err := c.Script("PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	c.ProtectWAL()
	return nil
}

// ProtectWAL gives the WAL the access list of its database, since it holds the same secrets. On Windows,
// SQLite gives it that of the folder. Elsewhere SQLite copies the database's mode.
func (c *Conn) ProtectWAL() {
	if runtime.GOOS != "windows" {
		return
	}
	// A read opens the WAL, which then lasts as long as this connection. A failure will recur at the next statement.
	_ = c.Script("PRAGMA schema_version")
	path := c.raw.GetFilename("main")
	disk.CopyAccessList(path+"-wal", path)
}

// FitJournal turns WAL off on a network disk. It is for a file that was made elsewhere.
func (c *Conn) FitJournal() error {
	network, err := c.network()
	if err != nil {
		return err
	}
	if network == "" {
		return nil
	}
	return c.Script("PRAGMA journal_mode = DELETE")
}

// NetworkOf is disk.NetworkKind, which only tests replace.
var NetworkOf = disk.NetworkKind

func (c *Conn) network() (string, error) { return NetworkOf(c.raw.GetFilename("main")) }
