package txfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// oneBlock returns the sections of changes as one block, whatever they weigh.
func oneBlock(changes []Change) sections {
	e := NewEncoder(nil)
	for i := range changes {
		e.add(&changes[i])
	}
	return new(blockWriter).encode(e.shapes, e.count, true)
}

// forge frames a block that is padded for the given weight.
func forge(parts sections, weight int) []byte { return new(blockWriter).frame(parts, weight, false) }

func TestWhatCompressesTooWellIsStillRead(t *testing.T) {
	wide := Change{Op: Update, Key: make([]Value, MaxColumns), Columns: make([]ColumnID, MaxColumns)}
	wide.Old, wide.New = wide.Key, wide.Key
	for name, changes := range map[string][]Change{
		"zeros":    slices.Repeat([]Change{row(make([]byte, 1e6))}, 5),
		"one text": slices.Repeat([]Change{row(strings.Repeat("x", 1000))}, 3000),
		"one time": slices.Repeat([]Change{row("2030-01-01 00:00:00", "123e4567-e89b-12d3-a456-426614174000")},
			9000),
		"empty changes": slices.Repeat([]Change{{Op: Delete}}, 20_000),
		"bare columns":  slices.Repeat([]Change{{Op: Delete, Columns: wide.Columns}}, 100),
		"widest":        slices.Repeat([]Change{wide}, 25),
	} {
		t.Run(name, func(t *testing.T) {
			for _, newEncoder := range encoders {
				wantChanges(t, encode(t, newEncoder, changes), changes)
			}
		})
	}
}

func TestForgedBlocksAreRefusedInLittleMemory(t *testing.T) {
	text, blob := strings.Repeat("x", 100_000), make([]byte, 100_000)
	block := func(b []byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(b))), b...) }
	copies := append([]Change{{Op: Copy, Key: []Value{blob}}}, slices.Repeat([]Change{row(blob)}, 300)...)
	for name, stream := range map[string][]byte{
		"length":          binary.AppendUvarint(nil, maxBlockSize+1),
		"zstd":            block(appendSection(nil, make([]byte, 16<<20), false)),
		"changes":         forge(oneBlock(slices.Repeat([]Change{row()}, maxBlockChanges+1)), 1e8),
		"values":          forge(oneBlock(slices.Repeat([]Change{row(make([]Value, 1000)...)}, 200)), 1e8),
		"columns":         forge(oneBlock([]Change{row(make([]Value, MaxColumns+1)...)}), 1e8),
		"key":             forge(oneBlock([]Change{{Op: Delete, Key: make([]Value, MaxColumns+1)}}), 1e8),
		"run of rows":     forge(oneBlock(slices.Repeat([]Change{row(int64(1))}, 8000)), 0),
		"repeated text":   forge(oneBlock(slices.Repeat([]Change{row(text)}, 300)), 1e6),
		"repeated source": forge(oneBlock(copies), 1e6),
	} {
		var err error
		used := allocated(func() { _, err = decode(bytes.NewReader(stream)) })
		if !errors.Is(err, ErrTooLarge) || !errors.Is(err, ErrDamaged) || used > 4<<20 {
			t.Errorf("%s: %v, after allocating %d bytes", name, err, used)
		}
	}
}

func TestAChangeThatRepeatsItsWayPastTheLimitIsRefused(t *testing.T) {
	text := strings.Repeat("x", 1<<20)
	c := row(slices.Repeat([]Value{text}, MaxChangeSize/len(text)+1)...)
	_, err := decode(bytes.NewReader(forge(oneBlock([]Change{c}), maxBlockSize)))
	if !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "one change") {
		t.Errorf("got %v", err)
	}
}

func TestALengthIsNotBelievedBeforeItsBytes(t *testing.T) {
	var err error
	used := allocated(func() { _, err = decode(bytes.NewReader(binary.AppendUvarint(nil, maxBlockSize))) })
	wantDamaged(t, err, "no bytes")
	if used > 8<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestHeaderLimits(t *testing.T) {
	for name, spoil := range map[string]func(*Header){
		"name":         func(h *Header) { h.Node = strings.Repeat("n", MaxNodeName+1) },
		"control up":   func(h *Header) { h.Control = make([]byte, MaxControlUp+1) },
		"control down": func(h *Header) { h.Direction, h.Control = Down, make([]byte, MaxControlDown+1) },
		"segments":     func(h *Header) { h.Segments = make([]Segment, MaxSegments+1) },
	} {
		h := testHeader
		spoil(&h)
		if _, err := Seal(io.Discard, testKey, h); !errors.Is(err, ErrTooLarge) {
			t.Errorf("sealing, %s: got %v", name, err)
		}
		var file bytes.Buffer
		w, err := startChunks(&file, testKey, clearPart(fileMagic, Version, saltedAddress(h.Address)))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(headerBytes(h)); err != nil || w.Close() != nil {
			t.Fatal("cannot seal", err)
		}
		_, _, err = open(&file)
		wantDamaged(t, err, "opening, %s", name)
	}
}

func TestAnUnsealedStreamThatIsSpoiltNeverPanics(t *testing.T) {
	stream := encode(t, NewTightEncoder, deliveries(12))
	for i := 1; i < len(stream); i++ {
		_, err := decode(bytes.NewReader(stream[:i]))
		wantDamaged(t, err, "cut at %d", i)
		for bit := range 8 {
			bad := bytes.Clone(stream)
			bad[i] ^= 1 << bit
			if _, err := decode(bytes.NewReader(bad)); err != nil && !errors.Is(err, ErrNewer) {
				wantDamaged(t, err, "bit %d of byte %d", bit, i)
			}
		}
	}
}
