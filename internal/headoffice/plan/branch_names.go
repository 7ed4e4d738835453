package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// renamer carries the names in a branch's rules from one schema from above to a later one, by their ids.
type renamer struct {
	from, to *schema.NodeSchema
	// db has the branch's own tables too. It may be nil.
	db *schema.Database
	// renamed, if set, is told of each name that changes. column is "" for the name of a table.
	renamed func(line int, table *schema.Table, column, now string)
	// unclear, if set, is told of a name in SQL that may stand for a renamed column, or for another.
	unclear func(line int, name string)
}

// renameAll changes the rules in place.
func (r *renamer) renameAll(own *rules.Narrowing) {
	for i := range own.Lists {
		r.renameSQL(&own.Lists[i].Value, own.Lists[i].Line, nil)
	}
	for i := range own.Tables {
		r.renameEntry(&own.Tables[i])
	}
	for i := range own.Requests {
		request := &own.Requests[i]
		r.renameSQL(&request.SQL.Value, request.SQL.Line, nil)
		r.renameSQL(&request.Allow.Value, request.Allow.Line, nil)
		for j := range request.Holds {
			r.renameTable(&request.Holds[j].Value, request.Holds[j].Line)
		}
	}
	r.renameSQL(&own.NodeSQL.Value, own.NodeSQL.Line, nil)
}

func (r *renamer) renameEntry(entry *rules.Table) {
	t := r.renameTable(&entry.Name, entry.Line)
	lists := [][]rules.Column{entry.Omit, entry.Columns, entry.Readonly}
	for _, names := range slices.Concat(lists, entry.Together) {
		for i := range names {
			r.renameColumn(t, &names[i].Value, names[i].Line)
		}
	}
	for i := range entry.Merge {
		e := &entry.Merge[i]
		r.renameColumn(t, &e.Name, e.Line)
		r.renameSQL(&e.Value.SQL, e.Line, nil)
	}
	for i := range entry.References {
		e := &entry.References[i]
		r.renameColumn(t, &e.Name, e.Line)
		r.renameTable(&e.Value, e.Line)
	}
	for i := range entry.Cascade {
		r.renameTable(&entry.Cascade[i].Value, entry.Cascade[i].Line)
	}
	for i := range entry.Send {
		r.renameRule(t, &entry.Send[i])
	}
	r.renameSQL(&entry.Check.Value, entry.Check.Line, t)
}

func (r *renamer) renameRule(t *schema.Table, rule *rules.Rule) {
	r.renameSQL(&rule.Where, rule.Line, t)
	r.renameTable(&rule.Follow, rule.Line)
	if rule.ReferencedBy != "" { // `by` then has the columns of that table
		t = r.renameTable(&rule.ReferencedBy, rule.Line)
	}
	for i := range rule.By {
		r.renameColumn(t, &rule.By[i], rule.Line)
	}
}

// earlier returns the table of the earlier schema that a name stands for, or nil. The name may be a new one already.
func (r *renamer) earlier(name string) *schema.Table {
	if now := r.to.Named(name); now != nil && r.from.Named(name) == nil {
		return r.from.Table(now.ID)
	}
	return r.from.Named(name)
}

// renameTable renames a table, and returns it as the earlier schema has it, or nil.
func (r *renamer) renameTable(name *string, line int) *schema.Table {
	was := r.earlier(*name)
	if was == nil {
		return nil
	}
	if now := r.to.Table(was.ID); now != nil && !sameName(now.Name, *name) {
		*name = now.Name
		if r.renamed != nil {
			r.renamed(line, was, "", now.Name)
		}
	}
	return was
}

// renameColumn renames a column of a table of the earlier schema, which may be nil.
func (r *renamer) renameColumn(was *schema.Table, name *string, line int) {
	now := r.newName(was, *name)
	if now == "" {
		return
	}
	if r.renamed != nil {
		r.renamed(line, was, *name, now)
	}
	*name = now
}

// newName returns what a column of a table of the earlier schema was renamed to, or "".
func (r *renamer) newName(was *schema.Table, name string) string {
	if was == nil || was.Column(name) < 0 || r.to.Table(was.ID) == nil {
		return ""
	}
	now := r.to.Table(was.ID)
	at := now.ColumnByID(was.Columns[was.Column(name)].ID)
	if at < 0 || sameName(now.Columns[at].Name, name) {
		return ""
	}
	return now.Columns[at].Name
}

// refuseFormerNames refuses the names that the hub above has changed since the schema of the last `hub setup`. A name
// that something else has taken since is refused only in rules that are unedited.
func (c *branchCheck) refuseFormerNames(own *rules.Narrowing, written *schema.NodeSchema, unedited bool) {
	const remedy = "; the installed rules have followed, so write the new name here too"
	above := c.above.Schema
	r := renamer{from: written, to: above}
	r.renamed = func(line int, t *schema.Table, column, now string) {
		switch {
		case column == "" && (unedited || above.Named(t.Name) == nil):
			c.faults.Add(line, "the hub above has renamed table %s to %s"+remedy, t.Name, now)
		case column != "" && (unedited || above.Table(t.ID).Column(column) < 0):
			c.faults.Add(line, "the hub above has renamed column %s.%s to %s"+remedy, t.Name, column, now)
		}
	}
	copied := own.Clone()
	addUnlisted(copied, written)
	r.renameAll(copied)
}
