package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/txfile"
)

// news is what has happened to the row with some key since a transaction's base.
type news struct {
	// ended is set if someone else deleted the row that the node knew, or moved it. A
	// row that has the key now is another. mayHaveEnded is set where history cannot say.
	ended, mayHaveEnded bool
	// moved is set if the row that the node knew ended by getting another key.
	// followed is set if work that the transaction was written on top of gave it one.
	moved, followed bool
	// made and deleted are set if work that the transaction was written on top of did that.
	made, deleted bool
	// inserted is set if someone else made the row, and so the node can have made only its like.
	inserted bool
	// mayBeNew is set if the row may have reached the node only since.
	mayBeNew bool
	// changed has the columns that others changed.
	changed engine.Columns
	// edits has who changed which columns, the node too, oldest first.
	edits []history.Edit
	// own has the columns that the node's earlier work changed, itself or by triggers, since any reload.
	own engine.Columns
	// unsure has the columns that its own work changed, which it may not have seen.
	unsure engine.Columns
	// purged has the columns that may have changed in history that is out of reach.
	purged engine.Mask
	// reloaded is set if someone else deleted the row and put it back. unlogged is set
	// if the whole table was sent anew, so that only values can show what changed.
	reloaded, unlogged bool
}

// visibility is whether a transaction was written on top of an edit.
type visibility int

const (
	unseen visibility = iota
	seen
	// unsure is for the node's own work where that is not known.
	unsure
	// seenInPart is for work that it built on, but whose values the hub chose.
	seenInPart
)

// add takes the next edit.
func (n *news) add(e history.Edit, s visibility) {
	changed := e.Changed
	if e.Kind == history.Inserted {
		changed = engine.AllColumns
	}
	switch {
	case e.Kind == history.Arrived:
		n.mayBeNew = true
	case e.Ends():
		n.moved = n.moved || s == unseen && !n.ended && e.Kind == history.Moved
		n.followed = s != unseen && e.Kind == history.Moved
		n.ended = n.ended || s == unseen
		n.mayHaveEnded = n.mayHaveEnded || s == unsure
		n.deleted = n.deleted || s != unseen
	case e.Kind == history.Unclear:
		n.mayHaveEnded = n.mayHaveEnded || s == unseen
		n.unsure = engine.AllColumns
	case s == unseen && e.Kind == history.Inserted:
		n.ended, n.inserted = n.ended || n.deleted, true
	case s == unseen && e.Kind == history.Reloaded:
		n.reloaded, n.own = true, engine.Columns{}
		n.changed = n.changed.Union(changed)
	case s == unseen:
		n.changed = n.changed.Union(changed)
	case s == unsure:
		n.unsure = n.unsure.Union(changed)
	default:
		if e.Kind == history.Inserted {
			*n = news{made: true}
		}
		// What others did to a row before the node moved it is recorded under its old key.
		if e.Kind == history.Inserted && history.HasFlag(e.Writer.Stamp, history.Unaware) {
			n.purged = engine.Every
		}
		n.own = n.own.Union(changed)
		if s == seenInPart {
			n.unsure = n.unsure.Union(changed)
		}
		// What an operator let the node overwrite is settled, for as long as the node's value stands.
		if history.HasFlag(e.Writer.Stamp, history.Retried) {
			left := n.changed.Without(changed)
			n.changed, n.unsure = left, n.unsure.Union(n.changed.Without(left))
		}
	}
	if changed.Mask != 0 {
		n.edits = append(n.edits, history.Edit{Writer: e.Writer, Changed: changed})
	}
}

// any reports whether the row may hold anything that the transaction has not seen.
func (n news) any() bool { return n.anyIn(engine.Every) }

// anyIn is any for some of the columns.
func (n news) anyIn(columns engine.Mask) bool {
	return n.ended || n.mayHaveEnded || n.mayBeNew || n.inserted || n.unlogged || (n.changed.Mask|n.unsure.Mask|n.purged)&columns != 0
}

// explains reports whether the node's own earlier work accounts for a column that is
// not as the node left it, as when a trigger of the hub's has tidied it.
func (n news) explains(id txfile.ColumnID) bool {
	return n.own.Has(id) && !n.unsure.Has(id) && !n.inserted && !n.unlogged && n.purged&engine.Bit(id) == 0
}

