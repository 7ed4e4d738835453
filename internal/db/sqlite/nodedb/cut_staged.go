package nodedb

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// A long log is cut in stages, so that the write lock is never held for long:
//
//  1. StageCut reads the log without the lock, and stores its transactions in short commits. They have
//     numbers above the last transaction's, and so do not exist for anyone else.
//  2. Cut goes on from there with what has been logged since, and raises the number of the last transaction.
//  3. TrimLog deletes the rows that were cut, in short commits.
//
// Whoever else makes a transaction before the second step discards what was staged.

// PieceRows is how many rows one of the short commits stores or deletes. A log with no more rows is cut
// at once. Only tests replace it.
var PieceRows = 8192

const (
	// pieceBytes is about the most that one of the short commits stores.
	pieceBytes = 4 << 20
	// maxRounds is how often StageCut reads on, while the application writes faster than a piece a round.
	maxRounds = 8
)

// errOvertaken says that a staged cut no longer fits the database.
var errOvertaken = errors.New("the log or the schema has changed during a cut")

// stagedCut is a cut between its first two steps.
type stagedCut struct {
	d      *DB
	cutter *cutter
	// basis is what must stay as it was when staging began.
	basis cutBasis
	// writes wait for the next short commit, and size is about how many bytes they store.
	writes []func() error
	size   int
}

// cutBasis is what a staged cut depends on.
type cutBasis struct {
	// token is a random number in the log's sentinel, which goes when anyone empties the log or stages anew.
	token         int64
	lastTx        int64
	schemaVersion int64
}

func (d *DB) readCutBasis() (cutBasis, error) {
	row, err := d.conn.Row(`SELECT (SELECT v0 FROM satchel_log WHERE id = 0), last, schema_version
		FROM satchel_capture, pragma_schema_version`)
	if err != nil || row == nil {
		return cutBasis{}, err
	}
	return cutBasis{token: integer(row[0]), lastTx: integer(row[1]), schemaVersion: integer(row[2])}, nil
}

// StageCut implements store.Log.
func (d *DB) StageCut(ctx context.Context, s *schema.NodeSchema, base txfile.Cycle) (bool, error) {
	d.staged = nil
	end, err := d.End()
	if err != nil {
		return false, err
	}
	if end.Row <= int64(PieceRows) {
		return false, nil
	}
	verified, err := d.Verified()
	if err != nil || verified.SchemaChanged { // the log may not fit s
		return false, err
	}
	staged := &stagedCut{d: d}
	if err := staged.start(ctx, s, base); err != nil {
		return false, err
	}
	if err := staged.readLog(ctx, s); err != nil {
		return false, staged.ignoreIfOvertaken(err)
	}
	d.staged = staged
	return true, nil
}

// start clears away what an interrupted cut has left, and marks the log with a new token.
func (st *stagedCut) start(ctx context.Context, s *schema.NodeSchema, base txfile.Cycle) error {
	if err := st.d.TrimLog(ctx); err != nil {
		return err
	}
	if err := st.d.discardStagedInPieces(ctx); err != nil {
		return err
	}
	return st.d.Transact(ctx, "node stage", func() (err error) {
		if err := st.d.discardStaged(); err != nil {
			return err
		}
		if err := st.d.exec("UPDATE satchel_log SET v0 = ? WHERE id = 0", rand.Int64()|1); err != nil {
			return err
		}
		st.basis, err = st.d.readCutBasis()
		if err != nil {
			return err
		}
		st.cutter, err = st.d.newCutter(s, base)
		return err
	})
}

// readLog stages the log's rows, until few are left.
func (st *stagedCut) readLog(ctx context.Context, s *schema.NodeSchema) error {
	if st.basis.token == 0 { // the log has no sentinel
		return errOvertaken
	}
	c := st.cutter
	c.keepsLog = true
	c.writer.postpone = st.postpone
	readRow := func(row []any) error {
		if err := c.readRow(row); err != nil {
			return err
		}
		if len(st.writes) < PieceRows && st.size < pieceBytes {
			return ctx.Err()
		}
		return st.commit(ctx)
	}
	for range maxRounds {
		end, err := st.d.End()
		if err != nil {
			return err
		}
		if end.Row-c.previous.Row <= int64(PieceRows) {
			break
		}
		if err := c.readThrough(s, end.Row, readRow); err != nil {
			return err
		}
	}
	c.writer.postpone = nil
	return st.commit(ctx)
}

// postpone keeps a write for the next short commit.
func (st *stagedCut) postpone(size int, write func() error) {
	st.writes = append(st.writes, write)
	st.size += size
}

// commit makes the writes that have been postponed.
func (st *stagedCut) commit(ctx context.Context) error {
	writes := st.writes
	st.writes = nil
	st.size = 0
	return st.d.Transact(ctx, "node stage", func() error {
		if err := st.checkBasis(); err != nil {
			return err
		}
		for _, write := range writes {
			if err := write(); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkBasis returns errOvertaken unless the database is still as the staged cut needs it.
func (st *stagedCut) checkBasis() error {
	version, err := st.d.SchemaVersion()
	if err != nil {
		return err
	}
	if version != st.basis.schemaVersion { // the log may be gone
		return errOvertaken
	}
	basis, err := st.d.readCutBasis()
	if err != nil {
		return err
	}
	if basis != st.basis {
		return errOvertaken
	}
	return nil
}

// ignoreIfOvertaken returns an error, unless it may come of what another connection has done. Cut then starts afresh.
func (st *stagedCut) ignoreIfOvertaken(err error) error {
	if errors.Is(err, errOvertaken) || errors.Is(st.checkBasis(), errOvertaken) {
		return nil
	}
	return err
}

// takeStaged returns the cutter that StageCut has left, or nil if there is none that Cut can go on with.
func (d *DB) takeStaged(s *schema.NodeSchema, base txfile.Cycle) (*cutter, error) {
	staged := d.staged
	d.staged = nil // a rollback would leave its cutter ahead of the database
	if staged == nil {
		return nil, nil
	}
	if tx := staged.cutter.writer.tx; tx.Schema != s.Version || tx.Base != base {
		return nil, nil
	}
	if err := staged.checkBasis(); err != nil {
		if errors.Is(err, errOvertaken) {
			return nil, nil
		}
		return nil, err
	}
	return staged.cutter, nil
}

// lastTxSQL is SQL for the number of the last transaction. Those above it are only staged.
const lastTxSQL = "(SELECT last FROM satchel_capture)"

// stagedRows says, for each table that a cut writes to, which rows are only staged. A transaction comes before
// its changes, so that it never seems to have lost them.
var stagedRows = []struct{ table, where string }{
	{"satchel_txs", "number > " + lastTxSQL},
	{"satchel_own_deleted", "tx > " + lastTxSQL},
	{"satchel_origins", "tx > " + lastTxSQL},
	{"satchel_changes", fmt.Sprintf("id > (%s + 1) << %d", lastTxSQL, orderBits)},
}

// discardStaged deletes all that is only staged.
func (d *DB) discardStaged() error {
	for _, rows := range stagedRows {
		if err := d.exec("DELETE FROM " + rows.table + " WHERE " + rows.where); err != nil {
			return err
		}
	}
	return nil
}

// discardStagedInPieces is discardStaged, in short commits.
func (d *DB) discardStagedInPieces(ctx context.Context) error {
	for _, rows := range stagedRows {
		if err := d.deleteInPieces(ctx, rows.table, rows.where); err != nil {
			return err
		}
	}
	return nil
}
