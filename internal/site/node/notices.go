package node

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// hear takes in the news of a cycle.
func (p *postComms) hear(control *protocol.Down) error {
	if control.Refresh {
		if err := p.notify(store.RejectsTable, p.db.DropAllRejects); err != nil {
			return err
		}
	}
	keys := rejects.NewRenumbering(rejects.NewShape(p.schema.Tables))
	var corrected []*protocol.Renumbered
	for _, notice := range control.Notices {
		var err error
		switch {
		case notice.Reject != nil:
			err = p.hearReject(notice.Reject, control.Refresh)
		case notice.Renumbered != nil && p.hasSeveralKeyColumns(notice.Renumbered.Table):
			corrected = append(corrected, notice.Renumbered)
		case notice.Renumbered != nil:
			err = p.hearNewKey(notice.Renumbered, keys)
		case notice.Result != nil:
			err = p.notify(store.RequestsTable, func() error { return p.db.SetRequestResult(notice.Result) })
		case notice.Call != nil:
			err = p.db.AddCall(notice.Call)
		}
		if err != nil {
			return err
		}
	}
	if keys.Len() > 0 {
		if err := p.own.renumber(keys); err != nil {
			return err
		}
	}
	for _, r := range corrected { // they start from the renumbered keys
		if err := p.hearCorrectedKey(r); err != nil {
			return err
		}
	}
	return nil
}

func (p *postComms) hasSeveralKeyColumns(id txfile.TableID) bool {
	t := p.schema.Table(id)
	return t != nil && len(t.Key) > 1
}

// notify runs a write to a table that the application reads, and may have put triggers on.
func (p *postComms) notify(table string, write func() error) error {
	const satchels = 0 // the id of no sent table
	p.tables.wrote[table] = true
	err := p.tables.fence.Notify(table, p.lessons.quiet[satchels], write)
	return p.tables.unlessEnded(satchels, err)
}

func (p *postComms) hearReject(r *protocol.Reject, repeated bool) error {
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
	if r.AtNode && newlyDiscarded && p.state.Refused != nil {
		p.state.Forsaken += max(p.state.Refused.Rows, 1)
		if err := p.clearAside(); err != nil {
			return err
		}
	}
	if err := p.db.SetRejectPart(r.ID, r.Part); err != nil {
		return err
	}
	return p.notify(store.RejectsTable, func() error { return p.db.PutReject(r) })
}

// hearNewKey records a new key, and adds it to keys if it is news.
func (p *postComms) hearNewKey(r *protocol.Renumbered, keys *rejects.Renumbering) error {
	t := p.schema.Table(r.Table)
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
	err = p.notify(store.RenumberedTable, func() (err error) {
		added, err = p.db.AddNewKey(t.Name, newKey)
		return err
	})
	if added {
		keys.Add(rejects.NewKey{Mark: rejects.Mark{Tx: r.Tx, Until: r.Until}, Table: t.ID, Old: old, New: key})
	}
	return err
}

// hearCorrectedKey takes in a new key of several columns. It holds for one transaction
// only, so just what the node had attached to the row follows it.
func (p *postComms) hearCorrectedKey(r *protocol.Renumbered) error {
	t := p.schema.Table(r.Table)
	old, err := protocol.DecodeKey(r.Old)
	if err != nil {
		return err
	}
	key, err := protocol.DecodeKey(r.New)
	if err != nil || len(old) != len(t.Key) || len(key) != len(t.Key) {
		return err
	}
	return p.own.correctKey(r.Tx, t.Row(p.keyInForms(t.ID, old)), p.keyInForms(t.ID, key))
}
