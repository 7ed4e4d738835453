package apply

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// The tables of a shop. A sale refers to its customer, and an invoice has the key of its sale.
const (
	customerTable txfile.TableID = iota + 1
	saleTable
	invoiceTable
)

// shopAttempt returns an attempt at those changes. The second column of a sale or an invoice is its reference.
func shopAttempt(changes ...txfile.Change) *attempt {
	customer := plannedTable(customerTable, "customer", "id", "name")
	sale := plannedTable(saleTable, "sale", "id", "customer")
	invoice := plannedTable(invoiceTable, "invoice", "sale", "total")
	cascading := func(column int, parent string) []schema.Reference {
		return []schema.Reference{
			{Columns: []int{column}, Table: parent, To: []string{"id"}, OnDelete: cascade, OnUpdate: cascade},
		}
	}
	sale.References = cascading(1, "customer")
	invoice.References = cascading(0, "sale")
	a := newTestAttempt(customer, sale, invoice)
	a.tx.Memory, a.tx.Count = changes, len(changes)
	return a
}

func deleteOf(table txfile.TableID, key, second int64) txfile.Change {
	return txfile.Change{
		Op: txfile.Delete, Table: table, Key: []any{key},
		Columns: []txfile.ColumnID{2}, Old: []any{second},
	}
}

func insertOf(table txfile.TableID, key, second int64) txfile.Change {
	return txfile.Change{
		Op: txfile.Insert, Table: table, Key: []any{key}, KeyNamed: true,
		Columns: []txfile.ColumnID{2}, New: []any{second},
	}
}

func updateOf(table txfile.TableID, key int64, column txfile.ColumnID, from, to int64) txfile.Change {
	return txfile.Change{
		Op: txfile.Update, Table: table, Key: []any{key},
		Columns: []txfile.ColumnID{column}, Old: []any{from}, New: []any{to},
	}
}

// --prefer hub keeps a deleted row, "and all the rows that the delete cascaded to", but no others.
func TestAnOverruledDeleteTakesItsCascadesWithIt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for round := range 300 {
		// A node logs each cascade before its cause.
		var changes []txfile.Change
		var overruled, want []int
		for customer := range int64(3) {
			kept := random.IntN(2) == 0
			for i := range random.Int64N(3) {
				sale := deleteOf(saleTable, 10*customer+i, customer)
				sale.Deliberate = random.IntN(4) == 0
				changes = append(changes, deleteOf(invoiceTable, 10*customer+i, 0), sale)
				if kept && !sale.Deliberate {
					want = append(want, len(changes)-1, len(changes))
				}
			}
			changes = append(changes, deleteOf(customerTable, customer, 0))
			if kept {
				overruled = append(overruled, len(changes))
			}
		}
		a := shopAttempt(changes...)
		for _, number := range overruled {
			a.tx.revise().overruled[number] = true
		}
		if err := a.findSkippedCascades(); err != nil {
			t.Fatal(err)
		}
		if got := numbersIn(a.progress.skippedCascades); !slices.Equal(got, want) {
			t.Fatalf("round %d: with %v overruled in %v, skipped %v, want %v", round, overruled, changes, got, want)
		}
	}
}

func TestTheHubCascadesANewKeyItself(t *testing.T) {
	rekey := updateOf(customerTable, 1, 1, 1, 2)
	follow := func(sale int64) txfile.Change { return updateOf(saleTable, sale, 2, 1, 2) }
	for _, c := range []struct {
		name    string
		changes []txfile.Change
		want    []int
	}{
		{"children just before their parent", []txfile.Change{follow(7), follow(8), rekey}, []int{1, 2}},
		{"children after their parent", []txfile.Change{rekey, follow(7)}, nil},
		{"a child that goes elsewhere", []txfile.Change{updateOf(saleTable, 7, 2, 1, 3), rekey}, nil},
		{"another change in between", []txfile.Change{follow(7), insertOf(saleTable, 9, 5), rekey}, nil},
		{"no change of the parent", []txfile.Change{follow(7)}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := shopAttempt(c.changes...)
			if err := a.skipKeyCascades(); err != nil {
				t.Fatal(err)
			}
			if got := numbersIn(a.progress.skippedCascades); !slices.Equal(got, c.want) {
				t.Errorf("skipped %v, want %v", got, c.want)
			}
		})
	}
}

func TestNothingMayUseAKeyThatIsLeftOut(t *testing.T) {
	for customer, wantFailure := range map[int64]bool{1: true, 2: false} {
		a := shopAttempt(insertOf(customerTable, 1, 0), insertOf(saleTable, 7, customer))
		a.tx.revise().overruled[1] = true
		err := a.checkLeftOut()
		if f := asFailure(err); wantFailure && (f == nil || f.change != 2) || !wantFailure && err != nil {
			t.Errorf("a sale to customer %d: got %v", customer, err)
		}
	}
}
