package hubdb

import (
	"context"
	"errors"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/disk"
)

var (
	errOver     = errors.New("the transaction is over")
	errReadOnly = errors.New("this transaction only reads")
)

type transaction struct {
	db  *database
	ctx context.Context
	// conn is nil once the transaction is over.
	conn *sqlite.Conn
	// pooled is what the pool remembers about conn.
	pooled *connection
	mode   engine.Mode
	// writing is set while the transaction has the write lock.
	writing bool
	// isBranch is set if the database is also a node. schemaVersion is then the one at which writing began.
	isBranch      bool
	schemaVersion int64

	// fetcher, unless nil, may be using conn.
	fetcher *fetcher

	savepoints savepoints
	bulk       bulkWrites
	// attributed is set once satchel_writer may name a node.
	attributed bool
	// atCommit has the statements that delete the log entries and counts that were read, with their arguments.
	atCommit     map[string][]any
	movedCursors map[*engine.Cursor]movedCursor
	searches     map[*schema.Table]*logSearch
	// userTriggers is nil until they have been read.
	userTriggers *userTriggers
	// triggerCount is nil until the user's triggers have been counted.
	triggerCount *int64
	// indexGuards counts the temporary triggers that guard unstable indexes.
	indexGuards int
	// watch is nil unless a watch of deletes is under way.
	watch *deleteWatch
	// migration is nil until a Migrate transaction touches the user's tables.
	migration *migration
}

func (db *database) Begin(ctx context.Context, mode engine.Mode) (engine.Tx, error) {
	tx, err := db.begin(ctx, mode)
	if err != nil {
		return nil, err
	}
	return tx, nil
}

func (db *database) begin(ctx context.Context, mode engine.Mode) (*transaction, error) {
	pooled, err := db.acquireConn()
	if err != nil {
		return nil, err
	}
	tx := &transaction{
		db: db, ctx: ctx, conn: pooled.conn, pooled: pooled, mode: mode,
		atCommit: map[string][]any{}, movedCursors: map[*engine.Cursor]movedCursor{},
		searches: map[*schema.Table]*logSearch{},
	}
	if err := tx.start(); err != nil {
		tx.Rollback()
		return nil, err
	}
	return tx, nil
}

func (tx *transaction) start() error {
	if err := tx.pooled.prepare(tx.ctx, tx.mode); err != nil {
		return err
	}
	if tx.mode != engine.Read && tx.mode != engine.Snapshot {
		return tx.beginWrite()
	}
	if _, err := tx.conn.Exec("BEGIN"); err != nil {
		return err
	}
	return retryWhileBusy(tx.ctx, tx.firstRead)
}

// beginWrite begins to write.
func (tx *transaction) beginWrite() error {
	// SQLite decides where savepoints are journalled as the transaction begins.
	// Sorting, which comes later, must be free to use files.
	before, after := "PRAGMA temp_store = MEMORY", "PRAGMA temp_store = FILE"
	tx.savepoints.spilled = tx.db.spill.Load()
	if tx.savepoints.spilled {
		before = after
	}
	if tx.mode.Has(engine.DeferForeignKeys) {
		after += "; PRAGMA defer_foreign_keys = ON"
	}
	if err := tx.conn.Script(before); err != nil {
		return err
	}
	tx.db.pacer.await()
	if err := retryWhileBusy(tx.ctx, func() error { return tx.conn.Script("BEGIN IMMEDIATE") }); err != nil {
		return err
	}
	tx.writing = true
	if err := tx.db.checkLock(); err != nil {
		return err
	}
	if err := tx.conn.Script(after); err != nil {
		return err
	}
	if err := tx.firstRead(); err != nil {
		return err
	}
	if err := tx.noteSchemaVersion(); err != nil {
		return err
	}
	if !tx.mode.Has(engine.ReadWrite) {
		return nil
	}
	return tx.guardIndexes()
}

// usable says why the transaction cannot go on, if it cannot. Once SQLite has
// rolled back, each further statement would commit by itself.
func (tx *transaction) usable() error {
	tx.fetcher.wait()
	switch {
	case tx.conn == nil:
		return errOver
	case !tx.conn.InTransaction():
		return engine.ErrRolledBack
	}
	return tx.ctx.Err()
}

