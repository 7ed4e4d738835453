package history

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/testing/storedtest"
	"github.com/satchel/satchel/txfile"
)

func TestTrail(t *testing.T) {
	numbered := &schema.Table{Columns: []schema.Column{{Affinity: value.Integer}}, Key: []int{0}}
	named := &schema.Table{Columns: []schema.Column{{Affinity: value.Text}}, Key: []int{0}}
	node := engine.Writer{Node: 7, Stamp: NewStamp(1, 1, 1)}
	entries := map[string]engine.Entry{
		"insert":   {Op: txfile.Insert},
		"chosen":   {Op: txfile.Insert, KeyChosen: true},
		"move-in":  {Op: txfile.Insert, Moved: true},
		"update":   {Op: txfile.Update, Changed: engine.Columns{Mask: 2}},
		"delete":   {Op: txfile.Delete},
		"move-out": {Op: txfile.Delete, Moved: true},
		"node's":   {Op: txfile.Insert, Writer: node},
		"saved":    {Op: txfile.Insert, Writer: engine.Writer{Node: 7, Stamp: node.Stamp | Saved}},
	}
	kinds := map[Kind]string{
		Updated: "updated", Inserted: "inserted", Deleted: "deleted", Reloaded: "reloaded", Moved: "moved",
	}
	for _, c := range []struct {
		table  *schema.Table
		log    string
		exists bool
		want   string
	}{
		{numbered, "insert insert update update", true, "inserted/0 updated/2"},
		{numbered, "delete", true, ""},
		{numbered, "delete update", true, "updated/2"},
		{numbered, "delete update", false, "updated/2 deleted/0"},
		{numbered, "delete delete insert", true, "reloaded/6"},
		{numbered, "delete insert update", true, "reloaded/4 updated/2"},
		{numbered, "delete insert delete", false, "reloaded/6 deleted/0"},
		{numbered, "delete chosen", true, "deleted/0 inserted/0"},
		{numbered, "delete move-in", true, "deleted/0 inserted/0"},
		{numbered, "move-out insert", true, "moved/0 inserted/0"},
		{numbered, "delete node's", true, "deleted/0 inserted/0"},
		{numbered, "delete saved", true, "reloaded/6"},
		{named, "delete node's", true, "reloaded/6"},
	} {
		var trail Trail
		for name := range strings.FieldsSeq(c.log) {
			trail.Add(c.table, entries[name])
		}
		trail.SetDifferences(engine.Columns{Mask: 6})
		var got []string
		for _, e := range trail.Edits(c.exists) {
			got = append(got, fmt.Sprint(kinds[e.Kind], "/", e.Changed.Mask))
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%s gives %q, want %q", c.log, got, c.want)
		}
	}
}

func TestStampsKeepTheirParts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		incarnation := random.Uint64()
		first := txfile.TxNumber(random.Uint64N(1 << numberBits))
		count := 1 + random.IntN(1<<random.IntN(15))
		stamp := NewStamp(incarnation, first, count) | Saved
		from, to := Transactions(stamp)
		spans := from == first && to >= first+txfile.TxNumber(count)-1 && to < first+2*txfile.TxNumber(count)-1
		ofAnother := IsOfIncarnation(stamp, incarnation^1) || IsOfIncarnation(stamp, incarnation^1<<40)
		strayBits := HasFlag(stamp, Retried|Corrected|BySQL) || stamp >= 1<<59
		if !spans || !IsOfIncarnation(stamp, incarnation) || ofAnother || strayBits {
			t.Fatalf("%d transactions of %x from %d have the stamp %x, of %d to %d",
				count, incarnation, first, stamp, from, to)
		}
	}
}

func TestRecordsComeBack(t *testing.T) {
	type keyed struct {
		Key  any
		Edit Edit
	}
	random := rand.New(rand.NewPCG(1, 2))
	var record Record
	var all, ends []keyed
	for range 3000 {
		var key any = random.Int64()
		if random.IntN(2) == 0 {
			key = strings.Repeat("k", random.IntN(3000))
		}
		e := Edit{Kind: Kind(random.IntN(6)), Cycle: 9}
		e.Writer = engine.Writer{Node: engine.NodeID(random.Int64N(2)), Stamp: engine.Stamp(random.Int64N(2) << 58)}
		if random.IntN(2) == 0 {
			e.Changed = engine.ColumnsOf(txfile.ColumnID(random.IntN(2000)), 62)
		}
		record.Add(value.Kind{}.Key(key), e)
		all = append(all, keyed{key, e})
		if e.Kind == Deleted || e.Kind == Moved || e.Kind == Unclear {
			ends = append(ends, keyed{key, e})
		}
	}
	if record.All.full.Len() == 0 {
		t.Fatal("the record must take several parts")
	}
	for packed, want := range map[*Packed][]keyed{&record.All: all, &record.Ends: ends} {
		var got []keyed
		err := packed.EachPart(func(part []byte) error {
			Unpack(part, 9, func(key value.Key, e Edit) { got = append(got, keyed{key.Value(), e}) })
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnIndexGivesARowsEditsOldestFirst(t *testing.T) {
	key, other := value.Kind{}.Key(int64(1)), value.Kind{}.Key(int64(2))
	want := []Edit{
		{Kind: Inserted, Cycle: 3, Writer: engine.Writer{Node: 4, Stamp: 5}},
		{Kind: Updated, Cycle: 7, Changed: engine.ColumnsOf(2), Sums: []Sum{{Column: 2, Old: other}}},
		{Kind: Deleted, Cycle: 7},
	}
	var index Index
	index.Add(key, want[1])
	index.Add(other, Edit{Kind: Arrived, Cycle: 7})
	index.Add(key, want[2])
	index.Add(key, want[0])
	if got, err := index.Find(key); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestPurgeSummary(t *testing.T) {
	storedtest.CheckNew(t, PurgeSummary{})
	var f PurgeSummary
	f.Add(5, engine.Bit(1)|engine.Bit(62), true)
	f.Add(8, engine.Bit(1), false)
	got := []any{f.Edited, f.Ended, f.ChangedAfter(4), f.ChangedAfter(5), f.ChangedAfter(8)}
	want := []any{8, 5, engine.Bit(1) | engine.Bit(62), engine.Bit(1), 0}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
