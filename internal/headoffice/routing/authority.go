package routing

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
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

	// inserted lists the rows that the node has inserted while this Authority lived.
	inserted []schema.Row
	// insertedKeys counts the rows in inserted by key, for the tables that have been asked about.
	insertedKeys map[txfile.TableID]map[value.Key]int
	// logRead is set if the log has been read since the last DropCachedRows.
	logRead bool
	// forward has the references of the transaction in hand to rows that it must yet make.
	forward []ForwardReference
}

// Authority returns the Authority for a node's work.
func (r *Router) Authority(node engine.NodeID) *Authority {
	a := &Authority{router: r, node: node, insertedKeys: map[txfile.TableID]map[value.Key]int{}}
	a.DropCachedRows()
	return a
}

// DropCachedRows forgets what was read of the rows, since they may have moved.
func (a *Authority) DropCachedRows() {
	a.router.now = a.router.newPresentView()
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
	if key := t.keyOf(row); !a.hasInserted(schema.Row{Table: t.plan.ID, Key: key}) {
		t.log.addPastRow(row)
	}
}

// Mark returns a point to which Rewind can return.
func (a *Authority) Mark() int { return len(a.inserted) }

// Rewind forgets the rows inserted since a Mark, as they have been rolled back.
func (a *Authority) Rewind(mark int) {
	for _, row := range a.inserted[mark:] {
		if keys := a.insertedKeys[row.Table]; keys != nil {
			keys[row.Key]--
		}
	}
	a.inserted = a.inserted[:mark]
	a.forward = nil
	a.router.now = a.router.newPresentView()
	clear(a.router.then.audienceByKey)
}

// RecordInsert records that the node inserted a row, or gave it that key.
func (a *Authority) RecordInsert(t *plan.Table, key []any) {
	row := t.Row(key)
	a.inserted = append(a.inserted, row)
	if a.insertedKeys[t.ID] != nil {
		a.insertedKeys[t.ID][row.Key]++
	}
}

// hasInserted reports whether RecordInsert has been given the row, and Rewind has not forgotten it.
func (a *Authority) hasInserted(row schema.Row) bool {
	keys := a.insertedKeys[row.Table]
	if keys == nil {
		keys = innerMap(a.insertedKeys, row.Table)
		for _, inserted := range a.inserted {
			if inserted.Table == row.Table {
				keys[inserted.Key]++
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
	byKey := t.links[at]
	now := a.router.now
	audiences, err := now.audiences(t, rows)
	if err != nil {
		return err
	}
	for i, audience := range audiences {
		if key, ok := byKey.key(rows[i]); ok {
			innerMap(now.audienceByKey, byKey)[key] = audience
		}
	}
	return nil
}

// Prefetch looks up, in sets, what deciding on these rows will need. It leaves out the parents in
// coming, which the node's work has yet to insert.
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
	if a.hasInserted(id) {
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
	if a.hasInserted(planned.Row(key)) {
		return true, nil
	}
	row, err := a.router.currentRow(a.router.tables[planned.ID], key)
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
	c, err := t.log.find(key)
	if err != nil {
		return false, err
	}
	if c != nil {
		if slices.Contains(c.inserters, a.node) {
			return true, nil
		}
		row = c.before
	}
	return a.givenByRule(a.router.then, t, row, rights)
}
