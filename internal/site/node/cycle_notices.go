package node

import (
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// applyNotices stores the rejects, new keys, results and calls that a cycle brings.
func (p *postComms) applyNotices(control *protocol.Down) error {
	if control.Refresh {
		if err := p.dropRejects(control.Notices); err != nil {
			return err
		}
	}
	notices, err := p.passDown(control.Notices)
	if err != nil {
		return err
	}
	var added []store.NewKey
	var corrected []*protocol.Renumbered
	for _, notice := range notices {
		switch {
		case notice.Reject != nil:
			err = p.applyReject(notice.Reject, notice.For, control.Refresh)
		case notice.Renumbered != nil && p.hasSeveralKeyColumns(notice.Renumbered.Table):
			corrected = append(corrected, notice.Renumbered)
		case notice.Renumbered != nil:
			err = p.applyNewKey(notice.Renumbered, &added)
		case notice.Result != nil:
			err = p.writer.notify(store.RequestsTable, func() error { return p.db.SetRequestResult(notice.Result) })
		case notice.Call != nil:
			err = p.db.AddCall(notice.Call)
		}
		if err != nil {
			return err
		}
	}
	if err := p.saved.renumber(added); err != nil {
		return err
	}
	for _, r := range corrected { // corrections start from the renumbered keys
		if err := p.applyCorrectedKey(r); err != nil {
			return err
		}
	}
	return nil
}

func (p *postComms) hasSeveralKeyColumns(id txfile.TableID) bool {
	t := p.node.schema.Table(id)
	return t != nil && len(t.Key) > 1
}

// applyReject stores a reject. repeated is set in a refresh, which sends the rejects that the node knows again.
func (p *postComms) applyReject(r *protocol.Reject, origin *txfile.Origin, repeated bool) error {
	if r.Gone {
		return p.writer.notify(store.RejectsTable, func() error { return p.db.DropReject(r.ID) })
	}
	before, known, err := p.db.RejectState(r.ID)
	if err != nil {
		return err
	}
	state := rejects.State(r.State)
	if !known && !state.Closed() && !repeated {
		p.applied.Rejects++
	}
	// An operator has decided that the node does without what it set aside.
	newlyDiscarded := state == rejects.Discarded && before != state && !repeated
	if r.AtNode && newlyDiscarded && p.node.state.Refused != nil {
		p.node.state.Discarded += max(p.node.state.Refused.Rows, 1)
		if err := p.clearAside(); err != nil {
			return err
		}
	}
	if err := p.db.SetRejectPart(r.ID, r.Part); err != nil {
		return err
	}
	if err := p.noteRejectSource(r, origin); err != nil {
		return err
	}
	if err := p.endProvisional(r); err != nil {
		return err
	}
	return p.writer.notify(store.RejectsTable, func() error { return p.db.PutReject(r) })
}

// applyNewKey records a new key, and adds it to keys unless the node had it already.
func (p *postComms) applyNewKey(r *protocol.Renumbered, keys *[]store.NewKey) error {
	t := p.node.schema.Table(r.Table)
	if t == nil {
		return nil
	}
	old, err := value.FromJSON(r.Old)
	if err != nil {
		return err
	}
	key, err := value.FromJSON(r.New)
	if err != nil {
		return err
	}
	newKey := store.NewKey{Table: t.ID, Old: old, New: key, Tx: r.Tx, Until: r.Until, ByTrigger: r.ByTrigger}
	added := false
	err = p.writer.notify(store.RenumberedTable, func() (err error) {
		added, err = p.db.AddNewKey(t.Name, newKey)
		return err
	})
	if err != nil {
		return err
	}
	if added {
		*keys = append(*keys, newKey)
	}
	return nil
}

func addNewKey(keys *renumber.Map, key store.NewKey) {
	mark := depend.Mark{Tx: key.Tx, Until: key.Until}
	keys.Add(renumber.NewKey{Mark: mark, Table: key.Table, Old: key.Old, New: key.New})
}

// applyCorrectedKey follows a new key of several columns. Such a key holds for one transaction
// only, so just what the node had attached to the row follows it.
func (p *postComms) applyCorrectedKey(r *protocol.Renumbered) error {
	s := p.node.schema
	t := s.Table(r.Table)
	old, err := protocol.DecodeKey(r.Old)
	if err != nil {
		return err
	}
	key, err := protocol.DecodeKey(r.New)
	if err != nil {
		return err
	}
	if len(old) != len(t.Key) || len(key) != len(t.Key) {
		return nil
	}
	return p.saved.correctKey(r.Tx, t.Row(keyInForms(s, t.ID, old)), keyInForms(s, t.ID, key))
}

// stateOfChange returns the state of the reject that holds a transaction's change, or "" if none does.
// The hub may have split the transaction, and then each part that was not applied is a reject of its own.
func stateOfChange(spans []store.RejectedSpan, number int) rejects.State {
	for _, span := range spans {
		if span.Has(number) {
			return span.State
		}
	}
	return ""
}
