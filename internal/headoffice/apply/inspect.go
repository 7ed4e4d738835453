package apply

import (
	"fmt"
	"maps"
	"regexp"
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

// Inspect sets some changes of a reject beside the hub's rows as they are now:
// those for whose number, from 1, wanted is true. It only reads.
func Inspect(c Config, l ledger.Ledger, r *ledger.Reject, wanted func(number int) bool) ([]rejects.Change, error) {
	s := newReader(c, &l)
	node, err := s.ledger.Nodes().ByName(r.Node)
	if node == nil {
		return nil, err
	}
	w := s.newWork(node)
	if err := w.loadNewKeys(r.Writer.Base); err != nil {
		return nil, err
	}
	tx := w.transactionOf(r)
	if r.State.Closed() {
		w.renumbering.Truncate(0) // it is shown as it was written
	}
	in := &inspection{session: s, catalog: s.catalog, reject: r, wanted: wanted, failed: depend.NewIndex(s.catalog.shape)}
	in.written, in.otherRows = map[schema.Row]bool{}, map[schema.Row]bool{}
	if err := w.eachChange(tx, in.add); err != nil {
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
	// written has the rows that earlier changes have written, which the hub's can then not be held against.
	written map[schema.Row]bool
	// otherRows has the keys under which the hub has other rows than the reject inserted, if any.
	otherRows map[schema.Row]bool
	// failed has the change that failed, and builtOn is set once a later one uses its row.
	failed  *depend.Index
	builtOn bool
}

func (in *inspection) add(number int, c txfile.Change) (err error) {
	r, t := in.reject, in.catalog.tables[c.Table]
	if t != nil && (len(c.Key) != len(t.Key) || !wellFormed(c)) {
		t = nil
	}
	change := rejects.Change{Number: number, Op: c.Op.String(), Table: fmt.Sprint("#", c.Table)}
	change.Key, change.Failed, change.ByTrigger = rejects.KeyText(c.Key), number == r.Failed, c.Trigger.Depth > 0
	hubKey := valuesOf(r.NewKeys[number])
	if len(hubKey) > 0 {
		change.NewKey = rejects.KeyText(hubKey)
	} else {
		_, change.LeftOut = slices.BinarySearch(r.Dropped, number)
		hubKey = c.Key
	}
	judge := false
	if t != nil {
		judge = !in.written[t.Row(c.Key)] && !r.State.Closed() && r.Site == rejects.AtHub
		in.follow(t, c, change)
		if in.otherRows[t.Row(c.Key)] {
			hubKey = nil
		}
	}
	if !in.wanted(number) {
		return nil
	}
	if t != nil {
		err = in.session.inspectRow(t, c, hubKey, &change, judge)
	} else {
		inspectOther(c, &change)
	}
	lostSchema{in.session.Plan, r.Names}.nameIn(c, &change)
	if change.Failed && !r.State.Closed() {
		markNamedColumns(r, &change)
	}
	in.shown = append(in.shown, change)
	return err
}

// follow notes what a change to a row means for the later ones.
func (in *inspection) follow(t *table, c txfile.Change, change rejects.Change) {
	in.written[t.Row(c.Key)] = true
	if change.Failed {
		in.failed.Add(&depend.Blocker{Final: true}, c)
	} else if b := in.failed.Find(depend.Writer{Tx: 1}, c, nil); b != nil && !b.Values {
		in.builtOn = true
	}
	if c.Op == txfile.Insert && change.NewKey == "" && !keptItsKey(in.reject, change) {
		in.otherRows[t.Row(c.Key)] = true
	}
}

// keptItsKey reports whether the hub's row with the key of an insert is worth showing beside it: it is
// that row, or may be, or stands in its way.
func keptItsKey(r *ledger.Reject, insert rejects.Change) bool {
	if !r.State.Closed() || r.State == rejects.Split || r.Kind == rejects.Fork || r.Site == rejects.AtNode {
		return true
	}
	// A reject of format 1 has no NewKeys, and a large one has only the first.
	correction := r.History[len(r.History)-1].Correction
	unrecorded := len(r.NewKeys) >= maxNewKeys || r.NewKeys == nil && r.Kind == rejects.Collision && correction != nil
	return r.State == rejects.Applied && !insert.LeftOut && !unrecorded
}

// markNamedColumns marks the columns that a refusal names.
func markNamedColumns(r *ledger.Reject, change *rejects.Change) {
	words := func(text string) string {
		return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }), " ") + " "
	}
	said := ""
	if detail, _, _ := strings.Cut(r.Detail, "\n"); r.Kind == rejects.Constraint {
		// An engine's own wording may happen to hold a column's name.
		said = words(engineWords.ReplaceAllString(detail, ""))
	}
	for i := range change.Columns {
		c := &change.Columns[i]
		c.Clash = c.Clash || slices.Contains(r.Columns, c.Name) || c.Wrote != nil && r.Columns == nil && strings.Contains(said, words(c.Name))
	}
}

