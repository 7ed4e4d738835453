package rejects

import (
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file keeps moved names working until their users are rewritten.

type (
	Mark        = depend.Mark
	Writer      = depend.Writer
	Missed      = depend.Missed
	Shape       = depend.Schema
	Blocker     = depend.Blocker
	Index       = depend.Index
	NewKey      = renumber.NewKey
	Renumbering = renumber.Map
)

var (
	NewShape       = depend.NewSchema
	NewIndex       = depend.NewIndex
	Prefer         = depend.Prefer
	NewRenumbering = renumber.NewMap
	Shell          = spelling.Shell
)

// The rest is the old code of packages correct and editform, which import this package and so cannot be forwarded to.

// content is what a column holds, as far as that decides how typed text is read.
type content int

const (
	anything content = iota // it has no type
	texts
	integers
	numbers
	booleans
	blobs
	times
)

var (
	numberType = regexp.MustCompile(`^(numeric|decimal|number|money)\b`)
	timeType   = regexp.MustCompile(`^(date|datetime|time|timestamp)\b`)
	// isoTime matches the forms that SQLite's date functions read.
	isoTime = regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)(?:[ T]|$))?` +
		`(([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)? ?(Z|[+-](0\d|1[0-4])(:?[0-5]\d)?)?)?$`)
	// commaNumber matches a number with a decimal comma, or with one between its thousands.
	commaNumber = regexp.MustCompile(`^\s*[+-]?\d[\d.' ]*,\d+(\.\d+)?\s*$`)
)

// contentOf goes by the declared type, since SQLite's affinity is the same for a date as for a decimal.
func contentOf(c *schema.Column) content {
	switch declared := value.Fold(c.Type); {
	case strings.HasPrefix(declared, "bool"), c.Native == "boolean":
		return booleans
	case c.Decimal, c.Affinity == value.Real, numberType.MatchString(declared):
		return numbers
	case c.Affinity == value.Integer:
		return integers
	case c.Affinity != value.Text && (strings.Contains(declared, "blob") || declared == "bytea"):
		return blobs
	case c.Affinity == value.None:
		return anything
	case c.Native == "" && timeType.MatchString(declared): // a hub with types of its own checks the form itself
		return times
	}
	return texts
}

// convert returns an edit's value as the column takes it, or says why it cannot. replaced is
// of the type of the node's value, or nil.
func convert(e Edit, c *schema.Column, replaced any) (v any, err error) {
	v, holds := e.Value.Value, contentOf(c)
	if text, isText := v.(string); isText && e.AsTyped {
		v, err = readTyped(text, holds, replaced)
		if err != nil {
			return nil, err
		}
	}
	text, isText := v.(string)
	if isText && (holds == integers || holds == numbers) {
		if _, err := readNumber(text); err != nil {
			return nil, err
		}
		if c.Decimal {
			return strings.TrimSpace(text), nil // a float would round it
		}
	}
	return c.Affinity.Convert(v), nil
}

// readTyped reads text for a column. Where the type leaves a choice, it keeps the manner of the value replaced.
func readTyped(text string, holds content, replaced any) (any, error) {
	_, wasText := replaced.(string)
	_, wasFloat := replaced.(float64)
	blob, noBlob := readBlob(text)
	number, noNumber := readNumber(text)
	_, isFloat := value.Integer.Convert(number).(float64)
	switch {
	case (holds == blobs || holds == anything) && noBlob == nil:
		return blob, nil
	case holds == blobs && !wasText:
		return nil, noBlob
	case holds == anything && !wasText && noNumber == nil && value.Show(number) == strings.TrimSpace(text):
		return number, nil
	case holds == integers && isFloat && !wasFloat:
		return nil, fmt.Errorf("holds whole numbers of 64 bits, and %s is not one", value.Show(text))
	case holds == booleans:
		return readBoolean(text)
	case holds == times && noNumber != nil && !isTime(text):
		const forms = "2027-01-31 or 2027-01-31 14:30:00"
		return nil, fmt.Errorf("holds times, and %s is not one; write it as %s", value.Show(text), forms)
	}
	return text, nil
}

// isTime reports whether text is a day of the calendar, a time of day, or both.
func isTime(text string) bool {
	parts := isoTime.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return false
	}
	_, err := time.Parse(time.DateOnly, parts[1])
	return parts[1] == "" || err == nil
}

// readArgument reads text for an argument of a request, which has no type but that of the value replaced.
func readArgument(text string, replaced any) (any, error) {
	switch replaced.(type) {
	case int64, float64:
		if spelling.Only(text, "0123456789+-.,' ") { // it is meant as a number
			return readNumber(text)
		}
		return value.Numeric.Convert(text), nil
	case []byte:
		return readBlob(text)
	}
	// SQLite's arithmetic would read it as far as the comma.
	if commaNumber.MatchString(text) && replaced != "" {
		const remedy = "write one as 1234.5, or if it is text, give it in quotes in `rejects edit`"
		return nil, fmt.Errorf("may be a number, and %s is not one; %s", value.Show(text), remedy)
	}
	return text, nil
}

