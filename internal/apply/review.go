package apply

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/history"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// review is one pass over the open survivors. Each has one open reject for as long as the hub
// lacks something of it, which nothing else explains: neither what has been written since the
// restore, nor work of a node that has come back as a reject.
type review struct {
	*Session
	// recoveries has those of each node's incarnations.
	recoveries map[int64][]*ledger.Incarnation
	// rejected has what such rejects write.
	rejected  map[schema.Row]*rejectedRow
	described *schema.Database
	// twins counts, by their values, the rows of the table in hand that work which came
	// again has put under new keys.
	twins map[string]int
	// originals counts in the same way the survivors that may be those rows, under their old keys.
	originals map[string]int
	// reapplied has the incarnations of the rejects in rejected, by the number of their transaction.
	reapplied map[uint64][]uint64
}

// Review makes and closes the rejects of survivors. Its caller holds the hub's lock alone.
func (s *Session) Review() error {
	r, err := s.beginReview()
	if err != nil {
		return err
	}
	tables, err := s.ledger.SurvivorTables(true)
	if err != nil {
		return err
	}
	for _, name := range tables {
		r.twins, r.originals = map[string]int{}, map[string]int{}
		if err := r.each(name, false, r.noteTwin); err != nil {
			return err
		}
		if err := r.each(name, true, r.judge); err != nil {
			return err
		}
	}
	if err := s.ledger.EndReview(); err != nil {
		return err
	}
	return s.Finish()
}

// Reassert makes a reject for each row that has been brought back, and that the hub's triggers have
// changed as they followed other such rows. The row had their effects already.
func (s *Session) Reassert() (made []*ledger.Reject, err error) {
	r, err := s.beginReview()
	if err != nil {
		return nil, err
	}
	reassert := func(f finding) error {
		triggered := func(e history.Edit) bool { return e.Kind == history.Updated && e.Cycle == 0 && bySurvivor(e) }
		if f.row == nil || f.Change.Op != txfile.Insert || !slices.ContainsFunc(f.edits, triggered) {
			return nil
		}
		before, err := r.ledger.Reject(f.Reject)
		if err != nil || before == nil || before.State != rejects.Applied {
			return err
		}
		if c := before.History[len(before.History)-1].Correction; c != nil && c.Particular() {
			return nil // an operator wanted it otherwise
		}
		f.Certain = nil // what has been written since stands
		change, lacks, err := r.lack(f)
		if err != nil || !lacks || change.Op != txfile.Update || hasPlaceholder(change) {
			return err
		}
		reject, err := r.addReject(f, change)
		if err != nil {
			return err
		}
		made, f.Reject = append(made, reject), reject.ID
		return r.ledger.SaveReview(f.Survivor, true)
	}
	tables, err := s.ledger.SurvivorTables(false)
	for i := 0; err == nil && i < len(tables); i++ {
		err = r.each(tables[i], false, reassert)
	}
	return made, err
}

func (s *Session) beginReview() (*review, error) {
	if err := s.begin(engine.Durable); err != nil {
		return nil, err
	}
	r := &review{Session: s, recoveries: map[int64][]*ledger.Incarnation{}, twins: map[string]int{}}
	r.rejected, r.originals, r.reapplied = map[schema.Row]*rejectedRow{}, map[string]int{}, map[uint64][]uint64{}
	return r, r.load()
}

func (r *review) load() error {
	incarnations, err := r.ledger.AllIncarnations()
	if err != nil {
		return err
	}
	for _, i := range incarnations {
		r.recoveries[i.Node] = append(r.recoveries[i.Node], i)
	}
	if r.described, err = r.ledger.Describe(); err != nil {
		return err
	}
	return r.loadRejected()
}

// rowOf names the row of a change, whether or not the hub has its table.
func (s *Session) rowOf(c txfile.Change) schema.Row {
	if t := s.tables[c.Table]; t != nil && len(c.Key) == len(t.Key) {
		return t.Row(c.Key)
	}
	key, _ := value.ReadKey((&ledger.Survivor{Change: c}).Key())
	return schema.Row{Table: c.Table, Key: key}
}

