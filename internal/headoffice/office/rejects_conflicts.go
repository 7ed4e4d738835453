package office

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// Conflict is an entry of the conflict log: what a merge rule decided.
type Conflict = ledger.Conflict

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

// ConflictsOf is Conflicts for one node and one table. Either may be empty, for all.
func (rs *Rejects) ConflictsOf(ctx context.Context, since time.Time, node, table string) ([]Conflict, error) {
	var unknown error
	err := rs.store.read(ctx, func(v *view) (err error) {
		if node != "" {
			if _, err := v.namedNodes([]string{node}); err != nil {
				return err
			}
		}
		table, unknown, err = v.tableLabel(table)
		return err
	})
	if err != nil {
		return nil, err
	}
	all, err := rs.Conflicts(ctx, since)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(c Conflict) bool {
		return node != "" && c.Node != node || table != "" && !strings.EqualFold(c.Table, table)
	})
	if len(all) == 0 {
		return all, unknown
	}
	return all, nil
}