// numeral stands for an argument's text that spells a number, as those from a command line do.
const numeral = "0"

// emptiedArgument is emptied, but for text that spells a number.
func emptiedArgument(v any) any {
	text, isText := v.(string)
	if _, err := readNumber(text); isText && err == nil {
		return numeral
	}
	return emptied(v)
}

func readNumber(text string) (any, error) {
	number := value.Numeric.Convert(text)
	_, isText := number.(string)
	if f, _ := number.(float64); isText || math.IsInf(f, 0) {
		return nil, fmt.Errorf("holds numbers, and %s is not one; write one as 1234.5", value.Show(text))
	}
	if _, whole := number.(int64); whole && strings.Contains(text, ".") {
		return value.Real.Convert(text), nil
	}
	return number, nil
}

func readBlob(text string) ([]byte, error) {
	digits, opened := strings.CutPrefix(value.Fold(strings.Join(strings.Fields(text), "")), "x'")
	digits, closed := strings.CutSuffix(digits, "'")
	blob, err := hex.DecodeString(digits)
	if !opened || !closed || err != nil {
		return nil, fmt.Errorf("holds bytes, and %s is not in hexadecimal; write them as x'00ff'", value.Show(text))
	}
	return blob, nil
}

func readBoolean(text string) (any, error) {
	switch value.Fold(strings.TrimSpace(text)) {
	case "1", "true", "t", "yes", "y", "on":
		return int64(1), nil
	case "0", "false", "f", "no", "n", "off":
		return int64(0), nil
	}
	return nil, fmt.Errorf("holds true or false, and %s is neither", value.Show(text))
}

// emptied returns a value of the same type that takes no memory.
func emptied(v any) any {
	switch v.(type) {
	case string:
		return ""
	case []byte:
		return []byte(nil)
	}
	return v
}

// concernsNoRow reports whether a target is for all rows of a table that exists,
// and in which the reject writes no value.
func (p *picker) concernsNoRow(target Target) bool {
	spans := target.Change == 0 && (target.Key == nil || *target.Key == everyRow)
	return spans && p.names.Table(target.Table) != nil && !slices.ContainsFunc(p.changesOf(target), outline.writes)
}

func (o outline) writes() bool { return o.change.Op != txfile.Delete }

// edit takes in an edit, and returns it as the history is to have it.
func (p *Patch) edit(e Edit, picker *picker) ([]Edit, error) {
	rows, err := picker.pickRows(e.Target)
	if err != nil {
		return nil, err
	}
	several, first := len(rows) > 1, rows[0][0]
	rows = without(rows, func(o outline) bool { return p.skip[o.number] })
	if len(rows) == 0 {
		return nil, fmt.Errorf("%q is both skipped and given a value", e.Target)
	}
	if first.isRequest() {
		return p.setEach(e, e.Column, slices.Concat(rows...), p.setArgument)
	}
	t := p.shape.TableOf(first.change)
	if t == nil {
		return nil, fmt.Errorf("the table of change %d is no longer sent; skip it", first.number)
	}
	column, err := writableColumn(picker.names, t, e.Column)
	if err != nil {
		return nil, err
	}
	if several && len(t.Key) == 1 && t.Key[0] == column {
		return nil, picker.errSeveral(e.Target)
	}
	rows = without(rows, func(o outline) bool { return !o.writes() })
	if len(rows) == 0 {
		return nil, fmt.Errorf("it deletes that row of %s, so there is no value to set; skip it to keep it", t.Name)
	}
	chosen := chooseChanges(rows, t, column, e.Key != nil)
	return p.setEach(e, t.Columns[column].Name, chosen, func(e Edit, o outline) (any, error) {
		return p.setColumn(e, o, t, column)
	})
}

// without returns the rows less some of their changes, and less the rows that then have none.
func without(rows [][]outline, drop func(outline) bool) (kept [][]outline) {
	for _, row := range rows {
		row = slices.DeleteFunc(slices.Clone(row), drop)
		if len(row) > 0 {
			kept = append(kept, row)
		}
	}
	return kept
}

func writableColumn(names Names, t *schema.Table, name string) (int, error) {
	if column := names.Column(t, name); column >= 0 && !t.Columns[column].Generated {
		return column, nil
	}
	var known []string
	for _, c := range t.Columns {
		if !c.Generated && c.Unusable == "" {
			known = append(known, c.Name)
		}
	}
	return 0, fmt.Errorf("%s has no column %q that can be set; it has %s", t.Name, name, strings.Join(known, ", "))
}

