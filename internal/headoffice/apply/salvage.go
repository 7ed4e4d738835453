package apply

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// OldHub stands for a node in the rejects of the rows that Salvage finds. No node can have that name.
const OldHub = "(old hub)"

// OldHubSnapshot is a snapshot of a hub of an earlier epoch.
type OldHubSnapshot struct {
	Ledger ledger.Ledger
	Types  engine.Types
	State  *ledger.State
	Plan   *plan.Plan
}

// salvage is the state of reading an old hub.
type salvage struct {
	session *Session
	ledger  *ledger.Ledger
	old     OldHubSnapshot
	// parting is where the old hub's history left this hub's.
	parting ledger.Parting
	// shared is the last cycle that both hubs have.
	shared txfile.Cycle
}

// Salvage makes survivors of the rows that an old hub has changed since the two hubs parted, and copies the rejects
// and requests that only the old hub has. Review must follow. The caller holds the hub's lock exclusively.
func (s *Session) Salvage(old OldHubSnapshot) error {
	if err := s.begin(engine.ReadWrite); err != nil {
		return err
	}
	v := &salvage{session: s, ledger: s.ledger, old: old, parting: s.State.PartingFrom(old.State.Epoch())}
	var err error
	v.shared, err = v.findLastSharedCycle()
	if err != nil {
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
	if err := s.ledger.Requests().Salvage(old.Ledger, v.parting); err != nil {
		return err
	}
	return s.ledger.Survivors().RequireReview()
}

// findLastSharedCycle compares the two hubs' records of cycles, from the latest that they may share downwards.
func (v *salvage) findLastSharedCycle() (txfile.Cycle, error) {
	last := min(v.old.State.Cycle, v.parting.MaybeShared)
	horizon := max(v.session.State.Horizon, v.old.State.Horizon)
	for cycle := last; cycle > horizon; cycle-- {
		ours, err := v.ledger.Cycles().ByNumber(cycle)
		if err != nil {
			return 0, err
		}
		theirs, err := v.old.Ledger.Cycles().ByNumber(cycle)
		if err != nil {
			return 0, err
		}
		if ours != nil && theirs != nil && ours.Position == theirs.Position {
			return cycle, nil
		}
	}
	// Where history is purged, the first cycle of the new epoch may have been its own.
	return min(horizon, max(last, 1)-1), nil
}

// sharedIDs returns the ids of the tables and columns that mean the same at both hubs.
func (v *salvage) sharedIDs() protocol.SharedIDs { return v.session.State.SharedAt(v.parting) }

// readOldEdits returns the old hub's edits of a table since the hubs parted. incomplete is set if other rows may
// have changed too.
func (v *salvage) readOldEdits(t *plan.Table) (edits editsByKey, incomplete bool, err error) {
	old := v.old
	edits, err = routing.New(old.Plan, old.Types, old.Ledger.Tx, old.Ledger).Undistributed(t, nil)
	if err != nil {
		return nil, false, err
	}
	if edits == nil {
		edits = editsByKey{}
	}
	err = old.Ledger.History().Edits(t.ID, false, v.shared, old.State.Cycle, func(key value.Key, e history.Edit) {
		if e.Kind != history.Arrived {
			edits[key] = append(edits[key], e)
		}
	})
	if err != nil {
		return nil, false, err
	}
	lapsed, err := old.Ledger.Tx.Lapsed(engine.Capture{Tables: []engine.Captured{t.CapturedWithSums()}})
	if err != nil {
		return nil, false, err
	}
	unlogged := len(lapsed) > 0 || t.Reload || old.State.Reloaded[t.ID] > v.shared
	purged := old.State.Horizon > v.shared
	return edits, unlogged || purged, nil
}

// salvageTable makes survivors of one of the old hub's tables.
func (v *salvage) salvageTable(t *plan.Table) error {
	edits, incomplete, err := v.readOldEdits(t)
	if err != nil {
		return err
	}
	names := protocol.TableNamesOf(t.Table)
	names.Name = t.Label
	oldNames := &protocol.Names{AtHub: true, Tables: []protocol.TableNames{names}, Shared: v.sharedIDs()}
	lost := lostSchema{v.session.Plan, oldNames}
	ours := lost.matchingTable(names)
	// A table or a column that was added since has values that no log has.
	offerAll := incomplete || ours == nil || !hasColumnsOf(ours, t.Table)
	if len(edits) == 0 && !offerAll {
		return nil
	}
	if _, err := v.session.openOrAddNode(OldHub); err != nil {
		return err
	}
	present := map[value.Key]bool{}
	err = eachRow(v.old.Ledger.Tx, t.Table, func(c txfile.Change) error {
		key := t.Row(c.Key).Key
		present[key] = true
		if !offerAll && edits[key] == nil {
			return nil
		}
		survivor := v.newSurvivor(lost.translate(c))
		survivor.Certain = writtenAtHub(edits[key], c.Columns)
		return v.session.offerSurvivor(survivor, lost)
	})
	if err != nil || ours == nil {
		return err
	}
	// Review tells the rows that the old hub deleted from the rows that this hub has inserted.
	return eachRow(v.ledger.Tx, ours, func(c txfile.Change) error {
		if present[t.Row(c.Key).Key] {
			return nil
		}
		return v.session.offerSurvivor(v.newSurvivor(insertAsDelete(c)), lostSchema{plan: v.session.Plan})
	})
}

// hasColumnsOf reports whether a table has all the columns of another, under the same names and ids.
func hasColumnsOf(t, other *schema.Table) bool {
	for _, c := range other.Columns {
		if at := t.Column(c.Name); at < 0 || t.Columns[at].ID != c.ID {
			return false
		}
	}
	return true
}

// newSurvivor returns a survivor that the old hub has.
func (v *salvage) newSurvivor(c txfile.Change) ledger.Survivor {
	parting := v.parting
	parting.Shared = max(parting.Shared, v.shared)
	parting.Unconfirmed = false
	return ledger.Survivor{Change: c, Node: OldHub, Seen: ledger.MaxSeen, Past: v.old.State.Epoch(), Parting: parting}
}

// eachRow gives the rows of a table as inserts, which also have the columns that nodes lack.
func eachRow(tx engine.Tx, t *schema.Table, each func(txfile.Change) error) error {
	selection := engine.Selection{Table: t, Columns: slices.Clone(t.Key)}
	var ids []txfile.ColumnID
	for at, c := range t.Columns {
		if !c.Generated && c.Unusable == "" && !slices.Contains(t.Key, at) {
			selection.Columns = append(selection.Columns, at)
			ids = append(ids, c.ID)
		}
	}
	return tx.Select(selection, func(row []any) error {
		key, values := row[:len(t.Key)], row[len(t.Key):]
		return each(txfile.Change{Op: txfile.Insert, Table: t.ID, Key: key, Columns: ids, New: values})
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

// holderTx names a transaction in a way that all incarnations of one holder of a node's name share.
type holderTx struct {
	holder uint64
	number txfile.TxNumber
}

func holderTxOf(w depend.Writer) holderTx {
	return holderTx{holder: w.Incarnation >> txfile.HolderShift, number: w.Tx}
}

// copyRejectsOf is copyRejects for one node.
func (v *salvage) copyRejectsOf(node string, theirs []*ledger.Reject) error {
	w, err := v.session.openOrAddNode(node)
	if err != nil {
		return err
	}
	if err := w.loadNewKeys(0); err != nil {
		return err
	}
	ours, err := v.ledger.Rejects().Select(rejects.Filter{Node: node, Closed: true})
	if err != nil {
		return err
	}
	rejectedHere := map[holderTx]bool{}
	for _, r := range ours {
		rejectedHere[holderTxOf(r.Writer)] = true
	}
	names := protocol.NamesOf(v.old.Plan.Node)
	names.Shared = v.sharedIDs()
	for _, r := range theirs {
		hasSent := func(i *ledger.Incarnation) bool {
			return uint64(i.ID) == r.Writer.Incarnation && r.Writer.Tx <= i.Txs
		}
		if rejectedHere[holderTxOf(r.Writer)] || slices.ContainsFunc(w.incarnations, hasSent) {
			continue
		}
		if err := v.copyReject(w, r, lostSchema{v.session.Plan, &names}); err != nil {
			return err
		}
	}
	return w.save()
}

// copyReject stores a reject of the old hub's as this hub's, with a base that this hub has.
func (v *salvage) copyReject(w *nodeWork, r *ledger.Reject, lost lostSchema) error {
	tx := &Transaction{Tx: txfile.Tx{Label: r.Label}, Stream: v.old.Ledger.Rejects().Changes(r), writer: r.Writer}
	tx.convert(lost.translate)
	tx.writer.Base = min(r.Writer.Base, v.shared)
	tx.writer.Floor = 0
	tx.writer.Quiet = 0
	tx.writer.Lost = true
	why := &failure{
		kind: r.Kind, table: r.Table, cause: r.Cause, message: r.Message, detail: r.Detail, change: r.Failed,
	}
	_, err := w.storeReject(lost, tx, why, func(copied *ledger.Reject) {
		copied.Salvaged = true
		copied.Apart = r.Apart
		copied.Oversized = r.Oversized
		copied.Adopted = r.Adopted
	})
	if err != nil {
		return err
	}
	v.session.countReject()
	return nil
}