func (tx *transaction) writable() error {
	if err := tx.usable(); err != nil {
		return err
	}
	if tx.writing {
		return nil
	}
	return errReadOnly
}

// cancellable stops a long result when the context ends.
func (tx *transaction) cancellable(each engine.Each) engine.Each {
	if tx.ctx.Done() == nil || each == nil {
		return each
	}
	return func(row []any) error {
		if err := tx.ctx.Err(); err != nil {
			return err
		}
		return each(row)
	}
}

func (tx *transaction) Claim(engine.NodeID) (bool, error) {
	if err := tx.usable(); err != nil {
		return false, err
	}
	return true, nil
}

func (tx *transaction) Upgrade() error {
	if err := tx.usable(); err != nil {
		return err
	}
	if tx.writing {
		return nil
	}
	if tx.mode != engine.Snapshot {
		return errReadOnly
	}
	tx.conn.Rollback()
	return tx.beginWrite()
}

func (tx *transaction) Pause() error {
	if err := tx.writable(); err != nil {
		return err
	}
	if tx.mode != engine.Snapshot || tx.savepoints.open > 0 || tx.attributed {
		return nil
	}
	if err := tx.forgetUserTriggers(); err != nil {
		return err
	}
	if err := tx.excuseSchemaChanges(); err != nil {
		return err
	}
	if err := tx.conn.Commit(tx.ctx, "hub pause"); err != nil {
		return err
	}
	tx.db.pacer.release()
	return tx.beginWrite()
}

func (tx *transaction) Commit() error {
	defer tx.Rollback()
	if err := tx.usable(); err != nil {
		return err
	}
	if !tx.writing && len(tx.atCommit) == 0 {
		return nil
	}
	if err := tx.Upgrade(); err != nil {
		return err
	}
	if err := tx.beforeCommit(); err != nil {
		return err
	}
	if err := tx.conn.Commit(tx.ctx, "hub commit"); err != nil {
		return err
	}
	clear(tx.movedCursors)
	if tx.savepoints.spilled {
		tx.db.spill.Store(false)
	}
	if tx.mode.Has(engine.NoSync) {
		return nil
	}
	if !tx.pooled.wal {
		return retryWhileBusy(tx.ctx, tx.pooled.useWAL)
	}
	// SQLite syncs nothing for a commit that changed no page, which would leave
	// earlier NoSync ones at risk. It holds no lock on this file to be lost here.
	return disk.Flush(tx.db.path + "-wal")
}

// beforeCommit does what must come last in a transaction.
func (tx *transaction) beforeCommit() error {
	if err := tx.Attribute(engine.Writer{}); err != nil {
		return err
	}
	if err := tx.resumeTriggers(); err != nil {
		return err
	}
	if err := tx.indexLogs(); err != nil {
		return err
	}
	if err := tx.forgetUserTriggers(); err != nil {
		return err
	}
	if err := tx.dropIndexGuards(); err != nil {
		return err
	}
	for sql, args := range tx.atCommit {
		if _, err := tx.conn.Exec(sql, args...); err != nil {
			return err
		}
	}
	if err := tx.excuseSchemaChanges(); err != nil {
		return err
	}
	if tx.migration == nil {
		return nil
	}
	return tx.migration.violations.refuseNew(tx.conn)
}

func (tx *transaction) Rollback() {
	tx.fetcher.wait()
	conn := tx.conn
	if conn == nil {
		return
	}
	tx.conn = nil
	conn.Rollback()
	for _, s := range tx.searches {
		s.idsByKey.Close()
	}
	if tx.writing {
		tx.db.pacer.release()
		for cursor, r := range tx.movedCursors {
			*cursor = r.began
		}
	}
	if tx.migration != nil {
		// A script may have left pragmas and temporary objects behind.
		_ = conn.Close() // its work is already committed or given up
		return
	}
	tx.db.releaseConn(tx.pooled)
}
