package apply

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// rowCheck is a change whose row is checked at the end of its transaction.
type rowCheck struct {
	table  *table
	key    []any
	number int
	// links are the foreign keys that it may have broken, unnoticed so far.
	links []schema.Link
	// outward are those to unlisted tables, for a probe.
	outward []schema.Reference
	// vacated is what others may have referred to, for a probe.
	vacated []vacated
	deleted bool
}

func (a *attempt) queueChecks(t *table, key []any, c txfile.Change) {
	w := rowCheck{table: t, key: key, number: a.number, deleted: c.Op == txfile.Delete}
	if a.stepwise || a.work.policy.level >= checkDeferredEarly {
		links := t.links()
		if w.deleted {
			links = t.children
		}
		for _, l := range links {
			if !l.Undeclared && (l.Deferred || a.session.mode == deferredMode) && (w.deleted && l.ToKey || t.Writes(c, l.Columns)) {
				w.links = append(w.links, l)
			}
		}
	}
	if !a.stepwise {
		a.queueLinkChecks(w)
		w.links = nil
	}
	if a.tx.probe && !w.deleted {
		w.outward = t.unlistedReferences(c)
	}
	if len(w.links)+len(w.outward) > 0 || t.Check != "" && !w.deleted {
		a.rowChecks = append(a.rowChecks, w)
	}
}

// checkWritten tests the rows as the transaction leaves them.
func (a *attempt) checkWritten() error {
	for _, w := range a.rowChecks {
		a.number = w.number
		err := a.flush()
		if err == nil && w.table.Check != "" && !w.deleted {
			err = a.checkTableRule(w.table, w.key)
		}
		for i := 0; err == nil && i < len(w.links); i++ {
			err = a.checkLink(w, w.links[i])
		}
		for i := 0; err == nil && i < len(w.outward); i++ {
			err = a.checkOutward(w, w.outward[i])
		}
		for i := 0; err == nil && i < len(w.vacated); i++ {
			err = a.checkVacated(w, w.vacated[i])
		}
		if err != nil {
			return err
		}
	}
	a.number = 0
	if a.tx.probe {
		return a.endProbe()
	}
	return nil
}

// checkTableRule runs the table's `check`. As in a CHECK constraint, NULL passes.
func (a *attempt) checkTableRule(t *table, key []any) error {
	f := t.fail(rejects.Constraint, key, "it fails the table's check")
	f.detail = "check: " + t.Check
	return a.failIfMatches(t, key, "NOT ("+t.Check+"\n)", f)
}

// failIfMatches returns f if the hub's row meets a condition in SQL.
func (a *attempt) failIfMatches(t *table, key []any, condition string, f *failure) error {
	from := sqlite.Quote(t.Name)
	if t.Namespace != "" {
		from = sqlite.Quote(t.Namespace) + "." + from
	}
	args := map[string]any{"node": a.node.Name}
	var tests []string
	for i, name := range t.Names(t.Key) {
		test := sqlite.Quote(name) + " IS NULL"
		if key[i] != nil {
			test = fmt.Sprintf("%s = :key%d", sqlite.Quote(name), i)
			args[fmt.Sprint("key", i)] = key[i]
		}
		tests = append(tests, test)
	}
	sql := fmt.Sprintf("SELECT 1 FROM %s WHERE %s AND %s", from, strings.Join(tests, " AND "), condition)
	_, err := a.ledger.Tx.Run(sql, args, func([]any) error { return f })
	return refused(err, t, key)
}

// validate asks the embedding program.
func (a *attempt) validate(t *table, op txfile.Op, key []any, columns []int, before, after *row) error {
	if a.session.validator == nil {
		return nil
	}
	err := a.session.validator(Change{a.node.Name, t.Label, op.String(), key, t.named(columns, before), t.named(columns, after)})
	if err == nil {
		return nil
	}
	f := t.fail(rejects.Constraint, key, "the hub's validator refused it")
	f.detail = err.Error()
	return f
}

// named returns some values of a row by their columns' names, or nil for no row.
func (t *table) named(columns []int, r *row) map[string]any {
	if r == nil {
		return nil
	}
	values := make(map[string]any, len(columns))
	for _, column := range columns {
		values[t.Columns[column].Name] = r.values[column]
	}
	return values
}
