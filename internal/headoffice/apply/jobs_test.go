package apply

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// scriptedJob returns the errors of its script in turn, and then succeeds. Its node is the first letter of its name.
type scriptedJob struct {
	name   string
	script []error
	calls  *[]string
}

func (j *scriptedJob) Node() string { return j.name[:1] }

func (j *scriptedJob) Undone() { *j.calls = append(*j.calls, "-"+j.name) }

func (j *scriptedJob) Do(*Session, *Caution) error {
	*j.calls = append(*j.calls, j.name)
	if len(j.script) == 0 {
		return nil
	}
	err := j.script[0]
	j.script = j.script[1:]
	return err
}

func TestRunKeepsEachNodesOrderAndLetsOtherNodesGoOn(t *testing.T) {
	lock := lockStop{engine.ErrLocked}
	broken := errors.New("a table is missing")
	type scripts = map[string][]error
	for _, row := range []struct {
		name    string
		scripts scripts
		// calls has the jobs as they are done and, with a minus sign, undone.
		calls, stalled string
		err            error
	}{
		{name: "no failure", calls: "a1 b1 a2"},
		{name: "a lock that passes", scripts: scripts{"a1": {lock}}, calls: "a1 b1 a1 a2"},
		{
			name: "a lock that lasts", scripts: scripts{"b1": slices.Repeat([]error{lock}, 9)},
			calls: "a1 b1 a2 b1 b1 b1 b1", stalled: "b",
		},
		{name: "one node's failure", scripts: scripts{"a1": {broken}}, calls: "a1 -a1 b1", stalled: "a"},
		{
			name: "a failure that undoes another node's work", scripts: scripts{"b1": {broken}},
			calls: "a1 b1 -a1 -b1 a1 a2", stalled: "b",
		},
		{
			name: "a rollback of a job that had met a lock", scripts: scripts{"a1": {lock}, "b1": {errRolledBack}},
			calls: "a1 b1 -a1 -b1 a1 b1 a2",
		},
		{
			name: "a rollback at every level", scripts: scripts{"a1": slices.Repeat([]error{errRolledBack}, 9)},
			calls: "a1 -a1 a1 -a1 a1 -a1 a1 -a1", err: errRolledBack,
		},
		{
			name: "a database out of reach", scripts: scripts{"b1": {engine.ErrTransient}},
			calls: "a1 b1 -a1 -b1", err: engine.ErrTransient,
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			var calls, stalledNodes []string
			var jobs []Job
			for _, name := range []string{"a1", "b1", "a2"} {
				jobs = append(jobs, &scriptedJob{name: name, script: row.scripts[name], calls: &calls})
			}
			s := &Session{ctx: t.Context(), ledger: &ledger.Ledger{}}
			stalled, err := s.Run(jobs, len(jobs))
			for _, e := range stalled {
				stalledNodes = append(stalledNodes, e.Node)
			}
			if got := strings.Join(calls, " "); got != row.calls {
				t.Errorf("got the calls %q, want %q", got, row.calls)
			}
			if got := strings.Join(stalledNodes, " "); got != row.stalled || !errors.Is(err, row.err) {
				t.Errorf("got %q stalled and %v, want %q and %v", got, err, row.stalled, row.err)
			}
		})
	}
}

func TestRunFailsOnceTooManyNodesHave(t *testing.T) {
	broken := errors.New("the disk is full")
	var calls []string
	var jobs []Job
	for n := range maxStalled + 2 {
		jobs = append(jobs, &scriptedJob{name: fmt.Sprintf("%c", 'a'+n), script: []error{broken}, calls: &calls})
	}
	s := &Session{ctx: t.Context(), ledger: &ledger.Ledger{}}
	stalled, err := s.Run(jobs, len(jobs))
	if len(stalled) != maxStalled || !errors.Is(err, broken) {
		t.Errorf("got %d stalled nodes and %v, want %d and the jobs' error", len(stalled), err, maxStalled)
	}
}
