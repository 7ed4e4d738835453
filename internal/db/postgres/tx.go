package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/txfile"
)

// The settings through which a transaction of Satchel's passes facts to the capture triggers.
const (
	// writerSetting and stampSetting have the engine.Writer.
	writerSetting = "satchel.writer"
	stampSetting  = "satchel.stamp"
	// ruledSetting has, between spaces, the OIDs of the tables that the running
	// statement can insert into only through a rule.
	ruledSetting = "satchel.ruled"
)

// transaction implements engine.Tx.
type transaction struct {
	db      *database
	session *session
	mode    engine.Mode

	// writer is the one that Attribute last named.
	writer engine.Writer
	// savepoints are those that are open, and savepointsMade counts all that there have been.
	savepoints     []savepoint
	savepointsMade int
	// watch is nil unless a watch of deletes is under way.
	watch *deleteWatch

	// These are what has been learned of the schema, until forgetSchema.
	knownTraits  map[string]*writeTraits
	knownEffects *sideEffects
	bindings     map[string]parameterTypes

	// migration lasts from Alter until Install.
	migration *migration
	// staged has the tables whose logs are copies, from Stage until Install.
	staged map[txfile.TableID]bool
	// busySequences has the sequences that Reserve could not lock.
	busySequences map[string]bool
	// chooseForm is set during DescribeIn.
	chooseForm engine.ChooseForm
	// blockUpdates are the statements that bring satchel_blocks up to date, at Commit.
	blockUpdates []string
}

const beginWriting = "BEGIN ISOLATION LEVEL READ COMMITTED"

// syncCommitSQL makes a commit durable, whatever the server's default is.
const syncCommitSQL = "SELECT set_config('synchronous_commit', 'on', true) " +
	"WHERE current_setting('synchronous_commit') = 'off'"

// beginStatements returns the statements that start a transaction. In a mode that
// has a snapshot, the last one takes it.
func beginStatements(mode engine.Mode) []string {
	if mode == engine.Read {
		return []string{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "SELECT"}
	}
	if mode == engine.Snapshot {
		return []string{"BEGIN ISOLATION LEVEL REPEATABLE READ", syncCommitSQL}
	}
	statements := []string{beginWriting}
	if mode.Has(engine.DeferForeignKeys) {
		statements = append(statements, "SET CONSTRAINTS ALL DEFERRED")
	}
	if mode.Has(engine.NoSync) {
		return append(statements, "SET LOCAL synchronous_commit = off")
	}
	return append(statements, syncCommitSQL)
}

func (db *database) Begin(ctx context.Context, mode engine.Mode) (engine.Tx, error) {
	tx, err := db.begin(ctx, mode)
	if err != nil {
		return nil, err
	}
	return tx, nil
}

func (db *database) begin(ctx context.Context, mode engine.Mode) (*transaction, error) {
	generation := int64(noGeneration)
	if mode == engine.Migrate {
		db.generation.Add(1)
	} else if mode.Has(engine.ReadWrite) && db.holdsLock() {
		generation = db.generation.Load()
	}
	s, err := connect(ctx, db.txPool, generation, func(s *session) error { return db.sendBegin(s, mode) })
	if err != nil {
		return nil, err
	}
	s.waits = &lockWaits{db: db, sentAt: time.Now()}
	return &transaction{
		db: db, session: s, mode: mode,
		knownTraits:   map[string]*writeTraits{},
		bindings:      map[string]parameterTypes{},
		busySequences: map[string]bool{},
	}, nil
}

// sendBegin starts a transaction. It returns errReadOnly if that is to write, and cannot.
func (db *database) sendBegin(s *session, mode engine.Mode) error {
	s.queue(beginStatements(mode)...)
	if mode == engine.Read {
		return s.flush()
	}
	if mode != engine.Snapshot {
		s.queue(db.idleLimitSQL())
	}
	if db.holdsLock() {
		s.queue(db.markSQL(writerRole))
	}
	show := boundStatement{sql: "SHOW transaction_read_only", once: true}
	_, err := s.query(show, pgvalue.Decode, func(row []any) error {
		if row[0] == "on" {
			return errReadOnly
		}
		return nil
	})
	return err
}

