package node

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// findLacking notes the sent columns that the tables to be adopted do not have.
func (p *postComms) findLacking(to *schema.Node) error {
	if !p.state.Adopt || p.schema.Version != 0 {
		return nil
	}
	p.lacking = map[txfile.TableID][]txfile.ColumnID{}
	for _, t := range to.Tables {
		found, err := p.db.DescribeTable(t.Name)
		if err != nil {
			return err
		}
		for _, c := range t.Columns {
			if found != nil && found.Column(c.Name) < 0 {
				p.lacking[t.ID] = append(p.lacking[t.ID], c.ID)
			}
		}
	}
	return nil
}

// asFound returns a whole row without the columns that adoption has just added.
func (p *postComms) asFound(t *table, row txfile.Change) txfile.Change {
	if p.lacking[t.ID] == nil {
		return row
	}
	found := txfile.Change{Op: row.Op, Table: row.Table, Key: row.Key}
	for i, id := range row.Columns {
		if !slices.Contains(p.lacking[t.ID], id) {
			found.Columns, found.New = append(found.Columns, id), append(found.New, row.New[i])
		}
	}
	return found
}

// adoption turns the rows of an adopted database into pending transactions, each of
// which stands or falls alone, and follows those that it refers to.
//
// A row that the hub lacks is an insert. One that differs from the hub's row of its key
// is in doubt: it may be that row, or another. So is one that equals the hub's but
// refers to a row in doubt. The hub keeps those in doubt as rejects, with all that
// refers to them held behind, until an operator says which case it is.
type adoption struct {
	*postComms
	links []schema.Link
	rows  []adoptedRow
	stash store.ChangeSpool
	// equal has the rows that both sides have alike, and that are not in rows.
	equal    map[schema.Row]bool
	suspects store.TriggerEffects
}

type adoptedRow struct {
	kind adoptedKind
	// outline is an Insert with only the columns that links use. The change is in the stash.
	outline txfile.Change
	change  store.Extent
	// kept has what the node had attached to a row that is taken out.
	kept *store.SavedRow
}

type adoptedKind int

const (
	lackedByHub adoptedKind = iota
	differing
	equalInDoubt
)

func newAdoption(p *postComms) *adoption {
	return &adoption{postComms: p, links: schema.Links(p.schema.Tables), equal: map[schema.Row]bool{}, stash: p.db.NewChangeSpool()}
}

// meet takes a row whose key both sides have.
func (a *adoption) meet(t *table, theirs, mine txfile.Change) error {
	mine = a.asFound(t, mine)
	if t.difference(theirs, mine).Columns == nil {
		a.equal[t.Row(mine.Key)] = true
		return nil
	}
	return a.add(t, adoptedRow{kind: differing}, mine, t.sideBySide(theirs, mine))
}

// sideBySide returns an Update of all the columns of mine, from the values in theirs.
func (t *table) sideBySide(theirs, mine txfile.Change) txfile.Change {
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: theirs.Key}
	update.Old, update.New = slices.Clone(theirs.Key), slices.Concat(mine.Key, mine.New)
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
func (a *adoption) takeOut(t *table, key []any) error {
	mine, there, err := a.tables.whole(t, key)
	if !there {
		return err
	}
	own, err := a.tables.takeOut(t, key)
	if err != nil {
		return err
	}
	row := adoptedRow{kind: lackedByHub}
	if !own.Empty() {
		row.kept = &store.SavedRow{Table: t.ID, Key: key}
		if err := a.db.AddSavedRow(row.kept, own); err != nil {
			return err
		}
	}
	return a.add(t, row, mine, mine)
}

