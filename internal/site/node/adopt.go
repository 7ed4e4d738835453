package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// adoption turns the rows of an adopted database into pending transactions. Each transaction
// stands or falls alone, and follows those that it refers to.
//
// A row that the hub lacks is an insert. A row that differs from the hub's row of its key
// is in doubt: it may be that row, or another. So is a row that equals the hub's but
// refers to a row in doubt. The hub keeps the rows in doubt as rejects, with all that
// refers to them held behind, until an operator says which case it is.
type adoption struct {
	node   *Node
	db     store.DB
	post   *postComms
	writer *writer
	links  []schema.Link
	// rows has the rows that go to the hub, and spool has their changes.
	rows  []adoptedRow
	spool store.ChangeSpool
	// equal has the rows that both sides have alike, and that are not in rows.
	equal   map[schema.Row]bool
	effects store.TriggerEffects
}

// adoptedRow is a row that goes to the hub.
type adoptedRow struct {
	kind adoptedKind
	// outline is an Insert with only the columns that links use.
	outline txfile.Change
	// change is where the row's whole change is in the spool.
	change store.Extent
	// saved has what the node had attached to a row that is taken out.
	saved *store.SavedRow
}

// adoptedKind says why a row goes to the hub.
type adoptedKind int

const (
	lackedByHub adoptedKind = iota
	differing
	equalInDoubt
)

func newAdoption(p *postComms) *adoption {
	return &adoption{
		node:   p.node,
		db:     p.db,
		post:   p,
		writer: p.writer,
		links:  schema.Links(p.node.schema.Tables),
		spool:  p.db.NewChangeSpool(),
		equal:  map[schema.Row]bool{},
	}
}

// findAddedColumns notes the sent columns that the tables to be adopted do not have.
func (p *postComms) findAddedColumns(to *schema.NodeSchema) error {
	if !p.node.state.Adopt || p.node.schema.Version != 0 {
		return nil
	}
	p.addedColumns = map[txfile.TableID][]txfile.ColumnID{}
	for _, t := range to.Tables {
		found, err := p.db.DescribeTable(t.Name)
		if err != nil {
			return err
		}
		for _, c := range t.Columns {
			if found != nil && found.Column(c.Name) < 0 {
				p.addedColumns[t.ID] = append(p.addedColumns[t.ID], c.ID)
			}
		}
	}
	return nil
}

// withoutAddedColumns returns a whole row without the columns that adoption has just added.
func (a *adoption) withoutAddedColumns(t *localTable, row txfile.Change) txfile.Change {
	added := a.post.addedColumns[t.ID]
	if added == nil {
		return row
	}
	return withoutColumns(row, func(i int) bool { return slices.Contains(added, row.Columns[i]) })
}

// compareRow deals with a row whose key both sides have.
func (a *adoption) compareRow(t *localTable, theirs, mine txfile.Change) error {
	mine = a.withoutAddedColumns(t, mine)
	if t.difference(theirs, mine).Columns == nil {
		a.equal[t.Row(mine.Key)] = true
		return nil
	}
	return a.add(t, adoptedRow{kind: differing}, mine, t.fullUpdate(theirs, mine))
}

// fullUpdate returns an Update of all the columns of mine, with the values of theirs as the old ones.
func (t *localTable) fullUpdate(theirs, mine txfile.Change) txfile.Change {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: theirs.Key}
	update.Old = slices.Clone(theirs.Key)
	update.New = slices.Concat(mine.Key, mine.New)
	for _, column := range t.Key {
		update.Columns = append(update.Columns, t.Columns[column].ID)
	}
	update.Columns = append(update.Columns, mine.Columns...)
	for i, id := range mine.Columns {
		old := mine.New[i]
		if at := slices.Index(theirs.Columns, id); at >= 0 {
			old = theirs.New[at]
		}
		update.Old = append(update.Old, old)
	}
	return update
}

// takeOut takes a row that the hub lacks out of its table, for redo to put it back.
func (a *adoption) takeOut(t *localTable, key []any) error {
	mine, there, err := a.writer.readWhole(t, key)
	if err != nil {
		return err
	}
	if !there {
		return nil
	}
	own, err := a.writer.takeOut(t, key)
	if err != nil {
		return err
	}
	row := adoptedRow{kind: lackedByHub}
	if !own.Empty() {
		row.saved = &store.SavedRow{Table: t.ID, Key: key}
		if err := a.db.AddSavedRow(row.saved, own); err != nil {
			return err
		}
	}
	return a.add(t, row, mine, mine)
}

// add keeps a row for the hub. mine is the row as the node has it, and change is what the hub gets.
func (a *adoption) add(t *localTable, row adoptedRow, mine, change txfile.Change) (err error) {
	row.outline = txfile.Change{Op: txfile.Insert, Table: t.ID, Key: slices.Clone(mine.Key)}
	for i, id := range mine.Columns {
		if a.isLinked(t.sent, t.sent.ColumnByID(id)) {
			row.outline.Columns = append(row.outline.Columns, id)
			row.outline.New = append(row.outline.New, mine.New[i])
		}
	}
	row.change, err = a.spool.Put(change)
	if err != nil {
		return err
	}
	a.rows = append(a.rows, row)
	return nil
}

