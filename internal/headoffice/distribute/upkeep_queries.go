package distribute

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// fillQueries brings the tables that queries make up to date.
func (u *upkeep) fillQueries() error {
	p := u.config.Plan
	if !hasQueries(p) {
		return nil
	}
	touched, err := u.touchedTables()
	if err != nil {
		return err
	}
	// The lists that read those tables run later, in the snapshot.
	stale := slices.Concat(u.state.Stale, touched)
	slices.Sort(stale)
	u.state.Stale = slices.Compact(stale)
	u.dirty = u.dirty || len(touched) > 0
	for _, t := range p.Tables {
		if t.Query == nil {
			continue
		}
		mayHaveChanged := p.Fresh || t.Query.Volatile || t.QueryFailure != "" || readsAny(*t.Query, touched)
		if !mayHaveChanged {
			continue
		}
		if err := u.fillQuery(t); err != nil {
			return err
		}
	}
	return nil
}

// touchedTables returns the tables that have changed among those that queries and lists can read.
func (u *upkeep) touchedTables() ([]string, error) {
	touched, err := u.ledger.Tx.Touched(false)
	if err != nil {
		return nil, err
	}
	registry, err := u.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil {
		return nil, err
	}
	if registry != u.state.Registry {
		touched = append(touched, "satchel_nodes", "satchel_params")
	}
	return touched, nil
}

// fillQuery fills one table. If the query fails, the plan records that, and the other tables are still served.
func (u *upkeep) fillQuery(t *plan.Table) error {
	u.dirty = true
	if u.dryRun {
		return nil
	}
	failure, err := u.materialize(t)
	if err != nil {
		return err
	}
	if failure == t.QueryFailure {
		return nil
	}
	t.QueryFailure = failure
	return u.ledger.Meta().SavePlan(u.config.Plan)
}

// materialize runs a table's query in a savepoint. failure is the query's own error,
// after which the transaction can go on.
func (u *upkeep) materialize(t *plan.Table) (failure string, err error) {
	tx := u.ledger.Tx
	if err := tx.Savepoint(); err != nil {
		return "", err
	}
	err = tx.Materialize(t.Table, t.Query.SQL)
	if errors.Is(err, engine.ErrTransient) {
		return "", err
	}
	if err != nil {
		return err.Error(), tx.Undo()
	}
	return "", tx.Release()
}

func hasQueries(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Tables, func(t *plan.Table) bool { return t.Query != nil })
}

// readsAny reports whether a query reads any of the tables.
func readsAny(q plan.Query, tables []string) bool {
	return slices.ContainsFunc(q.Reads, func(name string) bool { return slices.Contains(tables, name) })
}
