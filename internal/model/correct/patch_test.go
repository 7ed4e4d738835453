package correct

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// tables implements Names.
type tables []*schema.Table

func (all tables) Table(name string) *schema.Table {
	if at := slices.IndexFunc(all, func(t *schema.Table) bool { return strings.EqualFold(t.Name, name) }); at >= 0 {
		return all[at]
	}
	return nil
}

func (tables) Column(t *schema.Table, name string) int { return t.Column(name) }

// newTable numbers columns from 0. The first keys of them are the key, and those
// whose names end in id hold integers.
func newTable(id txfile.TableID, name string, keys int, columns ...string) *schema.Table {
	t := &schema.Table{ID: id, Name: name, Key: []int{0, 1}[:keys]}
	for i, name := range columns {
		c := schema.Column{ID: txfile.ColumnID(i), Name: name}
		c.Affinity = value.Text
		if strings.HasSuffix(name, "id") {
			c.Affinity = value.Integer
		}
		t.Columns = append(t.Columns, c)
	}
	return t
}

func insert(table txfile.TableID, key any, column txfile.ColumnID, v any) txfile.Change {
	columns := []txfile.ColumnID{column}
	return txfile.Change{Op: txfile.Insert, Table: table, Key: []any{key}, Columns: columns, New: []any{v}}
}

func update(table txfile.TableID, key any, column txfile.ColumnID, v any) txfile.Change {
	c := insert(table, key, column, v)
	c.Op, c.Old = txfile.Update, []any{nil}
	return c
}

