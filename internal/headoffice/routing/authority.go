package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Authority says what one node may change: what it holds, what it has held
// since its base, and what it inserted itself.
//
// It asks the cheapest source first. The rows as they are now answer nearly
// always; the record of losses and the log are read only when they say no.
type Authority struct {
	router *Router
	node   engine.NodeID
	// Base is the base of the transaction in hand.
	Base txfile.Cycle

	// made lists the rows that the node made while this Authority lived.
	made []schema.Row
	// own counts the rows in made by key, for the tables that have been asked about.
	own map[txfile.TableID]map[value.Key]int
	// logRead is set if the log has been read since the last Refresh.
	logRead bool
	// forward has the references of the transaction in hand to rows that it must yet make.
	forward []ForwardReference
}

// ForwardReference is a reference to a row that the node does not hold. It is allowed if the same transaction makes the row.
type ForwardReference struct {
	// Table is the table of the row that refers.
	Table *plan.Table
	// Target is the table referred to.
	Target *plan.Table
	// Key is the key of the row that refers.
	Key []any
	// Values are the values by which the row refers.
	Values []any
	// Row is the row referred to, if the reference is to its key.
	Row schema.Row
}

// Authority returns the Authority for a node's work.
func (r *Router) Authority(node engine.NodeID) *Authority {
	a := &Authority{router: r, node: node, own: map[txfile.TableID]map[value.Key]int{}}
	a.DropCachedRows()
	return a
}

// DropCachedRows forgets what was read of the rows, since they may have moved.
func (a *Authority) DropCachedRows() {
	a.router.now = a.router.newView(false)
	a.logRead = false
}

// firstView returns the view that is asked first. The rows as they are now, by lists that are behind, might lead to
// a node that neither had them nor will.
func (a *Authority) firstView() *view {
	if a.router.ListsBehind {
		return a.router.then
	}
	return a.router.now
}

// RecordPastRow records a row as it is before the node deletes it, or changes what routes it. The node may so lose the
// row, and still has the row until it is told.
func (a *Authority) RecordPastRow(planned *plan.Table, row Row) {
	t := a.router.tables[planned.ID]
	if key := t.keyOf(row); !a.owns(schema.Row{Table: t.plan.ID, Key: key}) {
		t.addPastRow(row)
	}
}

// Mark returns a point to which Rewind can return.
func (a *Authority) Mark() int { return len(a.made) }

// Rewind forgets the rows made since a Mark, as they have been rolled back.
func (a *Authority) Rewind(mark int) {
	for _, row := range a.made[mark:] {
		if keys := a.own[row.Table]; keys != nil {
			keys[row.Key]--
		}
	}
	a.made = a.made[:mark]
	a.forward = nil
	a.router.now = a.router.newView(false)
	clear(a.router.then.found)
}

// RecordInsert records that the node inserted a row, or gave it that key.
func (a *Authority) RecordInsert(t *plan.Table, key []any) {
	row := t.Row(key)
	a.made = append(a.made, row)
	if a.own[t.ID] != nil {
		a.own[t.ID][row.Key]++
	}
}

func (a *Authority) owns(row schema.Row) bool {
	keys := a.own[row.Table]
	if keys == nil {
		keys = inner(a.own, row.Table)
		for _, made := range a.made {
			if made.Table == row.Table {
				keys[made.Key]++
			}
		}
	}
	return keys[row.Key] > 0
}

// CacheRows takes in rows that the caller has just read, so that the rows which follow them need not read them again.
func (a *Authority) CacheRows(planned *plan.Table, rows []Row) error {
	t := a.router.tables[planned.ID]
	at := slices.IndexFunc(t.links, (*link).isKey)
	if at < 0 || a.router.ListsBehind {
		return nil
	}
	byKey, now := t.links[at], a.router.now
	audiences, err := now.audiences(t, rows)
	if err != nil {
		return err
	}
	for i, audience := range audiences {
		if key, ok := byKey.key(rows[i]); ok {
			inner(now.found, byKey)[key] = audience
		}
	}
	return nil
}

