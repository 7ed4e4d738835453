package txfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"
)

var (
	testKey    = Key{1, 2, 3}
	testHeader = Header{
		Address:  Address{Hub: 0xdeadbeef, Node: "rep0001", Incarnation: 0x0123456789abcdef, Direction: Up},
		Position: Position{31, 0xf1f2f3f4}, Previous: Position{30, 0xe1e2e3e4}, Ack: Position{900, 0xd1d2d3d4},
		Txs: 1200, Schema: 1, Version: Version,
	}
)

func ownKey(a Address) (Key, error) {
	if a.Hub != testHeader.Hub || a.Node != testHeader.Node || a.Incarnation != testHeader.Incarnation {
		return Key{}, ErrForeign
	}
	return testKey, nil
}

func seal(t testing.TB, h Header, stream []byte) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := Seal(&file, testKey, h)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(stream); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func open(r io.Reader) (Header, []byte, error) {
	h, body, err := Open(r, ownKey)
	if err != nil {
		return h, nil, err
	}
	stream, err := io.ReadAll(body)
	return h, stream, err
}

func sealSegment(t testing.TB, stream []byte) ([]byte, Segment) {
	t.Helper()
	var file bytes.Buffer
	w := SealSegment(&file)
	if _, err := w.Write(stream); err != nil {
		t.Fatal(err)
	}
	s, err := w.Close()
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), s
}

func openSegment(r io.Reader, s Segment) ([]byte, error) {
	body, err := OpenSegment(r, s)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}

func noise(n int) []byte { return randomBytes(rand.New(rand.NewPCG(uint64(n), 0)), n) }

func TestHeadersComeBack(t *testing.T) {
	note := Header{Address: testHeader.Address, Version: 1, Previous: Position{7, 7}}
	full, short := testHeader, testHeader
	full.Direction, full.Txs, full.Schema = Down, math.MaxUint64, math.MaxUint32
	full.Control = slices.Concat(noise(3*chunkSize), make([]byte, chunkSize))
	full.Segments = []Segment{{Key{9}, [32]byte{8}, math.MaxInt64}, {}}
	short.Control = []byte("x")
	for _, want := range []Header{testHeader, note, full, short} {
		got, stream, err := open(bytes.NewReader(seal(t, want, nil)))
		if err != nil || len(stream) > 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("header at %v: %d bytes of stream, %v, got %v", want.Position, len(stream), err, got.Position)
		}
	}
}

func TestStreamsOfAnyLengthComeBack(t *testing.T) {
	edge := chunkSize - len(headerBytes(testHeader))
	for _, n := range []int{0, 1, edge - 1, edge, edge + 1, chunkSize, 3*chunkSize + 5} {
		want := noise(n)
		_, got, err := open(iotest.DataErrReader(bytes.NewReader(seal(t, testHeader, want))))
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("file of %d bytes: got %d, %v", n, len(got), err)
		}
		file, s := sealSegment(t, want)
		if got, err := openSegment(iotest.HalfReader(bytes.NewReader(file)), s); err != nil || !bytes.Equal(got, want) {
			t.Errorf("segment of %d bytes: got %d, %v", n, len(got), err)
		}
	}
}

// sealedKinds runs test on a file and on a segment that hold stream.
func sealedKinds(t *testing.T, stream []byte, test func(t *testing.T, file []byte, read func(io.Reader) error)) {
	t.Run("file", func(t *testing.T) {
		test(t, seal(t, testHeader, stream), func(r io.Reader) error {
			_, _, err := open(r)
			return err
		})
	})
	t.Run("segment", func(t *testing.T) {
		file, s := sealSegment(t, stream)
		test(t, file, func(r io.Reader) error {
			_, err := openSegment(r, s)
			return err
		})
	})
}

func wantDamaged(t *testing.T, err error, what string, args ...any) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || errors.Is(err, ErrForeign) || errors.Is(err, ErrNewer) {
		t.Fatalf("%s: got %v, want ErrDamaged", fmt.Sprintf(what, args...), err)
	}
}

