package txfile

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
)

// deliveries returns a driver's transactions: a stop, its parcels, and the
// customer's running total.
func deliveries(stops int) []Change {
	rng := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields(
		"left at the door gate porch with a neighbour nobody home dog parcel damp signed for by reception")
	at := time.Date(2030, 5, 6, 7, 0, 0, 0, time.UTC)
	var changes []Change
	for i := range int64(stops) {
		at = at.Add(time.Duration(200+rng.IntN(900)) * time.Second)
		stop, customer, fee, total := 7_000_000+i, 500+rng.Int64N(120), rng.Int64N(100_000), rng.Int64N(1_000_000)
		var note Value
		if rng.IntN(2) == 0 {
			note = pick(rng, words) + " " + pick(rng, words) + " " + pick(rng, words)
		}
		changes = append(changes, Change{Op: Begin, Tx: &Tx{Base: 77, Digest: rng.Uint32()}}, Change{
			Op: Insert, Table: 2, Key: []Value{stop}, Columns: []ColumnID{2, 3, 4, 5, 6, 7},
			New: []Value{customer, "van 12", at.Format(time.DateTime),
				float64(5_100_000+rng.IntN(60_000)) / 1e5, fee, note},
		})
		for parcel := range int64(3) {
			changes = append(changes, Change{
				Op: Insert, Table: 3, Key: []Value{9_000_000 + 3*i + parcel}, Columns: []ColumnID{2, 3, 4},
				New: []Value{stop, rng.Int64N(2000), pick(rng, []Value{"box", "tube", "letter", nil})},
			})
		}
		changes = append(changes, Change{
			Op: Update, Table: 1, Key: []Value{customer}, Columns: []ColumnID{5, 6},
			Old: []Value{total, nil}, New: []Value{total + fee, at.Format(time.DateTime)},
		})
	}
	return changes
}

func TestADayCostsLittleMoreThanItsInformation(t *testing.T) {
	// The random draws of 40 stops hold about 800 bytes.
	if size := len(seal(t, testHeader, encode(t, NewTightEncoder, deliveries(40)))); size > 1200 {
		t.Errorf("a day takes %d bytes", size)
	}
}

func TestBitsPerValue(t *testing.T) {
	const rows = 1000
	rng := rand.New(rand.NewPCG(3, 4))
	second := func() time.Time { return time.Unix(2e9+rng.Int64N(1<<12), 0).UTC() }
	for name, test := range map[string]struct {
		bits int
		row  func(i int64) (key, before, after Value)
	}{
		"keys in two blocks": {0, func(i int64) (_, _, _ Value) { return i + i/600*1e9, nil, nil }},
		"round numbers":      {4, func(int64) (_, _, _ Value) { return 1000 * rng.Int64N(16), nil, nil }},
		"decimals":           {10, func(int64) (_, _, _ Value) { return float64(rng.IntN(1024)) / 100, nil, nil }},
		"numerals": {10, func(int64) (_, _, _ Value) {
			return fmt.Sprintf("%d.%02d", rng.IntN(10), rng.IntN(100)), nil, nil
		}},
		"times": {12, func(int64) (_, _, _ Value) { return second().Format(time.RFC3339), nil, nil }},
		"repeated text": {1, func(int64) (_, _, _ Value) {
			return pick(rng, []Value{"delivered", "returned"}), nil, nil
		}},
		"UUIDs": {128, func(int64) (_, _, _ Value) {
			b := randomBytes(rng, 16)
			return fmt.Sprintf("%X-%X-%X-%X-%X", b[:4], b[4:6], b[6:8], b[8:10], b[10:]), nil, nil
		}},
		"a copy": {30, func(int64) (_, _, _ Value) {
			n := rng.Int64N(1 << 30)
			return n, nil, n
		}},
		"a small step": {32, func(int64) (_, _, _ Value) {
			n := rng.Int64N(1 << 30)
			return nil, n, n + rng.Int64N(4)
		}},
		"an amount taken away": {50, func(int64) (_, _, _ Value) {
			amount, n := rng.Int64N(1<<20), rng.Int64N(1<<30)
			return amount, n, n - amount
		}},
	} {
		changes := make([]Change, rows)
		for i := range changes {
			key, before, after := test.row(int64(i))
			changes[i] = Change{Op: Update, Key: []Value{key}, Columns: []ColumnID{1}, Old: []Value{before},
				New: []Value{after}}
		}
		stream := encode(t, NewTightEncoder, changes)
		wantChanges(t, stream, changes)
		// Padding makes about 180 bytes the least that these rows can take.
		if most := max(rows*test.bits/8+60, 200); len(stream) > most {
			t.Errorf("%s: %d bytes, want at most %d", name, len(stream), most)
		}
	}
}

// fingerprint hashes changes with their storage classes.
func fingerprint(changes []Change) string {
	h := sha256.New()
	for _, c := range changes {
		tx := "<nil>"
		if c.Tx != nil {
			tx = fmt.Sprintf("&{%d %d %s}", c.Tx.Base, c.Tx.Digest, c.Tx.Label)
		}
		fmt.Fprintln(h, uint8(c.Op), c.Table, c.Columns, tx)
		for _, values := range [][]Value{c.Key, c.Old, c.New} {
			for _, v := range values {
				fmt.Fprintf(h, "%T %x\n", v, v)
			}
		}
	}
	return fmt.Sprintf("%d changes %x", len(changes), h.Sum(nil)[:8])
}

// The file pins the bytes of version 1, so it must never be written anew.
func TestVersion1StillOpens(t *testing.T) {
	file, err := os.ReadFile("testdata/version1.tx")
	if err != nil {
		t.Fatal(err)
	}
	h, stream, err := open(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	changes, err := decode(bytes.NewReader(stream))
	got := fmt.Sprintf("%s %v %v %v %d %s %d; %s", h.Node, h.Position, h.Previous, h.Ack, h.Txs, h.Control,
		len(h.Segments), fingerprint(changes))
	const want = "rep0001 {31 4059231220} {30 3789743076} {900 3520254932} 1200 control 1; " +
		"222 changes 09da2a80c93597df"
	if got != want || err != nil {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}