func TestTypedCorrections(t *testing.T) {
	all := tables{
		newTable(1, "shop", 1, "id", "town", "region_id"),
		newTable(2, "hr.Order Details", 1, "code", "unit price", "a=b", "x.y", "y"),
		newTable(3, "pair", 2, "a", "b", "c"), newTable(4, "idle", 1, "id", "v"),
	}
	changes := []txfile.Change{
		insert(1, int64(7), 1, "first"), update(1, int64(7), 1, "second"), update(1, int64(7), 2, int64(1)),
		update(2, "v1.2=a,b:c", 1, "1"), update(2, "k", 3, "1"), update(2, "k.x", 4, "1"),
		{Op: txfile.Delete, Table: 3, Key: []any{"p", []byte{1}}},
		{Op: txfile.Request, Key: []any{int64(1)}, New: []any{"bill", `{"amount": 1, "shop": 7}`}},
		{Op: txfile.Request, Key: []any{int64(2)}, New: []any{"pay", `{"sum": "15", "to": "Ann"}`}},
	}
	type typed = rejects.Typed
	set := func(text string) typed { return typed{Set: []string{text}} }
	for _, c := range []struct {
		typed typed
		want  string
	}{
		{set("shop.town=Smith, John"), "2 'Smith, John'"},
		{set("SHOP:7.Town=a.b=c"), "2 'a.b=c'"},
		{set("shop.town="), "2 ''"},
		{set("shop.region_id=010"), "3 10"},
		{set("@1.town=x"), "1 'x'"},
		{set("@3.town=x"), "3 (1, 'x')"},
		{set("shop.id=8"), "7 is 8"},
		{typed{Null: []string{"shop:7.town"}}, "2 NULL"},
		{set("hr.Order Details:v1.2=a,b:c.unit price=2.50"), "4 '2.50'"},
		{set("hr.Order Details:k.a=b=c"), "5 ('1', 'c')"},
		{set("hr.Order Details.y=2"), "6 '2'"},
		{set("hr.Order Details:*.y=2"), "4 ('1', '2'); 5 ('1', '2'); 6 '2'"},
		{set("bill.amount=2=3"), `8 ('bill', '{"amount":"2=3","shop":7}')`},
		{set("pay.sum=2.75"), `9 ('pay', '{"sum":"2.75","to":"Ann"}')`},
		{set("pay.to=2,75"), `9 ('pay', '{"sum":"15","to":"2,75"}')`},
		{typed{Set: []string{"shop.town=a", "@2.TOWN=a"}}, "2 'a'"},
		{typed{Set: []string{"hr.Order Details:*.y=2", "@6.y=3"}}, "4 ('1', '2'); 5 ('1', '2'); 6 '3'"},
		{typed{Skip: []string{"shop"}}, "skip 1; skip 2; skip 3"},
		{typed{Skip: []string{"pair:p,x'01'", "@2", "bill"}}, "skip 2; skip 7; skip 8"},

		{set("hr.Order Details:k.x.y=1"), "error: can mean"},
		{set("hr.Order Details.code=1"), "error: changes 3 rows"},
		{typed{Skip: []string{"hr.Order Details"}}, "error: changes 3 rows"},
		{typed{Set: []string{"shop.region_id=2,75", "shop.village=1"}},
			"error: write one as 1234.5; shop has no column"},
		{set("hr.Order Details:j.y=1"), "error: does not change"},
		{set("shop.village=a.b"), `error: no column "village" that can be set; it has id, town, region_id`},
		{set("shop.region_id=north"), "error: holds numbers"},
		{set("bill.amount=2,75"), "error: the argument amount holds numbers"},
		{set("pay.sum=2,75"), "error: the argument sum may be a number"},
		{set("pay.fee=1,234.50"), "error: the argument fee may be a number"},
		{typed{Set: []string{"shop.town=a", "@2.TOWN=b"}}, "error: town is given both 'a' and 'b'"},
		{typed{Set: []string{"pay.to=a"}, Null: []string{"pay.to"}}, "error: to is given both 'a' and NULL"},
		{typed{Set: []string{"@6.y=3", "hr.Order Details:*.y=2"}}, "error: y is given both '3' and '2'"},
		{set("shops.town=1"), `error: no table "shops"`},
		{set("idle.v=1"), "error: no row of idle"},
		{set("pair.c=1"), "error: it deletes that row"},
		{set("@10.town=1"), "error: no change 10"},
		{set("town=1.5"), "error: takes TABLE[:KEY].COLUMN=VALUE"},
		{set("shop.town=" + strings.Repeat(".:=", 20)), "2 '" + strings.Repeat(".:=", 20) + "'"},
		{typed{Set: []string{"shop.town=1"}, Skip: []string{"shop:7"}}, "error: both skipped"},
		{typed{Skip: []string{""}}, "error: no table"},
	} {
		before := fmt.Sprint(changes)
		p, err := resolveStrictly(rejects.Correction{Typed: c.typed}, all, changes)
		if want, fails := strings.CutPrefix(c.want, "error: "); fails || err != nil {
			if !fails || !errors.Is(err, rejects.ErrCorrection) || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gives %v, want %s", c.typed, err, c.want)
			}
			continue
		}
		if got := effects(p, changes); got != c.want || fmt.Sprint(changes) != before {
			t.Errorf("%q gives %s, want %s, with the original as it was", c.typed, got, c.want)
		}
	}
}

// resolveStrictly also fails if the first edit is unused, or if any edit is overwritten.
func resolveStrictly(c rejects.Correction, all tables, changes []txfile.Change) (*Patch, error) {
	stream := func(yield func([]txfile.Change, error) bool) { yield(changes, nil) }
	p, err := Resolve(c, depend.NewSchema(all), all, stream)
	if err != nil {
		return nil, err
	}
	if err := p.Unused[0]; err != nil {
		return nil, err
	}
	return p, p.CheckRepeats()
}

func effects(p *Patch, changes []txfile.Change) string {
	var found []string
	for _, k := range p.Rekeyed {
		found = append(found, fmt.Sprint(k.Old, " is ", k.New))
	}
	for i, c := range changes {
		if after := p.Apply(i+1, c); p.Skips(i + 1) {
			found = append(found, fmt.Sprint("skip ", i+1))
		} else if !slices.Equal(after.New, c.New) {
			found = append(found, fmt.Sprint(i+1, " ", value.ShowKey(after.New)))
		}
	}
	return strings.Join(found, "; ")
}
