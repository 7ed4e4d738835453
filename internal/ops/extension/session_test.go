package extension

import (
	"encoding/json"
	"fmt"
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
	events, _ := q.take(allJobs)
	first, _ := json.Marshal(events[:2])
	const want = `[{"event":"done","job":1},{"event":"changed","job":2,"tables":["item","shop","visit"]}]`
	if len(events) != maxEvents || string(first) != want {
		t.Fatalf("there are %d events, from %s", len(events), first)
	}
}

func TestTheEventsOfOneJobAreReadAlone(t *testing.T) {
	s, other := NewSession("none.db"), NewSession("none.db")
	defer s.Close()
	defer other.Close()
	eventsOf := func(s *Session, j *job, wait string) Reply {
		args := [2]string{wait, fmt.Sprint(j.number)}
		return s.Answer(Call{Function: "events", Args: args, Interrupted: func() bool { return false }})
	}
	untilStopped := func(j *job) (any, error) { return <-j.ctx.Done(), nil }
	first, second := s.start(untilStopped, true), s.start(untilStopped, true)
	other.start(untilStopped, true)

	first.cancel()
	<-first.done
	if got := eventsOf(s, second, "1"); got.JSON != "[]" {
		t.Errorf("a job that is running has %+v", got)
	}
	second.cancel()
	for _, j := range []*job{second, first} {
		want := fmt.Sprintf(`[{"event":"done","job":%d,"result":{}}]`, j.number)
		if got := eventsOf(s, j, "60000"); got.JSON != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	for _, session := range []*Session{s, other} {
		if got := eventsOf(session, first, "60000"); !strings.HasPrefix(got.Error, "satchel: misuse: ") {
			t.Errorf("a job that can have no more events has %+v", got)
		}
	}
}

func TestOptionsOfAnotherType(t *testing.T) {
	if o, err := parseOptions(`{"wait": 1, "live": 0}`, "wait", "live"); err != nil || o != (options{Wait: true}) {
		t.Errorf("SQLite's booleans give %+v, %v", o, err)
	}
	for text, want := range map[string]string{
		`{"wait": "yes"}`: `wrong argument: "yes" is neither true nor false`,
		`{"timeout": 90}`: `wrong argument: the option "timeout" takes text, and not 90`,
	} {
		if _, err := parseOptions(text, "wait"); err == nil || err.Error() != want {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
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
