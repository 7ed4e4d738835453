package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// A survivor is a row as a node or an old hub had it, where that differs from a restored hub's row.
// This file stores survivors. review.go makes their rejects, and survivors_apply.go applies those.

// isSurvivor reports whether a writer is that of a survivor's reject. Such a reject is no work of any node's
// database, so its writer has no incarnation.
func isSurvivor(w depend.Writer) bool { return w.Incarnation == 0 }

// bySurvivor reports whether the retry of a survivor's reject has made an edit, directly or by a trigger.
func bySurvivor(e history.Edit) bool {
	first, _ := history.Transactions(e.Writer.Stamp)
	return history.HasFlag(e.Writer.Stamp, history.Retried) && first == 0
}

// isOthersWork reports whether an edit is a write that the return of survivors has not caused.
func isOthersWork(e history.Edit) bool { return e.Kind != history.Arrived && !bySurvivor(e) }

func isInsertEdit(e history.Edit) bool { return e.Kind == history.Inserted }

// takeSurvivors stores the rows that a node had from a past epoch, and that its refresh after a restore has replaced.
func (in *intake) takeSurvivors(tx *Transaction, past protocol.Epoch) error {
	expected := in.incarnation.TakeSurvivors()
	// A branch cannot tell the rows that it has lost from those that the hub above has changed since.
	if !expected || in.work.branch() != nil {
		return nil
	}
	survivor := ledger.Survivor{
		Node:    in.work.node.Name,
		Seen:    min(in.incarnation.Recovery.Cycle, tx.Base, ledger.MaxSeen-1),
		Past:    in.session.State.AuthenticEpoch(past),
		Parting: in.partingOfSurvivors(),
	}
	lost := in.lostSchemaOf(tx)
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		survivor.Change = in.catalog.onlySentColumns(c)
		return in.session.offerSurvivor(survivor, lost)
	})
	if err != nil {
		return err
	}
	return in.ledger.Survivors().RequireReview()
}

// partingOfSurvivors returns where the past of the upload's survivors left the hub's history. The survivors of an
// earlier restore come again after a later restore, and are then older than the later restore's backup.
func (in *intake) partingOfSurvivors() ledger.Parting {
	latest, foundIn := in.incarnation.Recovery.Parting, in.upload.Up.Epoch
	at := slices.IndexFunc(in.session.State.Partings, func(b ledger.Parting) bool { return b.Epoch == foundIn })
	if at < 0 || !latest.Epoch.After(foundIn) {
		return latest
	}
	return in.session.State.Partings[at]
}

// onlySentColumns returns a change without the hub's columns that nodes lack, and so cannot know.
func (cat *catalog) onlySentColumns(c txfile.Change) txfile.Change {
	t := cat.tables[c.Table]
	if t == nil || !wellFormed(c) {
		return c
	}
	sent := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		if t.field(id) == nil && !isColumnPlaceholder(id) {
			continue
		}
		sent.Columns = append(sent.Columns, id)
		if c.Op != txfile.Insert {
			sent.Old = append(sent.Old, c.Old[i])
		}
		if c.Op != txfile.Delete {
			sent.New = append(sent.New, c.New[i])
		}
	}
	return sent
}

// offerSurvivor stores a survivor whose change is translated already, unless its past has given a better copy.
func (s *Session) offerSurvivor(survivor ledger.Survivor, lost lostSchema) error {
	c := survivor.Change
	if !wellFormed(c) {
		return nil
	}
	names, _, err := lost.missingNames(singleChange(c))
	if err != nil {
		return err
	}
	survivor.Names = names
	switch t := s.catalog.tables[c.Table]; {
	case t != nil && t.Query == nil && len(c.Key) == len(t.Key):
		survivor.Table, survivor.Row = t.nodeName, t.Row(c.Key).Key.Bytes()
	case t == nil && names != nil:
		survivor.Table, survivor.Row = clipText(names.Tables[0].Name), survivor.Key()
	default:
		return nil // The hub computes that table, or has dropped it since.
	}
	return s.ledger.Survivors().Offer(&survivor, s.State)
}
