// Package plan binds the rules to the hub's schema. A Plan is what `hub setup`
// installs, and all that a cycle needs to know of either.
//
// Read plan.go first, for what a Plan holds. Then read bind.go, which lists the passes that
// make one; each pass has a file of its own. drift.go checks, before a cycle, that the
// database still fits the installed plan.
package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// Plan is the rules, bound to the hub's schema. The hub stores it as JSON.
type Plan struct {
	// Tables are in routing order: each comes after those that its Rules go Via.
	Tables   []*Table            `json:"Tables"`
	Lists    []*List             `json:"Lists,omitempty"`
	Requests map[string]*Request `json:"Requests,omitempty"`
	// Watched are the user's tables that Lists and queries read.
	Watched []*schema.Table `json:"Watched,omitempty"`
	// Node is the schema that nodes get.
	Node *schema.NodeSchema `json:"Node"`
	// Actions are the foreign keys whose actions a change to a listed table can set off.
	Actions []Action `json:"Actions,omitempty"`
	// Unlisted describes the tables that Actions reach, where Tables lacks the table or the columns of its
	// foreign key.
	Unlisted []*schema.Table `json:"Unlisted,omitempty"`
	// Forms are the forms of the arguments and results of requests.
	Forms []form.Form `json:"Forms,omitempty"`
	// LastTable is the highest id that any table has had.
	LastTable txfile.TableID `json:"LastTable"`
	// Others names the hub's tables that the rules did not list at the last `hub setup`.
	// It is nil in a plan of format 1.
	Others []string `json:"Others"`
	// Depth counts the hubs above this one. It is 0 except at a branch.
	Depth int `json:"Depth,omitempty"`
	// Branch is set at a branch.
	Branch *Branch `json:"Branch,omitempty"`
	// FormerBranch is set from the end of a branch's node until the next `hub setup`.
	FormerBranch bool `json:"FormerBranch,omitempty"`
	// Terms are what nodes are told beside Node, and TermsDigest changes with them. A plan of format 1 has neither.
	Terms       *schema.Terms `json:"Terms,omitempty"`
	TermsDigest uint32        `json:"TermsDigest,omitempty"`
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
	// KeyFields are the columns of the key, in its order.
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
	// Tests holds the SQL of each `where` of Rules and Was.
	Tests []string `json:"Tests,omitempty"`

	// Accept is the kinds of change that nodes may make.
	Accept rules.Accept `json:"Accept"`
	// Narrowed is set at a branch whose own rules restrict the table, so that a node below has less than the
	// branch's rows, columns or rights.
	Narrowed bool `json:"Narrowed,omitempty"`
	// Check is the SQL of `check`.
	Check string `json:"Check,omitempty"`
	// Pause and Split are set by `on_reject`.
	Pause bool `json:"Pause,omitempty"`
	Split bool `json:"Split,omitempty"`
	// Renumber is set by `ids: {renumber: true}`, if the key is one integer.
	Renumber bool `json:"Renumber,omitempty"`
	// Bits is 32 or 64 if keys are leased, and otherwise 0.
	Bits int `json:"Bits,omitempty"`
	// Rising is set where each node's block is kept above the keys that it holds.
	Rising bool `json:"Rising,omitempty"`
	// Instead holds, by kind of change, the SQL that the hub runs in place of a node's change.
	Instead map[txfile.Op]string `json:"Instead,omitempty"`
	// Together has groups of columns within which changes by two writers clash.
	Together [][]txfile.ColumnID `json:"Together,omitempty"`
	// Cascade names the tables, by FullName, whose rows a node's change to this table may delete or change
	// through a foreign key.
	Cascade []string `json:"Cascade,omitempty"`
	// Fill has the columns whose values the hub works out for an insert that lacks them.
	Fill []Fill `json:"Fill,omitempty"`
	// Query is set for a table that Satchel fills.
	Query *Query `json:"Query,omitempty"`
	// Reveals is set beside Query, except in a plan of format 1.
	Reveals *Reveals `json:"Reveals,omitempty"`
	// QueryFailure is why Query last failed, for as long as it does. The table keeps its earlier rows.
	QueryFailure string `json:"QueryFailure,omitempty"`
	// Misfits names, for each column with values that its form at nodes cannot express, one such row.
	Misfits map[string]string `json:"Misfits,omitempty"`
	// Functions is a digest of the user's functions that Rules and Fields call.
	Functions string `json:"Functions,omitempty"`

	// While the plan is Fresh, the fields below say what the next cycle must do for the nodes.

	// Was holds the rules by which nodes got the rows that they now hold, with this plan's indexes of columns
	// and tests. It equals Rules if the rules have not changed.
	Was []Rule `json:"Was,omitempty"`
	// Reload is set if nodes get the whole table anew, because what they hold cannot be worked out or will not
	// survive the change of schema. It is also set for a new table, and for each table that goes, or went, Via
	// a table that is reloaded.
	Reload bool `json:"Reload,omitempty"`
	// Logged is set beside Reload where the log still has all the table's changes.
	Logged bool `json:"Logged,omitempty"`
	// Resend lists the Fields whose values nodes lack, in the rows that they hold.
	Resend []txfile.ColumnID `json:"Resend,omitempty"`
}

