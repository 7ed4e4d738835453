package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// Input is what Bind needs besides the database.
type Input struct {
	Rules *rules.File
	// Previous is the installed plan, or nil. Bind does not change it.
	Previous *Plan
	// Renames are the renames since Previous, in order. Each names its table by the FullName that the table
	// had at the time.
	Renames []engine.Rename
	// Stated counts the leading Renames that the operator typed, and so may have mistyped.
	Stated int
	// Displaced has the columns that had lost their names to others before any script ran.
	Displaced []engine.Rename
	// Dropped has what the operator says was dropped, and not renamed.
	Dropped []Drop
	// ScriptDropped has what a migration script dropped.
	ScriptDropped []Drop
	// Lapsed lists the tables, by FullName, whose log is incomplete.
	Lapsed []string
	// SkipsFailingRows is set if the caller calls Plan.MarkFailingTables later.
	SkipsFailingRows bool
	// Unedited is set if Rules are those of the last `hub setup`.
	Unedited bool
	// Dialect is the dialect of the hub's SQL.
	Dialect sqltext.Dialect
	// Extend registers the functions and collations that nodes have. It may be nil.
	Extend atnode.Extend
}

// Bind checks the rules against the hub, and returns a Fresh plan and warnings
// for the operator. Faults of the rules are *rules.Error, joined.
//
// Satchel's own tables must exist. Bind creates and drops the tables of
// queries, so the caller rolls tx back on an error; otherwise it goes on to
// Install, and fills them.
func Bind(tx engine.Tx, in Input) (*Plan, []string, error) {
	above, err := engine.AboveOf(tx)
	if err != nil {
		return nil, nil, err
	}
	if above != nil {
		return setUpBranch(tx, in, above)
	}
	db, err := formRules{in.Rules}.describe(tx)
	if err != nil {
		return nil, nil, err
	}
	b := newBinder(tx, in, db)
	b.file, b.localEntries = splitLocal(in.Rules)
	return b.run([]func(){
		b.findTables,
		b.refuseNullKeys,
		b.findLocalTables,
		b.bindRules,
		b.checkDrops,
		b.guardOmissions,
		b.planNodeSchema,
		b.planTransition,
		b.findFailingRows,
		b.findMisfits,
		b.recordUnlistedTables,
		b.advise,
	})
}

func newBinder(tx engine.Tx, in Input, db *schema.Database) *binder {
	previous := cmp.Or(in.Previous, &Plan{Node: &schema.NodeSchema{}})
	return &binder{
		input:    in,
		previous: previous,
		tx:       tx,
		db:       db,
		syntax:   tx.Syntax(),
		dialect:  in.Dialect,
		plan:     &Plan{LastTable: previous.LastTable, Fresh: true},
		faults:   rules.Faults{Path: in.Rules.Path},
	}
}

// run makes the plan. A pass reports all the faults that it finds. Each builds on those before it, so none runs
// after a fault.
func (b *binder) run(passes []func()) (*Plan, []string, error) {
	for _, pass := range passes {
		pass()
		if b.failure != nil {
			return nil, nil, b.failure
		}
		if err := b.faults.Err(); err != nil {
			return nil, nil, err
		}
	}
	b.plan.RecordTerms(b.dialect)
	return b.plan, b.warnings, nil
}

// binder is the state of one call of Bind. Its methods record what is wrong and go on, so
// that the user sees many faults at once.
type binder struct {
	input Input
	// file is the rules without the local tables.
	file *rules.File
	// localEntries are the entries of `tables` with `send: local`.
	localEntries []rules.Table
	// previous is the installed plan, or an empty one.
	previous *Plan
	// above is nil except at a branch.
	above *engine.Upstream

	tx      engine.Tx
	db      *schema.Database
	syntax  engine.Syntax
	dialect sqltext.Dialect

	// plan is the result.
	plan *Plan
	// tables are in the file's order at first, and later in routing order.
	tables []*draft
	// local has the tables of localEntries.
	local []*draft
	// previousTables has the tables of the previous plan, with their present names.
	previousTables []*previousTable
	// lists has the entries of `lists`.
	lists []*namedList

	warnings []string
	faults   rules.Faults
	// failure is an error that is no fault of the rules, such as a lost connection.
	failure error
}

// draft is a Table that is being bound, with what only the binder needs to know of it.
type draft struct {
	*Table
	// entry is what the rules say of the table.
	entry *rules.Table
	// previous is the same table in the previous plan, or nil. It has the same ID unless the key changed.
	previous *previousTable
	// node is the table as nodes get it. It is nil until planNodeSchema.
	node *schema.Table
	// nodeNames has each column's name at nodes, or "" if the column is omitted.
	nodeNames []string
	// generatedKey is the column of the key whose values the hub's database generates, or -1.
	generatedKey int
	// impliedReferences are the undeclared foreign keys that a `by` stands for.
	impliedReferences []schema.Reference
	// computed has each `compute` that has a form, as a column.
	computed []schema.Column
	// dangling names the foreign keys whose parent row a node may lack.
	dangling []string
}

func newDraft(t *Table, entry *rules.Table) *draft {
	return &draft{Table: t, entry: entry, generatedKey: -1}
}

// bindRules binds the lists, each table's settings and the requests, and puts the tables in routing order.
func (b *binder) bindRules() {
	b.bindTypes()
	b.readLists()
	for _, d := range b.tables {
		b.bindReferences(d)
	}
	for _, d := range b.tables {
		b.bindFields(d)
		b.bindForms(d)
		b.bindWrites(d)
		b.bindFill(d)
		b.bindTogether(d)
		b.bindCascade(d)
		b.bindSend(d)
	}
	for _, d := range b.tables {
		d.References = append(d.References, d.impliedReferences...)
		b.matchForms(d)
	}
	b.sortForRouting()
	b.guardLists()
	b.findWatchedTables()
	b.plan.RecordActions(b.db)
	b.bindRequests()
}

// warn records a warning for the operator, unless there is the same one already.
func (b *binder) warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	if !slices.Contains(b.warnings, warning) {
		b.warnings = append(b.warnings, warning)
	}
}

// fail records err, which may be nil, unless there has been a failure already.
func (b *binder) fail(err error) {
	if b.failure == nil {
		b.failure = err
	}
}

// tryAndUndo runs work that the rules may make fail, undoes all that it did, and returns its error. A
// transient error also becomes the binder's failure.
func (b *binder) tryAndUndo(work func() error) error {
	if b.failure == nil {
		b.failure = b.tx.Savepoint()
	}
	if b.failure != nil {
		return b.failure
	}
	err := work()
	b.failure = b.tx.Undo()
	if isTransient(err) {
		b.failure = err
	}
	return err
}

// firstRow runs a query that gives one row at most, and returns that row or nil.
func (b *binder) firstRow(query string) ([]any, error) {
	var found []any
	_, err := b.tx.Run(query, nil, func(row []any) error {
		found = row
		return nil
	})
	return found, err
}

// isTransient reports whether an error says nothing about the SQL that met it, as a lost connection does.
func isTransient(err error) bool {
	return errors.Is(err, engine.ErrTransient) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func (b *binder) hub() Hub { return Hub{Tx: b.tx, Schema: b.db} }