// isLinked reports whether a column is at either end of a foreign key.
func (a *adoption) isLinked(t *schema.Table, column int) bool {
	return slices.ContainsFunc(a.links, func(l schema.Link) bool {
		refers := l.Child == t && slices.Contains(l.Columns, column)
		return refers || l.Parent == t && slices.Contains(l.Targets, column)
	})
}

// spreadDoubt adds the equal rows that refer to rows in doubt, directly or not.
func (a *adoption) spreadDoubt() error {
	for done := 0; done < len(a.rows); {
		latest := a.rows[done:]
		done = len(a.rows)
		for _, l := range a.links {
			var targets [][]any
			for _, row := range latest {
				if row.kind == lackedByHub || row.outline.Table != l.Parent.ID {
					continue
				}
				if values, known := l.Parent.After(row.outline, l.Targets); known && !slices.Contains(values, nil) {
					targets = append(targets, values)
				}
			}
			if err := a.doubtChildren(l, targets); err != nil {
				return err
			}
		}
	}
	return nil
}

// doubtChildren adds the equal rows that refer to any of the targets through a foreign key.
func (a *adoption) doubtChildren(l schema.Link, targets [][]any) error {
	if len(targets) == 0 {
		return nil
	}
	t, err := a.writer.table(l.Child.ID)
	if err != nil {
		return err
	}
	children := engine.Selection{
		Table: l.Child, Columns: slices.Concat(l.Child.Key, columnIndexes(l.Child, t.fields)),
		By: l.Columns, Values: targets, Collations: l.Parent.Collations(l.Targets),
	}
	return a.db.Select(children, func(found []any) error {
		mine := a.withoutAddedColumns(t, t.insertOf(found))
		if !a.equal[t.Row(mine.Key)] {
			return nil
		}
		delete(a.equal, t.Row(mine.Key))
		return a.add(t, adoptedRow{kind: equalInDoubt}, mine, t.fullUpdate(mine, mine))
	})
}

// queueAll queues the transactions, once all rows have been compared.
func (a *adoption) queueAll() error {
	if err := a.spreadDoubt(); err != nil {
		return err
	}
	if err := a.guessTriggerEffects(); err != nil {
		return err
	}
	if len(a.rows) > 0 {
		a.post.applied.Urgent = true
	}
	for _, group := range a.groups() {
		if err := a.queueGroup(group); err != nil {
			return err
		}
	}
	return nil
}

// guessTriggerEffects notes the inserts for which the hub will run its triggers. The site's triggers may
// have run for them already.
func (a *adoption) guessTriggerEffects() (err error) {
	a.effects, err = a.db.GuessTriggerEffects(a.node.schema)
	if err != nil {
		return err
	}
	for _, row := range a.rows {
		if row.kind == lackedByHub {
			a.effects.Note(row.outline)
		}
	}
	return nil
}

// groups returns the rows of each transaction, in order.
func (a *adoption) groups() [][]int {
	outlines := make([]txfile.Change, len(a.rows))
	for i, row := range a.rows {
		outlines[i] = row.outline
	}
	isEqual := func(row int) bool { return a.rows[row].kind == equalInDoubt }
	return groupRows(parentsOf(outlines, a.links), isEqual)
}

// queueGroup queues one transaction. Redo puts it into the tables, unless it has rows
// in doubt, or builds on any.
func (a *adoption) queueGroup(group []int) error {
	changes := func(add func(txfile.Change) error) error { return a.eachChange(group, add) }
	if slices.ContainsFunc(group, func(row int) bool { return a.rows[row].kind != lackedByHub }) {
		changes = withReport(protocol.Report{Adopted: true}, changes)
	}
	tx, err := a.node.queueTx(store.TxRedone, changes)
	if err != nil {
		return err
	}
	for _, row := range group {
		if err := a.saveOwnData(tx, a.rows[row]); err != nil {
			return err
		}
	}
	return nil
}

func (a *adoption) eachChange(group []int, each func(txfile.Change) error) error {
	for _, row := range group {
		change, err := a.spool.Get(a.rows[row].change)
		if err != nil {
			return err
		}
		if change.Op == txfile.Insert { // a row that differs is in doubt anyway
			change = a.effects.Mark(change)
		}
		if err := each(change); err != nil {
			return err
		}
	}
	return nil
}

// saveOwnData lets what the node has attached to a row follow that row's transaction.
func (a *adoption) saveOwnData(tx txfile.TxNumber, row adoptedRow) error {
	base := a.node.state.cycle()
	if row.saved != nil {
		row.saved.Tx = tx
		row.saved.Base = base
		a.post.saved.index(row.saved)
		return a.db.UpdateSavedRow(row.saved)
	}
	if row.kind == lackedByHub {
		return nil
	}
	t, err := a.writer.table(row.outline.Table)
	if err != nil {
		return err
	}
	own, err := a.writer.readOwnData(t, row.outline.Key)
	if err != nil {
		return err
	}
	if err := a.writer.links.NoteReferrerStates(t.sent, own); err != nil {
		return err
	}
	shared := &store.SavedRow{Tx: tx, Base: base, KeyState: store.KeyShared, Table: t.ID, Key: row.outline.Key}
	return a.post.saved.add(shared, own)
}
