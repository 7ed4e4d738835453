package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/txfile"
)

// A survivor is a row as a node or an old hub had it, where that differs from a restored
// hub's. This file takes survivors in. review.go makes their rejects, and survivors_apply.go applies them.

// A survivor's reject is no work of any node's database, so its Writer has no incarnation.
func isSurvivor(w depend.Writer) bool { return w.Incarnation == 0 }

// bySurvivor reports whether an edit is the retry of such a reject.
func bySurvivor(e history.Edit) bool {
	first, _ := history.Transactions(e.Writer.Stamp)
	return history.HasFlag(e.Writer.Stamp, history.Retried) && first == 0
}

// takeSurvivors keeps the rows that a node had, and that its refresh after a restore has replaced.
func (in *intake) takeSurvivors(tx *Transaction) error {
	i := in.incarnation
	if !i.TakeSurvivors() {
		return nil
	}
	from := ledger.Survivor{Node: in.work.node.Name, Seen: min(i.Recovery.Cycle, tx.Base, ledger.MaxSeen-1), Branch: in.branchOfSurvivors()}
	from.Found = in.upload.Up.Epoch
	names := in.lostSchemaOf(tx)
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		survivor := from
		survivor.Change = in.catalog.onlySentColumns(c)
		return in.session.offerSurvivor(survivor, names)
	})
	if err != nil {
		return err
	}
	return in.ledger.Survivors().RequireReview()
}

// branchOfSurvivors returns where the past of the upload's survivors left the hub's history. Those of an
// earlier restore, which come again after a later one, are older than the backup of the later.
func (in *intake) branchOfSurvivors() ledger.Branch {
	present, found := in.incarnation.Recovery.Branch, in.upload.Up.Epoch
	at := slices.IndexFunc(in.session.State.Branches, func(b ledger.Branch) bool { return b.Epoch == found })
	if at < 0 || !present.Epoch.After(found) {
		return present
	}
	return in.session.State.Branches[at]
}

// onlySentColumns returns a change without the hub's columns that nodes lack, of which they cannot speak.
func (cat *catalog) onlySentColumns(c txfile.Change) txfile.Change {
	t := cat.tables[c.Table]
	if t == nil || !wellFormed(c) {
		return c
	}
	sent := txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key}
	for i, id := range c.Columns {
		if t.field(id) == nil && id&columnPlaceholder == 0 {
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

// offerSurvivor stores a survivor whose change is translated already.
func (s *Session) offerSurvivor(survivor ledger.Survivor, f lostSchema) (err error) {
	c := survivor.Change
	if !wellFormed(c) {
		return nil
	}
	survivor.Names, _, err = f.missing((&Transaction{Memory: []txfile.Change{c}}).changes)
	switch t := s.catalog.tables[c.Table]; {
	case err != nil:
		return err
	case t != nil && t.Query == nil && len(c.Key) == len(t.Key):
		survivor.Table = t.nodeName
	case t == nil && survivor.Names != nil:
		survivor.Table = clip(survivor.Names.Tables[0].Name)
	default:
		return nil // the hub works that table out, or has dropped it since
	}
	return s.ledger.Survivors().Offer(&survivor, s.State)
}