// forgetSchema drops what has been learned of the schema. It must follow any change to that.
func (tx *transaction) forgetSchema() {
	clear(tx.knownTraits)
	clear(tx.bindings)
	tx.knownEffects = nil
	tx.db.cache.sideEffects.Store(nil)
	clear(tx.session.cache.prepared)
}

// sharesCache reports whether the transaction may use, and add to, what others have learned
// of the schema. The schema stays the same only under the hub's lock, and outside a migration.
func (tx *transaction) sharesCache() bool { return tx.mode != engine.Migrate && tx.db.holdsLock() }

// Attribute is believed by capture only in a session of Satchel's own role.
func (tx *transaction) Attribute(w engine.Writer) error {
	if tx.writer.Node != w.Node {
		tx.session.queue(numbered("SET LOCAL "+writerSetting+" = '", w.Node) + "'")
	}
	if tx.writer.Stamp != w.Stamp {
		tx.session.queue(numbered("SET LOCAL "+stampSetting+" = '", w.Stamp) + "'")
	}
	tx.writer = w
	return tx.session.ctx.Err()
}

func (tx *transaction) CheckDeferred() error {
	return tx.session.exec("SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED")
}

// Referrers returns none, since CheckDeferred checks them all.
func (tx *transaction) Referrers(string) ([]engine.Referrer, error) { return nil, nil }

// Upgrade and Pause have nothing to do, since no writer locks the whole database.
func (tx *transaction) Upgrade() error { return tx.session.ctx.Err() }

func (tx *transaction) Pause() error { return tx.session.ctx.Err() }

func (tx *transaction) Commit() error {
	defer tx.session.close()
	if err := tx.session.makeReady(); err != nil {
		return err
	}
	if tx.session.conn.TxStatus() == txFailed {
		return engine.ErrRolledBack
	}
	if tx.mode == engine.Read || tx.mode == engine.Snapshot {
		if err := tx.checkSnapshot(); err != nil {
			return err
		}
	}
	if tx.mode == engine.Read {
		return tx.session.exec("COMMIT")
	}
	return fault.Around(tx.session.ctx, "hub commit", tx.commit)
}

func (tx *transaction) commit() error {
	if err := tx.advanceBlocks(); err != nil {
		return err
	}
	if err := tx.db.checkLocks(); err != nil {
		return err
	}
	// A durable commit must make earlier NoSync ones durable too, but the server flushes
	// its WAL only for a transaction that wrote to it.
	durable := !tx.mode.Has(engine.NoSync)
	mustFlush := false
	if durable {
		mustFlush = tx.db.unflushed.Swap(false)
	}
	if mustFlush {
		tx.session.queue("SELECT pg_logical_emit_message(true, 'satchel', '') " +
			"WHERE pg_current_xact_id_if_assigned() IS NULL")
	}
	err := tx.session.exec("COMMIT")
	if !durable || mustFlush && err != nil {
		tx.db.unflushed.Store(true)
	}
	return err
}

// checkSnapshot fails if a table that was read has been truncated or rewritten
// since the snapshot, to which it then looked empty.
func (tx *transaction) checkSnapshot() error {
	const query = `SELECT relname FROM pg_class
		WHERE relkind = 'r' AND relfilenode NOT IN (0, pg_relation_filenode(oid))
			AND oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()))`
	names, err := tx.session.texts(query)
	if len(names) > 0 {
		return fmt.Errorf("%w: the table %s was truncated or rewritten while it was being read",
			engine.ErrTransient, names[0])
	}
	return err
}

func (tx *transaction) Rollback() { tx.session.close() }