func (a *adoption) add(t *table, row adoptedRow, mine, change txfile.Change) (err error) {
	row.outline = txfile.Change{Op: txfile.Insert, Table: t.ID, Key: slices.Clone(mine.Key)}
	for i, id := range mine.Columns {
		column := t.sent.ColumnByID(id)
		linked := slices.ContainsFunc(a.links, func(l schema.Link) bool {
			return l.Child == t.sent && slices.Contains(l.Columns, column) ||
				l.Parent == t.sent && slices.Contains(l.Targets, column)
		})
		if linked {
			row.outline.Columns, row.outline.New = append(row.outline.Columns, id), append(row.outline.New, mine.New[i])
		}
	}
	row.change, err = a.stash.Put(change)
	a.rows = append(a.rows, row)
	return err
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

func (a *adoption) doubtChildren(l schema.Link, targets [][]any) error {
	if len(targets) == 0 {
		return nil
	}
	t, err := a.tables.table(l.Child.ID)
	if err != nil {
		return err
	}
	children := engine.Selection{
		Table: l.Child, Columns: slices.Concat(l.Child.Key, places(l.Child, t.fields)),
		By: l.Columns, Values: targets, Collations: l.Parent.Collations(l.Targets),
	}
	return a.db.Select(children, func(found []any) error {
		mine := a.asFound(t, t.insertOf(found))
		if !a.equal[t.Row(mine.Key)] {
			return nil
		}
		delete(a.equal, t.Row(mine.Key))
		return a.add(t, adoptedRow{kind: equalInDoubt}, mine, t.sideBySide(mine, mine))
	})
}

// offer queues the transactions.
func (a *adoption) offer() error {
	if err := steps.Run(a.spreadDoubt, a.findSuspects); err != nil {
		return err
	}
	a.applied.Urgent = a.applied.Urgent || len(a.rows) > 0
	for _, group := range a.groups() {
		if err := a.offerGroup(group); err != nil {
			return err
		}
	}
	return nil
}

// findSuspects notes the inserts for which the hub will run its triggers. The site's may have run for them already.
func (a *adoption) findSuspects() (err error) {
	a.suspects, err = a.db.GuessTriggerEffects(a.schema)
	if err != nil {
		return err
	}
	for _, row := range a.rows {
		if row.kind == lackedByHub {
			a.suspects.Note(row.outline)
		}
	}
	return nil
}

// groups returns the rows of each transaction, in order. Equal rows share one if they
// depend on the same others, so that an operator has few to deal with.
func (a *adoption) groups() (groups [][]int) {
	outlines := make([]txfile.Change, len(a.rows))
	for i, row := range a.rows {
		outlines[i] = row.outline
	}
	parents := parentsOf(outlines, a.links)
	isEqual := func(row int) bool { return a.rows[row].kind == equalInDoubt }
	// groupOf counts from 1, and batches has the groups of equal rows by what they depend on.
	groupOf, batches := make([]int, len(a.rows)), map[string]int{}
	for _, circle := range referredFirst(parents) {
		number := len(groups) + 1
		if !slices.ContainsFunc(circle, func(row int) bool { return !isEqual(row) }) {
			var needs []int
			for _, row := range circle {
				for _, parent := range parents[row] {
					if groupOf[parent] != 0 {
						needs = append(needs, groupOf[parent])
					}
				}
			}
			name := fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(needs))))
			number = cmp.Or(batches[name], number)
			batches[name], batches[fmt.Sprint([]int{number})] = number, number
		}
		if number > len(groups) {
			groups = append(groups, nil)
		}
		groups[number-1] = append(groups[number-1], circle...)
		for _, row := range circle {
			groupOf[row] = number
		}
	}
	return groups
}

// offerGroup queues one transaction. Redo puts it into the tables, unless it has rows
// in doubt, or builds on any.
func (a *adoption) offerGroup(group []int) error {
	inDoubt := slices.ContainsFunc(group, func(row int) bool { return a.rows[row].kind != lackedByHub })
	tx, err := a.queue(store.TxRedone, func(add func(txfile.Change) error) error {
		if inDoubt {
			if err := add(protocol.Report{Adopted: true}.Change()); err != nil {
				return err
			}
		}
		for _, row := range group {
			change, err := a.stash.Get(a.rows[row].change)
			if err != nil {
				return err
			}
			if change.Op == txfile.Insert { // a row that differs is in doubt anyway
				change = a.suspects.Mark(change)
			}
			if err := add(change); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, row := range group {
		if err := a.keepOwn(tx, a.rows[row]); err != nil {
			return err
		}
	}
	return nil
}

// keepOwn lets what the node has attached to a row follow that row's transaction.
func (a *adoption) keepOwn(tx uint64, row adoptedRow) error {
	base := a.state.Cycle.Number
	if row.kept != nil {
		row.kept.Tx, row.kept.Base = tx, base
		a.own.index(row.kept)
		return a.db.UpdateSavedRow(row.kept)
	}
	if row.kind == lackedByHub {
		return nil
	}
	t, err := a.tables.table(row.outline.Table)
	if err != nil {
		return err
	}
	own, err := a.tables.ownOf(t, row.outline.Key)
	if err != nil {
		return err
	}
	if err := a.tables.links.NoteReferrerStates(t.sent, own); err != nil {
		return err
	}
	return a.own.keep(&store.SavedRow{Tx: tx, Base: base, KeyState: store.KeyShared, Table: t.ID, Key: row.outline.Key}, own)
}
