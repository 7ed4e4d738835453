package office

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Rejects lists and settles the transactions that the hub did not apply, and reads the conflict log.
type Rejects struct {
	options   Options
	store     *store
	witnesses *witnesses
	epochs    *epochs
	pipeline  *pipeline
}

// Order is what an operator wants done with some rejects.
type Order = apply.Order

// Outcome is what became of a reject.
type Outcome = apply.Outcome

// List returns the rejects that the filter selects, oldest first.
func (rs *Rejects) List(ctx context.Context, filter rejects.Filter) (found []rejects.Reject, err error) {
	err = rs.store.read(ctx, func(v *view) error {
		stored, err := v.selectRejects(filter)
		if err != nil {
			return err
		}
		if err := v.markFixedKeys(stored); err != nil {
			return err
		}
		found = make([]rejects.Reject, len(stored))
		for i, r := range stored {
			found[i] = r.Reject
		}
		return nil
	})
	return found, err
}

// markFixedKeys sets FixedKey on the collisions that renumbering cannot resolve.
func (v *view) markFixedKeys(all []*ledger.Reject) error {
	if !slices.ContainsFunc(all, func(r *ledger.Reject) bool { return r.Kind == rejects.Collision }) {
		return nil
	}
	p, err := v.plan()
	if err != nil {
		return err
	}
	renumberable := apply.RenumberableTables(p)
	for _, r := range all {
		r.FixedKey = r.Kind == rejects.Collision && !renumberable[r.Table]
	}
	return nil
}

// selectRejects returns the rejects that the filter selects. It fails if the filter names something
// that does not exist.
func (v *view) selectRejects(filter rejects.Filter) ([]*ledger.Reject, error) {
	if filter.Node != "" {
		node, _ := protocol.SplitPath(filter.Node)
		if _, err := v.namedNodes([]string{node}); err != nil {
			return nil, err
		}
	}
	if filter.Kind != "" && !slices.Contains(rejects.Kinds, filter.Kind) {
		return nil, fmt.Errorf("there is no kind of reject %q; the kinds are %v", filter.Kind, rejects.Kinds)
	}
	table, unknown, err := v.tableLabel(filter.Table)
	if err != nil {
		return nil, err
	}
	filter.Table = table
	found, err := v.ledger.Rejects().Select(filter)
	if err != nil {
		return nil, err
	}
	if err := v.checkExist(filter.IDs, found); err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, unknown
	}
	return found, nil
}

// checkExist fails if one of the ids names no reject. found has rejects that are known to exist, oldest first.
func (v *view) checkExist(ids []int64, found []*ledger.Reject) error {
	byID := func(r *ledger.Reject, id int64) int { return cmp.Compare(r.ID, id) }
	for _, id := range ids {
		if _, listed := slices.BinarySearchFunc(found, id, byID); listed {
			continue
		}
		r, err := v.ledger.Rejects().ByID(id)
		if err != nil {
			return err
		}
		if r == nil {
			return notFoundError(fmt.Sprintf("there is no reject %d; `satchel rejects list --all` shows them", id))
		}
	}
	return nil
}

// tableLabel returns the name under which a table stands in rejects and conflicts. If
// the rules lack it, unknown says so, though old records may still name it.
func (v *view) tableLabel(table string) (label string, unknown, err error) {
	if table == "" {
		return "", nil, nil
	}
	p, err := v.plan()
	if err != nil {
		return "", nil, err
	}
	if t := p.Named(table); t != nil {
		return t.Label, nil, nil
	}
	return table, unknownTable(p, table), nil
}

// Summary groups by cause the open rejects that the filter selects, and
// counts all that is held behind them.
func (rs *Rejects) Summary(ctx context.Context, filter rejects.Filter) ([]rejects.Group, error) {
	filter.Closed = false
	selected, err := rs.List(ctx, filter)
	if err != nil {
		return nil, err
	}
	ofNode := rejects.Filter{Node: filter.Node}
	if reflect.DeepEqual(filter, ofNode) {
		return rejects.Summarize(selected), nil
	}
	all, err := rs.List(ctx, ofNode)
	if err != nil {
		return nil, err
	}
	byID := func(r rejects.Reject, id int64) int { return cmp.Compare(r.ID, id) }
	all = slices.DeleteFunc(all, func(r rejects.Reject) bool {
		_, found := slices.BinarySearchFunc(selected, r.ID, byID)
		return !found && r.State == rejects.Open
	})
	return rejects.Summarize(all), nil
}

// RejectDetail is a reject, with what the node saw, what it wrote and what the hub has.
type RejectDetail struct {
	rejects.Reject
	// Shown has the changes that were asked for, and the one that failed.
	Shown []rejects.Change `json:"shown"`
	// Behind has the rejects that are held behind this reject, directly or not.
	Behind []rejects.Reject `json:"held"`
	// Remedies are the ways to settle the reject.
	Remedies []rejects.Remedy `json:"remedies"`
}

// Detail returns the reject with an id. It shows count of the reject's changes after the first skip,
// and also the changes with the given numbers, which count from 1.
func (rs *Rejects) Detail(ctx context.Context, id int64, skip, count int, numbers ...int) (RejectDetail, error) {
	numbers = slices.Sorted(slices.Values(numbers))
	var detail RejectDetail
	err := rs.store.read(ctx, func(v *view) error {
		found, err := v.selectRejects(rejects.Filter{IDs: []int64{id}})
		if err != nil {
			return err
		}
		if err := v.markFixedKeys(found); err != nil {
			return err
		}
		r := found[0]
		detail = RejectDetail{Reject: r.Reject}
		detail.Behind, err = v.heldBehind(r)
		if err != nil {
			return err
		}
		p, err := v.plan()
		if err != nil {
			return err
		}
		isShown := func(number int) bool {
			_, named := slices.BinarySearch(numbers, number)
			return number > skip && number-skip <= count || number == r.Failed || named
		}
		detail.Shown, err = apply.Inspect(rs.pipeline.applyConfig(p, v.state), v.ledger, r, isShown)
		if err != nil {
			return err
		}
		detail.Remedies = rejects.Remedies(r.Reject, detail.Shown, len(detail.Behind))
		return nil
	})
	return detail, err
}

// heldBehind returns the rejects that are held behind a reject, directly or not.
func (v *view) heldBehind(r *ledger.Reject) ([]rejects.Reject, error) {
	unclosed, err := v.ledger.Rejects().Select(rejects.Filter{Node: r.Node})
	if err != nil {
		return nil, err
	}
	held := []rejects.Reject{}
	inChain := map[int64]bool{r.ID: true}
	for _, other := range unclosed {
		if other.HeldBy != nil && inChain[*other.HeldBy] {
			inChain[other.ID] = true
			held = append(held, other.Reject)
		}
	}
	return held, nil
}

// ListInBrief returns the open and held rejects, oldest first, but only counts the survivors
// that change or delete a row which the hub has. One lost statement can make thousands of those,
// and one order settles them all.
func (rs *Rejects) ListInBrief(ctx context.Context) (listed []rejects.Reject, counted int, err error) {
	err = rs.store.read(ctx, func(v *view) error {
		stored, err := v.selectRejects(rejects.Filter{})
		listed = []rejects.Reject{}
		for _, r := range stored {
			if !r.Survivor || r.Restores == txfile.Insert {
				listed = append(listed, r.Reject)
			}
		}
		counted = len(stored) - len(listed)
		return err
	})
	return listed, counted, err
}
