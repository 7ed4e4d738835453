package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/txfile"
)

// The settings by which a transaction of Satchel's speaks to capture.
const (
	// writerSetting and stampSetting have the engine.Writer.
	writerSetting = "satchel.writer"
	stampSetting  = "satchel.stamp"
	// ruledSetting has, between spaces, the OIDs of the tables that the running
	// statement can insert into only through a rule.
	ruledSetting = "satchel.ruled"
)

type transaction struct {
	*session
	db   *database
	mode engine.Mode

	writer engine.Writer
	// savepoints has, for each that is open, the writer when it began.
	savepoints []engine.Writer
	// watch is nil unless one lasts.
	watch *watch
	// What has been learned of the schema, until forget.
	targets  map[string]*target
	bindings map[string]binding
	reached  *reach
	// migration lasts from Alter until Install.
	migration *migration
	// staged has the tables whose logs are copies, from Stage until Install.
	staged map[txfile.TableID]bool
	// crowded has the sequences that could not be locked.
	crowded map[string]bool
	// chooseForm is set during DescribeIn.
	chooseForm engine.ChooseForm
	// settlements bring satchel_blocks up to date, at Commit.
	settlements []string
}

const (
	beginWriting = "BEGIN ISOLATION LEVEL READ COMMITTED"
	lasting      = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
)

// beginning returns the statements that start a transaction. Where a snapshot is due, the last one takes it.
func beginning(mode engine.Mode) []string {
	if mode == engine.Read {
		return []string{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "SELECT"}
	}
	if mode == engine.Snapshot {
		return []string{"BEGIN ISOLATION LEVEL REPEATABLE READ", lasting}
	}
	statements := []string{beginWriting}
	if mode.Has(engine.DeferForeignKeys) {
		statements = append(statements, "SET CONSTRAINTS ALL DEFERRED")
	}
	if mode.Has(engine.NoSync) {
		return append(statements, "SET LOCAL synchronous_commit = off")
	}
	return append(statements, lasting)
}

func (db *database) Begin(ctx context.Context, mode engine.Mode) (engine.Tx, error) {
	var tenure int64
	if mode == engine.Migrate {
		db.tenure.Add(1)
	} else if mode.Has(engine.ReadWrite) && db.locked() {
		tenure = db.tenure.Load()
	}
	s, err := connect(ctx, db.work, tenure, func(s *session) error { return db.begin(s, mode) })
	if err != nil {
		return nil, err
	}
	s.waits = &waits{db: db, sent: time.Now()}
	return &transaction{session: s, db: db, mode: mode, crowded: map[string]bool{}, targets: map[string]*target{}, bindings: map[string]binding{}}, nil
}

func (db *database) begin(s *session, mode engine.Mode) error {
	s.queue(beginning(mode)...)
	if mode == engine.Read {
		return s.flush()
	}
	if mode != engine.Snapshot {
		s.queue(db.limitIdleness())
	}
	if db.locked() {
		s.queue(db.mark(writerRole))
	}
	_, err := s.query(request{sql: "SHOW transaction_read_only", once: true}, pgvalue.Decode, func(row []any) error {
		if row[0] == "on" {
			return errReadOnly
		}
		return nil
	})
	return err
}

// forget must follow a change of schema.
func (tx *transaction) forget() {
	tx.targets, tx.bindings = map[string]*target{}, map[string]binding{}
	tx.reached = nil
	tx.db.reached.Store(nil)
	clear(tx.prepared)
}

// Attribute is believed by capture only in a session of Satchel's own role.
func (tx *transaction) Attribute(w engine.Writer) error {
	if tx.writer.Node != w.Node {
		tx.queue(numbered("SET LOCAL "+writerSetting+" = '", w.Node) + "'")
	}
	if tx.writer.Stamp != w.Stamp {
		tx.queue(numbered("SET LOCAL "+stampSetting+" = '", w.Stamp) + "'")
	}
	tx.writer = w
	return tx.ctx.Err()
}

func (tx *transaction) Savepoint() error {
	if err := tx.watch.beforeSavepoint(); err != nil {
		return err
	}
	tx.savepoints = append(tx.savepoints, tx.writer)
	tx.queue("SAVEPOINT satchel")
	return tx.ctx.Err()
}

func (tx *transaction) pop() (writer engine.Writer, err error) {
	last := len(tx.savepoints) - 1
	if last < 0 {
		return writer, errors.New("no savepoint is open")
	}
	writer, tx.savepoints = tx.savepoints[last], tx.savepoints[:last]
	return writer, tx.ctx.Err()
}

func (tx *transaction) Release() error {
	_, err := tx.pop()
	if err == nil {
		tx.queue("RELEASE satchel")
		tx.watch = tx.watch.afterSavepoint(false)
	}
	return err
}

func (tx *transaction) Undo() error {
	earlier, err := tx.pop()
	if err != nil {
		return err
	}
	if tx.conn.IsClosed() {
		return fmt.Errorf("%w: %w", engine.ErrEnded, engine.ErrTransient)
	}
	if tx.conn.TxStatus() == 'E' { // the rollback covers them, and nothing else would run
		tx.queued = tx.queued[:0]
	}
	if err := tx.exec("ROLLBACK TO satchel", "RELEASE satchel"); err != nil {
		return err
	}
	tx.watch = tx.watch.afterSavepoint(true)
	writer := tx.writer
	tx.writer = earlier
	return tx.Attribute(writer)
}

func (tx *transaction) CheckDeferred() error {
	return tx.exec("SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED")
}

// Referrers returns none, since CheckDeferred checks them all.
func (tx *transaction) Referrers(string) ([]engine.Referrer, error) { return nil, nil }

func (tx *transaction) Upgrade() error { return tx.ctx.Err() }

func (tx *transaction) Pause() error { return tx.ctx.Err() }

func (tx *transaction) Commit() error {
	defer tx.close()
	if err := tx.free(); err != nil {
		return err
	}
	if tx.conn.TxStatus() == 'E' {
		return engine.ErrEnded
	}
	if tx.mode == engine.Read || tx.mode == engine.Snapshot {
		if err := tx.checkSnapshot(); err != nil {
			return err
		}
	}
	if tx.mode == engine.Read {
		return tx.exec("COMMIT")
	}
	return fault.Around(tx.ctx, "hub commit", tx.commit)
}

func (tx *transaction) commit() error {
	if err := tx.settle(); err != nil {
		return err
	}
	if err := tx.db.checkLocks(); err != nil {
		return err
	}
	// The server flushes its log only for a transaction that wrote to it.
	owed := !tx.mode.Has(engine.NoSync) && tx.db.unflushed.Swap(false)
	if owed {
		tx.queue("SELECT pg_logical_emit_message(true, 'satchel', '') WHERE pg_current_xact_id_if_assigned() IS NULL")
	}
	err := tx.exec("COMMIT")
	if tx.mode.Has(engine.NoSync) || owed && err != nil {
		tx.db.unflushed.Store(true)
	}
	return err
}

// checkSnapshot fails if a table that was read has been truncated or rewritten
// since the snapshot, to which it then looked empty.
func (tx *transaction) checkSnapshot() error {
	names, err := tx.list(`SELECT relname FROM pg_class WHERE relkind = 'r' AND relfilenode NOT IN (0, pg_relation_filenode(oid))
		AND oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()))`)
	if len(names) > 0 {
		return fmt.Errorf("%w: the table %s was truncated or rewritten while it was being read", engine.ErrTransient, names[0])
	}
	return err
}

func (tx *transaction) Rollback() { tx.close() }
