package client

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/db/sqlite/nodedb"
)

// DB returns the node's database, with foreign keys on and durable commits.
// Every commit through it is a transaction of its own at the hub, however it
// was made. A writer waits up to a minute for another.
//
// Begin takes the write lock at once, so that a transaction which reads and then
// writes cannot fail halfway. With TxOptions.ReadOnly it takes none.
func (n *Node) DB() *sql.DB { return n.db }

// connector makes the connections of DB.
type connector struct {
	path   string
	extend sqlite.Extend
}

func (c connector) Driver() driver.Driver { return sqlite.Driver(c.extend) }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	opened, err := c.Driver().Open(sqlite.DSN(c.path) + "&_sync=FULL&_foreign_keys=on&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	raw := opened.(*sqlite3.SQLiteConn)
	renew, err := nodedb.MarkCommits(raw)
	if err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	return &conn{raw, renew}, nil
}

// conn is a connection whose commits are marked.
type conn struct {
	*sqlite3.SQLiteConn
	// renew starts the marks again, in case a change of PRAGMA temp_store has stopped them.
	renew func() error
}

// ResetSession runs before each reuse of the connection.
func (c *conn) ResetSession(context.Context) error {
	// Inside a transaction the marks must stay as they are, or it would be cut in two.
	if !c.AutoCommit() {
		return nil
	}
	if err := c.renew(); err != nil {
		return driver.ErrBadConn
	}
	return nil
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if !options.ReadOnly {
		return c.SQLiteConn.BeginTx(ctx, options)
	}
	if _, err := c.ExecContext(ctx, "BEGIN; PRAGMA query_only = ON", nil); err != nil {
		return nil, err
	}
	return readOnlyTx{c}, nil
}

// readOnlyTx is a transaction that cannot write.
type readOnlyTx struct{ conn *conn }

func (r readOnlyTx) Commit() error { return r.Rollback() }

func (r readOnlyTx) Rollback() error {
	_, err := r.conn.Exec("PRAGMA query_only = OFF; ROLLBACK", nil)
	return err
}
