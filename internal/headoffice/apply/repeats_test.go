package apply

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// auditTable returns a table such as triggers write, with a key, a text and a time.
func auditTable(id txfile.TableID) *table {
	columns := []schema.Column{{ID: 1, Name: "id"}, {ID: 2, Name: "text"}, {ID: 3, Name: "at"}}
	return &table{Table: &plan.Table{Table: &schema.Table{ID: id, Key: []int{0}, Columns: columns}}}
}

func TestEffectsAreLinkedToTheNearestCauseOfTheirKind(t *testing.T) {
	insert := func(table txfile.TableID, by txfile.Trigger) txfile.Change {
		return txfile.Change{Op: txfile.Insert, Table: table, Key: []any{int64(1)}, Trigger: by}
	}
	after := txfile.Trigger{Table: 1, Op: txfile.Insert, Depth: 1}
	before := txfile.Trigger{Table: 1, Op: txfile.Insert, Depth: 1, Early: true}
	nested := txfile.Trigger{Table: 2, Op: txfile.Insert, Depth: 2}
	afterDelete := txfile.Trigger{Table: 1, Op: txfile.Delete, Depth: 1}
	tx := &Transaction{Memory: []txfile.Change{
		insert(1, txfile.Trigger{}),
		insert(2, after),
		insert(1, nested),
		insert(2, after),
		insert(2, before),
		insert(1, txfile.Trigger{}),
		insert(2, afterDelete),
	}}
	cat := &catalog{tables: map[txfile.TableID]*table{1: auditTable(1), 2: auditTable(2)}}
	effects, err := cat.linkEffects(tx)
	if err != nil {
		t.Fatal(err)
	}
	causes := map[int]int{}
	for _, e := range effects {
		causes[e.number] = 0
		if e.cause != nil {
			causes[e.number] = e.cause.number
		}
	}
	if want := map[int]int{2: 1, 3: 2, 4: 1, 5: 6, 7: 0}; !maps.Equal(causes, want) {
		t.Errorf("got the causes %v, want %v", causes, want)
	}
}

// Both ends choose the same keys, but for rows in another order, and write other times.
func TestInsertedRowsArePairedByTheValuesThatBothEndsHave(t *testing.T) {
	chosen := &repeat{linkedChange: &linkedChange{change: txfile.Change{KeyChosen: true}}}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		texts := make([]string, 1+random.IntN(8))
		var atNode []repeatedInsert
		for at := range texts {
			texts[at] = fmt.Sprint("text ", random.IntN(5))
			inserted := &row{values: []any{int64(at), texts[at], "Monday"}, known: []int{0, 1, 2}}
			atNode = append(atNode, repeatedInsert{repeat: chosen, row: inserted})
		}
		var atHub []*row
		for at, from := range random.Perm(len(texts)) {
			atHub = append(atHub, &row{values: []any{int64(at), texts[from], "Friday"}})
		}
		pairs := pairRows(auditTable(1), atNode, atHub)
		for at, counterpart := range pairs {
			if counterpart == nil || counterpart.values[1] != texts[at] || slices.Index(pairs, counterpart) != at {
				t.Fatalf("seed %d: row %d, %q, is paired with %v", seed, at, texts[at], counterpart)
			}
		}
		fewer := pairRows(auditTable(1), atNode, atHub[1:])
		if slices.ContainsFunc(fewer, func(r *row) bool { return r != nil }) {
			t.Fatalf("seed %d: rows are paired although the hub has fewer", seed)
		}
	}
}

func TestTriggersAgreeOnAValueOrOnAnAmount(t *testing.T) {
	for _, test := range []struct {
		name          string
		before, after any
		want          bool
	}{
		{"the same value", int64(0), int64(12), true},
		{"the same amount", int64(40), int64(42), true},
		{"the same amount, as decimals", "0.10", "2.10", true},
		{"the same amount, from NULL", nil, int64(2), true},
		{"another amount", int64(40), int64(43), false},
		{"no change", int64(40), int64(40), false},
		{"no numbers", "old", "new", false},
	} {
		// The node's trigger has raised the column from 10 to 12.
		l := &leftOutRow{written: map[int]any{0: int64(12)}, added: map[int]float64{0: 2}}
		l.before = &row{values: []any{test.before}}
		l.after = &row{values: []any{test.after}}
		if got := l.agrees(0); got != test.want {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}
