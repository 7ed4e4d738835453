// Package plan binds the rules to the hub's schema. A Plan is what `hub setup`
// installs, and all that a cycle needs to know of either.
package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Plan is stored in the hub as JSON.
type Plan struct {
	// Tables are in routing order: each comes after those that its Rules go Via.
	Tables   []*Table            `json:"Tables"`
	Lists    []*List             `json:"Lists,omitempty"`
	Requests map[string]*Request `json:"Requests,omitempty"`
	// Watched are the user's tables that Lists and queries read.
	Watched []*schema.Table `json:"Watched,omitempty"`
	Node    *schema.Node    `json:"Node"`
	// Actions are the foreign keys that a change to a listed table can set off. Unlisted
	// describes the tables that they reach and Tables lacks, or has without their columns.
	Actions  []Action        `json:"Actions,omitempty"`
	Unlisted []*schema.Table `json:"Unlisted,omitempty"`
	// Forms are those of requests' arguments and results.
	Forms []form.Form `json:"Forms,omitempty"`
	// LastTable is the highest id that any table has had.
	LastTable txfile.TableID `json:"LastTable"`
	// Others names the hub's tables that the rules did not list at the last `hub setup`.
	// It is nil in a plan of format 1.
	Others []string `json:"Others"`
	// Fresh is set from `hub setup` until the next cycle has moved the rows.
	Fresh bool `json:"Fresh,omitempty"`
}

// Table is a table that the rules list. The schema.Table is the hub's, omitted
// columns and all, with the rules' `key` and `references` added.
type Table struct {
	*schema.Table
	// Label is the table's name in the rules' terms: its FullName, or for a
	// query, the name that the rules give it.
	Label string `json:"Label"`
	// Fields are the columns that travel, other than the key's.
	Fields []Field `json:"Fields"`
	// KeyFields holds the same for the columns of the key, in its order.
	KeyFields []Field `json:"KeyFields"`
	// LastColumn is the highest id that any column of the table has had.
	LastColumn txfile.ColumnID `json:"LastColumn"`
	// Dropped has the columns that nodes were sent until the hub dropped them.
	Dropped []schema.Column `json:"Dropped,omitempty"`

	// Rules is empty for an upload-only table.
	Rules []Rule `json:"Rules"`
	// Routing lists the columns that Rules and Was read, of this table or of
	// another that goes Via it. It starts with the key.
	Routing []int `json:"Routing"`
	// Sums lists the `add` columns whose old values are logged, and kept in history.
	Sums []int `json:"Sums,omitempty"`
	// Tests holds each `where` of Rules and Was.
	Tests []string `json:"Tests,omitempty"`

	Accept   rules.Accept `json:"Accept"`
	Check    string       `json:"Check,omitempty"`
	Pause    bool         `json:"Pause,omitempty"`
	Split    bool         `json:"Split,omitempty"`
	Renumber bool         `json:"Renumber,omitempty"`
	// Bits is 32 or 64 if keys are leased, and otherwise 0.
	Bits int `json:"Bits,omitempty"`
	// Rising is set where each node's block is kept above the keys that it holds.
	Rising  bool                 `json:"Rising,omitempty"`
	Instead map[txfile.Op]string `json:"Instead,omitempty"`
	// Together has groups of columns within which changes by two writers clash.
	Together [][]txfile.ColumnID `json:"Together,omitempty"`
	// Cascade has the tables, by FullName, whose rows a node's change to this one may
	// take or change unasked.
	Cascade []string `json:"Cascade,omitempty"`
	// Fill has the columns whose values the hub works out for an insert that lacks them.
	Fill []Fill `json:"Fill,omitempty"`
	// Query is set for a table that Satchel fills.
	Query *Query `json:"Query,omitempty"`
	// Reveals is set beside Query, except in a plan of format 1.
	Reveals *Reveals `json:"Reveals,omitempty"`
	// QueryFailure is why Query last failed, for as long as it does. Its table keeps the rows from before.
	QueryFailure string `json:"QueryFailure,omitempty"`
	// Misfits names, for each column with values that its form at nodes cannot express, one such row.
	Misfits map[string]string `json:"Misfits,omitempty"`
	// Functions is a digest of the user's functions that Rules and Fields call.
	Functions string `json:"Functions,omitempty"`

	// What the next cycle owes the nodes, while the plan is Fresh:

	// Was holds the rules by which nodes hold their rows, in this plan's indexes.
	// It equals Rules if they have not changed.
	Was []Rule `json:"Was,omitempty"`
	// Reload is set where what nodes hold cannot be worked out, or will not
	// survive the change of schema: they get the table anew. It is also set for
	// a new table, and for each table that goes, or went, Via one that has it.
	Reload bool `json:"Reload,omitempty"`
	// Logged is set beside Reload where the log still has all the table's changes.
	Logged bool `json:"Logged,omitempty"`
	// Resend lists Fields that nodes lack, in rows that they hold.
	Resend []txfile.ColumnID `json:"Resend,omitempty"`
}

// Reveals is what the user has let a query send of omitted columns.
type Reveals struct {
	// Listed is set if the query's table has `columns`.
	Listed bool `json:"Listed,omitempty"`
	// Columns names its sent columns that are made from omitted ones.
	Columns []string `json:"Columns,omitempty"`
}