// chooseChanges returns, of each row, the last change that writes the column. A row with no such
// change gives its last, but only with all or if no row has one: the hub's value there is no fault.
func chooseChanges(rows [][]outline, t *schema.Table, column int, all bool) []outline {
	var writers, others []outline
	leavesAlone := func(o outline) bool { return !t.Writes(o.change, []int{column}) }
	for _, row := range rows {
		writing := slices.DeleteFunc(slices.Clone(row), leavesAlone)
		if len(writing) > 0 {
			writers = append(writers, writing[len(writing)-1])
		} else {
			others = append(others, row[len(row)-1])
		}
	}
	if all || len(writers) == 0 {
		return append(writers, others...)
	}
	return writers
}

// setEach makes an edit in some changes, and returns it with the value that it came to. If
// that differs among them, it returns an edit for each.
func (p *Patch) setEach(e Edit, column string, chosen []outline, set func(Edit, outline) (any, error),
) ([]Edit, error) {
	each, alike := make([]Edit, len(chosen)), true
	for i, o := range chosen {
		v, err := set(e, o)
		if err != nil {
			return nil, err
		}
		each[i] = Edit{Target: Target{Change: o.number}, Column: e.Column, Value: Literal{v}}
		alike = alike && value.Same(v, each[0].Value.Value)
	}
	p.made = append(p.made, madeEdit{column, each})
	if alike {
		return []Edit{{Target: e.Target, Column: e.Column, Value: each[0].Value}}, nil
	}
	return each, nil
}

// madeEdit is an edit as it came out in each of its changes.
type madeEdit struct {
	column string
	each   []Edit
}

// CheckRepeats fails if later edits leave nothing of an earlier one. They may make exceptions to it.
func (p *Patch) CheckRepeats() error {
	type cell struct {
		change int
		column string
	}
	last := map[cell]Literal{}
	for _, made := range p.made {
		for _, e := range made.each {
			last[cell{e.Change, made.column}] = e.Value
		}
	}
	for _, made := range p.made {
		stands := func(e Edit) bool { return value.Same(e.Value.Value, last[cell{e.Change, made.column}].Value) }
		if !slices.ContainsFunc(made.each, stands) {
			lost := made.each[0]
			return fmt.Errorf("%w: change %d: %s is given both %s and %s; keep one",
				ErrCorrection, lost.Change, lost.Column, lost.Value, last[cell{lost.Change, made.column}])
		}
	}
	return nil
}

func (p *Patch) setArgument(e Edit, o outline) (v any, err error) {
	v = e.Value.Value
	if text, isText := v.(string); isText && e.AsTyped {
		v, err = readArgument(text, o.args[e.Column])
		if err != nil {
			return nil, fmt.Errorf("the argument %s %w", e.Column, err)
		}
	}
	if p.args[o.number] == nil {
		p.args[o.number] = map[string]any{}
	}
	p.args[o.number][e.Column] = v
	return v, nil
}

func (p *Patch) setColumn(e Edit, o outline, t *schema.Table, column int) (any, error) {
	c := &t.Columns[column]
	v, err := convert(e, c, o.replaced(c.ID))
	if err != nil {
		return nil, fmt.Errorf("change %d: %s.%s %w", o.number, t.Name, e.Column, err)
	}
	if o.key != nil && slices.Contains(t.Key, column) {
		if len(t.Key) == 1 {
			p.Rekeyed = append(p.Rekeyed, NewKey{Table: t.ID, Old: o.key[0], New: v})
			return v, nil
		}
		p.Dropped = append(p.Dropped, o.number)
	}
	if p.set[o.number] == nil {
		p.set[o.number] = map[txfile.ColumnID]any{}
	}
	p.set[o.number][c.ID] = v
	return v, nil
}

// Names finds tables and columns by any name that an operator knows them by.
type Names interface {
	// Table returns the table as nodes have it, or nil.
	Table(name string) *schema.Table
	// Column returns the index in that table, or -1.
	Column(t *schema.Table, name string) int
}

// Patch is a Correction, worked out for the changes of one reject.
type Patch struct {
	// Correction is the one that it came from, with nothing left as typed.
	Correction Correction

	shape *Shape
	// skip and set are by the number of the change, from 1.
	skip map[int]bool
	set  map[int]map[txfile.ColumnID]any
	args map[int]map[string]any
	made []madeEdit
	// Rekeyed has the rows that were given another key than the node gave them, if it has one column.
	Rekeyed []NewKey
	// Dropped numbers the changes whose keys nothing may build on any more, in order.
	Dropped []int
	// Unused has, by its place among the edits, why each does not fit that is for all rows of a table
	// which the reject does not write. It may be meant for another reject of the same order.
	Unused map[int]error
}