// Reveals records which values of omitted columns the user has allowed a query to send.
type Reveals struct {
	// Listed is set if the query's table has `columns`.
	Listed bool `json:"Listed,omitempty"`
	// Columns names the sent columns of the query that are made from omitted ones.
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
	// DecidedAbove is set at a branch that cannot run the column's merge rule. Merge is then reject.
	DecidedAbove bool `json:"DecidedAbove,omitempty"`
}

// Rule says which nodes get a row. With a List, they are the nodes that the list pairs with the row's value of
// By. With Via, they are the nodes that hold a row of that table whose columns Theirs equal By. With neither,
// they are all nodes.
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
	// Follow is set for `follow`, where the rows of Via are the parents. For `referenced_by` they are the children.
	Follow bool `json:"Follow,omitempty"`
}

// List is a list or a parameter, in the type of the column that it is compared with. One list of the rules may
// therefore give several Lists.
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

// Query is SQL of the user's, with what decides when it must run again.
type Query struct {
	SQL string `json:"SQL"`
	// Reads and Volatile are as in engine.Statement.
	Reads    []string `json:"Reads,omitempty"`
	Volatile bool     `json:"Volatile,omitempty"`
	// PerNode is set for a list that uses :node, and so runs for each node.
	PerNode bool `json:"PerNode,omitempty"`
}

// Request is a procedure that a node can call at the hub, or the hub at a node.
type Request struct {
	Args []string `json:"Args,omitempty"`
	// Holds gives, for an argument, the table in which the caller must hold the
	// row with that key. The key has one column.
	Holds map[string]txfile.TableID `json:"Holds,omitempty"`
	// Allow is a query, or empty where Holds or `all` decides.
	Allow  string `json:"Allow,omitempty"`
	SQL    string `json:"SQL"`
	AtNode bool   `json:"AtNode,omitempty"`
	// Above is set at a branch for a request that a hub above defines. It has only Args and Holds.
	Above bool `json:"Above,omitempty"`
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

// Named returns the table whose Label, or else whose name at nodes, is name. It returns nil if there is none.
func (p *Plan) Named(name string) *Table {
	if i := schema.Find(p.Tables, name, func(t *Table) string { return t.Label }); i >= 0 {
		return p.Tables[i]
	}
	if t := p.Node.Named(name); t != nil {
		return p.Table(t.ID)
	}
	return nil
}

// atHub returns the table as the hub's database has it.
func (t *Table) atHub() *schema.Table { return t.Table }

// Field returns the field with that id, of the key or not, or nil.
func (t *Table) Field(id txfile.ColumnID) *Field {
	for _, fields := range [][]Field{t.Fields, t.KeyFields} {
		if i := slices.IndexFunc(fields, func(f Field) bool { return f.ID == id }); i >= 0 {
			return &fields[i]
		}
	}
	return nil
}

// MarkDistributed records that a cycle has brought the nodes up to this plan, which is then no longer Fresh.
func (p *Plan) MarkDistributed() {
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

// reloadVia sets Reload for the tables that go, or went, Via t, directly or not. Their own logs are complete.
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

// AtNode returns one of the hub's values in the form that nodes have in that column.
func (p *Plan) AtNode(table txfile.TableID, id txfile.ColumnID, v any) any {
	sent := p.Node.Table(table)
	column := &sent.Columns[sent.ColumnByID(id)]
	if v == nil || column.Form.Family == "" {
		return v
	}
	converted, _ := column.Form.ToNode(v, column.Affinity)
	return converted
}
