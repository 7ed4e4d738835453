package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A commit that is refused names no row, and a dry run has no commit. In both
// cases a probe looks for what the commit would find. It never decides whether
// work is applied, since it may be kept from rows that a foreign key can see.

// unlistedReferences returns the foreign keys of a change that lead to tables which the
// rules do not list.
func (t *table) unlistedReferences(c txfile.Change) (references []schema.Reference) {
	for _, r := range t.References {
		listed := slices.ContainsFunc(t.parents, func(l parentLink) bool { return l.Table == r.Table })
		if !listed && !r.Undeclared && t.Writes(c, r.Columns) {
			references = append(references, r)
		}
	}
	return references
}

// checkOutward fails if a written row refers to none of an unlisted table.
func (a *attempt) checkOutward(w rowCheck, r schema.Reference) error {
	t, parent := w.table, sqlite.Quote(r.Table)
	if namespace, name, qualified := strings.Cut(r.Table, "."); qualified && t.Namespace != "" {
		parent = sqlite.Quote(namespace) + "." + sqlite.Quote(name)
	}
	var set, same []string
	for i, name := range t.Names(r.Columns) {
		column := sqlite.Quote(t.Name) + "." + sqlite.Quote(name)
		set, same = append(set, column+" IS NOT NULL"), append(same, "satchel_parent."+sqlite.Quote(r.To[i])+" = "+column)
	}
	f := t.fail(rejects.Constraint, w.key, "%s", refusals[engine.ForeignKey])
	f.columns = t.Names(r.Columns)
	f.cause = fmt.Sprintf("%s has no row that %s refers to", r.Table, strings.Join(f.columns, ", "))
	f.detail = f.cause
	return a.failIfMatches(t, w.key, fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s satchel_parent WHERE %s)",
		strings.Join(set, " AND "), parent, strings.Join(same, " AND ")), f)
}

// endProbe returns what the commit said, or would say.
func (a *attempt) endProbe() error {
	if a.tx.commitRefusal != nil {
		return a.tx.commitRefusal
	}
	if early, can := a.ledger.Tx.(engine.EarlyChecker); can {
		return refused(early.CheckDeferred(), nil, nil)
	}
	return nil
}