// finding is a survivor beside what the hub has of its row.
type finding struct {
	*ledger.Survivor
	// table is nil if the hub lacks it, and row if it lacks that.
	table *table
	row   *row
	// edits are the row's since the histories surely parted.
	edits []history.Edit
}

// each visits the survivors of a table, a few at a time.
func (r *review) each(name string, onlyOpen bool, visit func(finding) error) error {
	var after []byte
	for {
		some, err := r.ledger.Survivors(name, after, onlyOpen)
		if err != nil || len(some) == 0 {
			return err
		}
		after = some[len(some)-1].Key()
		findings, err := r.find(some)
		if err != nil {
			return err
		}
		for _, f := range findings {
			if err := visit(f); err != nil {
				return err
			}
		}
		if !r.Due() {
			continue
		}
		if err := r.Commit(); err != nil {
			return err
		}
		if err := r.begin(engine.Durable); err != nil {
			return err
		}
	}
}

// find reads the hub's rows and their edits.
func (r *review) find(survivors []*ledger.Survivor) ([]finding, error) {
	findings := make([]finding, len(survivors))
	keys := map[*table][][]any{}
	for at, s := range survivors {
		s.Change = forgotten{r.Session, s.Names}.resolve(s.Change)
		findings[at].Survivor = s
		if t := r.tables[s.Change.Table]; t != nil && len(s.Change.Key) == len(t.Key) {
			findings[at].table, keys[t] = t, append(keys[t], s.Change.Key)
		}
	}
	for t, keys := range keys {
		rows, err := r.readRows(t, keys)
		if err != nil {
			return nil, err
		}
		recent, err := r.router.Undistributed(t.Table, keys)
		if err != nil {
			return nil, err
		}
		for at := range findings {
			f := &findings[at]
			if f.table != t {
				continue
			}
			f.row = rows[t.Row(f.Change.Key)]
			if f.edits, err = r.editsAfter(t, f.Change.Key, f.Branch.Shared, recent); err != nil {
				return nil, err
			}
		}
	}
	return findings, nil
}

func (r *review) readRows(t *table, keys [][]any) (map[schema.Row]*row, error) {
	var columns []int
	for _, id := range t.columnIDs() {
		columns = append(columns, t.ColumnByID(id))
	}
	rows := map[schema.Row]*row{}
	selection := engine.Selection{Table: t.Table.Table, Columns: columns, By: t.Key, Values: keys}
	return rows, r.ledger.Select(selection, func(selected []any) error {
		found := t.spread(columns, selected)
		rows[t.Row(found.pick(t.Key))] = found
		return nil
	})
}

// cameAgain reports whether an edit is a node's work that the survivor's past had too.
func (r *review) cameAgain(f finding, e history.Edit) bool {
	first, _ := history.Transactions(e.Writer.Stamp)
	isOf := func(incarnation uint64) bool { return history.IsOf(e.Writer.Stamp, incarnation) }
	if history.Has(e.Writer.Stamp, history.Retried) {
		return slices.ContainsFunc(r.reapplied[first], isOf)
	}
	return e.Writer.Stamp != 0 && slices.ContainsFunc(r.recoveries[e.Writer.Node], func(i *ledger.Incarnation) bool {
		return isOf(uint64(i.ID)) && first <= i.Recovery.Settled && i.Recovery.Cycle <= f.Seen
	})
}

// newer returns the edits that the survivor's past may have lacked. They explain a difference.
func (r *review) newer(f finding) []history.Edit {
	return slices.DeleteFunc(slices.Clone(f.edits), func(e history.Edit) bool {
		shared := e.Cycle != 0 && e.Cycle <= f.Branch.MaybeShared
		return shared || r.cameAgain(f, e) || bySurvivor(e)
	})
}

