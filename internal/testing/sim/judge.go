package sim

import (
	"fmt"
	"maps"
	"slices"
)

// ruling is what an operator has decided about a reject. The zero value decides nothing.
type ruling struct {
	// prefer is hub, node or empty.
	prefer   string
	renumber bool
	// approved has the causes that the operator was shown, and approved.
	approved []cause
}

// cause is the kind of a reject, and the table or request in which it failed.
type cause struct{ kind, table string }

// verdict is what the promises say of some transactions at some state of the hub.
type verdict struct {
	// objection is why they must not be applied, if there is a reason.
	objection string
	// doubtful is set if they may be applied and may be rejected: Satchel cannot know what the model knows.
	doubtful bool
	// state is the hub once they are applied.
	state *state
	// lost has the values that a rule or an operator decided against, which the conflict log must keep.
	lost []any
}

// attempt applies transactions to a state of the model, and judges them on the way.
type attempt struct {
	verdict verdict
	model   *model
	tx      *transaction
	ruling  ruling
	// choose picks one of two outcomes that the promises both allow. The caller tries each.
	choose func() bool

	// change is the statement being applied.
	change change
	// mistaken is set if the change has been excused for meeting another row than it meant.
	mistaken bool
	// triggers counts the deleting triggers that are running.
	triggers int
	// changed is set once the transaction has changed anything.
	changed bool
	// agreement describes a change that another writer has made too. That is a conflict if changed is set.
	agreement string
}

// judge returns a verdict for each way in which some transactions, which stand or fall together, may be applied.
func (m *model) judge(s *state, txs marks, r ruling) (verdicts []verdict) {
	// Each attempt follows a script of choices, and chooses false beyond its end.
	for scripts := [][]bool{nil}; len(scripts) > 0; scripts = scripts[1:] {
		var made []bool
		a := &attempt{verdict: verdict{state: s.clone()}, model: m, ruling: r}
		a.choose = func() bool {
			if len(made) < len(scripts[0]) {
				made = append(made, scripts[0][len(made)])
			} else {
				scripts = append(scripts, append(slices.Clone(made), true))
				made = append(made, false)
			}
			return made[len(made)-1]
		}
		for mark := range txs.all() {
			a.begin(m.txs[mark])
			for _, c := range a.tx.changes {
				a.apply(c)
			}
			a.commit()
		}
		verdicts = append(verdicts, a.verdict)
	}
	return verdicts
}

func (a *attempt) begin(tx *transaction) {
	a.tx = tx
	a.changed = tx.counted()
	a.agreement = ""
	a.doubtIf(tx.revoked || a.historyEnds())
	// A node's copy may have sent the earlier work, together with work that this transaction has not seen.
	unproven := tx.own
	if tx.node == "" || !a.model.forked.has(tx.node) {
		unproven = tx.own.minus(a.verdict.state.applied)
	}
	for mark := range tx.earlier.all() {
		if a.model.txs[mark].unlogged {
			unproven = unproven.with(mark)
		}
	}
	for mark := range unproven.all() {
		a.doubtIf(mark != tx.mark && tx.buildsOn(a.model.txs[mark]))
	}
}

func (a *attempt) commit() {
	if a.agreement != "" && a.changed && a.ruling.prefer == "" {
		a.object("no silent overwrite: %s", a.agreement)
	}
	for _, t := range a.model.schema {
		for _, r := range a.verdict.state.live(t) {
			if r.value("parent") != nil && a.verdict.state.parentOf(r) == nil {
				a.verdict.doubtful = true // later work must repair it, or the hub's tables cannot match
			}
		}
	}
	a.verdict.state.applied = a.verdict.state.applied.with(a.tx.mark)
	a.verdict.state.noteHolders()
}

// historyEnds reports whether the hub may have lost track of what has happened since the transaction's base.
func (a *attempt) historyEnds() bool { return a.tx.era != a.model.era }

func (a *attempt) doubtIf(unprovable bool) { a.verdict.doubtful = a.verdict.doubtful || unprovable }

func (a *attempt) object(format string, args ...any) {
	if a.verdict.objection == "" {
		a.verdict.objection = fmt.Sprintf(format, args...) + fmt.Sprintf("; yet %s of %s was applied", a.tx, a.tx.node)
	}
}

// conflict objects, unless an operator has preferred the node.
func (a *attempt) conflict(format string, args ...any) {
	if a.ruling.prefer != "node" {
		a.object("no silent overwrite: "+format, args...)
	}
}

// deny objects to a node's change of a table, unless an operator has approved that.
func (a *attempt) deny(t *table, format string, args ...any) {
	if a.tx.node != "" && !a.approved("denied", t) {
		a.object("need to know: "+format, args...)
	}
}

// approved reports whether an operator has approved a kind of reject, shown for a table or for the present change.
func (a *attempt) approved(kind string, t *table) bool {
	shown := []string{"", t.name, "stamp_" + t.name, a.change.table.name}
	return slices.ContainsFunc(a.ruling.approved, func(c cause) bool {
		return c.kind == kind && slices.Contains(shown, c.table)
	})
}

func (a *attempt) apply(c change) {
	a.change = c
	a.mistaken = false
	if c.op != request && !c.table.accepts(c.op) {
		a.deny(c.table, "%s accepts no %s", c.table, c.op)
	}
	switch c.op {
	case insert:
		a.insert(c)
	case update, save:
		a.update(c)
	case remove:
		a.remove(c)
	case request:
		a.request(c)
	}
}

