package apply

import (
	"reflect"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/value"
)

// When a chain of held transactions is released, each may find the edits of all those before it in one row's log.
// This file lets a transaction go on from the news that those edits made for the one before.

// minFolded is the fewest recent edits of a row whose news is kept.
const minFolded = 16

// foldedEdits is the news that a row's history and its first recent edits make. It holds for the transaction of
// writer, and for each later one that was written in the same state of its node.
type foldedEdits struct {
	work   *nodeWork
	writer depend.Writer
	edits  []history.Edit
	news   news
}

// addRecentEdits adds a row's recent edits to the news of its history.
func (a *attempt) addRecentEdits(n *news, tx *Transaction, t *table, key value.Key, recent []history.Edit) {
	if tx.retried && tx.writer.Part == 0 && len(recent) >= minFolded {
		folded := a.fold(*n, tx, t, key, recent)
		*n = folded.news
		recent = recent[len(folded.edits):]
	}
	for _, e := range recent {
		a.addEdit(n, tx, t, e)
	}
}

// fold returns the news of as many of a row's first recent edits as later transactions will see alike.
func (a *attempt) fold(ofHistory news, tx *Transaction, t *table, key value.Key, recent []history.Edit) *foldedEdits {
	folded := t.history.folded[key]
	if folded == nil || folded.work != a.work || !folded.holdsFor(tx.writer, recent) {
		folded = &foldedEdits{work: a.work, news: ofHistory}
		if t.history.folded == nil {
			t.history.folded = map[value.Key]*foldedEdits{}
		}
		t.history.folded[key] = folded
	}
	folded.writer = tx.writer
	for _, e := range recent[len(folded.edits):] {
		if !a.staysAsSeen(tx, e) {
			break
		}
		a.addEdit(&folded.news, tx, t, e)
		folded.edits = append(folded.edits, e)
	}
	return folded
}

// staysAsSeen reports whether a later transaction of the same base would see an edit just as this one does.
func (a *attempt) staysAsSeen(tx *Transaction, e history.Edit) bool {
	if e.Writer.Node != a.node.ID {
		return e.Writer != engine.Above // each transaction must note that it has met such an edit
	}
	_, last := history.Transactions(e.Writer.Stamp)
	return last < tx.writer.Tx && a.visibilityOf(tx, e.Writer) == seen
}

// holdsFor reports whether a transaction can go on from the news. A rollback may have taken edits out of the log.
func (f *foldedEdits) holdsFor(writer depend.Writer, recent []history.Edit) bool {
	if writer.Tx < f.writer.Tx || len(recent) < len(f.edits) {
		return false
	}
	for i := range f.edits {
		was, is := &f.edits[i], &recent[i]
		if was.Writer != is.Writer || was.Kind != is.Kind || was.Changed.Mask != is.Changed.Mask {
			return false
		}
	}
	writer.Tx = f.writer.Tx
	return reflect.DeepEqual(writer, f.writer)
}
