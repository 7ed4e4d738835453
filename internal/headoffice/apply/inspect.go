package apply

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/correct"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// This file answers an operator's questions about rejects. Nothing in it writes.

// Inspect sets some changes of a reject beside the hub's rows as they are now: the changes
// for whose number, from 1, wanted is true.
func Inspect(c Config, l ledger.Ledger, r *ledger.Reject, wanted func(number int) bool) ([]rejects.Change, error) {
	s := newReader(c, &l)
	node, err := s.ledger.Nodes().ByName(r.Node)
	if err != nil || node == nil {
		return nil, err
	}
	w := s.newWork(node)
	if err := w.loadNewKeys(r.Writer.Base); err != nil {
		return nil, err
	}
	if r.State.Closed() {
		w.renumbering.Truncate(0) // A closed reject is shown as it was written.
	}
	in := &inspection{
		session: s, catalog: s.catalog, reject: r, wanted: wanted,
		written:   map[schema.Row]bool{},
		otherRows: map[schema.Row]bool{},
		failed:    depend.NewIndex(s.catalog.dependencies),
	}
	if err := w.eachChange(w.transactionOf(r), in.add); err != nil {
		return nil, err
	}
	for i := range in.shown {
		in.shown[i].BuiltOn = in.shown[i].Failed && in.builtOn
	}
	return in.shown, nil
}

// inspection is the state of Inspect.
type inspection struct {
	session *Session
	catalog *catalog
	reject  *ledger.Reject
	wanted  func(number int) bool
	shown   []rejects.Change
	// written has the rows that earlier changes have written. A later change to such a row started from those
	// writes, so a difference from the hub's row is no clash.
	written map[schema.Row]bool
	// otherRows has the keys under which any row at the hub is not the row that the reject inserted.
	otherRows map[schema.Row]bool
	// failed has the change that failed.
	failed *depend.Index
	// builtOn is set once a later change uses the row of the change that failed.
	builtOn bool
}

// add takes the reject's next change, and shows it if it is wanted.
func (in *inspection) add(number int, c txfile.Change) error {
	r, t := in.reject, in.catalog.tableOf(c)
	shown, hubKey := in.outline(number, c)
	markClashes := false
	if t != nil {
		markClashes = !in.written[t.Row(c.Key)] && !r.State.Closed() && r.Site == rejects.AtHub
		in.noteChange(t, c, shown)
		if in.otherRows[t.Row(c.Key)] {
			hubKey = nil
		}
	}
	if !in.wanted(number) {
		return nil
	}
	if t != nil {
		if err := in.showRow(t, c, hubKey, &shown, markClashes); err != nil {
			return err
		}
	} else {
		showWithoutRow(c, &shown)
	}
	lostSchema{in.session.Plan, r.LostNames()}.showNames(c, &shown)
	if shown.Failed && !r.State.Closed() {
		markNamedColumns(r, &shown)
	}
	in.shown = append(in.shown, shown)
	return nil
}

// outline returns the shown form of a change without its columns, and the key that its row has at the hub.
func (in *inspection) outline(number int, c txfile.Change) (shown rejects.Change, hubKey []any) {
	r := in.reject
	shown = rejects.Change{
		Number:    number,
		Op:        c.Op.String(),
		Table:     fmt.Sprint("#", c.Table),
		Key:       rejects.KeyText(c.Key),
		Failed:    number == r.Failed,
		ByTrigger: c.Trigger.Depth > 0,
	}
	if newKey := valuesOf(r.NewKeys[number]); len(newKey) > 0 {
		shown.NewKey = rejects.KeyText(newKey)
		return shown, newKey
	}
	_, shown.LeftOut = slices.BinarySearch(r.Dropped, number)
	return shown, c.Key
}

