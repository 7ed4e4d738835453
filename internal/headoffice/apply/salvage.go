package apply

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// OldHub stands for a node in the rejects of rows that Salvage finds. No node can have that name.
const OldHub = "(old hub)"

// Old is a hub of an earlier epoch, at one moment.
type Old struct {
	Ledger ledger.Ledger
	Types  engine.Types
	State  *ledger.State
	Plan   *plan.Plan
}

// salvage is the reading of an old hub.
type salvage struct {
	session *Session
	ledger  *ledger.Ledger
	old     Old
	// shared is the last cycle that both hubs have.
	shared uint64
}

// Salvage makes survivors of the rows that an old hub has changed since the two parted, and
// copies the rejects and requests that only it has. Review follows. The caller holds the hub's lock alone.
func (s *Session) Salvage(old Old) error {
	if err := s.begin(engine.ReadWrite); err != nil {
		return err
	}
	v := &salvage{session: s, ledger: s.ledger, old: old}
	if err := v.findShared(); err != nil {
		return err
	}
	for _, t := range old.Plan.Tables {
		if t.Query != nil {
			continue
		}
		if err := v.salvageTable(t); err != nil {
			return err
		}
	}
	if err := v.copyRejects(); err != nil {
		return err
	}
	if err := s.ledger.Requests().Salvage(old.Ledger, s.State.BranchFrom(old.State.Epoch())); err != nil {
		return err
	}
	return s.ledger.Survivors().RequireReview()
}

func (v *salvage) findShared() error {
	last := min(v.old.State.Cycle, v.session.State.BranchFrom(v.old.State.Epoch()).MaybeShared)
	for v.shared = last; v.shared > max(v.session.State.Horizon, v.old.State.Horizon); v.shared-- {
		ours, err := v.ledger.Cycles().ByNumber(v.shared)
		if err != nil {
			return err
		}
		theirs, err := v.old.Ledger.Cycles().ByNumber(v.shared)
		if err != nil || ours != nil && theirs != nil && ours.Position == theirs.Position {
			return err
		}
	}
	// Where history is purged, the first cycle of the new epoch may have been its own.
	v.shared = min(v.shared, max(last, 1)-1)
	return nil
}

func (v *salvage) sharedIDs() protocol.SharedIDs {
	return v.session.State.SharedAt(v.session.State.BranchFrom(v.old.State.Epoch()))
}

// edited returns the old hub's edits of a table since the hubs parted, and whether other rows may have changed too.
func (v *salvage) edited(t *plan.Table) (edits map[value.Key][]history.Edit, all bool, err error) {
	edits, err = routing.New(v.old.Plan, v.old.Types, v.old.Ledger.Tx, v.old.Ledger).Undistributed(t, nil)
	if err != nil {
		return nil, false, err
	}
	if edits == nil {
		edits = map[value.Key][]history.Edit{}
	}
	err = v.old.Ledger.History().Edits(t.ID, false, v.shared, v.old.State.Cycle, func(key value.Key, e history.Edit) {
		if e.Kind != history.Arrived {
			edits[key] = append(edits[key], e)
		}
	})
	if err != nil {
		return nil, false, err
	}
	lapsed, err := v.old.Ledger.Tx.Lapsed(engine.Capture{Tables: []engine.Captured{t.CapturedWithSums()}})
	all = len(lapsed) > 0 || t.Reload || v.old.State.Reloaded[t.ID] > v.shared || v.old.State.Horizon > v.shared
	return edits, all, err
}

func (v *salvage) salvageTable(t *plan.Table) error {
	edits, all, err := v.edited(t)
	if err != nil {
		return err
	}
	names := protocol.TableNamesOf(t.Table)
	names.Name = t.Label
	f := lostSchema{v.session.Plan, &protocol.Names{AtHub: true, Tables: []protocol.TableNames{names}, Shared: v.sharedIDs()}}
	ours := f.matchingTable(names)
	// A table or a column that was added since has values that no log has.
	all = all || ours == nil || slices.ContainsFunc(t.Columns, func(c schema.Column) bool {
		at := ours.Column(c.Name)
		return at < 0 || ours.Columns[at].ID != c.ID
	})
	if len(edits) == 0 && !all {
		return nil
	}
	if _, err := v.session.openOrAddNode(OldHub); err != nil {
		return err
	}
	survivor := ledger.Survivor{Node: OldHub, Seen: ledger.MaxSeen, Branch: v.session.State.BranchFrom(v.old.State.Epoch())}
	survivor.Found = v.session.State.Epoch()
	survivor.Branch.Shared, survivor.Branch.Unconfirmed = max(survivor.Branch.Shared, v.shared), false

	present := map[value.Key]bool{}
	err = eachRow(v.old.Ledger.Tx, t.Table, func(c txfile.Change) error {
		id := t.Row(c.Key).Key
		present[id] = true
		if !all && edits[id] == nil {
			return nil
		}
		survivor.Change, survivor.Certain = f.translate(c), writtenAtHub(edits[id], c.Columns)
		return v.session.offerSurvivor(survivor, f)
	})
	if err != nil || ours == nil {
		return err
	}
	// Review tells the rows that the old hub deleted from those that this one has made.
	return eachRow(v.ledger.Tx, ours, func(c txfile.Change) error {
		if present[t.Row(c.Key).Key] {
			return nil
		}
		c.Op, c.Old, c.New = txfile.Delete, c.New, nil
		survivor.Change, survivor.Certain = c, nil
		return v.session.offerSurvivor(survivor, lostSchema{plan: v.session.Plan})
	})
}

