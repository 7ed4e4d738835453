package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// followGeneric carries the new keys of rows through the generic references of the unpacked work.
// A generic reference names its target by two columns: a model, and a key in that model's table.
func (c *catchUp) followGeneric() error {
	if len(c.hub.newKeys) == 0 {
		return nil
	}
	for _, t := range c.node.schema.Tables {
		for _, reference := range t.GenericReferences() {
			follower := &genericFollower{
				schema:    c.node.schema,
				writer:    c.post.writer,
				hub:       c.hub,
				child:     t,
				reference: reference,
				targets:   map[schema.Row]genericTarget{},
				parents:   map[string]*schema.Table{},
			}
			if err := follower.run(c.unpacked); err != nil {
				return err
			}
		}
	}
	return nil
}

// genericTarget holds one row's values in the two columns of a generic reference.
type genericTarget struct{ model, key any }

// genericFollower edits the unpacked changes of one generic reference, oldest first.
type genericFollower struct {
	schema    *schema.NodeSchema
	writer    *writer
	hub       *hubMigration
	child     *schema.Table
	reference schema.GenericReference
	// targets has what those changes have left each row referring to.
	targets map[schema.Row]genericTarget
	// parents has the table of each model that has been looked up, or nil.
	parents map[string]*schema.Table
}

func (g *genericFollower) run(txs []*unpackedTx) error {
	for _, tx := range txs {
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

// follow edits one change, so that it refers to its targets by their new keys.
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
	at := slices.Index(c.Columns, id)
	if at < 0 && c.Op == txfile.Update && !value.Same(oldKey, newKey) {
		// The update kept the key and changed the model, but the two targets no longer share a key.
		at = len(c.Columns)
		c.Columns = append(slices.Clip(c.Columns), id)
		c.Old = append(slices.Clip(c.Old), nil)
		c.New = append(slices.Clip(c.New), nil)
	}
	c.Old = withValue(c.Old, at, oldKey)
	c.New = withValue(c.New, at, newKey)
	if c.Op == txfile.Insert {
		oldKey = newKey
	}
	c.Key = withValue(c.Key, slices.Index(g.child.Key, g.reference.Key), oldKey)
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
		before, err = g.storedTarget(g.hub.withNewKeys(c).Key)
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

// storedTarget returns what a row in the table refers to, or nothing if there is no such row.
func (g *genericFollower) storedTarget(key []any) (genericTarget, error) {
	t, err := g.writer.table(g.child.ID)
	if err != nil {
		return genericTarget{}, err
	}
	ids := []txfile.ColumnID{g.child.Columns[g.reference.Model].ID, g.child.Columns[g.reference.Key].ID}
	values, err := g.writer.readValues(t, key, columnIndexes(t.Table, ids))
	if err != nil {
		return genericTarget{}, err
	}
	if values == nil {
		return genericTarget{}, nil
	}
	return genericTarget{model: values[0], key: values[1]}, nil
}

// newKey returns the key that a target has from now on. A key that was written as text stays text.
func (g *genericFollower) newKey(target genericTarget) (any, error) {
	if target.model == nil || target.key == nil {
		return target.key, nil
	}
	parent, err := g.parentOf(target.model)
	if err != nil {
		return target.key, err
	}
	if parent == nil || len(parent.Key) != 1 {
		return target.key, nil
	}
	old := parent.Columns[parent.Key[0]].Affinity.Convert(target.key)
	key, replaced := g.hub.newKeys[parent.Row([]any{old})]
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

// tableOfContentType returns the table of one of Django's content types, or nil. It takes the key
// that the node gave the content type, which may not be the hub's key.
func (g *genericFollower) tableOfContentType(key any) (*schema.Table, error) {
	types := g.schema.Named(schema.ContentTypes)
	if types == nil || types.Column("app_label") < 0 || types.Column("model") < 0 {
		return nil, nil
	}
	keys := []any{key}
	g.hub.replaceKey(types, keys, 0)
	t, err := g.writer.table(types.ID)
	if err != nil {
		return nil, err
	}
	row, err := g.writer.read(t, keys, []int{t.Column("app_label"), t.Column("model")})
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, nil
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