// Resolve works out the correction, or says all that is wrong with it.
func (c Correction) Resolve(shape *Shape, names Names, changes iter.Seq2[[]txfile.Change, error]) (*Patch, error) {
	p := &Patch{
		Correction: c, shape: shape, Unused: map[int]error{},
		skip: map[int]bool{}, set: map[int]map[txfile.ColumnID]any{}, args: map[int]map[string]any{},
	}
	if !c.Particular() {
		return p, nil
	}
	picker, err := newPicker(shape, names, changes)
	if err != nil {
		return nil, err
	}
	p.Correction, err = picker.spell(c)
	if err == nil {
		err = p.fill(picker)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrection, err)
	}
	slices.Sort(p.Dropped)
	return p, nil
}

// fill takes in the skips and the edits, and leaves the edits in Correction with their values converted.
func (p *Patch) fill(picker *picker) error {
	var faults []string
	for _, target := range p.Correction.Skip {
		picked, err := picker.pickRow(target)
		if err != nil {
			faults = append(faults, err.Error())
		}
		for _, o := range picked {
			p.skip[o.number], p.Dropped = true, append(p.Dropped, o.number)
		}
	}
	var used []Edit
	for i, edit := range p.Correction.Set {
		converted, err := p.edit(edit, picker)
		switch {
		case err == nil:
			used = append(used, converted...)
		case picker.concernsNoRow(edit.Target):
			p.Unused[i] = fmt.Errorf("%w: %w", ErrCorrection, err)
		default:
			faults = append(faults, err.Error())
		}
	}
	p.Correction.Set = used
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, "; "))
	}
	return nil
}

// Skips reports whether the change with that number is left out.
func (p *Patch) Skips(number int) bool { return p != nil && p.skip[number] }

// Alters reports whether the change with that number is left out, or given any value.
func (p *Patch) Alters(number int) bool {
	return p != nil && (p.skip[number] || p.set[number] != nil || p.args[number] != nil)
}

// SkipsAny reports whether any change is left out.
func (p *Patch) SkipsAny() bool { return p != nil && len(p.skip) > 0 }

// Sets reports whether the operator chose the column's value in that change.
func (p *Patch) Sets(number int, column txfile.ColumnID) bool {
	if p == nil {
		return false
	}
	_, set := p.set[number][column]
	return set
}

// SetsArgument reports whether the operator chose that argument of a request.
func (p *Patch) SetsArgument(number int, name string) bool {
	if p == nil {
		return false
	}
	_, set := p.args[number][name]
	return set
}

// Unseen is the Old of a column that only the operator's correction sets.
type Unseen struct{}

// Apply returns the change with that number, corrected. c itself stays as it is.
func (p *Patch) Apply(number int, c txfile.Change) txfile.Change {
	if p == nil {
		return c
	}
	if edits := p.args[number]; edits != nil {
		args, err := protocol.DecodeArgs(c.New[1])
		if err != nil {
			args = map[string]any{} // the operator starts again
		}
		maps.Copy(args, edits)
		text, _ := protocol.EncodeArgs(args) // values always encode
		c.New = []any{c.New[0], text}
	}
	edits := p.set[number]
	if edits == nil {
		return c
	}
	t := p.shape.TableOf(c)
	c.Key, c.Columns, c.Old, c.New = slices.Clone(c.Key), slices.Clone(c.Columns), slices.Clone(c.Old), slices.Clone(c.New)
	for _, id := range slices.Sorted(maps.Keys(edits)) {
		if at := slices.Index(c.Columns, id); at >= 0 {
			c.New[at] = edits[id]
		} else if at := slices.Index(t.Key, t.ColumnByID(id)); at >= 0 && c.Op == txfile.Insert {
			c.Key[at] = edits[id]
		} else if c.Columns, c.New = append(c.Columns, id), append(c.New, edits[id]); c.Op == txfile.Update {
			c.Old = append(c.Old, Unseen{})
		}
	}
	return c
}

// picker finds the changes of one reject that a Target means.
type picker struct {
	shape    *Shape
	names    Names
	outlines []outline
	subjects map[subject]*touched
}

// outline is a change without its values: those in New keep only their types.
type outline struct {
	number int
	change txfile.Change
	// key is the one that it gives its row, if it gives one.
	key []any
	// args has those of a request, in the same way.
	args map[string]any
}

// replaced returns a value of the type that it writes to a column, or nil.
func (o outline) replaced(column txfile.ColumnID) any {
	if at := slices.Index(o.change.Columns, column); at >= 0 && at < len(o.change.New) {
		return o.change.New[at]
	}
	return nil
}

// everyRow is the Key of an Edit of all the rows of a table.
const everyRow = "*"

func (o outline) isRequest() bool { return o.change.Op == txfile.Request }

// subject is a table, or the name of a request.
type subject struct {
	table   txfile.TableID
	request string
}

// touched is what a reject does to one subject.
type touched struct {
	all   []outline
	keys  []string
	byKey map[string][]outline
}

