package routing_test

import (
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/txfile"
)

// columns has the values of a row, by name. A column that it lacks is NULL.
type columns map[string]int64

// routingRow returns a row that passes every `where`.
func routingRow(t *plan.Table, values columns) routing.Row {
	row := make(routing.Row, len(t.Routing))
	for i, column := range t.Routing {
		if v, set := values[t.Columns[column].Name]; set {
			row[i] = v
		}
	}
	for range t.Tests {
		row = append(row, int64(1))
	}
	return row
}

// withAuthority gives work a node's Authority for a transaction with that base.
func (h *testHub) withAuthority(node engine.NodeID, base txfile.Cycle, work func(*routing.Authority)) {
	h.Helper()
	h.withRouter(func(router *routing.Router) {
		authority := router.Authority(node)
		authority.Base = base
		work(authority)
	})
}

func TestANodeMayChangeWhatItHasHeldSinceItsBase(t *testing.T) {
	h := newTestHub(t, usualRows+"INSERT INTO auditor VALUES (3);", usualRules)
	h.cycle()
	h.exec("UPDATE farm SET region = 2 WHERE id = 10")
	h.cycle()
	h.exec("UPDATE farm SET region = 9 WHERE id = 10")
	farm := h.plan.Named("farm")
	row := routingRow(farm, columns{"id": 10, "region": 9, "address": 7})
	for _, c := range []struct {
		name   string
		node   engine.NodeID
		base   txfile.Cycle
		rights access.Rights
		want   bool
	}{
		{"lost in a cycle after the base", 1, 1, rules.Update, true},
		{"lost by the base", 1, 2, rules.Update, false},
		{"lost by a change that is still in the log", 2, 2, rules.Update, true},
		{"held by a rule that accepts nothing", 3, 2, rules.Update, false},
		{"held by that rule, where no rights are needed", 3, 2, 0, true},
		{"never held", 4, 0, 0, false},
	} {
		h.withAuthority(c.node, c.base, func(a *routing.Authority) {
			got, err := a.Holds(farm, []any{int64(10)}, row, c.rights)
			h.must(err)
			if got != c.want {
				t.Errorf("%s: Holds is %v", c.name, got)
			}
		})
	}
}

func TestANodeMayInsertOnlyItsOwnRows(t *testing.T) {
	h := newTestHub(t, usualRows, usualRules)
	h.cycle()
	for _, c := range []struct {
		name, table string
		row         columns
		allowed     bool
		unresolved  int
	}{
		{"in its region", "farm", columns{"id": 40, "region": 1}, true, 0},
		{"in another's region", "farm", columns{"id": 40, "region": 2}, false, 0},
		{"in no region", "farm", columns{"id": 40}, false, 0},
		{"with an address that it holds", "farm", columns{"id": 40, "region": 1, "address": 7}, true, 0},
		{"with an address that it would gain", "farm", columns{"id": 40, "region": 1, "address": 8}, true, 1},
		{"under its own parent", "visit", columns{"id": 300, "farm": 10}, true, 0},
		{"under another's parent", "visit", columns{"id": 300, "farm": 20}, true, 1},
		{"that nothing refers to yet", "address", columns{"id": 9}, true, 0},
	} {
		h.withAuthority(1, 1, func(a *routing.Authority) {
			table := h.plan.Named(c.table)
			allowed, err := a.MayInsert(table, routingRow(table, c.row))
			h.must(err)
			unresolved := len(a.TakeUnresolved())
			if allowed != c.allowed || unresolved != c.unresolved {
				t.Errorf("a row %s: allowed is %v, with %d unresolved references", c.name, allowed, unresolved)
			}
		})
	}
}

func TestAForwardReferenceNeedsAnInsertThatStands(t *testing.T) {
	h := newTestHub(t, usualRows, usualRules)
	h.cycle()
	farm, visit := h.plan.Named("farm"), h.plan.Named("visit")
	child := routingRow(visit, columns{"id": 300, "farm": 40})
	h.withAuthority(1, 1, func(a *routing.Authority) {
		start := a.Mark()
		_, err := a.MayInsert(visit, child)
		h.must(err)
		if forward := a.ForwardReferences(); len(forward) != 1 || forward[0].Target != farm {
			t.Fatalf("a child before its parent has the forward references %v", forward)
		}
		a.RecordInsert(farm, []any{int64(40)})
		if unresolved := a.TakeUnresolved(); len(unresolved) != 0 {
			t.Errorf("the parent was inserted, and %v is unresolved", unresolved)
		}

		a.Rewind(start)
		_, err = a.MayInsert(visit, child)
		h.must(err)
		if unresolved := a.TakeUnresolved(); len(unresolved) != 1 {
			t.Errorf("the parent was rolled back, and %v is unresolved", unresolved)
		}
	})
}

func TestANodeMayNotMoveARowToOrFromOthers(t *testing.T) {
	h := newTestHub(t, usualRows+"INSERT INTO duty VALUES (1, 3);", usualRules)
	h.cycle()
	farm := h.plan.Named("farm")
	region := []int{1}
	for _, c := range []struct {
		name      string
		from, to  int64
		forbidden []int
	}{
		{"between its own regions", 1, 3, nil},
		{"to another's region", 1, 2, region},
		{"from another's region", 2, 1, region},
		{"to nobody's region", 1, 8, region},
		{"between nobody's regions", 8, 9, nil},
		{"nowhere", 2, 2, nil},
	} {
		h.withAuthority(1, 1, func(a *routing.Authority) {
			before := routingRow(farm, columns{"id": 10, "region": c.from})
			after := routingRow(farm, columns{"id": 10, "region": c.to})
			got, err := a.ForbiddenMove(farm, before, after)
			h.must(err)
			if !slices.Equal(got, c.forbidden) {
				t.Errorf("a move %s is forbidden by the columns %v, want %v", c.name, got, c.forbidden)
			}
		})
	}
}
