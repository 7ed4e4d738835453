package protocol

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

func expectRoundTrip[Message any](t *testing.T, message Message) {
	t.Helper()
	data := Encode(message)
	var read Message
	if err := Decode(data, &read); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	if !reflect.DeepEqual(read, message) {
		t.Fatalf("%+v came back as %+v", message, read)
	}
}

// throughFile returns a change as it is after being written to a stream and read.
func throughFile(t *testing.T, change txfile.Change) txfile.Change {
	t.Helper()
	var stream bytes.Buffer
	encoder := txfile.NewEncoder(&stream)
	if err := encoder.Write(change); err != nil {
		t.Fatal(err)
	}
	if err := encoder.Flush(); err != nil {
		t.Fatal(err)
	}
	var read txfile.Change
	err := txfile.Each(txfile.Read(&stream), func(c txfile.Change) error {
		read = c
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func TestAnEmptyMessageTakesNoBytes(t *testing.T) {
	for _, message := range []any{Up{}, Down{}, Report{}} {
		if data := Encode(message); len(data) != 0 {
			t.Errorf("an empty %T takes %s", message, data)
		}
	}
}

func TestControlPartsComeBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for range 200 {
		table := txfile.TableID(rng.Uint32())
		first := rng.Int64N(1 << 62)
		block := sequence.Block{Next: first, Stop: first + rng.Int64N(1<<62)}
		tx := txfile.TxNumber(rng.Uint64())
		cycle := txfile.Cycle(rng.Uint64())
		expectRoundTrip(t, Up{
			KeyRequests: []KeyRequest{{Table: table, Count: block.Size(), Stop: block.Stop}},
			Keys:        new(rng.Int64N(2)), // 0 differs from no count
			Epoch:       randomEpoch(rng),
			Account:     &Account{Cycle: cycle, Rejected: []PastReject{{First: tx, Last: tx}}},
		})
		expectRoundTrip(t, Down{
			Acknowledged: cycle,
			Shared:       SharedIDs{table: txfile.ColumnID(rng.Uint32())},
			Reloads:      []Reload{{Table: table, Compare: Compare(rng.IntN(int(compareCount)))}},
			Digests:      map[txfile.TableID]Digests{table: digestsOf(0, randomRows(rng, 40)...)},
			Leases:       []Lease{{Table: table, Block: block}},
			RisingBlocks: []RisingBlock{{Table: table, Block: block}},
			Notices:      []Notice{{Reject: &Reject{Tx: tx, Until: cycle, Part: &Span{First: 1, Last: 2}}}},
			Epoch:        randomEpoch(rng),
			URLs:         &[]string{}, // no addresses differs from no change
		})
	}
}

func TestReportsComeBackThroughAFile(t *testing.T) {
	scope := []Reload{{Table: 3, Of: 4, Buckets: []int{0, 2}}}
	for _, report := range []Report{
		{Out: &[]txfile.TxNumber{}},
		{Out: &[]txfile.TxNumber{4, 9}},
		{Refused: &Refused{Table: 3, Message: "CHECK failed", Rows: 2, Scope: scope}},
		{Differs: &scope},
		{Unlogged: &Unlogged{Scope: scope, Migrated: true}},
		{Joined: new(0)},
		{Result: &Result{ID: 7, State: Done, Result: `[{"n":1}]`}},
	} {
		read, err := ReadReport(throughFile(t, report.Change()))
		if err != nil || !reflect.DeepEqual(read, report) {
			t.Errorf("%s came back as %s, %v", Encode(report), Encode(read), err)
		}
	}
}

func TestTheReasonOfARemovalComesBackThroughAFile(t *testing.T) {
	for _, reason := range []Removal{Left, Deleted, Rekeyed} {
		if got := RemovalOf(throughFile(t, reason.Change(3, []any{int64(7)}))); got != reason {
			t.Errorf("reason %d came back as %d", reason, got)
		}
	}
}

func TestKeysComeBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	for range 500 {
		key := []any{randomValue(rng), randomValue(rng), "\xff", 1.0}
		read, err := DecodeKey(EncodeKey(key))
		if err != nil || !slices.EqualFunc(read, key, value.Same) {
			t.Fatalf("%#v came back as %#v, %v", key, read, err)
		}
	}
}

func TestArgumentsComeBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	for range 500 {
		args := map[string]any{"a": randomValue(rng), "b": randomValue(rng)}
		text, err := EncodeArgs(args)
		if err != nil {
			t.Fatal(err)
		}
		read, err := DecodeArgs(text)
		if err != nil || !reflect.DeepEqual(read, args) {
			t.Fatalf("%#v came back as %#v, %v", args, read, err)
		}
	}
}

func TestABitmapHasOnlyWhatWasMarked(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 8))
	var bitmap Bitmap
	marked := map[int]bool{}
	for range 50 {
		place := rng.IntN(100)
		bitmap = bitmap.With(place)
		marked[place] = true
		for place := range 120 {
			if bitmap.Has(place) != marked[place] {
				t.Fatalf("place %d of %08b should be %t", place, bitmap, marked[place])
			}
		}
	}
}