// noteTwin counts the rows that may be twins: one that the survivors lack and work which came again
// has made, or a survivor that the hub lacks.
func (r *review) noteTwin(f finding) error {
	if f.table == nil || !history.GeneratesKeys(f.table.Table.Table) {
		return nil
	}
	made := func(e history.Edit) bool { return e.Kind == history.Inserted && r.cameAgain(f, e) }
	switch c := f.Change; {
	case c.Op == txfile.Delete && f.row != nil && slices.ContainsFunc(f.edits, made):
		r.twins[r.content(f.table, c.Columns, c.Old)]++
	case c.Op == txfile.Insert && (f.row == nil || r.isStranger(f, r.newer(f))):
		r.originals[r.content(f.table, c.Columns, c.New)]++
	}
	return nil
}

// content stands for the values of a row that nodes have, and that do not change from one try to the next.
func (r *review) content(t *table, ids []txfile.ColumnID, values []any) string {
	kept := map[txfile.ColumnID]any{}
	for i, id := range ids {
		if t.field(id) != nil && t.stored(id) >= 0 && !r.isStamp(t, id, values[i]) {
			kept[id] = values[i]
		}
	}
	return fmt.Sprintf("%#v", kept)
}

// isStamp reports whether a value is text that the hub fills in, such as the time of a write.
func (r *review) isStamp(t *table, id txfile.ColumnID, v any) bool {
	_, isText := v.(string)
	described := r.described.Table(t.FullName())
	return isText && described != nil && slices.Contains(described.Filled, t.Columns[t.ColumnByID(id)].Name)
}

// lack returns the change that would give the hub what it lacks of a survivor, if there is any.
func (r *review) lack(f finding) (c txfile.Change, lacks bool, err error) {
	c = f.Change
	rejected := r.rejected[r.rowOf(c)]
	switch {
	case rejected != nil && rejected.whole:
		return c, false, nil
	case f.table == nil:
		return c, c.Op == txfile.Insert, nil
	}
	newer := r.newer(f)
	if c.Op == txfile.Delete {
		return r.lacksDelete(f, newer)
	}
	if f.row == nil {
		if rejected != nil {
			c = rejected.without(f.table, c, nil)
		}
		return c, !slices.ContainsFunc(newer, history.Edit.Ends) && !r.takeTwin(f), nil
	}
	if rejected != nil {
		survivor := *f.Survivor
		survivor.Change = rejected.without(f.table, c, f.row)
		f.Survivor = &survivor
	}
	update, err := r.differences(f, func(int) bool { return true })
	if err != nil || len(update.Columns) == 0 {
		return c, false, err
	}
	if r.isStranger(f, newer) {
		return c, !r.takeTwin(f), nil
	}
	update, err = r.differences(f, func(at int) bool {
		id := c.Columns[at]
		changes := func(e history.Edit) bool { return e.Kind == history.Inserted || e.Changed.Has(id) }
		byNode := func(e history.Edit) bool { return e.Writer.Node != 0 && changes(e) }
		explains := func(e history.Edit) bool {
			return changes(e) && (e.Writer.Node != f.Summer || !slices.Contains(f.Summed, at))
		}
		switch {
		case slices.Contains(f.Certain, at):
			return true
		case slices.ContainsFunc(newer, explains):
			return false
		}
		return f.table.stored(id) < 0 || !r.isStamp(f.table, id, c.New[at]) || !slices.ContainsFunc(f.edits, byNode)
	})
	return update, len(update.Columns) > 0, err
}

