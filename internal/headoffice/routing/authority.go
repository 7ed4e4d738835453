package routing

import (
	"slices"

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
// It asks the cheapest witness first. The rows as they are now answer nearly
// always; the record of losses and the log are read only when they say no.
type Authority struct {
	r    *Router
	node int64
	// Base is that of the transaction in hand.
	Base uint64

	// made lists the rows that the node made while this Authority lived. own counts
	// them by key, for the tables that have been asked about.
	made []schema.Row
	own  map[txfile.TableID]map[value.Key]int
	// logRead is set if the log has been read since the last Refresh.
	logRead bool
	// owed has rows that the transaction in hand pointed at, and so must make.
	owed []Debt
}

// Debt is a reference to a row that the node does not hold.
type Debt struct {
	// Table and Key name the row that refers, and Target the table referred to.
	Table, Target *plan.Table
	Key, Values   []any
	// Row is the one referred to, if it is by its key.
	Row schema.Row
}

// Authority starts on a node's work.
func (r *Router) Authority(node int64) *Authority {
	a := &Authority{r: r, node: node, own: map[txfile.TableID]map[value.Key]int{}}
	a.Refresh()
	return a
}

// Refresh forgets what was read of the rows, since they may have moved.
func (a *Authority) Refresh() {
	a.r.now, a.logRead = a.r.newView(false), false
}

// witness is the view that is asked first. The rows as they are now, by lists that
// are behind, might lead to a node that neither had them nor will.
func (a *Authority) witness() *view {
	if a.r.ListsBehind {
		return a.r.then
	}
	return a.r.now
}

// Moving records a row as it is before the node deletes it, or changes what routes
// it. The node may so lose the row, and still has it until it hears.
func (a *Authority) Moving(planned *plan.Table, row Row) {
	t := a.r.tables[planned.ID]
	if key := t.keyOf(row); !a.owns(schema.Row{Table: t.ID, Key: key}) {
		t.recall(row)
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
	a.made, a.owed, a.r.now = a.made[:mark], nil, a.r.newView(false)
	clear(a.r.then.found)
}

// Made records that the node inserted a row, or gave it that key.
func (a *Authority) Made(t *plan.Table, key []any) {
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

// Learn takes in rows that the caller has just read, so that those which follow
// them need not read them again.
func (a *Authority) Learn(planned *plan.Table, rows []Row) error {
	t, now := a.r.tables[planned.ID], a.r.now
	at := slices.IndexFunc(t.links, (*link).isKey)
	if at < 0 || a.r.ListsBehind {
		return nil
	}
	audiences, err := now.audiences(t, rows)
	for i, audience := range audiences {
		if key, ok := t.links[at].key(rows[i]); ok {
			inner(now.found, t.links[at])[key] = audience
		}
	}
	return err
}

// Prefetch looks up, in sets, what deciding on these rows will need.
func (a *Authority) Prefetch(planned *plan.Table, rows []Row, coming map[schema.Row]bool) error {
	t := a.r.tables[planned.ID]
	for i := range t.rules {
		r := &t.rules[i]
		_, err := a.witness().ledTo(r, rows, func(row Row) bool {
			key, _ := r.mine.key(row)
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
	t := a.r.tables[planned.ID]
	id := t.Row(key)
	if a.owns(id) {
		return true, nil
	}
	first := func() (bool, error) { return a.given(a.r.now, t, row, rights) }
	if a.r.ListsBehind {
		first = func() (bool, error) { return a.heldBeforeLog(t, id.Key, row, rights) }
	}
	if held, err := first(); held || err != nil {
		return held, err
	}
	if t.log.current && !a.r.ListsBehind { // the log is at hand, and costs no query
		if held, err := a.heldBeforeLog(t, id.Key, row, rights); held || err != nil {
			return held, err
		}
	}
	if held, err := a.lost(access.TableSubject(t.ID), id.Key, rights); held || err != nil {
		return held, err
	}
	held, err := a.heldBeforeLog(t, id.Key, row, rights)
	if held || err != nil || a.logRead {
		return held, err
	}
	a.r.catchUp()
	a.logRead = true
	return a.heldBeforeLog(t, id.Key, row, rights)
}

// HoldsKey is Holds with any rights, for a row that the caller has not read. With
// moving, it also does what Moving does.
func (a *Authority) HoldsKey(planned *plan.Table, key []any, moving bool) (bool, error) {
	if a.owns(planned.Row(key)) {
		return true, nil
	}
	row, err := a.r.current(a.r.tables[planned.ID], key)
	if err != nil {
		return false, err
	}
	if moving && row != nil {
		a.Moving(planned, row)
	}
	return a.Holds(planned, key, row, 0)
}

func (a *Authority) given(v *view, t *table, row Row, rights access.Rights) (bool, error) {
	all := v.rulesOf(t)
	for i := range all {
		r := &all[i]
		if r.Accept&rights != rights {
			continue
		}
		if len(r.By) == 0 && r.Test < 0 && row == nil {
			row = Row{} // such a rule gives whatever the table has, or had
		} else if len(row) == 0 && (len(r.By) > 0 || r.Test >= 0) {
			continue
		}
		given, err := v.byRule(t, r, []Row{row})
		if err != nil || given[0].Has(a.node) {
			return err == nil, err
		}
	}
	return false, nil
}

func (a *Authority) lost(subject access.Subject, key value.Key, rights access.Rights) (held bool, err error) {
	err = a.r.records.RoutingRecords().Losses(subject, key, a.Base, func(nodes []byte, had access.Rights) {
		held = held || had&rights == rights && a.r.sets.read(nodes).Has(a.node)
	})
	return held, err
}

// heldBeforeLog reports whether the node held the row as of the last cycle, or
// has inserted it since.
func (a *Authority) heldBeforeLog(t *table, key value.Key, row Row, rights access.Rights) (bool, error) {
	if err := a.r.load(t, t.routingMask); err != nil {
		return false, err
	}
	if c := t.log.changes[key]; c != nil {
		if slices.Contains(c.makers, a.node) {
			return true, nil
		}
		row = c.before
	}
	return a.given(a.r.then, t, row, rights)
}

// MayInsert reports whether a new row is the node's own, `where` aside. A yes
// may be on credit: see Debts.
func (a *Authority) MayInsert(planned *plan.Table, row Row) (bool, error) {
	t := a.r.tables[planned.ID]
	if err := a.point(t, nil, row); err != nil || len(t.rules) == 0 {
		return err == nil, err
	}
	var credit *rule
	for i := range t.rules {
		r := &t.rules[i]
		if r.Accept&rules.Insert == 0 {
			continue
		}
		if leads, err := a.leads(r, row); leads || err != nil {
			return leads, err
		}
		if _, ok := r.mine.key(row); ok && r.Follow && credit == nil {
			credit = r
		}
	}
	if credit != nil {
		a.owe(credit.mine, credit.theirs, row)
	}
	return credit != nil, nil
}

// MayMove returns the columns, if any, by whose change the node would take a row
// from someone or hand it to someone. A nil may be on credit: see Debts.
func (a *Authority) MayMove(planned *plan.Table, before, after Row) ([]int, error) {
	t := a.r.tables[planned.ID]
	for i := range t.rules {
		r := &t.rules[i]
		old, _ := r.mine.key(before)
		key, set := r.mine.key(after)
		if old == key || r.theirs != nil && !r.Follow {
			continue
		}
		from, err := a.leads(r, before)
		if err != nil {
			return nil, err
		}
		to, err := a.leads(r, after)
		if err != nil {
			return nil, err
		}
		if from && !to && set && r.Follow {
			a.owe(r.mine, r.theirs, after)
		} else if !from || !to {
			// A value that means nothing to this rule may change for another such.
			led, err := a.witness().ledTo(r, []Row{before, after}, func(Row) bool { return true })
			if err != nil || from || to || led[0] != nil || led[1] != nil {
				return r.By, err
			}
		}
	}
	return nil, a.point(t, before, after)
}

// leads reports whether a row's values lead to the node by a rule, `where` aside.
func (a *Authority) leads(r *rule, row Row) (bool, error) {
	if r.theirs != nil && !r.Follow {
		return true, nil // such a row is nobody's until something refers to it
	}
	key, ok := r.mine.key(row)
	if !ok {
		return false, nil
	}
	if r.theirs != nil && r.theirs.isKey() && a.owns(schema.Row{Table: r.Via, Key: key}) {
		return true, nil
	}
	if known, _ := a.witness().known(r, key); known.Has(a.node) {
		return true, nil
	}
	led, err := a.witness().ledTo(r, []Row{row}, func(Row) bool { return true })
	if err != nil || led[0].Has(a.node) {
		return err == nil, err
	}
	if r.theirs == nil {
		return a.lost(access.ListSubject(r.List), key, 0)
	}
	return a.holdsTarget(r.mine, r.theirs, row)
}

// holdsTarget reports whether the node holds the row that another refers to.
func (a *Authority) holdsTarget(from, to *link, row Row) (bool, error) {
	keys := [][]any{from.values(row)}
	if !to.isKey() {
		var err error
		keys, err = a.r.now.keysVia(from, to, row)
		if len(keys) == 0 {
			return false, err
		}
	}
	return a.HoldsKey(to.table.Table, keys[0], false)
}

// point checks the references by which a row would bring others to the node.
func (a *Authority) point(t *table, before, after Row) error {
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
				a.owe(l, target, after)
			}
		}
	}
	return nil
}

func (a *Authority) owe(from, to *link, row Row) {
	key, _ := from.key(row)
	debt := Debt{Table: from.table.Table, Target: to.table.Table, Key: row[:len(from.table.Key)], Values: from.values(row)}
	if to.isKey() {
		debt.Row = schema.Row{Table: to.table.ID, Key: key}
	}
	a.owed = append(a.owed, debt)
}

// Owed returns the references of the transaction in hand that are on credit.
func (a *Authority) Owed() []Debt { return a.owed }

// Debts ends a transaction. A row may refer to one that the same transaction
// makes later; Debts returns the references for which it never did.
func (a *Authority) Debts() []Debt {
	debts := slices.DeleteFunc(a.owed, func(d Debt) bool { return a.owns(d.Row) })
	a.owed = nil
	return debts
}