// noteChange records what a change to a row means for the later changes.
func (in *inspection) noteChange(t *table, c txfile.Change, shown rejects.Change) {
	in.written[t.Row(c.Key)] = true
	if c.Op == txfile.Insert && shown.NewKey == "" && !keptItsKey(in.reject, shown) {
		in.otherRows[t.Row(c.Key)] = true
	}
	if shown.Failed {
		in.failed.Add(&depend.Blocker{Final: true}, c)
		return
	}
	if b := in.failed.Find(depend.Writer{Tx: 1}, c, nil); b != nil && !b.Values {
		in.builtOn = true
	}
}

// keptItsKey reports whether the hub's row with the key of an insert is worth showing beside the insert: it is
// the inserted row, or may be, or stands in that row's way.
func keptItsKey(r *ledger.Reject, insert rejects.Change) bool {
	if !r.State.Closed() || r.State == rejects.Split || r.Kind == rejects.Fork || r.Site == rejects.AtNode {
		return true
	}
	// A reject of format 1 has no NewKeys, and a large reject has only the first few.
	wasCorrected := r.History[len(r.History)-1].Correction != nil
	mayLackNewKey := len(r.NewKeys) >= maxNewKeys || r.NewKeys == nil && r.Kind == rejects.Collision && wasCorrected
	return r.State == rejects.Applied && !insert.LeftOut && !mayLackNewKey
}

// markNamedColumns marks as clashing the columns that the reject blames, or else those that the database's
// refusal names.
func markNamedColumns(r *ledger.Reject, shown *rejects.Change) {
	refusal := ""
	if r.Kind == rejects.Constraint && r.Columns == nil {
		firstLine, _, _ := strings.Cut(r.Detail, "\n")
		// An engine's own wording may happen to hold a column's name.
		refusal = spacedWords(engine.WithoutStockPhrases(firstLine))
	}
	for i := range shown.Columns {
		c := &shown.Columns[i]
		isNamed := c.Wrote != nil && strings.Contains(refusal, spacedWords(c.Name))
		c.Clash = c.Clash || slices.Contains(r.Columns, c.Name) || isNamed
	}
}

// spacedWords returns the words of a text in lower case, with a space on each side of each word. One such text
// contains another only as whole words.
func spacedWords(text string) string {
	isSeparator := func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), isSeparator), " ") + " "
}

// literalAt returns one of some values, or nil if there are too few.
func literalAt(values []any, i int) *rejects.Literal {
	if i >= len(values) {
		return nil
	}
	return &rejects.Literal{Value: values[i]}
}

// showRequest shows a request's name as its table, and its arguments as its columns.
func showRequest(c txfile.Change, shown *rejects.Change) {
	shown.Table = fmt.Sprint(c.New[0])
	args, err := protocol.DecodeArgs(c.New[1])
	if err != nil {
		shown.Columns = []rejects.Column{{Name: "(arguments)", Wrote: literalAt(c.New, 1), Gone: true}}
		return
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		shown.Columns = append(shown.Columns, rejects.Column{Name: name, Wrote: &rejects.Literal{Value: args[name]}})
	}
}

// showWithoutRow shows a request, or the columns of a change that fits none of the hub's tables.
func showWithoutRow(c txfile.Change, shown *rejects.Change) {
	if c.Op == txfile.Request && len(c.New) == 2 {
		showRequest(c, shown)
		return
	}
	for i := range c.Columns {
		column := unnamedColumn(c, i)
		column.Gone = true
		shown.Columns = append(shown.Columns, column)
	}
}

// unnamedColumn shows the values of a change's i-th column, under the column's id.
func unnamedColumn(c txfile.Change, i int) rejects.Column {
	return rejects.Column{Name: fmt.Sprint("#", c.Columns[i]), Saw: literalAt(c.Old, i), Wrote: literalAt(c.New, i)}
}

