package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A deferred foreign key fails only the commit, which many transactions share. These
// checks find what the commit would refuse, while that can still be told from the rest.

// linkCheck are rows that may have broken a foreign key: children that were written,
// or parents that were deleted.
type linkCheck struct {
	link    schema.Link
	deleted bool
	keys    [][]any
}

// checkLink fails if one row has broken a foreign key.
func (a *attempt) checkLink(w rowCheck, l schema.Link) error {
	if sought, found, err := a.countTargets(linkCheck{l, w.deleted, [][]any{w.key}}); sought == 0 || found > 0 || err != nil {
		return err
	}
	if w.deleted {
		return w.table.fail(rejects.Constraint, w.key, "rows of %s at the hub still refer to it", a.catalog.tables[l.Child.ID].nodeName)
	}
	return a.catalog.failDangling(l, w.key)
}

func (cat *catalog) failDangling(l schema.Link, key []any) *failure {
	child := cat.tables[l.Child.ID]
	f := child.fail(rejects.Constraint, key, "it refers to a row of %s that the hub does not have", cat.tables[l.Parent.ID].nodeName)
	f.columns = child.Names(l.Columns)
	return f
}

// confirmForeignKeyFailure spares a transaction that a foreign key has refused its try in another
// order, where the change refers to a missing row and no other change could make one.
func (w *nodeWork) confirmForeignKeyFailure(tx *Transaction, refusal *failure) (*failure, error) {
	var failed txfile.Change
	touched, anyTable := map[txfile.TableID]bool{}, false
	err := w.eachChange(tx, func(number int, c txfile.Change) error {
		if number == refusal.change {
			failed = c
		}
		// SQL of the user's may write to any table.
		if t := w.catalog.tables[c.Table]; c.Op == txfile.Request || t == nil || len(t.Instead) > 0 {
			anyTable = true
		}
		touched[c.Table] = true
		return nil
	})
	t := w.catalog.tables[failed.Table]
	if err != nil || anyTable || t == nil || failed.Op == txfile.Delete {
		return refusal, err
	}
	for _, l := range t.parents {
		refers, known := t.After(failed, l.Columns)
		if l.Undeclared || touched[l.Parent.ID] || !known || !t.Writes(failed, l.Columns) || slices.Contains(refers, nil) {
			continue
		}
		if found, err := w.session.countParents(l.Link, [][]any{refers}); err != nil {
			return nil, err
		} else if found == 0 {
			f := w.catalog.failDangling(l.Link, failed.Key)
			f.change, f.detail = refusal.change, refusal.detail
			return f, nil
		}
	}
	return refusal, nil
}

// queueLinkChecks leaves a row's foreign keys to checkQueuedLinks.
func (a *attempt) queueLinkChecks(w rowCheck) {
	for _, l := range w.links {
		at := slices.IndexFunc(a.needsCheck, func(s linkCheck) bool {
			return s.deleted == w.deleted && s.link.Child == l.Child && s.link.Parent == l.Parent && slices.Equal(s.link.Columns, l.Columns)
		})
		if at < 0 {
			at, a.needsCheck = len(a.needsCheck), append(a.needsCheck, linkCheck{link: l, deleted: w.deleted})
		}
		a.needsCheck[at].keys = append(a.needsCheck[at].keys, w.key)
	}
}

// checkQueuedLinks fails an attempt in sets if any row may have broken a foreign key.
func (a *attempt) checkQueuedLinks() error {
	for _, s := range a.needsCheck {
		if sought, found, err := a.countTargets(s); err != nil {
			return err
		} else if found < sought {
			return startAgain()
		}
	}
	return nil
}

// countTargets counts the parents that are referred to, by the suspects or as the
// suspects, and those of them that are there.
func (a *attempt) countTargets(s linkCheck) (sought, found int, err error) {
	l := s.link
	children := engine.Selection{Table: a.catalog.tables[l.Child.ID].Table.Table, Columns: l.Columns, By: l.Child.Key, Values: s.keys}
	if s.deleted {
		children.By = l.Columns
	}
	var referred [][]any
	seen := map[value.Key]bool{}
	err = a.ledger.Tx.Select(children, func(refers []any) error {
		if key := l.Parent.Identify(l.Targets, refers); !slices.Contains(refers, nil) && !seen[key] {
			seen[key], referred = true, append(referred, refers)
		}
		return nil
	})
	if err == nil && len(referred) > 0 {
		found, err = a.session.countParents(l, referred)
	}
	return len(referred), found, err
}

// countParents counts the rows that a foreign key finds by these values.
func (s *Session) countParents(l schema.Link, values [][]any) (found int, err error) {
	selection := engine.Selection{Table: s.catalog.tables[l.Parent.ID].Table.Table, Columns: l.Targets, By: l.Targets, Values: values}
	err = s.ledger.Tx.Select(selection, func([]any) error {
		found++
		return nil
	})
	return found, err
}