// eachRow gives the rows of a table as inserts, with the columns that nodes lack too.
func eachRow(tx engine.Tx, t *schema.Table, each func(txfile.Change) error) error {
	selection := engine.Selection{Table: t, Columns: slices.Clone(t.Key)}
	var ids []txfile.ColumnID
	for at, c := range t.Columns {
		if !c.Generated && c.Unusable == "" && !slices.Contains(t.Key, at) {
			selection.Columns, ids = append(selection.Columns, at), append(ids, c.ID)
		}
	}
	return tx.Select(selection, func(row []any) error {
		return each(txfile.Change{Op: txfile.Insert, Table: t.ID, Key: row[:len(t.Key)], Columns: ids, New: row[len(t.Key):]})
	})
}

// writtenAtHub returns the places of the columns that a hub's own applications have updated.
func writtenAtHub(edits []history.Edit, columns []txfile.ColumnID) (places []int) {
	for at, id := range columns {
		if slices.ContainsFunc(edits, func(e history.Edit) bool { return e.Writer.Node == 0 && e.Changed.Has(id) }) {
			places = append(places, at)
		}
	}
	return places
}

// copyRejects copies the open and held rejects whose transactions this hub has not had.
func (v *salvage) copyRejects() error {
	unclosed, err := v.old.Ledger.Rejects().Select(rejects.Filter{})
	if err != nil {
		return err
	}
	byNode := map[string][]*ledger.Reject{}
	for _, r := range unclosed {
		if r.Site == rejects.AtHub && !isSurvivor(r.Writer) {
			byNode[r.Node] = append(byNode[r.Node], r)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byNode)) {
		if err := v.copyRejectsOf(name, byNode[name]); err != nil {
			return err
		}
	}
	return nil
}

func (v *salvage) copyRejectsOf(name string, theirs []*ledger.Reject) error {
	w, err := v.session.openOrAddNode(name)
	if err != nil {
		return err
	}
	if err := w.loadNewKeys(0); err != nil {
		return err
	}
	ours, err := v.ledger.Rejects().Select(rejects.Filter{Node: name, Closed: true})
	if err != nil {
		return err
	}
	known := map[[2]uint64]bool{}
	for _, r := range ours {
		known[[2]uint64{r.Writer.Incarnation >> txfile.HolderShift, r.Writer.Tx}] = true
	}
	names := protocol.NamesOf(v.old.Plan.Node)
	names.Shared = v.sharedIDs()
	f := lostSchema{v.session.Plan, &names}
	for _, r := range theirs {
		had := func(i *ledger.Incarnation) bool { return uint64(i.ID) == r.Writer.Incarnation && r.Writer.Tx <= i.Txs }
		if known[[2]uint64{r.Writer.Incarnation >> txfile.HolderShift, r.Writer.Tx}] || slices.ContainsFunc(w.incarnations, had) {
			continue
		}
		tx := &Transaction{Tx: txfile.Tx{Label: r.Label}, Stream: v.old.Ledger.Rejects().Changes(r.ID), writer: r.Writer}
		tx.convert(f.translate)
		tx.writer.Base, tx.writer.Floor, tx.writer.Quiet = min(r.Writer.Base, v.shared), 0, 0
		tx.writer.Lost = true
		why := &failure{kind: r.Kind, table: r.Table, cause: r.Cause, message: r.Message, detail: r.Detail, change: r.Failed}
		_, err := w.storeReject(f, tx, why, func(copied *ledger.Reject) {
			copied.Salvaged, copied.Apart, copied.Oversized, copied.Adopted = true, r.Apart, r.Oversized, r.Adopted
		})
		if err != nil {
			return err
		}
		v.session.pendingTally.Add(ledger.Tally{Rejects: 1})
	}
	return w.save()
}
