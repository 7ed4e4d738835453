package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// This file binds the rules of a branch. Its tables, their ids and its rights come from the hub above, and its own
// rules can only narrow them. branch_rules.go fits those rules to the terms, branch_schema.go makes the schema of
// the nodes below, and branch_follow.go binds the installed rules again after a change above.

// ErrNoTerms says that a node cannot become a branch yet.
var ErrNoTerms = errors.New("this node has not had its hub's terms, which a branch needs; upgrade Satchel " +
	"at that hub if it is older, then run `satchel sync` here, a cycle there, and `satchel sync` again")

// Branch is what a branch keeps in order to follow the hub above.
type Branch struct {
	// Rules are the installed rules, with the names that Above has.
	Rules *rules.Narrowing `json:"Rules"`
	// Above is the schema from above that the plan was made from, and Written the one of the last `hub setup`.
	Above   *schema.NodeSchema `json:"Above"`
	Written *schema.NodeSchema `json:"Written"`
	// Broken describes each of the rules that no longer works, and what is withheld for it.
	Broken []string `json:"Broken,omitempty"`
}

// branchPasses returns the passes of Bind at a branch.
func (b *binder) branchPasses() []func() {
	return []func(){
		b.findTablesFromAbove,
		b.bindRules,
		b.applyTerms,
		b.narrowNodeSchema,
		b.planTransition,
		b.findFailingRows,
		b.adviseBranch,
	}
}

// describeBranch returns the tables and views from above, and the branch's own tables.
func describeBranch(tx engine.Tx, above *schema.NodeSchema) (*schema.Database, error) {
	db, err := tx.Describe()
	if err != nil {
		return nil, err
	}
	db.Views = above.Views
	for _, sent := range above.Tables {
		actual := db.Table(sent.Name)
		if actual == nil || !hasColumns(actual, collect(sent.Columns, columnName)) {
			return nil, fmt.Errorf("table %s is no longer as the hub above sent it; "+
				"run `satchel sync` on this database, and do as it says", sent.Name)
		}
		*actual = *asHeld(sent, actual)
	}
	return db, nil
}

// asHeld returns a table from above as the branch's database holds it, without the branch's own columns.
func asHeld(sent, actual *schema.Table) *schema.Table {
	t := *sent
	t.Unwritable = actual.Unwritable
	t.OnConflict = actual.OnConflict
	t.Columns = slices.Clone(sent.Columns)
	for i := range t.Columns {
		c := &t.Columns[i]
		held := actual.Columns[actual.Column(c.Name)]
		c.Native = held.Native
		c.Affinity = held.Affinity
		c.Collation = held.Collation
		c.Merge = ""
	}
	return &t
}

// findTablesFromAbove adds a draft for each table that is passed on, and pairs it by id with the previous plan.
func (b *binder) findTablesFromAbove() {
	for i := range b.file.Tables {
		b.addTable(&b.file.Tables[i])
	}
	for _, d := range b.tables {
		b.bindKey(d)
		b.plan.LastTable = max(b.plan.LastTable, d.ID)
		if was := b.previous.Table(d.ID); was != nil {
			b.pairByID(d, was)
		}
		for _, c := range d.Columns {
			d.LastColumn = max(d.LastColumn, c.ID)
		}
	}
}

// pairByID pairs a table from above, and each of its columns, with the same one in the previous plan.
func (b *binder) pairByID(d *draft, was *Table) {
	p := b.newPreviousTable(was)
	p.currentName = d.Name
	p.currentIndexes = collect(was.Columns, func(c schema.Column) int { return d.ColumnByID(c.ID) })
	for i, now := range p.currentIndexes {
		if now >= 0 {
			p.currentNames[i] = d.Columns[now].Name
		}
	}
	b.previousTables = append(b.previousTables, p)
	d.previous = p
	d.LastColumn = was.LastColumn
	isBack := func(c schema.Column) bool { return d.ColumnByID(c.ID) >= 0 }
	d.Dropped = slices.DeleteFunc(slices.Concat(was.Dropped, p.droppedColumns()), isBack)
}

