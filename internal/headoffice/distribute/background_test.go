package distribute

import (
	"errors"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/txfile"
)

// keySink notes the key of each change, and -1 for an arrival. It refuses one key.
type keySink struct {
	routing.Sink
	keys    []int64
	refused int64
}

func (s *keySink) Send(_ *access.Audience, c txfile.Change) error {
	if c.Key[0] == s.refused {
		return txfile.ErrTooLarge
	}
	s.keys = append(s.keys, c.Key[0].(int64))
	return nil
}

func (s *keySink) MarkArrival(*access.Audience) { s.keys = append(s.keys, -1) }

func TestABackgroundSinkKeepsTheOrderOfItsCalls(t *testing.T) {
	next := &keySink{refused: -1}
	s := &backgroundSink{Sink: next}
	var want []int64
	for key := range int64(10_000) {
		if err := s.Send(nil, txfile.Change{Key: []any{key}}); err != nil {
			t.Fatal(err)
		}
		want = append(want, key)
		if key%7 == 0 {
			s.MarkArrival(nil)
			want = append(want, -1)
		}
	}
	if err := s.flush(); err != nil || !slices.Equal(next.keys, want) {
		t.Errorf("got %d calls and %v; want %d calls in order", len(next.keys), err, len(want))
	}
}

func TestABackgroundSinkReturnsEveryError(t *testing.T) {
	small := txfile.Change{Key: []any{int64(1)}}
	s := &backgroundSink{Sink: &keySink{refused: 1}}
	if err := s.Send(nil, small); err != nil {
		t.Errorf("a small change was waited for: %v", err)
	}
	if err := s.flush(); !errors.Is(err, txfile.ErrTooLarge) {
		t.Errorf("flush gives %v", err)
	}
	large := txfile.Change{Key: small.Key, New: []any{make([]byte, batchBytes)}}
	if err := s.Send(nil, large); !errors.Is(err, txfile.ErrTooLarge) {
		t.Errorf("a large change gives %v", err)
	}
}