// visibilityOf says whether a transaction was written on top of what a writer did.
func (a *attempt) visibilityOf(tx *Transaction, by engine.Writer) visibility {
	switch {
	case by.Node != a.node.ID:
		return unseen
	case by.Stamp == 0:
		return unsure
	}
	first, last := history.Transactions(by.Stamp)
	itself := history.IsOfIncarnation(by.Stamp, tx.writer.Incarnation) && first == tx.writer.Tx && last == first
	// The parts of a transaction share its number. One that was retried apart is other work.
	const apart = history.Retried | history.Corrected
	itself = itself && (tx.writer.Part == 0 || by.Stamp&apart == a.stamp&apart)
	s := seen
	if !itself {
		s = a.work.visibilityOfEarlier(tx.writer, by.Stamp)
	}
	switch {
	case s == seen && history.HasFlag(by.Stamp, history.Requested):
		return unsure // a node does not know what its request will do
	case s == seen && history.HasFlag(by.Stamp, history.Corrected) && !itself:
		return seenInPart
	}
	return s
}

// visibilityOfEarlier is visibilityOf for other transactions of the same node.
func (w *nodeWork) visibilityOfEarlier(writer depend.Writer, stamp engine.Stamp) visibility {
	first, last := history.Transactions(stamp)
	mark := depend.Mark{Incarnation: writer.Incarnation, Tx: first}
	if !history.IsOfIncarnation(stamp, writer.Incarnation) {
		at := slices.IndexFunc(w.incarnations, func(i *ledger.Incarnation) bool { return history.IsOfIncarnation(stamp, uint64(i.ID)) })
		if at < 0 || first >= writer.Tx {
			return unseen
		}
		mark.Incarnation = uint64(w.incarnations[at].ID)
	}
	if history.HasFlag(stamp, history.Retried) {
		until, known := w.verdicts[mark]
		if !known {
			return unseen // the node had taken it back before any base in hand
		}
		mark.Until = until
	}
	// The transactions that were applied together may have had different fates at the node.
	parted, known := writer.Parted[mark.Incarnation]
	mixed := known && first < parted && parted <= last ||
		first < last && slices.ContainsFunc(writer.Out, func(out uint64) bool { return first <= out && out <= last })
	switch {
	case mixed:
		return unsure
	case !writer.Saw(mark):
		return unseen
	case w.lostVerdicts(writer):
		return unsure
	}
	return seen
}

// lostVerdicts reports whether a transaction may have been written after verdicts that
// a restore of the hub took away, and so without work that has since been applied.
func (w *nodeWork) lostVerdicts(writer depend.Writer) bool {
	return slices.ContainsFunc(w.incarnations, func(i *ledger.Incarnation) bool {
		return uint64(i.ID) == writer.Incarnation && i.LostBefore != 0 && writer.Base <= i.LostTo
	})
}

// stampOf returns the stamp of transactions that are applied together.
func stampOf(txs []*Transaction) engine.Stamp {
	first := txs[0]
	stamp := history.NewStamp(first.writer.Incarnation, first.writer.Tx, len(txs))
	if first.retried {
		stamp |= history.Retried
	}
	if first.patch != nil && len(first.patch.Correction.Set) > 0 {
		stamp |= history.Corrected
	}
	return stamp
}

// isOwnEdit reports whether an edit is this attempt's.
func (a *attempt) isOwnEdit(e history.Edit) bool {
	return e.Writer.Node == a.node.ID && history.SameWork(e.Writer.Stamp, a.stamp)
}

// withFlags does some writes, which the log records with further flags.
func (a *attempt) withFlags(flags engine.Stamp, write func() error) error {
	if err := a.attribute(flags); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return a.attribute(0)
}

// attribute has the log put the writes that follow down to this attempt, with further flags.
func (a *attempt) attribute(flags engine.Stamp) error {
	return a.ledger.Tx.Attribute(engine.Writer{Node: a.node.ID, Stamp: a.stamp | flags})
}