// findSameRow returns the row of an identity, if it is still the one that the transaction knew by a key.
func (a *attempt) findSameRow(t *table, id identity, key string) *record {
	r := a.verdict.state.byIdentity(t, id)
	if other := a.excusedOtherRow(t, r, key); other != nil {
		a.mistaken = true
		return other
	}
	if r == nil || r.deleted {
		return nil
	}
	for _, column := range t.keyColumns() {
		c := r.cells[column]
		if r.key != key && !c.sources.within(a.tx.saw) {
			return nil
		}
		a.doubtIf(!c.writers.within(a.tx.saw) || r.key != key && c.indirect())
		// The hub's history does not follow a row that the node has moved back to its old key.
		a.doubtIf(r.moved(column, a.tx.own) && a.unseenColumn(r, nil) != "")
	}
	a.doubtIf(!r.putBack.within(a.tx.saw))
	return r
}

// excusedOtherRow may return a row that Satchel is excused for taking for the one that is meant: the hub does not
// know who took a key while its capture had lapsed.
func (a *attempt) excusedOtherRow(t *table, meant *record, key string) *record {
	if a.tx.era >= a.model.lapsedIn[t.name] || meant == nil || !meant.deleted && meant.key == key {
		return nil
	}
	for _, r := range a.verdict.state.live(t) {
		if r != meant && (r.key == key || r.awaitsKey()) && a.choose() {
			return r
		}
	}
	return nil
}

// locate returns the row that the transaction means by a key, for some use. It returns nil if the use is left out.
func (a *attempt) locate(t *table, id identity, key, use string) *record {
	holder := a.verdict.state.byKey(t, key)
	if id == 0 {
		a.verdict.doubtful = true
		if holder == nil || !holder.everHeld.has(a.tx.node) {
			a.deny(t, "%s of a row that the node never held, %s %s", use, t, key)
		}
		return holder
	}
	r := a.findSameRow(t, id, key)
	meant := a.verdict.state.byIdentity(t, id)
	if meant != nil && t.numbered() && meant.cells["id"].sources.within(a.tx.saw) {
		holder = a.verdict.state.byKey(t, meant.key) // the hub may have renumbered the row
	}
	switch {
	case a.ruling.prefer == "hub" && (r == nil || a.verdict.doubtful && a.choose()):
		return nil
	case r != nil:
		return r
	// With foreign keys off, a node can still write to a row that its own delete takes along at the hub.
	case use != "a reference" && a.deletedByOwnWork(meant):
		a.verdict.doubtful = true
		return nil
	}
	a.objectToMissing(t, holder, key, use)
	return holder
}

// deletedByOwnWork reports whether the node's pending work has deleted a row, which may be nil.
func (a *attempt) deletedByOwnWork(r *record) bool {
	return r != nil && r.deleted && a.tx.own.has(r.deletedBy)
}

// objectToMissing judges the use of a key that no longer names the row meant. holder has the key now, or is nil.
func (a *attempt) objectToMissing(t *table, holder *record, key, use string) {
	switch {
	case holder == nil && a.change.op == request && a.approved("denied", t):
	case holder == nil && a.change.op == request:
		a.conflict("%s of a row that is gone, %s %s", use, t, key)
	case holder == nil:
		a.object("no silent overwrite: %s of a row that is gone, %s %s", use, t, key)
	default:
		a.conflict("%s of a key that has gone to another row, %s", use, holder)
	}
}

// reference returns the key of the row that a change points at, and whether the change goes on.
func (a *attempt) reference(c change) (key any, found bool) {
	if c.after["parent"] == nil {
		return nil, true
	}
	if c.parent == 0 && c.table.send != withParent {
		a.verdict.doubtful = true
		return c.after["parent"], true
	}
	parent := a.locate(c.table.parent, c.parent, fmt.Sprint(c.after["parent"]), "a reference")
	if parent == nil {
		return nil, false
	}
	return parent.value("id"), true
}

// knows reports whether a cell holds what the transaction saw there, or what the node's own work has made of that.
func (a *attempt) knows(r *record, column string, before row) bool {
	if a.tx.node == "" {
		return true
	}
	c := r.cells[column]
	if !c.sources.within(a.tx.saw) && !a.mistaken {
		return false
	}
	a.doubtIf(!c.writers.within(a.tx.saw) || c.how&requested != 0 && c.sources.meets(a.tx.own))
	saw, sent := before[column]
	// A key may be renumbered, and a fee spelled in another way.
	comparable := sent && column != "id" && column != "parent" && column != "fee"
	if !comparable || equal(c.value, saw) {
		return true
	}
	// Unless a trigger made it, the node wrote this value, and then another in work that was not applied.
	a.doubtIf(!c.indirect())
	return c.sources.meets(a.tx.own)
}

// unseenColumn returns a column of a row with a change that the transaction has not seen, if there is one. A value that
// the node saw earlier, and then overwrote in work that was not applied, only raises a doubt.
func (a *attempt) unseenColumn(r *record, before row) string {
	for _, column := range slices.Sorted(maps.Keys(r.cells)) {
		if !a.knows(r, column, nil) {
			return column
		}
		a.doubtIf(!a.knows(r, column, before))
	}
	return ""
}

// judgeDroppedColumn judges a value for a column that a migration has dropped.
func (a *attempt) judgeDroppedColumn(t *table, column string, value any) {
	a.verdict.doubtful = true
	if value != extraKind.initial && !a.approved("schema", t) {
		a.object("nothing is lost: it has a value for %s of %s, which is gone", column, t)
	}
}
