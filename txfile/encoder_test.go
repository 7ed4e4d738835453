package txfile

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

// blockCounter keeps each call of Write apart.
type blockCounter struct {
	blocks [][]byte
	err    error
}

func (b *blockCounter) Write(p []byte) (int, error) {
	b.blocks = append(b.blocks, bytes.Clone(p))
	return len(p), b.err
}

func row(values ...Value) Change {
	return Change{Op: Insert, Table: 1, Columns: make([]ColumnID, len(values)), New: values}
}

func TestEachWriteIsOneWholeBlock(t *testing.T) {
	var out blockCounter
	e := NewEncoder(&out)
	changes := deliveries(3000)
	for _, c := range changes {
		if err := e.Write(c); err != nil || e.weight >= flushWeight {
			t.Fatalf("%d bytes buffered: %v", e.weight, err)
		}
	}
	if e.weight == 0 || e.Flush() != nil || e.weight != 0 {
		t.Fatal("the weight does not follow the last flush")
	}
	written := len(out.blocks)
	if e.Flush() != nil || len(out.blocks) != written || written < 3 {
		t.Fatalf("%d blocks, and %d after an empty flush", written, len(out.blocks))
	}
	for _, block := range out.blocks {
		got, _ := decode(bytes.NewReader(block))
		wantChanges(t, block, changes[:len(got)])
		changes = changes[len(got):]
	}
	if len(changes) > 0 {
		t.Errorf("%d changes are missing", len(changes))
	}
}

func TestAFailedWriteIsFinal(t *testing.T) {
	out := blockCounter{err: io.ErrShortWrite}
	e := NewEncoder(&out)
	if err := e.Write(row(nil)); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{e.Flush(), e.Write(row(nil)), e.Flush()} {
		if !errors.Is(err, out.err) {
			t.Errorf("got %v", err)
		}
	}
}

func TestARefusedChangeLeavesTheEncoderUsable(t *testing.T) {
	huge := make([]byte, MaxValueSize+1)
	most := huge[:MaxValueSize]
	var stream bytes.Buffer
	e := NewEncoder(&stream)
	for name, test := range map[string]struct {
		change   Change
		tooLarge bool
	}{
		"value":         {row(huge), true},
		"change":        {row(most, most, most), true},
		"columns":       {row(make([]Value, MaxColumns+1)...), true},
		"key":           {Change{Op: Delete, Key: make([]Value, MaxColumns+1)}, true},
		"op":            {Change{Op: Report + 1}, false},
		"no Tx":         {Change{Op: Begin}, false},
		"stray Tx":      {Change{Op: Insert, Tx: &Tx{}}, false},
		"short Old":     {Change{Op: Update, Columns: []ColumnID{1}, Old: []Value{}}, false},
		"type of value": {row(1), false},
	} {
		if err := e.Write(test.change); err == nil || errors.Is(err, ErrTooLarge) != test.tooLarge {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if err := errors.Join(e.Write(row("fine")), e.Flush()); err != nil {
		t.Fatal(err)
	}
	wantChanges(t, stream.Bytes(), []Change{row("fine")})
}

func TestDecodedChangesAreTheCallers(t *testing.T) {
	blob := []byte("same")
	c := Change{Op: Update, Key: []Value{blob}, Columns: []ColumnID{1, 2}, Old: []Value{blob, []byte(nil)},
		New: []Value{blob, blob}}
	got, err := decode(bytes.NewReader(encode(t, NewTightEncoder, []Change{c, c})))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range got {
		for _, values := range [][]Value{c.Key, c.Old, c.New} {
			if cap(values) != len(values) {
				t.Error("appending to values would overwrite their neighbours")
			}
			for _, v := range values {
				b := v.([]byte)
				if b == nil || cap(b) != len(b) || len(b) > 0 && string(b) != "same" {
					t.Errorf("blob %#v with capacity %d", b, cap(b))
				}
				clear(b)
			}
		}
	}
}
