package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// followGeneric carries the new keys of rows through the generic references of the held work.
func (c *catchUp) followGeneric() error {
	if len(c.release.newKeys) == 0 {
		return nil
	}
	for _, t := range c.schema.Tables {
		for _, r := range t.GenericReferences() {
			follower := &genericFollower{c, t, r, map[schema.Row]genericTarget{}, map[string]*schema.Table{}}
			if err := follower.run(); err != nil {
				return err
			}
		}
	}
	return nil
}

// genericTarget holds one row's values in the two columns of a generic reference.
type genericTarget struct{ model, key any }

// genericFollower edits the held changes of one generic reference, oldest first.
type genericFollower struct {
	*catchUp
	child     *schema.Table
	reference schema.GenericReference
	// targets has what those changes have left each row referring to.
	targets map[schema.Row]genericTarget
	// parents has the table of each model that has been looked up, or nil.
	parents map[string]*schema.Table
}

func (g *genericFollower) run() error {
	for _, tx := range g.held {
		for i := range tx.changes {
			if tx.changes[i].Table != g.child.ID {
				continue
			}
			if err := g.follow(&tx.changes[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *genericFollower) follow(c *txfile.Change) error {
	before, after, err := g.targetsOf(*c)
	if err != nil {
		return err
	}
	oldKey, err := g.newKey(before)
	if err != nil {
		return err
	}
	newKey, err := g.newKey(after)
	if err != nil {
		return err
	}
	id := g.child.Columns[g.reference.Key].ID
	at, inKey := slices.Index(c.Columns, id), slices.Index(g.child.Key, g.reference.Key)
	if at < 0 && c.Op == txfile.Update && !value.Same(oldKey, newKey) { // the same key, in another table
		at, c.Columns = len(c.Columns), append(slices.Clip(c.Columns), id)
		c.Old, c.New = append(slices.Clip(c.Old), nil), append(slices.Clip(c.New), nil)
	}
	c.Old, c.New = withValue(c.Old, at, oldKey), withValue(c.New, at, newKey)
	if c.Op == txfile.Insert {
		oldKey = newKey
	}
	c.Key = withValue(c.Key, inKey, oldKey)
	return nil
}

// withValue returns a copy of values with v at one place, if there is that place.
func withValue(values []any, at int, v any) []any {
	if at < 0 || at >= len(values) {
		return values
	}
	values = slices.Clone(values)
	values[at] = v
	return values
}

// targetsOf returns what a change's row refers to before and after it.
func (g *genericFollower) targetsOf(c txfile.Change) (before, after genericTarget, err error) {
	row := g.child.Row(c.Key)
	before, known := g.targets[row]
	if !known && c.Op != txfile.Insert {
		before, err = g.storedTarget(g.release.withNewKeys(c).Key)
		if err != nil {
			return before, after, err
		}
	}
	before = g.overlay(before, c, g.child.Before)
	after = g.overlay(before, c, g.child.After)
	g.targets[row] = after
	return before, after, nil
}

// overlay returns a target with those values that one side of a change tells.
func (g *genericFollower) overlay(
	target genericTarget, c txfile.Change, side func(txfile.Change, []int) ([]any, bool),
) genericTarget {
	if values, told := side(c, []int{g.reference.Model}); told {
		target.model = values[0]
	}
	if values, told := side(c, []int{g.reference.Key}); told {
		target.key = values[0]
	}
	return target
}

func (g *genericFollower) storedTarget(key []any) (genericTarget, error) {
	t, err := g.tables.table(g.child.ID)
	if err != nil {
		return genericTarget{}, err
	}
	ids := []txfile.ColumnID{g.child.Columns[g.reference.Model].ID, g.child.Columns[g.reference.Key].ID}
	row, err := g.tables.read(t, key, places(t.Table, ids))
	if row == nil {
		return genericTarget{}, err
	}
	return genericTarget{model: row[len(key)], key: row[len(key)+1]}, nil
}

// newKey returns the key that a target has from now on. One that was written as text stays text.
func (g *genericFollower) newKey(target genericTarget) (any, error) {
	if target.model == nil || target.key == nil {
		return target.key, nil
	}
	parent, err := g.parentOf(target.model)
	if parent == nil || len(parent.Key) != 1 {
		return target.key, err
	}
	old := parent.Columns[parent.Key[0]].Affinity.Convert(target.key)
	key, replaced := g.release.newKeys[parent.Row([]any{old})]
	if !replaced {
		return target.key, nil
	}
	if _, isText := target.key.(string); isText {
		return fmt.Sprint(key), nil
	}
	return key, nil
}

// parentOf returns the table that a value of the Model column stands for, or nil.
func (g *genericFollower) parentOf(model any) (parent *schema.Table, err error) {
	name := fmt.Sprint(model)
	if parent, known := g.parents[name]; known {
		return parent, nil
	}
	if g.child.ReferencedTable(g.reference.Model) == schema.ContentTypes {
		parent, err = g.tableOfContentType(model)
	} else {
		parent = tableOfClass(g.schema.Tables, name)
	}
	g.parents[name] = parent
	return parent, err
}

// tableOfContentType takes the key that the node gave a content type, which may not be the hub's.
func (g *genericFollower) tableOfContentType(key any) (*schema.Table, error) {
	types := g.schema.Named(schema.ContentTypes)
	if types == nil || types.Column("app_label") < 0 || types.Column("model") < 0 {
		return nil, nil
	}
	keys := []any{key}
	g.release.replaceKey(types, keys, 0)
	t, err := g.tables.table(types.ID)
	if err != nil {
		return nil, err
	}
	row, err := g.tables.read(t, keys, []int{t.Column("app_label"), t.Column("model")})
	if row == nil {
		return nil, err
	}
	if t := g.schema.Named(fmt.Sprintf("%v_%v", row[1], row[2])); t != nil {
		return t, nil
	}
	return tableOfClass(g.schema.Tables, fmt.Sprint(row[2])), nil
}

// pluralEndings pairs the end of a noun with that of its plural.
var pluralEndings = [][2]string{
	{"", "s"}, {"", "es"}, {"y", "ies"}, {"f", "ves"}, {"fe", "ves"}, {"is", "es"}, {"um", "a"}, {"ex", "ices"},
	{"ix", "ices"}, {"man", "men"}, {"child", "children"}, {"person", "people"}, {"", ""},
}

// tableOfClass returns the table that is named after a class, such as Shop::LineItem, or nil.
func tableOfClass(tables []*schema.Table, class string) *schema.Table {
	letters := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	modules := strings.Split(letters(class), "::")
	for first := range modules { // a module may or may not lend the table a prefix
		for _, ending := range pluralEndings {
			stem, ends := strings.CutSuffix(strings.Join(modules[first:], ""), ending[0])
			at := slices.IndexFunc(tables, func(t *schema.Table) bool { return letters(t.Name) == stem+ending[1] })
			if ends && at >= 0 {
				return tables[at]
			}
		}
	}
	return nil
}
