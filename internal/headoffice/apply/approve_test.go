package apply

import (
	"testing"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
)

func TestACorrectionSetsAsideOnlyCausesThatWereShown(t *testing.T) {
	denied := failure{kind: rejects.Denied, table: "visits", cause: "it is not this node's"}
	deniedElsewhere := failure{kind: rejects.Denied, table: "sales", cause: denied.cause}
	insertsGone := failure{kind: rejects.Schema, table: "visits", cause: causeInsertsGone}
	updatesGone := failure{kind: rejects.Schema, table: "sales", cause: causeUpdatesGone}
	doubt := failure{kind: rejects.Conflict, table: "visits", approval: approvalOfDoubt}
	approve := rejects.Correction{Approve: true}
	preferNode := rejects.Correction{Prefer: rejects.PreferNode}
	for _, row := range []struct {
		name       string
		before     []string
		shown, met failure
		correction rejects.Correction
		passes     bool
	}{
		{"the shown cause", nil, denied, denied, approve, true},
		{"a plain retry", nil, denied, denied, rejects.Correction{}, false},
		{"the same cause in another table", nil, denied, deniedElsewhere, approve, false},
		{"a cause approved before", []string{"sales: " + denied.cause}, denied, deniedElsewhere, approve, true},
		{"another column that is gone", nil, insertsGone, updatesGone, approve, true},
		{"preferring the node answers a doubt", nil, doubt, doubt, preferNode, true},
		{"but not a doubt that was not shown", nil, denied, doubt, preferNode, false},
		{"and gives no right", nil, denied, denied, preferNode, false},
	} {
		r := &ledger.Reject{Approved: row.before}
		setFailure(r, &row.shown)
		tx := &Transaction{approved: approvals(r, row.correction)}
		if err := tx.unlessApproved(&row.met); (err == nil) != row.passes {
			t.Errorf("%s: passing is %v, want %v", row.name, err == nil, row.passes)
		}
	}
}
