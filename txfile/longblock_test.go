package txfile

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLongValuesComeBackAmongShortOnes(t *testing.T) {
	noise := randomBytes(rand.New(rand.NewPCG(1, 2)), longValue+1)
	zeros := make([]byte, 5*longValue)
	prose := strings.Repeat("a long text ", longValue/10)
	changes := []Change{
		row("before", []byte("before")),
		row(noise, "between", []byte("between"), prose, noise[1:], "after", []byte("after")),
		row(zeros),
		row(string(noise), zeros),
	}
	for _, newEncoder := range []func(io.Writer) *Encoder{NewEncoder, NewTightEncoder} {
		stream := encode(t, newEncoder, changes)
		if len(stream) > 3*len(noise)+100_000 {
			t.Errorf("the stream has %d bytes", len(stream))
		}
		wantChanges(t, stream, changes)
	}
}

func TestALongValueIsNotCopied(t *testing.T) {
	const size = 24 << 20
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	change := row(string(noise))
	stream := bytes.NewBuffer(make([]byte, 0, size+1000))
	withinMemory(t, 0, func() {
		if err := NewTightEncoder(stream).Write(change); err != nil {
			t.Fatal(err)
		}
	})
	withinMemory(t, size, func() { wantChanges(t, stream.Bytes(), []Change{change}) })
}
