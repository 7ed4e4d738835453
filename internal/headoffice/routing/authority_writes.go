package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// This file judges the values that a node writes: whom they give a row to, and which rows they refer to.

// ForwardReference is a reference to a row that the node does not hold. It is allowed if the same transaction makes
// the row.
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
		leads, err := a.leadsToNode(r, row)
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
	from, err := a.leadsToNode(r, before)
	if err != nil {
		return false, err
	}
	to, err := a.leadsToNode(r, after)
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

// leadsToNode reports whether a row's values lead to the node by a rule, `where` aside.
func (a *Authority) leadsToNode(r *rule, row Row) (bool, error) {
	if r.isReferencedBy() {
		return true, nil // the row is nobody's until something refers to it
	}
	key, ok := r.ownLink.key(row)
	if !ok {
		return false, nil
	}
	if r.viaLink != nil && r.viaLink.isKey() && a.hasInserted(schema.Row{Table: r.Via, Key: key}) {
		return true, nil
	}
	if known, _ := a.firstView().cachedAudience(r, key); known.Has(a.node) {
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
	unresolved := slices.DeleteFunc(a.forward, func(d ForwardReference) bool { return a.hasInserted(d.Row) })
	a.forward = nil
	return unresolved
}