// Fill is a query for the value of one column. Its parameter :cN is the row's column N.
type Fill struct {
	Column int    `json:"Column"`
	SQL    string `json:"SQL"`
}

// Field is a column as nodes get it.
type Field struct {
	ID txfile.ColumnID `json:"ID"`
	// Name is the name at nodes.
	Name string `json:"Name"`
	// Column is the index in the hub's table, or -1 for a Compute.
	Column  int    `json:"Column"`
	Compute string `json:"Compute,omitempty"`
	// Mask has the columns whose change may change this field.
	Mask engine.Mask `json:"Mask"`
	// Readonly is also set for what the hub computes or generates.
	Readonly bool        `json:"Readonly,omitempty"`
	Merge    rules.Merge `json:"Merge"`
}

// Rule gives rows to nodes: to those that a List pairs with the value By, to
// those that hold a row of the table Via whose columns Theirs equal By, or with
// neither, to all.
type Rule struct {
	// Text is the rule as the user would write it.
	Text   string       `json:"Text"`
	Accept rules.Accept `json:"Accept"`
	// Test is an index in Tests, or -1.
	Test int `json:"Test"`
	// List is the ID of a List. By is empty for a list of nodes alone.
	List   string         `json:"List,omitempty"`
	By     []int          `json:"By,omitempty"`
	Via    txfile.TableID `json:"Via,omitempty"`
	Theirs []int          `json:"Theirs,omitempty"`
	// Follow is set if the rows of Via are the parents, and not the referrers.
	Follow bool `json:"Follow,omitempty"`
}

// List is a list or a parameter, in the type of the column that it is compared
// with. One list of the rules may so give several.
type List struct {
	// ID is the same in two plans if the name and the type are.
	ID string `json:"ID"`
	// Name is as in the rules, or "param NAME".
	Name string `json:"Name"`
	// Query gives (node, value), or (node) if Column is nil. A parameter's query
	// reads satchel_params, or for `name`, satchel_nodes.
	Query
	Column *schema.Column `json:"Column,omitempty"`
}

// Query is the user's SQL, and when it must run again.
type Query struct {
	SQL string `json:"SQL"`
	// Reads is as in engine.Statement.
	Reads    []string `json:"Reads,omitempty"`
	Volatile bool     `json:"Volatile,omitempty"`
	// PerNode is set for a list that uses :node, and so runs for each node.
	PerNode bool `json:"PerNode,omitempty"`
}

// Request is a procedure, at the hub or at nodes.
type Request struct {
	Args []string `json:"Args,omitempty"`
	// Holds gives, for an argument, the table in which the caller must hold the
	// row with that key. The key has one column.
	Holds map[string]txfile.TableID `json:"Holds,omitempty"`
	// Allow is a query, or empty where Holds or `all` decides.
	Allow  string `json:"Allow,omitempty"`
	SQL    string `json:"SQL"`
	AtNode bool   `json:"AtNode,omitempty"`
}

// Table returns the table with that id, or nil.
func (p *Plan) Table(id txfile.TableID) *Table {
	for _, t := range p.Tables {
		if t.ID == id {
			return t
		}
	}
	return nil
}

// Named returns the table with that Label, or else that name at nodes, or nil.
func (p *Plan) Named(name string) *Table {
	if i := schema.Find(p.Tables, name, func(t *Table) string { return t.Label }); i >= 0 {
		return p.Tables[i]
	}
	if t := p.Node.Named(name); t != nil {
		return p.Table(t.ID)
	}
	return nil
}

// Field returns the field with that id, of the key or not, or nil.
func (t *Table) Field(id txfile.ColumnID) *Field {
	for _, fields := range [][]Field{t.Fields, t.KeyFields} {
		if i := slices.IndexFunc(fields, func(f Field) bool { return f.ID == id }); i >= 0 {
			return &fields[i]
		}
	}
	return nil
}

// Captured says what the hub logs of the table for routing.
func (t *Table) Captured() engine.Captured {
	return engine.Captured{Table: t.Table, Columns: t.Routing, Tests: t.Tests, Leased: t.Bits != 0}
}

// Capture says what the hub must notice.
func (p *Plan) Capture() engine.Capture {
	capture := engine.Capture{Watched: p.Watched}
	for _, t := range p.Tables {
		capture.Tables = append(capture.Tables, t.CapturedWithSums())
	}
	return capture
}

// Settle records that a cycle has done what the plan owed.
func (p *Plan) Settle() {
	p.Fresh = false
	for _, t := range p.Tables {
		t.Was = t.Rules
		t.Reload = false
		t.Logged = false
		t.Resend = nil
	}
}

// MarkReload sets Reload for t, whose log is not to be trusted, and for each table
// that goes, or went, Via it.
func (p *Plan) MarkReload(t *Table) {
	p.Fresh = true
	t.Reload = true
	t.Logged = false
	p.reloadVia(t)
}

func (p *Plan) reloadVia(t *Table) {
	for _, other := range p.Tables {
		via := func(r Rule) bool { return r.Via == t.ID }
		if !other.Reload && (slices.ContainsFunc(other.Rules, via) || slices.ContainsFunc(other.Was, via)) {
			other.Reload = true
			other.Logged = true
			p.reloadVia(other)
		}
	}
}