func newPicker(shape *Shape, names Names, changes iter.Seq2[[]txfile.Change, error]) (*picker, error) {
	p := &picker{shape: shape, names: names, subjects: map[subject]*touched{}}
	err := txfile.Each(changes, func(c txfile.Change) error {
		s, key := subject{table: c.Table}, KeyText(c.Key)
		if c.Op == txfile.Request && len(c.New) == 2 {
			s.request = fmt.Sprint(c.New[0])
		}
		o := outline{number: len(p.outlines) + 1, change: c}
		if t := shape.TableOf(c); t != nil && len(c.New) == len(c.Columns) && t.Writes(c, t.Key) {
			if key, _ := t.After(c, t.Key); c.Op == txfile.Insert || !slices.EqualFunc(key, c.Key, value.Same) {
				o.key = key
			}
		}
		if s.request != "" {
			o.args, _ = protocol.DecodeArgs(c.New[1]) // broken ones have no types
			for name, v := range o.args {
				o.args[name] = emptiedArgument(v)
			}
		}
		o.change.Old, o.change.New = nil, make([]any, len(c.New))
		for i, v := range c.New {
			o.change.New[i] = emptied(v)
		}
		t := p.subjects[s]
		if t == nil {
			t = &touched{byKey: map[string][]outline{}}
			p.subjects[s] = t
		}
		if t.byKey[key] == nil {
			t.keys = append(t.keys, key)
		}
		p.outlines, t.all, t.byKey[key] = append(p.outlines, o), append(t.all, o), append(t.byKey[key], o)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// touching returns what the reject does to the table or request of that name, or nil.
func (p *picker) touching(name string) *touched {
	if t := p.names.Table(name); t != nil && p.subjects[subject{table: t.ID}] != nil {
		return p.subjects[subject{table: t.ID}]
	}
	return p.subjects[subject{request: name}]
}

// changesOf returns all that a target could mean.
func (p *picker) changesOf(target Target) []outline {
	if n := target.Change; n != 0 {
		if n < 0 || n > len(p.outlines) {
			return nil
		}
		return p.outlines[n-1 : n]
	}
	switch t := p.touching(target.Table); {
	case t == nil:
		return nil
	case t.spans(target):
		return t.all
	default:
		return t.byKey[*target.Key]
	}
}

// spans reports whether a target of this subject names no one row.
func (t *touched) spans(target Target) bool {
	return target.Key == nil || *target.Key == everyRow && t.byKey[everyRow] == nil
}

// pickRow returns the changes of the one row that a target means, or says why there is none.
func (p *picker) pickRow(target Target) ([]outline, error) {
	rows, err := p.pickRows(target)
	if err != nil {
		return nil, err
	}
	if len(rows) > 1 {
		return nil, p.errSeveral(target)
	}
	return rows[0], nil
}

func (p *picker) errSeveral(target Target) error {
	t := p.touching(target.Table)
	return fmt.Errorf("it changes %d rows of %s (%s); pick one as %[2]s:KEY", len(t.keys), target.Table, t.someKeys())
}

// pickRows returns the changes of each row that a target means, or says why there is none.
func (p *picker) pickRows(target Target) (rows [][]outline, err error) {
	picked, t := p.changesOf(target), p.touching(target.Table)
	switch {
	case target.Change != 0 && len(picked) == 0:
		return nil, fmt.Errorf("it has no change %d, only %d", target.Change, len(p.outlines))
	case target.Change != 0:
	case t == nil && p.names.Table(target.Table) == nil:
		return nil, fmt.Errorf("there is no table %q; `rejects show` lists the reject's changes", target.Table)
	case t == nil:
		return nil, fmt.Errorf("it changes no row of %s; `rejects show` lists its changes", target.Table)
	case len(picked) == 0:
		return nil, fmt.Errorf("it does not change %s %q, only %s", target.Table, *target.Key, t.someKeys())
	case t.spans(target):
		for _, key := range t.keys {
			rows = append(rows, t.byKey[key])
		}
		return rows, nil
	}
	return [][]outline{picked}, nil
}

func (t *touched) someKeys() string {
	const most = 8
	text := strings.Join(t.keys[:min(len(t.keys), most)], "; ")
	if len(t.keys) > most || len(text) > spelling.Long {
		text = text[:min(len(text), spelling.Long)] + "…"
	}
	return value.Printable(text)
}

// spell returns the correction with its typed text turned into edits and targets.
func (p *picker) spell(c Correction) (Correction, error) {
	typed := c.Typed
	c.Typed, c.Set, c.Skip = Typed{}, slices.Clone(c.Set), slices.Clip(c.Skip)
	if err := typed.Check(); err != nil {
		return c, err
	}
	for _, text := range typed.Skip {
		reading, err := best(text, p.targets(text), func(t Target) (int, string) { return p.fit(t), t.String() })
		c.Skip = append(c.Skip, reading)
		if err != nil {
			return c, err
		}
	}
	for i, text := range slices.Concat(typed.Set, typed.Null) {
		reading, err := best(text, p.edits(text, i < len(typed.Set)), p.fitEdit)
		c.Set = append(c.Set, reading)
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

// How much of a reading exists.
const (
	fitsNothing = iota
	fitsTable
	fitsRow
	fitsWholly
)

// best returns the reading that fits. If none does, it returns the nearest, for
// picking to explain.
func best[R any](text string, readings []R, fit func(R) (int, string)) (chosen R, err error) {
	highest, first := -1, ""
	for _, reading := range readings {
		switch level, name := fit(reading); {
		case level > highest:
			chosen, highest, first = reading, level, name
		case level == fitsWholly:
			return chosen, fmt.Errorf("%q can mean %q or %q; name the change as @N, or use `rejects edit`", text, first, name)
		}
	}
	return chosen, nil
}

// maxCuts bounds the places at which typed text is tried, since a value may be long.
const maxCuts = 16

// cuts returns the first offsets of a separator.
func cuts(text string, separator byte) (offsets []int) {
	for i := 0; i < len(text) && len(offsets) < maxCuts; i++ {
		if text[i] == separator {
			offsets = append(offsets, i)
		}
	}
	return offsets
}

// targets returns every way to read TABLE[:KEY].
func (p *picker) targets(text string) (readings []Target) {
	if number, err := strconv.Atoi(strings.TrimPrefix(text, "@")); err == nil && number > 0 && text[0] == '@' {
		return []Target{{Change: number}}
	}
	for _, colon := range cuts(text, ':') {
		key := text[colon+1:]
		readings = append(readings, Target{Table: text[:colon], Key: &key})
	}
	return append(readings, Target{Table: text})
}

// edits returns every way to read TABLE[:KEY].COLUMN, with or without =VALUE.
func (p *picker) edits(text string, valued bool) (readings []Edit) {
	for _, dot := range cuts(text, '.') {
		rest := text[dot+1:]
		for _, target := range p.targets(text[:dot]) {
			if !valued {
				readings = append(readings, Edit{Target: target, Column: rest})
				continue
			}
			for _, equals := range cuts(rest, '=') {
				typed := Literal{rest[equals+1:]}
				readings = append(readings, Edit{Target: target, Column: rest[:equals], Value: typed, AsTyped: true})
			}
		}
	}
	return readings
}

func (p *picker) fit(t Target) int {
	switch changes := p.changesOf(t); {
	case len(changes) > 0:
		return fitsWholly
	case t.Change != 0 || p.names.Table(t.Table) != nil:
		return fitsTable
	}
	return fitsNothing
}

func (p *picker) fitEdit(e Edit) (level int, name string) {
	name = e.String() + "." + e.Column
	level = p.fit(e.Target)
	if level < fitsWholly {
		return level, name
	}
	o := p.changesOf(e.Target)[0]
	if t := p.shape.TableOf(o.change); t != nil && p.names.Column(t, e.Column) >= 0 || o.isRequest() && spelling.IsWord(e.Column) {
		return fitsWholly, name
	}
	return fitsRow, name
}

const instructions = `#
# Change a value to correct it, or add a line to set another column. To leave a
# change out, put "skip" in place of its verb. Save and quit to retry; a file
# that is unchanged or empty does nothing.
#
# Values: NULL, 12, 1.5, 'it''s text', "text with\nescapes", x'00ff'.
# One that is shown cut is kept whole, unless you replace it.
`

// Format writes a reject as text for an operator to edit, which ParseEdit reads.
// Whatever a node wrote stays on the line where it belongs.
func Format(r Reject, changes []Change) []byte {
	out := fmt.Appendf(nil, "# %s\n", value.Printable(fmt.Sprintf("From %s, %s: %s", r.Node, r.Kind, r.Message)))
	if r.Detail != "" {
		out = fmt.Appendf(out, "# %s\n", value.Printable(r.Detail))
	}
	out = fmt.Appendf(out, `%s
reject = %d
prefer = none  # hub or node settles the clashes that are left
renumber = no  # yes gives colliding rows new keys
approve = no   # yes sets aside the cause shown
`, instructions, r.ID)
	for _, c := range changes {
		out = fmt.Appendf(out, "\n@%d %s", c.Number, heading(&c))
		if c.Failed {
			out = append(out, "  # it failed here"...)
		}
		out = append(out, '\n')
		for _, column := range c.Columns {
			out = fmt.Appendf(out, "    %s\n", formatColumn(column))
		}
	}
	if more := r.Changes - len(changes); more > 0 {
		out = fmt.Appendf(out, "\n# %d more changes stay as they are; --all lists them too.\n", more)
	}
	return out
}

func (c Column) editable() bool { return c.Wrote != nil && !c.Gone }

func formatColumn(c Column) string {
	var notes []string
	if c.Clash {
		notes = append(notes, "CLASH")
	}
	if c.Gone && c.Wrote != nil {
		notes = append(notes, "the node wrote "+c.Wrote.String())
	}
	if c.Saw != nil {
		notes = append(notes, "the node saw "+c.Saw.String())
	}
	if c.Hub != nil {
		notes = append(notes, "the hub has "+c.Hub.String())
	}
	if c.Merge != "" {
		notes = append(notes, "merged by "+c.Merge)
	}
	name, note := c.Name, strings.Join(notes, "; ")
	if name == "" || !spelling.IsWord(name) {
		name = strconv.Quote(name)
	}
	switch {
	case !c.editable():
		return "# " + name + ": " + note
	case note != "":
		note = "  # " + note
	}
	return name + " = " + spell(c.Wrote.Value) + note
}

// ParseEdit returns the correction that turns the text of Format, for the same
// reject and changes, into the given text. An error names the line.
func ParseEdit(text []byte, r Reject, changes []Change) (Correction, error) {
	f := &form{id: r.ID, changes: map[int]*Change{}, met: map[int]bool{}}
	for i := range changes {
		f.changes[changes[i].Number] = &changes[i]
	}
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		number++
		if err := f.line(strings.Trim(line, " \t\r\n")); err != nil {
			return Correction{}, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := f.endChange(); err != nil {
		return Correction{}, err
	}
	if !f.named && (len(f.met) > 0 || !f.correction.Empty()) {
		return Correction{}, fmt.Errorf("the line `reject = %d` is missing", r.ID)
	}
	for _, c := range changes {
		if f.named && !f.met[c.Number] {
			return Correction{}, fmt.Errorf("change %d is missing; to leave it out, write `@%[1]d skip`", c.Number)
		}
	}
	return f.correction, nil
}

// form is the state of ParseEdit.
type form struct {
	id         int64
	named      bool
	changes    map[int]*Change
	met        map[int]bool
	correction Correction

	// change is the one whose lines are being read, and given has their names.
	change  *Change
	skipped bool
	given   map[string]bool
	wrote   map[string]*Literal
}

func (f *form) line(line string) error {
	switch {
	case line == "" || line[0] == '#':
		return nil
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return errors.New("it is not UTF-8 text; save the file as UTF-8")
	case line[0] == '@':
		return f.startChange(strings.Fields(line[1:]))
	case f.skipped:
		return nil
	}
	name, rest, err := cutName(line)
	switch {
	case err != nil:
		return err
	case f.change == nil:
		setting, _, _ := strings.Cut(rest, "#")
		return f.option(strings.ToLower(name), strings.ToLower(strings.TrimSpace(setting)))
	case f.given[name]:
		return fmt.Errorf("%q is set twice", name)
	}
	f.given[name] = true
	was := f.wrote[name]
	if was != nil {
		if after, kept := strings.CutPrefix(rest, spell(was.Value)); kept && blank(after) {
			return nil
		}
	}
	v, err := readValue(rest)
	if err == nil && (was == nil || !value.Same(v, was.Value)) {
		f.correction.Set = append(f.correction.Set, Edit{Target: Target{Change: f.change.Number}, Column: name, Value: Literal{v}})
	}
	return err
}

func (f *form) option(name, setting string) error {
	switch yes := setting == "yes"; {
	case name == "reject" && setting != fmt.Sprint(f.id):
		return fmt.Errorf("this is an edit of reject %q, not of %d", setting, f.id)
	case name == "reject":
		f.named = true
	case name == "prefer" && (setting == string(PreferHub) || setting == string(PreferNode)):
		f.correction.Prefer = Side(setting)
	case name == "prefer" && setting == "none":
		f.correction.Prefer = ""
	case name == "renumber" && (yes || setting == "no"):
		f.correction.Renumber = yes
	case name == "approve" && (yes || setting == "no"):
		f.correction.Approve = yes
	default:
		return errors.New("before the first change stand only prefer = none|hub|node, renumber = yes|no and approve = yes|no")
	}
	return nil
}

func (f *form) startChange(words []string) error {
	if err := f.endChange(); err != nil {
		return err
	}
	if len(words) < 2 {
		return errors.New("a change starts with @NUMBER and its verb")
	}
	number, _ := strconv.Atoi(words[0]) // there is no change 0
	f.change, f.skipped = f.changes[number], strings.EqualFold(words[1], "skip")
	switch {
	case f.change == nil:
		return fmt.Errorf("there is no change %q to edit", words[0])
	case f.met[number]:
		return fmt.Errorf("change %d stands twice", number)
	case f.skipped:
		f.correction.Skip = append(f.correction.Skip, Target{Change: number})
	case !sameHeading(words[1:], f.change):
		return fmt.Errorf("change %d is `%s`; only its verb can change here, to skip", number, heading(f.change))
	}
	f.met[number], f.given, f.wrote = true, map[string]bool{}, map[string]*Literal{}
	for _, c := range f.change.Columns {
		if c.editable() {
			f.wrote[c.Name] = c.Wrote
		}
	}
	return nil
}

func heading(c *Change) string { return c.Op + " " + value.Printable(c.Table+" "+c.Key) }

func sameHeading(words []string, c *Change) bool {
	rest, same := strings.CutPrefix(strings.Join(words, " "), strings.Join(strings.Fields(heading(c)), " "))
	return same && blank(rest)
}

// endChange refuses to guess what the removal of a column's line means.
func (f *form) endChange() error {
	if f.change == nil || f.skipped {
		return nil
	}
	for _, c := range f.change.Columns {
		if c.editable() && !f.given[c.Name] {
			return fmt.Errorf("change %d has lost its line for %q; put it back, with the value that it should have", f.change.Number, c.Name)
		}
	}
	return nil
}

// spell writes a value on one line, such that readValue gives it back exactly.
// A long one is cut, and readValue refuses it.
func spell(v any) string {
	switch v := v.(type) {
	case string:
		if len(v) > spelling.Long {
			break
		}
		if value.Printable(v) != v {
			return strconv.Quote(v)
		}
		return "'" + strings.ReplaceAll(v, "'", "''") + "'"
	case []byte:
		if len(v) <= spelling.Long/2 {
			return fmt.Sprintf("x'%x'", v)
		}
	}
	return value.Show(v)
}

// blank reports whether the rest of a line holds at most a comment.
func blank(rest string) bool {
	rest = strings.TrimLeft(rest, " \t")
	return rest == "" || rest[0] == '#'
}

// cutName reads `NAME =` from the start of a line.
func cutName(line string) (name, rest string, err error) {
	if line[0] == '"' {
		name, rest, err = cutEscaped(line)
	} else {
		end := max(strings.IndexAny(line, " \t="), 0)
		name, rest = line[:end], line[end:]
	}
	rest, found := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
	if err == nil && (!found || line[0] == '=') {
		err = errors.New("expected NAME = VALUE")
	}
	return name, strings.TrimLeft(rest, " \t"), err
}

// readValue reads a value that ends its line.
func readValue(text string) (v any, err error) {
	var rest string
	switch {
	case strings.HasPrefix(text, `"`):
		v, rest, err = cutEscaped(text)
	case strings.HasPrefix(text, "'"):
		v, rest, err = cutQuoted(text)
	case strings.HasPrefix(text, "x'"), strings.HasPrefix(text, "X'"):
		var digits string
		digits, rest, err = cutQuoted(text[1:])
		if err == nil {
			v, err = hex.DecodeString(digits)
			if err != nil {
				err = errors.New("a blob takes pairs of hexadecimal digits")
			}
		}
	default:
		word, _, _ := strings.Cut(text, "#")
		return readWord(strings.TrimSpace(word))
	}
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(rest, "…"):
		return nil, errors.New("this value is shown cut; leave it as it was, or replace all of it")
	case !blank(rest):
		return nil, fmt.Errorf("%s follows the value; within '…', write a quote twice", value.Show(rest))
	}
	return v, nil
}

func readWord(word string) (any, error) {
	if strings.EqualFold(word, "NULL") {
		return nil, nil
	}
	if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		return n, nil
	} else if errors.Is(err, strconv.ErrRange) && spelling.Only(word, "+-0123456789") {
		return nil, fmt.Errorf("%s does not fit 64 bits", value.Show(word))
	}
	if f, err := strconv.ParseFloat(word, 64); err == nil && (spelling.Only(word, "+-.0123456789eE") || word == value.Show(f)) {
		return f, nil
	}
	return nil, fmt.Errorf("%s is not NULL or a number; put text in straight quotes", value.Show(word))
}

// cutQuoted reads text as SQL quotes it.
func cutQuoted(text string) (content, rest string, err error) {
	for i := 1; i < len(text); i++ {
		if text[i] != '\'' {
			continue
		}
		i++
		if i == len(text) || text[i] != '\'' {
			return strings.ReplaceAll(text[1:i-1], "''", "'"), text[i:], nil
		}
	}
	return "", "", errors.New(`the closing ' is missing; for several lines, write "one\ntwo"`)
}

// cutEscaped reads text as Go quotes it.
func cutEscaped(text string) (content, rest string, err error) {
	quoted, err := strconv.QuotedPrefix(text)
	if err == nil {
		content, err = strconv.Unquote(quoted)
	}
	if err != nil {
		return "", "", errors.New(`the closing " is missing, or an escape is unknown; they are \n, \t, \", \\, \xNN and \uNNNN`)
	}
	return content, text[len(quoted):], nil
}