func (r *review) lacksDelete(f finding, newer []history.Edit) (txfile.Change, bool, error) {
	c := txfile.Change{Op: txfile.Delete, Table: f.table.ID, Key: f.Change.Key}
	inserts := func(e history.Edit) bool { return e.Kind == history.Inserted }
	// A row that was changed since may have been moved to the node.
	if f.row == nil || len(newer) > 0 && f.Node != OldHub || slices.ContainsFunc(newer, inserts) {
		return c, false, nil
	}
	content := r.content(f.table, f.Change.Columns, f.Change.Old)
	if r.originals[content] > 0 && slices.ContainsFunc(f.edits, inserts) {
		r.originals[content]--
		return c, false, nil
	}
	for _, id := range f.Change.Columns {
		if column := f.table.stored(id); column >= 0 {
			c.Columns, c.Old = append(c.Columns, id), append(c.Old, f.row.values[column])
		}
	}
	return c, true, nil
}

// isStranger reports whether the hub's row is another than the survivor, and has only its key.
func (r *review) isStranger(f finding, newer []history.Edit) bool {
	inserts := func(e history.Edit) bool { return e.Kind == history.Inserted }
	byHub := func(e history.Edit) bool {
		return inserts(e) && (e.Writer.Node == 0 || history.Has(e.Writer.Stamp, history.BySQL))
	}
	byNodeThatHadIt := func(e history.Edit) bool {
		return inserts(e) && e.Writer.Node != 0 && !history.Has(e.Writer.Stamp, history.BySQL)
	}
	if !history.GeneratesKeys(f.table.Table.Table) || slices.ContainsFunc(newer, history.Edit.Ends) ||
		slices.ContainsFunc(f.edits, byNodeThatHadIt) {
		return false
	}
	return slices.ContainsFunc(f.edits, byHub) || slices.ContainsFunc(newer, inserts)
}

func (r *review) takeTwin(f finding) bool {
	content := r.content(f.table, f.Change.Columns, f.Change.New)
	r.twins[content]--
	return r.twins[content] >= 0
}

// differences returns the update from the hub's row to the survivor, in the columns at the wanted places.
func (r *review) differences(f finding, wanted func(at int) bool) (txfile.Change, error) {
	t, c := f.table, f.Change
	update := txfile.Change{Op: txfile.Update, Table: t.ID, Key: c.Key}
	for at, id := range c.Columns {
		var hubs any
		v := c.New[at]
		if column := t.stored(id); column >= 0 {
			var err error
			if v, err = r.base(t, &plan.Field{Column: column}, v); err != nil {
				return update, err
			}
			hubs = f.row.values[column]
		} else if id&columnPlaceholder == 0 {
			continue
		}
		if !value.Same(v, hubs) && wanted(at) {
			update.Columns = append(update.Columns, id)
			update.Old, update.New = append(update.Old, hubs), append(update.New, v)
		}
	}
	return update, nil
}

// judge leaves a survivor with the reject that it should have, or with none.
func (r *review) judge(f finding) error {
	before, err := r.ledger.Reject(f.Reject)
	if err != nil {
		return err
	}
	if before != nil && before.State.Closed() && !f.Fresh {
		return r.ledger.SaveReview(f.Survivor, false)
	}
	if before != nil && r.stands(f, before) {
		return nil
	}
	change, lacks, err := r.lack(f)
	if err != nil {
		return err
	}
	if before != nil && lacks {
		same, err := r.holds(before, change)
		if err != nil {
			return err
		}
		if same {
			return r.ledger.SaveReview(f.Survivor, !before.State.Closed())
		}
	}
	if before != nil && !before.State.Closed() {
		if err := r.withdraw(before, lacks); err != nil {
			return err
		}
	}
	if lacks {
		reject, err := r.addReject(f, change)
		if err != nil {
			return err
		}
		f.Reject = reject.ID
	}
	return r.ledger.SaveReview(f.Survivor, lacks)
}

// stands reports whether the open reject for a row's lost changes is still right. New work on
// the row does not make up for them, though it would hide them from a fresh look.
func (r *review) stands(f finding, reject *ledger.Reject) bool {
	whole := f
	whole.Survivor = &ledger.Survivor{Seen: ledger.MaxSeen}
	resentSince := func(e history.Edit) bool { return (e.Cycle == 0 || e.Cycle >= reject.Until) && r.cameAgain(whole, e) }
	return !f.Fresh && reject.State == rejects.Open && reject.Restores == txfile.Update && reject.Names == nil &&
		r.rejected[r.rowOf(f.Change)] == nil && !slices.ContainsFunc(f.edits, resentSince)
}

