package distribute

import (
	"crypto/sha256"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// patchingSink is a routing.Sink that sends the large values of an update as patches against the values that
// were last sent. It needs only their signatures for that. It takes values in the nodes' forms.
type patchingSink struct {
	routing.Sink
	ledger ledger.Ledger
	plan   *plan.Plan
	state  *ledger.State
	copier *copier
	// outdated has the tables whose stored signatures go, because nodes may have other values under a new plan.
	outdated []txfile.TableID
	// edits has the changes to the stored signatures until the snapshot may write. The key of each is a
	// ledger.Cell's Row, and its new values are signatures, or NULL for none.
	edits *spool.Changes
	// readsPatches caches whether all the nodes of an audience can read a patch.
	readsPatches map[*access.Audience]bool
}

func (d *Distribution) newPatchingSink(next routing.Sink) *patchingSink {
	s := &patchingSink{
		Sink: next, ledger: d.ledger, plan: d.plan, state: d.state, copier: d.copier,
		edits: spool.NewChanges(), readsPatches: map[*access.Audience]bool{},
	}
	for id := range d.state.Signed {
		if d.plan.Fresh {
			s.outdated = append(s.outdated, id)
			delete(d.state.Signed, id)
		}
	}
	return s
}

func (s *patchingSink) close() { s.edits.Close() }

// Send implements routing.Sink.
func (s *patchingSink) Send(to *access.Audience, c txfile.Change) error {
	if s.state.Signed[c.Table] == nil && !slices.ContainsFunc(c.New, delta.IsLarge) {
		return s.Sink.Send(to, c)
	}
	row := s.plan.Node.Table(c.Table).Row(c.Key)
	patched, err := s.patch(to, row, c)
	if err != nil {
		return err
	}
	if err := s.sign(row, c); err != nil {
		return err
	}
	if err := s.copier.add(c); err != nil {
		return err
	}
	return s.Sink.Send(to, patched)
}

// patch returns a change with as many patches as it can have.
func (s *patchingSink) patch(to *access.Audience, row schema.Row, c txfile.Change) (txfile.Change, error) {
	if c.Op != txfile.Update || s.plan.Fresh || !slices.ContainsFunc(c.New, delta.IsLarge) {
		return c, nil
	}
	able, err := s.allReadPatches(to)
	if err != nil || !able {
		return c, err
	}
	bases := make([]delta.Signature, len(c.Columns))
	for i, id := range c.Columns {
		if !delta.IsLarge(c.New[i]) {
			continue
		}
		bases[i], err = s.ledger.Signatures().Of(ledger.Cell{Table: c.Table, Column: id, Row: digestOfRow(row)})
		if err != nil {
			return c, err
		}
	}
	return delta.PatchDownload(c, bases), nil
}

// allReadPatches reports whether no node of an audience has format 1.
func (s *patchingSink) allReadPatches(to *access.Audience) (bool, error) {
	if able, known := s.readsPatches[to]; known {
		return able, nil
	}
	read := s.ledger.Incarnations().All
	if !to.Except {
		read = func() ([]*ledger.Incarnation, error) { return s.ledger.Incarnations().OfNodes(to.Nodes...) }
	}
	incarnations, err := read()
	if err != nil {
		return false, err
	}
	isOld := func(i *ledger.Incarnation) bool { return i.Format < 2 && !i.Detached() && to.Has(i.Node) }
	s.readsPatches[to] = !slices.ContainsFunc(incarnations, isOld)
	return s.readsPatches[to], nil
}

// sign notes the signatures of a change's large values, and the end of those that the change outdates.
func (s *patchingSink) sign(row schema.Row, c txfile.Change) error {
	signed := s.state.Signed[c.Table]
	edit := txfile.Change{Op: txfile.Update, Table: c.Table}
	if c.Op == txfile.Delete {
		edit.Columns = signed
		edit.New = make([]any, len(signed))
	}
	for i, id := range c.Columns {
		switch {
		case delta.IsLarge(c.New[i]):
			edit.Columns = append(edit.Columns, id)
			edit.New = append(edit.New, []byte(delta.Sign(c.New[i])))
			s.state.MarkSigned(c.Table, id)
		case slices.Contains(signed, id):
			edit.Columns = append(edit.Columns, id)
			edit.New = append(edit.New, nil)
		}
	}
	if len(edit.Columns) == 0 {
		return nil
	}
	edit.Key = []any{digestOfRow(row)}
	return s.edits.Write(edit)
}

func digestOfRow(row schema.Row) []byte {
	digest := sha256.Sum256(row.Key.Bytes())
	return digest[:16]
}

// save stores the signatures as of this cycle. It drops first, so that a row which has left some nodes and
// come to others keeps its signatures.
func (s *patchingSink) save() error {
	store := s.ledger.Signatures()
	for _, table := range s.outdated {
		if err := store.DropTable(table); err != nil {
			return err
		}
	}
	for block, err := range s.edits.Read {
		if err != nil {
			return err
		}
		if err := store.Drop(endedCells(block)); err != nil {
			return err
		}
	}
	return txfile.Each(s.edits.Read, func(edit txfile.Change) error {
		for i, v := range edit.New {
			if v == nil {
				continue
			}
			if err := store.Save(cellOf(edit, i), v.([]byte)); err != nil {
				return err
			}
		}
		return nil
	})
}

// endedCells returns the cells that some edits leave without a signature.
func endedCells(edits []txfile.Change) (cells []ledger.Cell) {
	for _, edit := range edits {
		for i, v := range edit.New {
			if v == nil {
				cells = append(cells, cellOf(edit, i))
			}
		}
	}
	return cells
}

func cellOf(edit txfile.Change, i int) ledger.Cell {
	return ledger.Cell{Table: edit.Table, Column: edit.Columns[i], Row: edit.Key[0].([]byte)}
}
