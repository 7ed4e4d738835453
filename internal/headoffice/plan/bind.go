package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/txfile"
)

// Input is what Bind needs besides the database.
type Input struct {
	Rules *rules.File
	// Previous is the installed plan, or nil. Bind does not change it.
	Previous *Plan
	// Renames are those since Previous, in order, each of a table by its
	// FullName at the time.
	Renames []engine.Rename
	// Stated counts the first of them, which the operator typed, and may have mistyped.
	Stated int
	// Displaced has the columns that had lost their names to others before any script ran.
	Displaced []engine.Rename
	// Dropped has what the operator says was not renamed, and ScriptDropped what a script dropped.
	Dropped, ScriptDropped []Drop
	// Lapsed lists the tables, by FullName, whose log is incomplete.
	Lapsed  []string
	Dialect sqltext.Dialect
	Extend  sqlite.Extend
}

// Bind checks the rules against the hub, and returns a Fresh plan and warnings
// for the operator. Faults of the rules are *rules.Error, joined.
//
// Satchel's own tables must exist. Bind creates and drops the tables of
// queries, so the caller rolls tx back on an error; otherwise it goes on to
// Install, and fills them.
func Bind(tx engine.Tx, in Input) (*Plan, []string, error) {
	db, err := formRules{in.Rules}.describe(tx)
	if err != nil {
		return nil, nil, err
	}
	if in.Previous == nil {
		in.Previous = &Plan{Node: &schema.Node{}}
	}
	var localRules []rules.Table
	in.Rules, localRules = splitLocal(in.Rules)
	b := &binder{
		Input: in, Faults: rules.Faults{Path: in.Rules.Path}, tx: tx, db: db, localRules: localRules,
		plan: &Plan{LastTable: in.Previous.LastTable, Fresh: true},
	}
	// Each step builds on those before it, so a fault ends the work with its step.
	for _, step := range []func(){
		b.findTables, b.refuseNullKeys, b.findLocalTables, b.bindRules, b.explainDrops, b.guardOmissions,
		b.shapeNode, b.settleDebts, b.findFailingRows, b.findMisfits, b.nameNewTables, b.advise,
	} {
		step()
		if err := cmp.Or(b.failure, b.Err()); err != nil {
			return nil, nil, err
		}
	}
	return b.plan, b.warnings, nil
}

type binder struct {
	Input
	rules.Faults
	tx engine.Tx
	db *schema.Database

	plan *Plan
	// tables are in the file's order, and then in routing order.
	tables []*draft
	past   []*past
	lists  []*source
	// localRules are those with `send: local`, which Rules lacks, and local their tables.
	localRules []rules.Table
	local      []*draft

	warnings []string
	// failure is an error that is no fault of the rules.
	failure error
}

// draft is a Table being bound.
type draft struct {
	*Table
	rule *rules.Table
	// past is the table of that name in the previous plan, if any. It has the
	// same ID unless the key changed.
	past *past
	// atNode has each column's name at nodes, or "" if it is omitted.
	atNode []string
	// assigned is the column that the hub fills unasked, or -1.
	assigned int
	// implied holds the references that a `by` stands for.
	implied []schema.Reference
	node    *schema.Table
	// computed has each `compute` that has a form, as a column.
	computed []schema.Column
	// dangling names the foreign keys whose parent row a node may lack.
	dangling []string
}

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
		d.References = append(d.References, d.implied...)
		b.matchForms(d)
	}
	b.order()
	b.guardLists()
	b.watch()
	b.plan.NoteActions(b.db)
	b.bindRequests()
}

func (b *binder) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(b.warnings, warning) {
		b.warnings = append(b.warnings, warning)
	}
}

// try runs work that the rules may make fail, and takes back all that it did.
func (b *binder) try(work func() error) error {
	if b.failure == nil {
		b.failure = b.tx.Savepoint()
	}
	if b.failure != nil {
		return b.failure
	}
	err := work()
	b.failure = b.tx.Undo()
	if isPassing(err) {
		b.failure = err
	}
	return err
}

// isPassing reports whether an error says nothing of the SQL that met it.
func isPassing(err error) bool {
	return errors.Is(err, engine.ErrTransient) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// byID returns the table with that id, or nil.
func (b *binder) byID(id txfile.TableID) *draft {
	return first(b.tables, func(d *draft) bool { return d.ID == id })
}

// byFullName returns the table that the hub calls so, or nil.
func (b *binder) byFullName(name string) *draft {
	return lookup(b.tables, name, func(d *draft) string { return d.FullName() })
}

// first returns the first item that passes the test, or nil.
func first[T any](items []*T, test func(*T) bool) *T {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return items[i]
	}
	return nil
}

// lookup returns the item called name, as schema.Find matches it, or nil.
func lookup[T any](items []*T, name string, nameOf func(*T) string) *T {
	if i := schema.Find(items, name, nameOf); i >= 0 {
		return items[i]
	}
	return nil
}

func collect[T, R any](items []T, of func(T) R) []R {
	results := make([]R, len(items))
	for i, item := range items {
		results[i] = of(item)
	}
	return results
}

// sameSet reports whether two lists without repeats have the same members.
func sameSet(a, b []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
