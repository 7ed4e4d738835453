package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

var ann = txfile.Address{Hub: 1, Node: "ann", Incarnation: 7<<32 | 3, Direction: txfile.Up}

func session() Session {
	return Session{Envelope: NewEnvelope(ann), Path: CallPath, Key: txfile.Key{1}}
}

// sealed returns a request's body, less the envelope.
func sealed(t testing.TB, s Session, write func(*Writer)) []byte {
	var body bytes.Buffer
	w := s.RequestWriter(&body)
	write(w)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadEnvelope(&body); err != nil || got.Caller != ann {
		t.Fatalf("envelope %v, %v", got.Caller, err)
	}
	return body.Bytes()
}

func sample() CallRequest {
	fork := txfile.Address{Node: "ann", Incarnation: 7<<32 | 9, Direction: txfile.Down}
	down := mailbox.Name(fork, txfile.Position{Number: 1 << 40, ID: 1 << 31})
	return CallRequest{
		List: true, After: down, Push: true, Reached: 9, Damaged: []string{down},
		Wants: []Want{{Name: mailbox.SegmentName(txfile.Segment{SHA256: [32]byte{0xab}}), Offset: 5}},
		Uploads: []Upload{{Name: mailbox.Name(ann, txfile.Position{}), Size: 9, Offset: 2, Length: 7,
			Replaces: NoteDigest(nil)}},
	}
}

func TestARequestOpensOnlyAsItWasSealed(t *testing.T) {
	s := session()
	body := sealed(t, s, func(w *Writer) { w.WriteRequest(sample()) })
	got, err := s.RequestReader(bytes.NewReader(body)).ReadRequest()
	if err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %v", got, err)
	}
	for i := range body {
		changed := bytes.Clone(body)
		changed[i] ^= 1
		for _, bad := range [][]byte{changed, body[:i]} {
			if _, err := s.RequestReader(bytes.NewReader(bad)).ReadRequest(); err == nil {
				t.Errorf("damage at byte %d went unnoticed", i)
			}
		}
	}
	asJoin := s
	asJoin.Path = JoinPath
	for _, other := range []Session{session(), asJoin} {
		if err := other.RequestReader(bytes.NewReader(body)).Authenticate(); !errors.Is(err, ErrForged) {
			t.Errorf("under another envelope or path: %v", err)
		}
	}
}

func TestRecordsCannotBeReordered(t *testing.T) {
	s := session()
	body := sealed(t, s, func(w *Writer) { _, _ = w.Write(make([]byte, 2*recordSize)) })
	got, err := io.ReadAll(s.RequestReader(bytes.NewReader(body[len(body)/2:])))
	if len(got) > 0 || !errors.Is(err, ErrForged) {
		t.Errorf("the second record, put first, gives %d bytes and %v", len(got), err)
	}
}

func TestRequestsPastTheLimitsAreMalformed(t *testing.T) {
	s, long, beyond, segment := session(), sample(), sample(), sample()
	for range MaxItems {
		long.Wants = append(long.Wants, long.Wants[0])
	}
	beyond.Uploads[0].Length++
	segment.Uploads[0].Name = segment.Wants[0].Name
	for i, q := range []CallRequest{long, beyond, segment} {
		body := sealed(t, s, func(w *Writer) { w.WriteRequest(q) })
		if _, err := s.RequestReader(bytes.NewReader(body)).ReadRequest(); !errors.Is(err, ErrMalformed) {
			t.Errorf("request %d: %v", i, err)
		}
	}
}

// FuzzRequest has a node with a valid key say anything. It can name only its own files.
func FuzzRequest(f *testing.F) {
	s := session()
	plain, _ := io.ReadAll(s.RequestReader(bytes.NewReader(sealed(f, s, func(w *Writer) { w.WriteRequest(sample()) }))))
	f.Add(plain)
	f.Fuzz(func(t *testing.T, plain []byte) {
		if len(plain) == 0 {
			return // no record is empty
		}
		body := sealed(t, s, func(w *Writer) { _, _ = w.Write(plain) })
		q, err := s.RequestReader(bytes.NewReader(body)).ReadRequest()
		if err != nil {
			return
		}
		read := q.Damaged
		for _, want := range q.Wants {
			read = append(read, want.Name)
		}
		for _, name := range read {
			if !mailbox.IsSegment(name) && !mailbox.IsFor(name, ann, txfile.Down) {
				t.Errorf("reads %q", name)
			}
		}
		for _, u := range q.Uploads {
			if !mailbox.IsFor(u.Name, ann, txfile.Up) || u.Length < 0 || u.Length > u.Size {
				t.Errorf("writes %+v", u)
			}
		}
	})
}

func TestAnUnknownAnswerAsksForAnUpgrade(t *testing.T) {
	s := session()
	body := sealed(t, s, func(w *Writer) { w.WriteAnswer(Answer{Kind: News + 1}) })
	if _, err := s.RequestReader(bytes.NewReader(body)).ReadAnswer(); !errors.Is(err, ErrNewer) {
		t.Errorf("got %v", err)
	}
}
