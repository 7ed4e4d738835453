package office

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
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

// Conflict is an entry of the conflict log: what a merge rule decided.
type Conflict = ledger.Conflict

// List returns those that the filter selects, oldest first.
func (rs *Rejects) List(ctx context.Context, filter rejects.Filter) (found []rejects.Reject, err error) {
	err = rs.store.read(ctx, func(v *view) error {
		stored, err := v.rejects(filter)
		if err == nil {
			err = v.markFixedKeys(stored)
		}
		found = make([]rejects.Reject, len(stored))
		for i, r := range stored {
			found[i] = r.Reject
		}
		return err
	})
	return found, err
}

// markFixedKeys sets FixedKey on the collisions that renumbering cannot mend.
func (v *view) markFixedKeys(all []*ledger.Reject) error {
	if !slices.ContainsFunc(all, func(r *ledger.Reject) bool { return r.Kind == rejects.Collision }) {
		return nil
	}
	p, err := v.plan()
	if err != nil {
		return err
	}
	renumberable := apply.Renumberable(p)
	for _, r := range all {
		r.FixedKey = r.Kind == rejects.Collision && !renumberable[r.Table]
	}
	return nil
}

// rejects returns those that the filter selects, or says what it names that does not exist.
func (v *view) rejects(filter rejects.Filter) ([]*ledger.Reject, error) {
	if filter.Node != "" {
		if _, err := v.nodes([]string{filter.Node}); err != nil {
			return nil, err
		}
	}
	if filter.Kind != "" && !slices.Contains(rejects.Kinds, filter.Kind) {
		return nil, fmt.Errorf("there is no kind of reject %q; the kinds are %v", filter.Kind, rejects.Kinds)
	}
	table, unknown, err := v.label(filter.Table)
	filter.Table = table
	if err != nil {
		return nil, err
	}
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

// checkExist fails for an id of no reject. found has some of them, oldest first.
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
			return notFound(fmt.Sprintf("there is no reject %d; `satchel rejects list --all` shows them", id))
		}
	}
	return nil
}

// label returns the name under which a table stands in rejects and conflicts. If
// the rules lack it, unknown says so, though old records may still name it.
func (v *view) label(table string) (label string, unknown, err error) {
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
	all = slices.DeleteFunc(all, func(r rejects.Reject) bool {
		_, found := slices.BinarySearchFunc(selected, r.ID, func(s rejects.Reject, id int64) int { return cmp.Compare(s.ID, id) })
		return !found && r.State == rejects.Open
	})
	return rejects.Summarize(all), err
}

// RejectDetail is a reject, with what the node saw, what it wrote and what the hub has.
type RejectDetail struct {
	rejects.Reject
	// Shown has the changes that were asked for, and the one that failed.
	Shown []rejects.Change `json:"shown"`
	// Behind has the rejects that are held behind it, however far.
	Behind []rejects.Reject `json:"held"`
	// Remedies are the ways to settle it.
	Remedies []rejects.Remedy `json:"remedies"`
}

// Detail returns one, with count of its changes after skipping some, and also those with the given numbers.
func (rs *Rejects) Detail(ctx context.Context, id int64, skip, count int, numbers ...int) (detail RejectDetail, err error) {
	numbers = slices.Sorted(slices.Values(numbers))
	err = rs.store.read(ctx, func(v *view) error {
		found, err := v.rejects(rejects.Filter{IDs: []int64{id}})
		if err == nil {
			err = v.markFixedKeys(found)
		}
		if err != nil {
			return err
		}
		r := found[0]
		detail = RejectDetail{Reject: r.Reject, Behind: []rejects.Reject{}}
		unclosed, err := v.ledger.Rejects().Select(rejects.Filter{Node: r.Node})
		if err != nil {
			return err
		}
		behind := map[int64]bool{id: true}
		for _, other := range unclosed {
			if other.HeldBy != nil && behind[*other.HeldBy] {
				behind[other.ID], detail.Behind = true, append(detail.Behind, other.Reject)
			}
		}
		p, err := v.plan()
		if err != nil {
			return err
		}
		detail.Shown, err = apply.Inspect(rs.pipeline.applyConfig(p, v.state), v.ledger, r, func(number int) bool {
			_, named := slices.BinarySearch(numbers, number)
			return number > skip && number-skip <= count || number == r.Failed || named
		})
		detail.Remedies = rejects.Remedies(r.Reject, detail.Shown, len(detail.Behind))
		return err
	})
	return detail, err
}

// ConflictsOf is Conflicts for one node and one table. Either may be empty, for all.
func (rs *Rejects) ConflictsOf(ctx context.Context, since time.Time, node, table string) ([]Conflict, error) {
	var unknown error
	err := rs.store.read(ctx, func(v *view) (err error) {
		if node != "" {
			_, err = v.nodes([]string{node})
		}
		if err == nil {
			table, unknown, err = v.label(table)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	all, err := rs.Conflicts(ctx, since)
	all = slices.DeleteFunc(all, func(c Conflict) bool {
		return node != "" && c.Node != node || table != "" && !strings.EqualFold(c.Table, table)
	})
	if err == nil && len(all) == 0 {
		err = unknown
	}
	return all, err
}

// Conflicts returns what merge rules, handlers and operators have decided since
// a time, oldest first.
func (rs *Rejects) Conflicts(ctx context.Context, since time.Time) (conflicts []Conflict, err error) {
	err = rs.store.read(ctx, func(v *view) error {
		found, err := v.ledger.Conflicts().Since(since)
		conflicts = make([]Conflict, len(found))
		for i, c := range found {
			conflicts[i] = *c
		}
		return err
	})
	return conflicts, err
}