// holds reports whether a survivor's reject would write what a change does.
func (r *review) holds(reject *ledger.Reject, c txfile.Change) (same bool, err error) {
	err = txfile.Each(r.ledger.RejectChanges(reject.ID), func(stored txfile.Change) error {
		same = stored.Op == c.Op && stored.Table == c.Table && slices.Equal(stored.Columns, c.Columns) &&
			slices.EqualFunc(stored.New, c.New, value.Same)
		return nil
	})
	return same, err
}

func (r *review) withdraw(reject *ledger.Reject, replaced bool) error {
	event := rejects.Event{At: r.Now(), By: bySatchel, Action: string(rejects.Discarded)}
	event.Note = "the hub has this row again, or a newer one, or another reject has it"
	if replaced {
		event.Note = "a later reject has this row"
	}
	reject.State, reject.History = rejects.Discarded, append(reject.History, event)
	return r.ledger.SaveReject(reject)
}

func (r *review) addReject(f finding, c txfile.Change) (*ledger.Reject, error) {
	reject := &ledger.Reject{Writer: rejects.Writer{Base: f.Branch.Shared, Lost: true}, Until: r.State.Cycle + 1, Apart: true}
	reject.Node, reject.Site, reject.Created = f.Node, rejects.AtHub, r.Now()
	reject.Survivor, reject.Restores = true, c.Op
	why := r.reason(f, c)
	reject.Doubtful = why.cause == rejects.CauseMayHaveSurvived
	describe(reject, why)
	changes := (&Transaction{Memory: []txfile.Change{c}}).changes
	if err := (forgotten{r.Session, f.Names}).noteMissing(reject, changes); err != nil {
		return nil, err
	}
	r.tally.Add(ledger.Tally{Rejects: 1})
	return reject, r.ledger.AddReject(reject, &r.rejectIDs, changes)
}

func (r *review) reason(f finding, c txfile.Change) *failure {
	why := &failure{kind: rejects.Conflict, table: f.Table, cause: rejects.CauseSurvived, change: 1}
	if f.table != nil {
		why.table = f.table.Label
	}
	overwrites := func(e history.Edit) bool { return slices.ContainsFunc(c.Columns, e.Changed.Has) }
	what := "was lost when the hub was restored"
	switch {
	case hasPlaceholder(c):
		why.kind = rejects.Schema
	case c.Op == txfile.Update && len(f.Certain) > 0 && slices.ContainsFunc(r.newer(f), overwrites):
		why.cause, what = rejects.CauseSurvivedClash, "has changes that were lost when the hub was restored, and newer ones"
	case c.Op == txfile.Update:
		what = "has changes that were lost when the hub was restored"
	case c.Op == txfile.Insert && f.row != nil:
		why.kind = rejects.Collision
		what += ", and another row has taken its key"
	case c.Op == txfile.Delete && (f.Node == OldHub || goesToAll(f.table)):
		why.cause, what = rejects.CauseSurvivedDelete, "was deleted before the hub was restored"
	case c.Op == txfile.Delete:
		why.cause, what = rejects.CauseMayHaveSurvived, "was deleted before the hub was restored, or only taken from this node"
	}
	if f.Branch.Hearsay {
		why.cause = rejects.CauseMayHaveSurvived
		what += "; the hub has only nodes' word for that restore"
	}
	why.message = fmt.Sprintf("%s %s %s", f.Table, value.ShowKey(c.Key), what)
	return why
}

// goesToAll reports whether every node holds every row of a table.
func goesToAll(t *table) bool {
	return slices.ContainsFunc(t.Rules, func(r plan.Rule) bool { return r.List == "" && r.Via == 0 && r.Test < 0 })
}