// Prefetch looks up, in sets, what deciding on these rows will need.
func (a *Authority) Prefetch(planned *plan.Table, rows []Row, coming map[schema.Row]bool) error {
	t := a.router.tables[planned.ID]
	for i := range t.rules {
		r := &t.rules[i]
		_, err := a.firstView().ledTo(r, rows, func(row Row) bool {
			key, _ := r.ownLink.key(row)
			return r.Via == 0 || !coming[schema.Row{Table: r.Via, Key: key}]
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Holds reports whether the node holds a row by a rule that gives it the rights.
// row is the hub's, or nil if the hub has none.
func (a *Authority) Holds(planned *plan.Table, key []any, row Row, rights access.Rights) (bool, error) {
	t := a.router.tables[planned.ID]
	id := t.plan.Row(key)
	if a.owns(id) {
		return true, nil
	}
	held, err := a.holdsByFirstView(t, id.Key, row, rights)
	if err != nil {
		return false, err
	}
	if held {
		return true, nil
	}
	held, err = a.lostSinceBase(access.TableSubject(t.plan.ID), id.Key, rights)
	if err != nil {
		return false, err
	}
	if held {
		return true, nil
	}
	held, err = a.heldBeforeLog(t, id.Key, row, rights)
	if err != nil {
		return false, err
	}
	if held || a.logRead {
		return held, nil
	}
	a.router.invalidateLogs()
	a.logRead = true
	return a.heldBeforeLog(t, id.Key, row, rights)
}

// holdsByFirstView asks the first view, and the log if that is at hand and so costs no query.
func (a *Authority) holdsByFirstView(t *routedTable, key value.Key, row Row, rights access.Rights) (bool, error) {
	if a.router.ListsBehind {
		return a.heldBeforeLog(t, key, row, rights)
	}
	held, err := a.givenByRule(a.router.now, t, row, rights)
	if err != nil {
		return false, err
	}
	if held || !t.log.current {
		return held, nil
	}
	return a.heldBeforeLog(t, key, row, rights)
}

// HoldsKey is Holds with any rights, for a row that the caller has not read. With moving, it also records the row
// as it is before the node's change.
func (a *Authority) HoldsKey(planned *plan.Table, key []any, moving bool) (bool, error) {
	if a.owns(planned.Row(key)) {
		return true, nil
	}
	row, err := a.router.current(a.router.tables[planned.ID], key)
	if err != nil {
		return false, err
	}
	if moving && row != nil {
		a.RecordPastRow(planned, row)
	}
	return a.Holds(planned, key, row, 0)
}

// givenByRule reports whether a rule of the view gives the node a row, with these rights.
func (a *Authority) givenByRule(v *view, t *routedTable, row Row, rights access.Rights) (bool, error) {
	all := v.rulesOf(t)
	for i := range all {
		r := &all[i]
		if r.Accept&rights != rights {
			continue
		}
		needsValues := len(r.By) > 0 || r.Test >= 0
		if needsValues && len(row) == 0 {
			continue
		}
		if row == nil {
			row = Row{} // a rule that needs no values gives whatever the table has, or had
		}
		given, err := v.byRule(t, r, []Row{row})
		if err != nil {
			return false, err
		}
		if given[0].Has(a.node) {
			return true, nil
		}
	}
	return false, nil
}

// lostSinceBase reports whether the node has lost these rights to a row, or to a value of a list, since its base.
func (a *Authority) lostSinceBase(subject access.Subject, key value.Key, rights access.Rights) (held bool, err error) {
	err = a.router.records.RoutingRecords().Losses(subject, key, a.Base, func(nodes []byte, had access.Rights) {
		if !held && had&rights == rights {
			held = a.router.sets.read(nodes).Has(a.node)
		}
	})
	return held, err
}

// heldBeforeLog reports whether the node held the row as of the last cycle, or
// has inserted it since.
func (a *Authority) heldBeforeLog(t *routedTable, key value.Key, row Row, rights access.Rights) (bool, error) {
	if err := a.router.loadLog(t, t.routingMask); err != nil {
		return false, err
	}
	if c := t.log.changes[key]; c != nil {
		if slices.Contains(c.inserters, a.node) {
			return true, nil
		}
		row = c.before
	}
	return a.givenByRule(a.router.then, t, row, rights)
}

// MayInsert reports whether a new row is the node's own, `where` aside. A yes may depend on a forward reference,
// which is checked when the transaction ends.
func (a *Authority) MayInsert(planned *plan.Table, row Row) (bool, error) {
	t := a.router.tables[planned.ID]
	if err := a.checkReferences(t, nil, row); err != nil {
		return false, err
	}
	if len(t.rules) == 0 {
		return true, nil
	}
	var deferred *rule
	for i := range t.rules {
		r := &t.rules[i]
		if r.Accept&rules.Insert == 0 {
			continue
		}
		leads, err := a.leads(r, row)
		if err != nil {
			return false, err
		}
		if leads {
			return true, nil
		}
		if _, ok := r.ownLink.key(row); ok && r.Follow && deferred == nil {
			deferred = r
		}
	}
	if deferred != nil {
		a.addForwardReference(deferred.ownLink, deferred.viaLink, row)
	}
	return deferred != nil, nil
}

// ForbiddenMove returns the columns, if any, by whose change the node would take a row from someone or hand it to
// someone. A nil may depend on a forward reference, which is checked when the transaction ends.
func (a *Authority) ForbiddenMove(planned *plan.Table, before, after Row) ([]int, error) {
	t := a.router.tables[planned.ID]
	for i := range t.rules {
		r := &t.rules[i]
		allowed, err := a.mayMoveBy(r, before, after)
		if err != nil {
			return nil, err
		}
		if !allowed {
			return r.By, nil
		}
	}
	return nil, a.checkReferences(t, before, after)
}

// mayMoveBy reports whether one rule lets the node make a change to a row.
func (a *Authority) mayMoveBy(r *rule, before, after Row) (bool, error) {
	oldKey, _ := r.ownLink.key(before)
	newKey, hasNewKey := r.ownLink.key(after)
	if oldKey == newKey || r.isReferencedBy() {
		return true, nil
	}
	from, err := a.leads(r, before)
	if err != nil {
		return false, err
	}
	to, err := a.leads(r, after)
	if err != nil {
		return false, err
	}
	if from && to {
		return true, nil
	}
	if from && hasNewKey && r.Follow {
		a.addForwardReference(r.ownLink, r.viaLink, after)
		return true, nil
	}
	// A value that leads to nobody by this rule may change for another that leads to nobody.
	led, err := a.firstView().ledTo(r, []Row{before, after}, anyRow)
	if err != nil {
		return false, err
	}
	return !from && !to && led[0] == nil && led[1] == nil, nil
}

func anyRow(Row) bool { return true }

// leads reports whether a row's values lead to the node by a rule, `where` aside.
func (a *Authority) leads(r *rule, row Row) (bool, error) {
	if r.isReferencedBy() {
		return true, nil // the row is nobody's until something refers to it
	}
	key, ok := r.ownLink.key(row)
	if !ok {
		return false, nil
	}
	if r.viaLink != nil && r.viaLink.isKey() && a.owns(schema.Row{Table: r.Via, Key: key}) {
		return true, nil
	}
	if known, _ := a.firstView().known(r, key); known.Has(a.node) {
		return true, nil
	}
	led, err := a.firstView().ledTo(r, []Row{row}, anyRow)
	if err != nil {
		return false, err
	}
	if led[0].Has(a.node) {
		return true, nil
	}
	if r.viaLink == nil {
		return a.lostSinceBase(access.ListSubject(r.List), key, 0)
	}
	return a.holdsTarget(r.ownLink, r.viaLink, row)
}

// holdsTarget reports whether the node holds the row that another refers to.
func (a *Authority) holdsTarget(from, to *link, row Row) (bool, error) {
	if to.isKey() {
		return a.HoldsKey(to.table.plan, from.values(row), false)
	}
	keys, err := a.router.now.keysVia(from, to, row)
	if err != nil {
		return false, err
	}
	if len(keys) == 0 {
		return false, nil
	}
	return a.HoldsKey(to.table.plan, keys[0], false)
}

// checkReferences checks the references by which a row would bring others to the node.
func (a *Authority) checkReferences(t *routedTable, before, after Row) error {
	for _, l := range t.links {
		key, ok := l.key(after)
		if before != nil {
			old, _ := l.key(before)
			ok = ok && old != key
		}
		if !ok {
			continue
		}
		for _, target := range t.referred[l] {
			held, err := a.holdsTarget(l, target, after)
			if err != nil {
				return err
			}
			if !held {
				a.addForwardReference(l, target, after)
			}
		}
	}
	return nil
}

// addForwardReference records a row's reference to a row that its transaction must yet make.
func (a *Authority) addForwardReference(from, to *link, row Row) {
	key, _ := from.key(row)
	reference := ForwardReference{
		Table: from.table.plan, Key: row[:len(from.table.plan.Key)],
		Target: to.table.plan, Values: from.values(row),
	}
	if to.isKey() {
		reference.Row = schema.Row{Table: to.table.plan.ID, Key: key}
	}
	a.forward = append(a.forward, reference)
}

// ForwardReferences returns the forward references of the transaction in hand.
func (a *Authority) ForwardReferences() []ForwardReference { return a.forward }

// TakeUnresolved ends a transaction. A row may refer to a row that the same transaction makes later; the result has the
// references whose rows were never made.
func (a *Authority) TakeUnresolved() []ForwardReference {
	unresolved := slices.DeleteFunc(a.forward, func(d ForwardReference) bool { return a.owns(d.Row) })
	a.forward = nil
	return unresolved
}
