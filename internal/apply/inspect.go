package apply

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/merge"
	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Inspect sets some changes of a reject beside the hub's rows as they are now:
// those for whose number, from 1, wanted is true. It only reads.
func Inspect(c Config, l ledger.Ledger, r *ledger.Reject, wanted func(number int) bool) (shown []rejects.Change, err error) {
	s := reader(c, l)
	node, err := s.ledger.Node(r.Node)
	if node == nil {
		return nil, err
	}
	w := &Work{Session: s, node: node}
	if err := w.recall(r.Writer.Base); err != nil {
		return nil, err
	}
	tx := w.transactionOf(r)
	if r.State.Closed() {
		w.renumbering.Truncate(0) // it is shown as it was written
	}
	// written has the rows that earlier changes of the reject have written, which
	// the hub's can then not be held against.
	written := map[schema.Row]bool{}
	err = w.each(tx, func(number int, c txfile.Change) error {
		t := s.tables[c.Table]
		if t != nil && (len(c.Key) != len(t.Key) || !wellFormed(c)) {
			t = nil
		}
		again := t != nil && written[t.Row(c.Key)]
		if t != nil {
			written[t.Row(c.Key)] = true
		}
		if !wanted(number) {
			return nil
		}
		change := rejects.Change{Number: number, Op: c.Op.String(), Table: fmt.Sprint("#", c.Table), Key: rejects.KeyText(c.Key)}
		var err error
		if change.Failed = number == r.Failed; t != nil {
			err = s.inspectRow(t, c, &change, !again && !r.State.Closed() && r.Site == rejects.AtHub)
		} else {
			inspectOther(c, &change)
		}
		forgotten{s, r.Names}.name(c, &change)
		if change.Failed && !r.State.Closed() {
			blame(r, &change)
		}
		shown = append(shown, change)
		return err
	})
	return shown, err
}

// blame marks the columns that a refusal names.
func blame(r *ledger.Reject, change *rejects.Change) {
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

func (s *Session) inspectRow(t *table, c txfile.Change, change *rejects.Change, judge bool) error {
	change.Table = t.Label
	columns := slices.Clone(t.Key)
	for _, id := range c.Columns {
		if f := t.field(id); f != nil {
			columns = with(columns, f.Column)
		}
	}
	var hub *row
	selection := engine.Selection{Table: t.Table.Table, Columns: columns, By: t.Key, Values: [][]any{c.Key}}
	if err := s.ledger.Select(selection, func(selected []any) error { hub = t.spread(columns, selected); return nil }); err != nil {
		return err
	}
	change.AtHub = hub != nil
	if c.Op == txfile.Insert {
		for i, column := range t.Key {
			shown := rejects.Column{Name: t.Columns[column].Name, Wrote: literal(c.Key, i), Clash: judge && hub != nil}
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
			shown.Name = t.Columns[column].Name
		} else if f != nil {
			continue // the hub computes it
		}
		if f != nil && hub != nil {
			shown.Hub = literal(hub.values, f.Column)
			if f.Merge.Rule != merge.Reject {
				shown.Merge = f.Merge.Rule
			}
			differs := func(v any) bool {
				v, _ = s.base(t, f, v) // it is only shown, so the node's spelling will do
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

// reader returns a session that reads in someone else's transaction.
func reader(c Config, l ledger.Ledger) *Session {
	s := &Session{Config: c, ledger: &l}
	s.tables, s.shape = prepareTables(c.Plan)
	return s
}

// Checker returns a test of whether a correction fits a reject. It only reads.
func Checker(c Config, l ledger.Ledger) func(*ledger.Reject, rejects.Correction) error {
	s := reader(c, l)
	return func(r *ledger.Reject, correction rejects.Correction) (err error) {
		if r.Site == rejects.AtNode && correction.Particular() {
			err = fmt.Errorf("%w: the node refused rows of the hub's, so correct them in the hub's tables, then retry", rejects.ErrCorrection)
		} else if _, err = correction.Resolve(s.shape, names{s}, s.changesOf(r)); err == nil {
			return nil
		}
		return fmt.Errorf("reject %d: %w", r.ID, err)
	}
}
