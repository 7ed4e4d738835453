package node

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// hear takes in the news of a cycle.
func (p *postComms) hear(control *protocol.Down) error {
	if control.Refresh {
		if _, err := p.notify("satchel_rejects", "DELETE FROM satchel_rejects"); err != nil {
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
			r := notice.Result
			_, err = p.notify("satchel_requests", "UPDATE satchel_requests SET state = ?, result = ? WHERE id = ?",
				r.State, r.Result, r.ID)
		case notice.Call != nil:
			err = p.keepCall(notice.Call)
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

// notify writes to a table that the application reads, and may have put triggers on. It
// returns how many rows it changed.
func (p *postComms) notify(table, sql string, args ...any) (changed int64, err error) {
	const satchels = 0 // the id of no sent table
	p.tables.wrote[table] = true
	err = p.tables.fence.Notify(table, p.lessons.quiet[satchels], func() (err error) {
		changed, err = p.conn.Exec(sql, args...)
		return err
	})
	return changed, p.tables.unlessEnded(satchels, err)
}

func (p *postComms) hearReject(r *protocol.Reject, repeated bool) error {
	known, err := p.conn.Row("SELECT state FROM satchel_rejects WHERE id = ?", r.ID)
	if err != nil {
		return err
	}
	state := rejects.State(r.State)
	if known == nil && !state.Closed() && !repeated {
		p.applied.Rejects++
	}
	// An operator has decided that the node does without what it set aside.
	if r.AtNode && state == rejects.Discarded && p.state.Refused != nil && (known == nil || known[0] != r.State) && !repeated {
		p.state.Forsaken += max(p.state.Refused.Rows, 1)
		if err := p.clearAside(); err != nil {
			return err
		}
	}
	if err := p.hearPart(r); err != nil {
		return err
	}
	_, err = p.notify("satchel_rejects",
		`INSERT INTO satchel_rejects (id, state, kind, label, message, changes, tx, until)
		VALUES (?, ?, ?, nullif(?, ''), ?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, kind = excluded.kind, label = excluded.label, message = excluded.message,
		changes = excluded.changes, tx = excluded.tx, until = excluded.until`,
		r.ID, r.State, r.Kind, r.Label, r.Message, r.Changes, r.Tx, r.Until)
	return err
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
	added, err := p.notify("satchel_renumbered",
		`INSERT OR IGNORE INTO satchel_renumbered (name, old_id, new_id, tbl, tx, until, by_trigger)
		VALUES (?, ?, ?, ?, ?, ?, ?)`,
		t.Name, old, key, t.ID, r.Tx, r.Until, r.ByTrigger)
	if added > 0 {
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
