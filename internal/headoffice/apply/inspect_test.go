package apply

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/rejects"
)

func TestOnlyTheColumnsThatARefusalNamesAreMarked(t *testing.T) {
	for _, row := range []struct {
		detail string
		blamed []string
		want   string
	}{
		{detail: "UNIQUE constraint failed: shops.Code", want: "code"},
		{detail: "CHECK constraint failed: unit_price > 0", want: "unit_price"},
		{detail: `duplicate key value violates unique constraint "shops_code_idx"`, want: "code"},
		{detail: `null value in column "check" violates not-null constraint`, want: "check"},
		{detail: "UNIQUE constraint failed: shops.barcode\nKey (value) exists", want: ""},
		{detail: "UNIQUE constraint failed: shops.code", blamed: []string{"value"}, want: "value"},
	} {
		r := &ledger.Reject{Reject: rejects.Reject{Kind: rejects.Constraint, Detail: row.detail, Columns: row.blamed}}
		var shown rejects.Change
		for _, name := range []string{"code", "unit_price", "value", "check"} {
			shown.Columns = append(shown.Columns, rejects.Column{Name: name, Wrote: &rejects.Literal{}})
		}
		markNamedColumns(r, &shown)
		var marked []string
		for _, c := range shown.Columns {
			if c.Clash {
				marked = append(marked, c.Name)
			}
		}
		if got := strings.Join(marked, " "); got != row.want {
			t.Errorf("%q: got %q marked, want %q", row.detail, got, row.want)
		}
	}
}
