package store

import (
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// ErrLogDamaged says that a transaction has lost some of its changes.
var ErrLogDamaged = errors.New("the node's log has been wiped or edited")

// Log turns what capture has logged into numbered transactions.
type Log interface {
	// End returns the last row of the log.
	End() (LogEnd, error)
	// Mark has Cut end a transaction at end, which was read outside any write transaction. unseen,
	// unless it is 0, bounds the time in which everything since the previous mark was committed.
	Mark(end LogEnd, unseen time.Duration) error
	// Cut empties the log into transactions in state TxLive, each of which ends where a commit
	// certainly was. s is the schema of the last InstallCapture. An empty log causes no write.
	Cut(s *schema.NodeSchema, base txfile.Cycle) error
	// StageCut does most of the next Cut's work in short commits of its own, if the log is long, and reports
	// whether it has. Nothing of that shows until the Cut, which TrimLog must follow. It is called between
	// transactions, and only reads if the log is short.
	StageCut(ctx context.Context, s *schema.NodeSchema, base txfile.Cycle) (staged bool, err error)
	// TrimLog deletes the rows that a staged Cut has left in the log. It is called between transactions.
	TrimLog(ctx context.Context) error
	// Preview returns the transactions that Cut would make. It only reads, and works even if
	// the tables no longer fit s.
	Preview(s *schema.NodeSchema) ([]Tx, error)
	// TrimMarks drops the marks that a committed Cut has used.
	TrimMarks() error
	// MarksFile returns the path of the file that holds the marks.
	MarksFile() string
}

// LogEnd is the last row of the log at some moment.
type LogEnd struct {
	// Tx is the number of the last transaction that had been cut.
	Tx txfile.TxNumber
	// Row is 0 if the log was empty.
	Row int64
	// Tag tells the row from a later one with the same number.
	Tag int64
}

// Txs keeps the node's transactions, from their Cut until they are no longer needed.
type Txs interface {
	// Txs returns, in order, the kept transactions whose numbers are above after.
	Txs(after txfile.TxNumber) ([]Tx, error)
	// Tx returns the transaction with a number, if it is kept.
	Tx(number txfile.TxNumber) (tx Tx, kept bool, err error)
	// TxsFit reports whether the transactions above after take at most size bytes.
	TxsFit(after txfile.TxNumber, size int64) (bool, error)
	// LastTx returns the number of the last transaction ever made.
	LastTx() (txfile.TxNumber, error)
	// Changes streams the changes of tx, under the ids that they were written with. each may write
	// to the database. If tx is not whole, each gets nothing and the error wraps ErrLogDamaged.
	Changes(tx Tx, reverse bool, each func(txfile.Change) error) error
	// IntactChanges is Changes, in order, but a transaction that is not whole is no error.
	IntactChanges(tx Tx, each func(txfile.Change) error) error
	// Append makes a transaction in state TxReport of the changes that write adds, if it adds any.
	Append(s *schema.NodeSchema, base txfile.Cycle, write func(add func(txfile.Change) error) error) error
	// AppendOne makes a transaction of one change, which is not in the tables, and returns its number.
	AppendOne(s *schema.NodeSchema, base txfile.Cycle, c txfile.Change) (txfile.TxNumber, error)
	// SetTxState records how a transaction now stands in the tables.
	SetTxState(tx txfile.TxNumber, s TxState) error
	// RewriteTx replaces the changes of a transaction that is in no file, and has been taken back.
	RewriteTx(tx txfile.TxNumber, changes []txfile.Change) error
	// JoinTx records that a later transaction has taken in the changes of tx, which is in no file.
	// tx keeps its number and digest, and from then on holds only the report.
	JoinTx(tx, into txfile.TxNumber, report txfile.Change) error
	// ForgetTxs drops the transactions up to a number.
	ForgetTxs(through txfile.TxNumber) error
}

// Tx is a transaction that the node keeps.
type Tx struct {
	Number txfile.TxNumber
	txfile.Tx
	// Changes counts its changes.
	Changes int
	// Schema is the version under which it was written.
	Schema uint32
	State  TxState
	// Damaged is set if it is known to have lost changes.
	Damaged bool
}

// TxState says how a transaction stands in the node's tables. The values are stored.
type TxState uint8

const (
	// TxLive is in the tables as the application wrote it, so its own changes take it back.
	TxLive TxState = iota
	// TxRedone was done again after a download, so the undo record takes it back.
	TxRedone
	// TxOut is not in the tables.
	TxOut
	// TxReport is Satchel's own, and has no effect on the tables.
	TxReport
	// TxUnlogged was at least partly found in the tables. Changes whose old values are unknown
	// cannot be taken back.
	TxUnlogged
)

// UndoRecord says what the last redo did, so that the next post-comms can take it back.
type UndoRecord interface {
	// PushUndo records what redoing a transaction's change with that number did. Changes must come in order.
	PushUndo(tx txfile.TxNumber, number int, c txfile.Change) error
	// EachUndo streams the record, oldest first.
	EachUndo(each func(txfile.Change) error) error
	// PopUndo streams the record, newest first, and empties it. each may write, but not PushUndo.
	PopUndo(each func(tx txfile.TxNumber, number int, c txfile.Change) error) error
}

// ChangeSpool holds changes outside memory, in the form that the database keeps, to be read in any order.
type ChangeSpool interface {
	Put(c txfile.Change) (Extent, error)
	Get(at Extent) (txfile.Change, error)
	Close()
}

// Extent is where a change lies in a ChangeSpool.
type Extent struct{ Offset, Length int64 }