var engineWords = regexp.MustCompile(`^\w[\w ]* constraint failed|duplicate key value|null value in column|violates [\w -]* constraint`)

func literal(values []any, i int) *rejects.Literal {
	if i >= len(values) {
		return nil
	}
	return &rejects.Literal{Value: values[i]}
}

// inspectOther shows a request, or a change to a table that is gone.
func inspectOther(c txfile.Change, change *rejects.Change) {
	if c.Op == txfile.Request && len(c.New) == 2 {
		change.Table = fmt.Sprint(c.New[0])
		if args, err := protocol.DecodeArgs(c.New[1]); err == nil {
			for _, name := range slices.Sorted(maps.Keys(args)) {
				change.Columns = append(change.Columns, rejects.Column{Name: name, Wrote: &rejects.Literal{Value: args[name]}})
			}
		} else {
			change.Columns = []rejects.Column{{Name: "(arguments)", Wrote: literal(c.New, 1), Gone: true}}
		}
		return
	}
	for i, id := range c.Columns {
		change.Columns = append(change.Columns, rejects.Column{Name: fmt.Sprint("#", id), Saw: literal(c.Old, i), Wrote: literal(c.New, i), Gone: true})
	}
}

// inspectRow sets a change beside the hub's row with that key, which is nil for none.
func (s *Session) inspectRow(t *table, c txfile.Change, key []any, change *rejects.Change, judge bool) error {
	change.Table = t.Label
	columns := slices.Clone(t.Key)
	for _, id := range c.Columns {
		if f := t.field(id); f != nil {
			columns = withColumns(columns, f.Column)
		}
	}
	var hub *row
	if len(key) == len(t.Key) {
		selection := engine.Selection{Table: t.Table.Table, Columns: columns, By: t.Key, Values: [][]any{key}}
		err := s.ledger.Tx.Select(selection, func(selected []any) error {
			hub = t.rowFrom(columns, selected)
			return nil
		})
		if err != nil {
			return err
		}
	}
	change.AtHub = hub != nil
	if c.Op == txfile.Insert {
		for i, column := range t.Key {
			shown := rejects.Column{Name: t.Columns[column].Name, Wrote: literal(c.Key, i), Clash: judge && hub != nil}
			shown.Type = t.typeOf(column)
			if hub != nil {
				shown.Hub = literal(hub.values, column)
			}
			change.Columns = append(change.Columns, shown)
		}
	}
	for i, id := range c.Columns {
		f := t.field(id)
		shown := rejects.Column{Name: fmt.Sprint("#", id), Saw: literal(c.Old, i), Wrote: literal(c.New, i), Gone: f == nil}
		if column := t.ColumnByID(id); column >= 0 {
			shown.Name, shown.Type = t.Columns[column].Name, t.typeOf(column)
		} else if f != nil {
			continue // the hub computes it
		}
		if f != nil && hub != nil {
			shown.Hub = literal(hub.values, f.Column)
			if f.Merge.Rule != merge.Reject {
				shown.Merge = f.Merge.Rule
			}
			differs := func(v any) bool {
				v, _ = s.catalog.baseValue(t, f, v) // it is only shown, so the node's spelling will do
				return !value.Same(v, shown.Hub.Value)
			}
			if judge && c.Op != txfile.Insert && differs(c.Old[i]) {
				shown.Clash = c.Op == txfile.Delete || shown.Merge == "" && differs(c.New[i])
			}
		}
		change.Columns = append(change.Columns, shown)
	}
	return nil
}

// Checker returns a test of whether a correction fits a reject, whose result may have edits that are
// Unused. It only reads.
func Checker(c Config, l ledger.Ledger) func(*ledger.Reject, rejects.Correction) (*correct.Patch, error) {
	s := newReader(c, &l)
	return func(r *ledger.Reject, correction rejects.Correction) (*correct.Patch, error) {
		if r.Site == rejects.AtNode && correction.Particular() {
			const why = "the node refused rows of the hub's, so correct them in the hub's tables, then retry"
			return nil, fmt.Errorf("%w: %s", rejects.ErrCorrection, why)
		}
		patch, err := correct.Resolve(correction, s.catalog.shape, s.catalog, s.changesOf(r))
		if err != nil {
			return nil, err
		}
		return patch, patch.CheckRepeats()
	}
}

// Renumberable returns the labels of the tables whose rows can be given new keys.
func Renumberable(p *plan.Plan) map[string]bool {
	tables, _ := prepareTables(p)
	labels := map[string]bool{}
	for _, t := range tables {
		labels[t.Label] = t.hasOwnKeys()
	}
	return labels
}