// applyTerms gives the tables and the requests what the hub above has laid down.
func (b *binder) applyTerms() {
	terms := b.above.Terms
	b.plan.Depth = terms.Depth + 1
	for _, d := range b.tables {
		b.applyTableTerms(d, terms.Table(d.ID))
		b.applyFills(d)
	}
	for name, request := range terms.Requests {
		if !b.sendsAll(request.Holds) {
			continue
		}
		if b.plan.Requests == nil {
			b.plan.Requests = map[string]*Request{}
		}
		b.plan.Requests[name] = &Request{Args: request.Args, Holds: request.Holds, Above: true}
	}
}

// sendsAll reports whether nodes can hold rows of each table of a request's `holds`.
func (b *binder) sendsAll(holds map[string]txfile.TableID) bool {
	for _, id := range holds {
		if d := b.byID(id); d == nil || len(d.Rules) == 0 {
			return false
		}
	}
	return true
}

func (b *binder) applyTableTerms(d *draft, terms schema.TableTerms) {
	d.Fields = slices.DeleteFunc(d.Fields, func(f Field) bool { return d.Columns[f.Column].Generated })
	d.Narrowed = d.isNarrowerThan(terms)
	d.Together = slices.Concat(terms.Together, d.Together)
	d.Renumber = terms.Renumber
	if d.accepts(rules.Insert) {
		d.Bits = terms.Bits
		d.Rising = terms.Rising
	}
	for _, id := range terms.Readonly {
		if f := d.Field(id); f != nil {
			f.Readonly = true
			f.Merge = rules.Merge{Rule: merge.Reject}
		}
	}
	for id, rule := range terms.Merge {
		if f := d.Field(id); f != nil && !f.Readonly {
			b.applyMerge(d, f, rule)
		}
	}
}

// isNarrowerThan reports whether the branch's rules give a node less of the table than the branch has.
func (d *draft) isNarrowerThan(terms schema.TableTerms) bool {
	accepted := rules.Accept(terms.Accept)
	givesAll := func(r Rule) bool { return r.List == "" && r.Via == 0 && r.Test < 0 && r.Accept&accepted == accepted }
	newlyReadonly := func(f Field) bool { return f.Readonly && !slices.Contains(terms.Readonly, f.ID) }
	return !terms.UploadOnly && !slices.ContainsFunc(d.Rules, givesAll) ||
		d.Accept != accepted || d.Check != "" || slices.Contains(d.nodeNames, "") ||
		slices.ContainsFunc(slices.Concat(d.KeyFields, d.Fields), newlyReadonly)
}

// applyMerge gives a field the merge rule from above, unless the branch has its own. A rule that commutes always
// stands, since the branch's node redoes its pending work by it.
func (b *binder) applyMerge(d *draft, f *Field, rule schema.MergeTerms) {
	covers := func(e rules.Entry[rules.Merge]) bool { return e.Name == "*" || sameName(e.Name, f.Name) }
	if slices.ContainsFunc(d.entry.Merge, covers) && !merge.Commutes(rule.Rule) {
		return
	}
	f.Merge = rules.Merge(rule)
	if rule.Rule == merge.SQL && !b.canMergeBy(rule.SQL) {
		f.Merge = rules.Merge{Rule: merge.Reject}
		f.DecidedAbove = true
	}
}

// canMergeBy reports whether the branch can run the SQL of a merge rule from above. The branch's own tables are not
// for the hub above to read.
func (b *binder) canMergeBy(sql string) bool {
	if sql == "" || !runsAtBranch(b.dialect, sql) {
		return false
	}
	_, err := b.inspect(b.syntax.SelectValue(sql))
	return err == nil
}

// applyFills gives a table each constant `fill` from above.
func (b *binder) applyFills(d *draft) {
	for _, fill := range b.above.Schema.Fills {
		if column := d.ColumnByID(fill.Column); fill.Table == d.ID && column >= 0 {
			sql := b.syntax.SelectValueOfParameters(d.atHub(), nil, fill.SQL)
			d.Fill = append(d.Fill, Fill{Column: column, SQL: sql})
		}
	}
}

// adviseBranch is advise for what the branch's own rules may do. The hub above has been told the rest.
func (b *binder) adviseBranch() {
	b.adviseDefaults()
	b.adviseLists()
	for _, d := range b.tables {
		if d.Narrowed {
			b.adviseInserts(d)
		}
	}
	b.adviseRouting()
}
