package correct

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// picker finds the changes of one reject that a Target means.
type picker struct {
	schema   *depend.Schema
	names    Names
	outlines []outline
	subjects map[subject]*subjectChanges
}

// outline is a change without its values: those in New keep only their types.
type outline struct {
	number int
	change txfile.Change
	// key is the key that the change gives its row, if any.
	key []any
	// args has a request's arguments, which also keep only their types.
	args map[string]any
}

// replacedValue returns a value of the type that the change writes to a column, or nil.
func (o outline) replacedValue(column txfile.ColumnID) any {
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

// subjectChanges is what a reject does to one subject.
type subjectChanges struct {
	all   []outline
	keys  []string
	byKey map[string][]outline
}

func newPicker(s *depend.Schema, names Names, changes iter.Seq2[[]txfile.Change, error]) (*picker, error) {
	p := &picker{schema: s, names: names, subjects: map[subject]*subjectChanges{}}
	err := txfile.Each(changes, func(c txfile.Change) error {
		p.add(c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// add records the outline of the reject's next change.
func (p *picker) add(c txfile.Change) {
	s := subject{table: c.Table}
	if c.Op == txfile.Request && len(c.New) == 2 {
		s.request = fmt.Sprint(c.New[0])
	}
	o := outline{number: len(p.outlines) + 1, change: c, key: p.keyGivenBy(c)}
	if s.request != "" {
		o.args, _ = protocol.DecodeArgs(c.New[1]) // broken arguments have no types
		for name, v := range o.args {
			o.args[name] = argumentTypeOnly(v)
		}
	}
	o.change.Old = nil
	o.change.New = make([]any, len(c.New))
	for i, v := range c.New {
		o.change.New[i] = typeOnly(v)
	}
	p.outlines = append(p.outlines, o)
	if p.subjects[s] == nil {
		p.subjects[s] = &subjectChanges{byKey: map[string][]outline{}}
	}
	p.subjects[s].add(rejects.KeyText(c.Key), o)
}

// keyGivenBy returns the key that a change gives its row, or nil if the row keeps its key.
func (p *picker) keyGivenBy(c txfile.Change) []any {
	t := p.schema.TableOf(c)
	if t == nil || len(c.New) != len(c.Columns) || !t.Writes(c, t.Key) {
		return nil
	}
	key, _ := t.After(c, t.Key)
	if c.Op != txfile.Insert && slices.EqualFunc(key, c.Key, value.Same) {
		return nil
	}
	return key
}

func (t *subjectChanges) add(key string, o outline) {
	if t.byKey[key] == nil {
		t.keys = append(t.keys, key)
	}
	t.all = append(t.all, o)
	t.byKey[key] = append(t.byKey[key], o)
}

// changesToSubject returns what the reject does to the table or request of that name, or nil.
func (p *picker) changesToSubject(name string) *subjectChanges {
	if t := p.names.Table(name); t != nil && p.subjects[subject{table: t.ID}] != nil {
		return p.subjects[subject{table: t.ID}]
	}
	return p.subjects[subject{request: name}]
}

// changesOf returns all the changes that a target could mean.
func (p *picker) changesOf(target rejects.Target) []outline {
	if n := target.Change; n != 0 {
		if n < 0 || n > len(p.outlines) {
			return nil
		}
		return p.outlines[n-1 : n]
	}
	switch t := p.changesToSubject(target.Table); {
	case t == nil:
		return nil
	case t.isAllRows(target):
		return t.all
	default:
		return t.byKey[*target.Key]
	}
}

// isAllRows reports whether a target of this subject names no single row.
func (t *subjectChanges) isAllRows(target rejects.Target) bool {
	return target.Key == nil || *target.Key == everyRow && t.byKey[everyRow] == nil
}

// pickRow returns the changes of the one row that a target means, or says why there is none.
func (p *picker) pickRow(target rejects.Target) ([]outline, error) {
	rows, err := p.pickRows(target)
	if err != nil {
		return nil, err
	}
	if len(rows) > 1 {
		return nil, p.severalRowsError(target)
	}
	return rows[0], nil
}

func (p *picker) severalRowsError(target rejects.Target) error {
	t := p.changesToSubject(target.Table)
	return fmt.Errorf("it changes %d rows of %s (%s); pick one as %[2]s:KEY", len(t.keys), target.Table, t.someKeys())
}

// pickRows returns the changes of each row that a target means, or says why there is none.
func (p *picker) pickRows(target rejects.Target) (rows [][]outline, err error) {
	picked := p.changesOf(target)
	t := p.changesToSubject(target.Table)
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
	case t.isAllRows(target):
		for _, key := range t.keys {
			rows = append(rows, t.byKey[key])
		}
		return rows, nil
	}
	return [][]outline{picked}, nil
}

func (t *subjectChanges) someKeys() string {
	const most = 8
	text := strings.Join(t.keys[:min(len(t.keys), most)], "; ")
	if len(t.keys) > most || len(text) > spelling.MaxShown {
		text = text[:min(len(text), spelling.MaxShown)] + "…"
	}
	return value.Printable(text)
}
