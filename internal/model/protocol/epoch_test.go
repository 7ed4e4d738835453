package protocol

import (
	"crypto/sha256"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func prove(name []byte) []byte {
	sum := sha256.Sum256(name)
	return sum[:]
}

func randomEpoch(rng *rand.Rand) Epoch {
	return NewEpoch(uint16(rng.Uint32()), time.UnixMilli(rng.Int64N(1<<48)), prove)
}

func TestAnEpochKeepsItsNumberTimeAndText(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		number := uint16(rng.Uint32())
		began := time.UnixMilli(rng.Int64N(1 << 48))
		epoch := NewEpoch(number, began, prove)
		if epoch.Number() != number || !epoch.Began().Equal(began) {
			t.Fatalf("epoch %d of %v became %d of %v", number, began, epoch.Number(), epoch.Began())
		}
		text, err := epoch.MarshalText()
		if err != nil {
			t.Fatal(err)
		}
		var read Epoch
		if err := read.UnmarshalText(text); err != nil {
			t.Fatal(err)
		}
		if read != epoch {
			t.Fatalf("%x came back from %s as %x", epoch, text, read)
		}
	}
}

func TestWhichEpochIsLater(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct{ earlier, later Epoch }{
		"any is after the first":      {Epoch{}, NewEpoch(1, noon, prove)},
		"the time decides first":      {NewEpoch(9, noon, prove), NewEpoch(1, noon.Add(time.Millisecond), prove)},
		"the number decides for ties": {NewEpoch(255, noon, prove), NewEpoch(256, noon, prove)},
	} {
		if !c.later.After(c.earlier) || c.earlier.After(c.later) {
			t.Errorf("%s: the order is wrong", name)
		}
		if c.earlier.Later(c.later) != c.later || c.later.Later(c.earlier) != c.later {
			t.Errorf("%s: Later returns the earlier", name)
		}
	}
}

func TestTheProofDoesNotOrderEpochs(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 100 {
		epoch := randomEpoch(rng)
		other := NewEpoch(epoch.Number(), epoch.Began(), func([]byte) []byte { return make([]byte, 7) })
		if epoch == other || epoch.After(other) || other.After(epoch) {
			t.Fatalf("%x and %x should differ, and neither be later", epoch, other)
		}
	}
}

func TestAMalformedEpochIsRefused(t *testing.T) {
	const length = 20 // of 15 bytes in base 64
	for _, text := range []string{
		"", strings.Repeat("A", length-1), strings.Repeat("A", length+4), strings.Repeat("!", length),
	} {
		if err := new(Epoch).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was taken for an epoch", text)
		}
	}
}