// showRow sets a change beside the hub's row with hubKey. If hubKey is nil, no row of the hub's is shown.
func (in *inspection) showRow(t *table, c txfile.Change, hubKey []any, shown *rejects.Change, markClashes bool) error {
	hub, err := in.readHubRow(t, c, hubKey)
	if err != nil {
		return err
	}
	shown.Table = t.Label
	shown.AtHub = hub != nil
	if c.Op == txfile.Insert {
		shown.Columns = showKeyColumns(t, c.Key, hub, markClashes)
	}
	for i, id := range c.Columns {
		f := t.field(id)
		column := unnamedColumn(c, i)
		column.Gone = f == nil
		if at := t.ColumnByID(id); at >= 0 {
			column.Name = t.Columns[at].Name
			column.Type = t.typeOf(at)
		} else if f != nil {
			continue // The hub computes this column.
		}
		if f != nil && hub != nil {
			column.Hub = literalAt(hub.values, f.Column)
			if f.Merge.Rule != merge.Reject {
				column.Merge = f.Merge.Rule
			}
			column.Clash = markClashes && in.clashes(t, f, c.Op, column)
		}
		shown.Columns = append(shown.Columns, column)
	}
	return nil
}

// readHubRow returns the hub's row with the given key, in the columns of a change. It returns nil if there is none.
func (in *inspection) readHubRow(t *table, c txfile.Change, key []any) (hub *row, err error) {
	if len(key) != len(t.Key) {
		return nil, nil
	}
	columns := slices.Clone(t.Key)
	for _, id := range c.Columns {
		if f := t.field(id); f != nil {
			columns = withColumns(columns, f.Column)
		}
	}
	selection := engine.Selection{Table: t.Table.Table, Columns: columns, By: t.Key, Values: [][]any{key}}
	err = in.session.ledger.Tx.Select(selection, func(selected []any) error {
		hub = t.rowFrom(columns, selected)
		return nil
	})
	return hub, err
}

// showKeyColumns shows the key of an insert. It clashes if the hub has a row with that key.
func showKeyColumns(t *table, key []any, hub *row, markClashes bool) (columns []rejects.Column) {
	for i, at := range t.Key {
		column := rejects.Column{Name: t.Columns[at].Name, Type: t.typeOf(at), Wrote: literalAt(key, i)}
		if hub != nil {
			column.Hub = literalAt(hub.values, at)
			column.Clash = markClashes
		}
		columns = append(columns, column)
	}
	return columns
}

// clashes reports whether the hub's value of a shown column is not what the node saw, and neither a merge rule nor
// the node's new value resolves that.
func (in *inspection) clashes(t *table, f *plan.Field, op txfile.Op, column rejects.Column) bool {
	differsFromHub := func(v any) bool {
		v, _ = in.catalog.baseValue(t, f, v) // The result is only shown, so the node's spelling will do.
		return !value.Same(v, column.Hub.Value)
	}
	if op == txfile.Insert || !differsFromHub(column.Saw.Value) {
		return false
	}
	return op == txfile.Delete || column.Merge == "" && differsFromHub(column.Wrote.Value)
}

// NewCorrectionChecker returns a function that tests whether a correction fits a reject. The patch that it
// returns may have edits that are Unused.
func NewCorrectionChecker(c Config, l ledger.Ledger) func(*ledger.Reject, rejects.Correction) (*correct.Patch, error) {
	s := newReader(c, &l)
	return func(r *ledger.Reject, correction rejects.Correction) (*correct.Patch, error) {
		if r.Site == rejects.AtNode && correction.Particular() {
			const why = "the node refused rows of the hub's, so correct them in the hub's tables, then retry"
			return nil, fmt.Errorf("%w: %s", rejects.ErrCorrection, why)
		}
		patch, err := correct.Resolve(correction, s.catalog.dependencies, s.catalog, s.changesOf(r))
		if err != nil {
			return nil, err
		}
		return patch, patch.CheckRepeats()
	}
}

// RenumberableTables says, by a table's label, whether the table's rows can be given new keys.
func RenumberableTables(p *plan.Plan) map[string]bool {
	tables, _ := prepareTables(p)
	labels := map[string]bool{}
	for _, t := range tables {
		labels[t.Label] = t.hasOwnKeys()
	}
	return labels
}
