package apply

import (
	"errors"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/satchel/satchel/txfile"
)

func TestTheFirstStrategy(t *testing.T) {
	afterRollback := Caution{}
	if err := afterRollback.noteRollback(&Transaction{Number: 5}); !errors.Is(err, errRolledBack) {
		t.Fatalf("a rollback gave %v", err)
	}
	for _, c := range []struct {
		name    string
		caution Caution
		tx      Transaction
		want    strategy
	}{
		{"small", Caution{}, Transaction{Count: smallTransaction}, stepByStep},
		{"large", Caution{}, Transaction{Count: smallTransaction + 1}, inSets},
		{"a commit for the job", Caution{level: commitPerJob}, Transaction{Count: 100}, inSets},
		{"a commit for each", Caution{level: commitPerTransaction}, Transaction{Count: 100}, ownCommit},
		{"before a rollback", afterRollback, Transaction{Number: 4, Count: 1}, stepByStep},
		{"the cause of a rollback", afterRollback, Transaction{Number: 5, Count: 1}, ownCommit},
		{"long after a rollback", afterRollback, Transaction{Number: 50, Count: 1}, stepByStep},
	} {
		w := &nodeWork{caution: &c.caution}
		if got := w.firstStrategy(&c.tx); got != c.want {
			t.Errorf("%s: got strategy %d, want %d", c.name, got, c.want)
		}
	}
}

func TestWhatFollowsAFailedTry(t *testing.T) {
	clash, foreignKey := &failure{}, &failure{mayPassDeferred: true}
	located := &failure{columns: []string{"customer"}}
	ofWrite, ofCommit := &failure{change: 3}, &failure{}
	removal := &revision{deletesForReal: true}
	for _, c := range []struct {
		name    string
		tries   escalation
		failure *failure
		// revision is nil unless the try has added to it.
		revision  *revision
		wantNext  strategy
		wantFinal *failure
	}{
		{"no failure in sets is final", escalation{strategy: inSets}, clash, nil, stepByStep, nil},
		{"a failure step by step", escalation{strategy: stepByStep}, clash, nil, stepByStep, clash},
		{"a foreign key step by step", escalation{strategy: stepByStep}, foreignKey, nil, ownCommit, nil},
		{"a foreign key in its own commit", escalation{strategy: ownCommit}, foreignKey, nil, ownCommit, foreignKey},
		{"a foreign key in a trial", escalation{strategy: trial}, foreignKey, nil, trial, foreignKey},
		{"a finding in sets", escalation{strategy: inSets}, clash, &revision{}, inSets, nil},
		{"a finding in a trial", escalation{strategy: trial}, clash, &revision{}, trial, nil},
		{"rows must be removed", escalation{strategy: inSets}, clash, removal, stepByStep, nil},
		{"a refusal is located", escalation{locateRefusal, ofWrite, ofCommit}, located, nil, locateRefusal, located},
		{"it is not located", escalation{locateRefusal, ofWrite, ofCommit}, clash, nil, locateRefusal, ofWrite},
		{"only the commit refused", escalation{locateRefusal, nil, ofCommit}, clash, nil, locateRefusal, ofCommit},
	} {
		tx := &Transaction{}
		if c.revision != nil {
			tx.revision = *c.revision
		}
		final := c.tries.advance(tx, c.failure, c.revision != nil)
		if final != c.wantFinal || c.tries.strategy != c.wantNext {
			t.Errorf("%s: got strategy %d and %+v, want %d and %+v",
				c.name, c.tries.strategy, final, c.wantNext, c.wantFinal)
		}
	}
}

// However many of a file's transactions roll back their commit, the file is read only a few times.
func TestRollbacksCostFewReadingsOfAFile(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	const transactions = 1 << 10
	for round := range 100 {
		var caution Caution
		share := random.Float64()
		for number := txfile.TxNumber(1); number <= transactions; number++ {
			tx := &Transaction{Number: number}
			if random.Float64() > share || caution.needsOwnCommit(tx) {
				continue
			}
			_ = caution.noteRollback(tx) // the error only has the job done again
			if !caution.needsOwnCommit(tx) {
				t.Fatalf("round %d: transaction %d would roll back its commit again", round, number)
			}
		}
		if caution.rollbacks > bits.Len(transactions) {
			t.Fatalf("round %d: %d rollbacks in %d transactions", round, caution.rollbacks, transactions)
		}
	}
}