func TestAnyChangedByteOrCutIsDamage(t *testing.T) {
	sealedKinds(t, noise(20), func(t *testing.T, file []byte, read func(io.Reader) error) {
		for i := range file {
			wantDamaged(t, read(bytes.NewReader(file[:i])), "cut at %d", i)
			for flip := 1; flip < 256; flip++ {
				bad := bytes.Clone(file)
				bad[i] ^= byte(flip)
				wantDamaged(t, read(bytes.NewReader(bad)), "byte %d ^ %#x", i, flip)
			}
		}
		wantDamaged(t, read(bytes.NewReader(append(file, 0))), "a trailing byte")
	})
}

func TestChunksCannotBeDroppedOrMoved(t *testing.T) {
	sealedKinds(t, noise(3*chunkSize), func(t *testing.T, file []byte, read func(io.Reader) error) {
		start := 5 + int(file[4]) + 4
		parts := append([][]byte{file[:start]}, slices.Collect(slices.Chunk(file[start:], sealedChunkSize))...)
		for _, order := range [][]int{{0}, {0, 1}, {0, 1, 2, 3}, {0, 1, 2, 4}, {0, 1, 3, 2, 4}, {0, 1, 2, 2, 3, 4},
			{0, 1, 2, 3, 4, 4}} {
			var bad []byte
			for _, i := range order {
				bad = append(bad, parts[i]...)
			}
			wantDamaged(t, read(bytes.NewReader(bad)), "parts %v", order)
		}
	})
}

func TestReaderErrorsAreNotDamage(t *testing.T) {
	sealedKinds(t, noise(100), func(t *testing.T, file []byte, read func(io.Reader) error) {
		for _, cause := range []error{errors.New("stick pulled"), io.ErrUnexpectedEOF} {
			for i := range len(file) + 1 {
				err := read(io.MultiReader(bytes.NewReader(file[:i]), iotest.ErrReader(cause)))
				if !errors.Is(err, cause) || errors.Is(err, ErrDamaged) {
					t.Fatalf("%v at byte %d: got %v", cause, i, err)
				}
			}
		}
	})
}

func TestForeignAndNewerAreNotDamage(t *testing.T) {
	other := testHeader
	other.Hub++
	for want, file := range map[error][]byte{
		ErrForeign: seal(t, other, nil),
		ErrNewer:   clearPart(fileMagic, Version+1, noise(300)),
	} {
		if _, _, err := open(bytes.NewReader(file)); !errors.Is(err, want) || errors.Is(err, ErrDamaged) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAddressAndKeyAreAuthenticated(t *testing.T) {
	file := seal(t, testHeader, nil)
	_, _, err := Open(bytes.NewReader(file), func(Address) (Key, error) { return Key{7}, nil })
	wantDamaged(t, err, "another key")

	whole, body, err := readClearPart(bytes.NewReader(file), fileMagic)
	if err != nil {
		t.Fatal(err)
	}
	body[12] = byte(Down)
	_, _, err = open(bytes.NewReader(slices.Concat(clearPart(fileMagic, Version, body), file[len(whole):])))
	wantDamaged(t, err, "a file turned round, with its checksum mended")

	if again := seal(t, testHeader, nil); bytes.Equal(again[len(whole):], file[len(whole):]) {
		t.Error("two files at one position share a key")
	}
}

func TestSegmentForgedByItsAudienceIsDamage(t *testing.T) {
	_, s := sealSegment(t, []byte("price 100"))
	var file bytes.Buffer
	w, err := startChunks(&file, s.Key, clearPart(segmentMagic, Version, nil))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write([]byte("price 999")); err != nil || w.Close() != nil {
		t.Fatal("cannot seal", err)
	}
	_, err = openSegment(&file, s)
	wantDamaged(t, err, "same key and size")
	_, err = openSegment(bytes.NewReader(clearPart(segmentMagic, Version+1, nil)), s)
	wantDamaged(t, err, "a later version in its place")
}
