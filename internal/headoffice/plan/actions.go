package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Action is a foreign key by which deleting or changing a row deletes or changes others.
type Action struct {
	// Child and Parent are FullNames. Columns are the child's, and To the parent's.
	Child   string   `json:"Child"`
	Columns []string `json:"Columns"`
	Parent  string   `json:"Parent"`
	To      []string `json:"To"`
	// OnDelete and OnUpdate are CASCADE, SET NULL, SET DEFAULT, or empty for none of those.
	OnDelete string `json:"OnDelete,omitempty"`
	OnUpdate string `json:"OnUpdate,omitempty"`
	// Sets lists the Columns that OnDelete sets, where it names only some.
	Sets []string `json:"Sets,omitempty"`
}

// RecordActions sets Actions and Unlisted: the actions that a change to a listed table can set off, directly
// or not. Call it after every change to the hub's schema, since a new table needs no `hub setup`.
func (p *Plan) RecordActions(db *schema.Database) {
	p.Actions, p.Unlisted = nil, nil
	listed := map[string]*Table{}
	var parents []string
	for _, t := range p.Tables {
		listed[t.FullName()] = t
		parents = append(parents, t.FullName())
	}
	byParent := actionsByParent(db)
	for i := 0; i < len(parents); i++ { // parents grows by the unlisted tables that are reached
		for _, action := range byParent[parents[i]] {
			p.Actions = append(p.Actions, action)
			child := db.Table(action.Child)
			t := listed[action.Child]
			described := t != nil && hasColumns(t.Table, action.Columns)
			if described || slices.Contains(p.Unlisted, child) {
				continue
			}
			p.Unlisted = append(p.Unlisted, child)
			if t == nil {
				parents = append(parents, action.Child)
			}
		}
	}
}

// actionsByParent returns the foreign keys that have an action, by the FullName of the table that they refer
// to.
func actionsByParent(db *schema.Database) map[string][]Action {
	effect := func(clause string) string {
		if clause == "RESTRICT" {
			return ""
		}
		return clause
	}
	byParent := map[string][]Action{}
	for _, child := range db.Tables {
		for _, r := range child.References {
			action := Action{
				Child:    child.FullName(),
				Columns:  child.Names(r.Columns),
				To:       r.To,
				OnDelete: effect(r.OnDelete),
				OnUpdate: effect(r.OnUpdate),
			}
			if len(r.OnDeleteSets) > 0 {
				action.OnDelete = "SET NULL"
				action.Sets = child.Names(r.OnDeleteSets)
			}
			if action.OnDelete == "" && action.OnUpdate == "" {
				continue
			}
			if parent := db.Table(r.Table); parent != nil {
				action.Parent = parent.FullName()
				byParent[action.Parent] = append(byParent[action.Parent], action)
			}
		}
	}
	return byParent
}

// bindCascade finds the tables that the table's `cascade` names.
func (b *binder) bindCascade(d *draft) {
	for _, name := range d.entry.Cascade {
		t := b.findHubTable(name.Value, name.Line)
		if t != nil {
			d.Cascade = append(d.Cascade, t.FullName())
		}
	}
}

// adviseCascade warns where a node's delete would delete or change rows of tables that no node sees.
func (b *binder) adviseCascade(d *draft) {
	if d.Accept&rules.Delete == 0 || d.Instead[txfile.Delete] != "" {
		return
	}
	reached := []string{d.FullName()}
	var hidden []string
	for i := 0; i < len(reached); i++ {
		for _, action := range b.plan.Actions {
			if action.Parent != reached[i] || action.OnDelete == "" {
				continue
			}
			allowed := b.byFullName(action.Child) != nil || slices.Contains(d.Cascade, action.Child)
			if !allowed && !slices.Contains(hidden, action.Child) {
				hidden = append(hidden, action.Child)
			}
			if action.OnDelete == "CASCADE" && !slices.Contains(reached, action.Child) {
				reached = append(reached, action.Child)
			}
		}
	}
	if len(hidden) > 0 {
		b.warn("a node's delete from %s is a reject if it would take or change rows of %s, which no node sees; "+
			"if they may just go with it, give %[1]s `cascade: [%[2]s]`", d.Label, strings.Join(hidden, ", "))
	}
}
