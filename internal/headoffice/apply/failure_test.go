package apply

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
)

func TestARefusalTellsTheNodeNothingOfOtherRows(t *testing.T) {
	sale := newTestAttempt(plannedTable(1, "sale", "id", "qty")).catalog.tables[1]
	for cause := range refusalMessages {
		f := asFailure(wrapRefusal(&engine.Refusal{Cause: cause, Detail: "a secret"}, sale, []any{int64(3)}))
		if f == nil || f.kind != rejects.Constraint || f.detail != "a secret" || strings.Contains(f.message, "secret") {
			t.Errorf("cause %d gave %+v", cause, f)
		}
	}
}

func TestATriggersRefusalsOfDifferentRowsHaveOneCause(t *testing.T) {
	first := asFailure(wrapRefusal(&engine.Refusal{Detail: "sale 12 is over its limit\nline 1"}, nil, nil))
	second := asFailure(wrapRefusal(&engine.Refusal{Detail: "sale 345 is over its limit\nline 2"}, nil, nil))
	if first.cause != second.cause || first.cause != "sale N is over its limit" {
		t.Errorf("the causes are %q and %q", first.cause, second.cause)
	}
}

func TestTroubleAtTheHubIsNoFailure(t *testing.T) {
	for _, err := range []error{nil, engine.ErrTransient, engine.ErrLocked, io.ErrShortWrite} {
		if got := wrapRefusal(err, nil, nil); !errors.Is(got, err) || asFailure(got) != nil {
			t.Errorf("%v became %v", err, got)
		}
	}
}

func TestARefusalByANamedCheckShowsItsCondition(t *testing.T) {
	planned := plannedTable(1, "sale", "id", "qty")
	planned.Checks = []schema.Check{{Name: "small", Expression: "qty < 9"}, {Name: "positive", Expression: "qty > 0"}}
	sale := newTestAttempt(planned).catalog.tables[1]
	for _, detail := range []string{
		"CHECK constraint failed: positive",
		`new row for relation "sale" violates check constraint "positive"`,
	} {
		f := asFailure(wrapRefusal(&engine.Refusal{Cause: engine.Check, Detail: detail}, sale, []any{int64(3)}))
		if want := detail + "\n" + rejects.Requires + "qty > 0"; f.detail != want {
			t.Errorf("got %q, want %q", f.detail, want)
		}
	}
}
