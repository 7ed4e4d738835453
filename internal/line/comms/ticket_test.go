package comms_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/comms/server"
	"github.com/satchel/satchel/txfile"
)

var ticket = comms.Ticket{
	Hub: hubID, Node: "Zoë", ID: 1 << 31, Secret: keyOf("ticket"),
	URLs: []string{"https://hub.example/a?b=c&d", "http://b"},
}

func TestTicketsSurviveMail(t *testing.T) {
	word := ticket.String()
	if !regexp.MustCompile(`^[a-z0-9]+$`).MatchString(word) {
		t.Errorf("%s needs quoting", word)
	}
	for _, text := range []string{
		word, "\ufeff " + word + "\r\n", "> " + word[:70] + "\r\n> " + word[70:], word[:75] + "=\r\n" + word[75:],
		"“" + word + "”\u00a0", strings.ToUpper(word),
	} {
		if got, err := comms.ParseTicket(text); err != nil || !reflect.DeepEqual(got, ticket) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAMistypedTicketIsNoticed(t *testing.T) {
	word := ticket.String()
	for i := range len(word) - 1 { // the last letter has spare bits
		for _, text := range []string{word[:i], word[:i] + word[i+1:], word[:i] + "z" + word[i+1:]} {
			if _, err := comms.ParseTicket(text); text != word && !errors.Is(err, comms.ErrTicket) {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
}

func FuzzParseTicket(f *testing.F) {
	f.Add(ticket.String())
	f.Add(comms.Ticket{Node: "a"}.String() + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := comms.ParseTicket(text)
		switch {
		case err == nil:
			again, err := comms.ParseTicket(got.String())
			if err != nil || !reflect.DeepEqual(again, got) {
				t.Fatalf("does not survive printing: %v", err)
			}
		case !errors.Is(err, comms.ErrTicket):
			t.Fatal(err)
		}
		made := comms.Ticket{Node: "a", URLs: []string{"http://b", url.PathEscape("/" + text)}, Rekey: len(text)%2 == 0}
		if again, err := comms.ParseTicket(made.String()); err != nil || !reflect.DeepEqual(again, made) {
			t.Fatalf("as a URL: %v", err)
		}
	})
}

func TestJoin(t *testing.T) {
	h := newHub(t)
	grant := comms.Grant{Address: newSite(t, ticket.Node).address, Key: keyOf(ticket.Node)}
	h.Ticket = func(_ context.Context, node string, id uint32) (txfile.Key, error) {
		if node != ticket.Node || id != ticket.ID {
			return txfile.Key{}, fmt.Errorf("%w: it has expired", comms.ErrTicket)
		}
		return ticket.Secret, nil
	}
	var redeemed sync.Map
	h.Redeem = func(_ context.Context, _ string, id uint32, joiner [16]byte) (comms.Grant, error) {
		if first, _ := redeemed.LoadOrStore(id, joiner); first != joiner {
			return comms.Grant{}, fmt.Errorf("%w: it has been used", comms.ErrTicket)
		}
		return grant, nil
	}
	handler := server.New(h.Config)
	var loseAnswer atomic.Bool
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if loseAnswer.Swap(false) {
			w = httptest.NewRecorder()
		}
		handler.ServeHTTP(w, r)
	}))
	defer s.Close()
	joiner, recording := [16]byte(noise(16)), new(tape)
	refused := func(bad comms.Ticket, joiner [16]byte, why string) {
		t.Helper()
		_, err := comms.Join(t.Context(), []string{s.URL}, comms.HTTPOptions{}, bad, joiner)
		if !errors.Is(err, comms.ErrTicket) || !strings.HasPrefix(err.Error(), comms.ErrTicket.Error()+": "+why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	forged, expired := ticket, ticket
	forged.Secret[0]++
	expired.ID++
	refused(forged, [16]byte{}, "this hub did not issue it")
	refused(expired, [16]byte{}, "it has expired")

	loseAnswer.Store(true)
	here := ticket
	here.URLs = []string{s.URL}
	for range 2 {
		got, err := comms.Join(t.Context(), here.URLs, recording.options(), here, joiner)
		if err != nil || got != grant {
			t.Fatalf("got %v, %v", got.Address, err)
		}
	}
	if recording.holds(grant.Key[:8]) || recording.holds(ticket.Secret[:8]) {
		t.Error("a secret was on the line")
	}
	refused(ticket, [16]byte{1}, "it has been used")
	// Someone with the ticket and a recording can work out what the hub knows the joiner by.
	known, _ := redeemed.Load(ticket.ID)
	refused(ticket, known.([16]byte), "it has been used")
}
