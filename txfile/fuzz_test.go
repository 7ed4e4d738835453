package txfile

import (
	"bytes"
	"errors"
	"reflect"
	"runtime"
	"testing"
)

// withinMemory fails the test if work allocates more than limit, and the buffers of any reading.
func withinMemory(t *testing.T, limit int, work func()) {
	const buffers = 16 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if used := int(after.TotalAlloc - before.TotalAlloc); used > limit+buffers {
		t.Errorf("decoding took %d bytes, and may take %d", used, limit+buffers)
	}
}

// FuzzRead plays a node with a valid key, below the seal and below zstd.
// Whatever is accepted must survive being passed on.
func FuzzRead(f *testing.F) {
	seeds := [][]Change{deliveries(10), {row(awkward...)}}
	for seed := range uint64(20) {
		seeds = append(seeds, randomChanges(seed, 20))
	}
	for _, changes := range seeds {
		parts := oneBlock(changes)
		f.Add(parts[0], parts[1], parts[2])
	}
	f.Fuzz(func(t *testing.T, numbers, text, blobs []byte) {
		const budget = 1 << 18
		var changes []Change
		var err error
		withinMemory(t, 16*budget+2*len(text), func() {
			changes, err = decodeBlock(sections{numbers, text, blobs}, budget)
		})
		if errors.Is(err, ErrNewer) {
			return
		}
		if err != nil {
			wantDamaged(t, err, "a refused block")
			return
		}
		for _, newEncoder := range encoders {
			wantChanges(t, encode(t, newEncoder, changes), changes)
		}
	})
}

// FuzzPlaintext covers what FuzzRead passes by: the header and the framing.
func FuzzPlaintext(f *testing.F) {
	full := testHeader
	full.Control, full.Segments = bytes.Repeat([]byte("lease"), 30), []Segment{{Size: 1}}
	f.Add(headerBytes(full))
	f.Add(append(headerBytes(testHeader), encode(f, NewTightEncoder, deliveries(20))...))
	f.Fuzz(func(t *testing.T, plaintext []byte) {
		r := bytes.NewReader(plaintext)
		h, err := readHeader(r, testHeader.Address)
		if err == nil {
			again, err := readHeader(bytes.NewReader(headerBytes(h)), h.Address)
			if err != nil || !reflect.DeepEqual(again, h) {
				t.Fatalf("the header does not survive being written again: %v", err)
			}
			withinMemory(t, 16*MaxExpansion*len(plaintext), func() { _, err = decode(r) })
		}
		if err != nil && !errors.Is(err, ErrNewer) {
			wantDamaged(t, err, "refused plaintext")
		}
	})
}
