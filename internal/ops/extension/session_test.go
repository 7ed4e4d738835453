package extension

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

func answer(s *Session, function, argument string) Reply {
	return s.Answer(Call{Function: function, Args: [2]string{argument}, Interrupted: func() bool { return false }})
}

func TestAPanicIsAnError(t *testing.T) {
	s := NewSession("none.db")
	defer s.Close()
	s.start(func(*job) (any, error) { panic("in a job") }, true)
	if got := answer(s, "events", "60000").JSON; !strings.Contains(got, `"code":"internal"`) {
		t.Errorf("the events are %s", got)
	}
	if got := answer(s, "no such function", "").Error; !strings.HasPrefix(got, "satchel: internal: ") {
		t.Errorf("the error is %s", got)
	}
}

func TestAFullQueueKeepsWhatAHostMustSee(t *testing.T) {
	q := newEventQueue()
	q.add(event{Kind: doneEvent, Job: 1})
	q.add(event{Kind: changedEvent, Job: 2, Tables: []string{"shop", "visit"}})
	q.add(event{Kind: changedEvent, Job: 2, Tables: []string{"item", "shop"}})
	for range 2 * maxEvents {
		q.add(event{Kind: syncedEvent, Job: 2})
	}
	events := q.take()
	first, _ := json.Marshal(events[:2])
	const want = `[{"event":"done","job":1},{"event":"changed","job":2,"tables":["item","shop","visit"]}]`
	if len(events) != maxEvents || string(first) != want {
		t.Fatalf("there are %d events, from %s", len(events), first)
	}
}

func TestEveryCodeIsDocumented(t *testing.T) {
	for _, path := range []string{"../../../cmd/extension/satchel.h", "../../../docs/embedding.md"} {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		words := strings.FieldsFunc(string(content), func(r rune) bool { return r == '"' || r == '`' })
		for _, c := range codes {
			if !slices.Contains(words, c.code) {
				t.Errorf("%s lacks the code %s", path, c.code)
			}
		}
	}
}
