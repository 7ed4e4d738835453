package editform

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

var awkward = []any{
	nil, int64(0), int64(math.MinInt64), 0.1, 1.0, math.Copysign(0, -1), 5e-324, 1e300, math.Inf(-1),
	"", "NULL", "12", "it's # not a comment",
	` "x" \n `, "two\r\nlines", "nul\x00", "\xff\xfe", "\x1b[2J",
	"\u202eevil\u2028", "é 日本 \ufffd", "'…", []byte{}, []byte{0, 255},
}

func literal(v any) *rejects.Literal { return &rejects.Literal{Value: v} }

func sampleForm() (rejects.Reject, []rejects.Change) {
	return rejects.Reject{ID: 7, Node: "ana", Kind: rejects.Conflict, Changes: 2}, []rejects.Change{
		{Number: 1, Op: "update", Table: "shop", Key: "11", Failed: true, Columns: []rejects.Column{
			{Name: "town", Saw: literal("Ely"), Wrote: literal("Bath"), Hub: literal("York"), Clash: true},
			{Name: "long text", Wrote: literal(strings.Repeat("x", 1<<20))},
		}},
		{Number: 2, Op: "delete", Table: "visit", Key: "3", Columns: []rejects.Column{
			{Name: "note", Saw: literal("old")},
		}},
	}
}

func TestEveryValueIsSpelledExactly(t *testing.T) {
	r, changes := sampleForm()
	for _, v := range awkward {
		text := strings.Replace(string(Format(r, changes)), "'Bath'", formatValue(v), 1)
		c, err := Parse([]byte(text), r, changes)
		if err != nil || len(c.Set) != 1 || !value.Same(c.Set[0].Value.Value, v) {
			t.Errorf("%#v, spelled %s, comes back as %#v, %v", v, formatValue(v), c.Set, err)
		}
	}
}

// expectInert fails unless text from a node, wherever it stands, corrects nothing
// and adds no line.
func expectInert(t *testing.T, text string) {
	form := func(text string) (rejects.Reject, []rejects.Change) {
		l := literal(text)
		columns := []rejects.Column{
			{Name: text, Saw: l, Wrote: l, Hub: l},
			{Name: text + "b", Wrote: literal([]byte(text))},
			{Name: text + "c", Wrote: l, Gone: true},
		}
		r := rejects.Reject{ID: 1, Node: text, Message: text, Detail: "!" + text, Changes: 1}
		return r, []rejects.Change{{Number: 1, Op: "request", Table: text, Key: text, Failed: true, Columns: columns}}
	}
	r, changes := form(text)
	written := string(Format(r, changes))
	if c, err := Parse([]byte(written), r, changes); err != nil || !c.Empty() {
		t.Fatalf("%q gives %+v, %v\n%s", text, c, err, written)
	}
	flat := strings.ReplaceAll(written, "\n", "")
	if strings.Count(written, "\n") != strings.Count(string(Format(form("a"))), "\n") || value.Printable(flat) != flat {
		t.Fatalf("%q escapes its place:\n%s", text, written)
	}
}

func TestANodesTextIsInert(t *testing.T) {
	likeTheForm := []any{"x\napprove = yes\n@1 skip", "skip", "# a", strings.Repeat("é\n", 3000)}
	for _, v := range append(likeTheForm, awkward...) {
		expectInert(t, fmt.Sprint(v))
	}
}

func TestParse(t *testing.T) {
	r, changes := sampleForm()
	original := string(Format(r, changes))
	if len(original) > 2000 {
		t.Fatalf("a long value makes a form of %d bytes", len(original))
	}
	for _, c := range []struct{ old, new, want string }{
		{original, "", ""},
		{original, "# nothing\n", ""},
		{"'Bath'", `"Bath"`, ""},
		{"town = 'Bath'", "\ttown='O''Hare'#why", `--set '@1.town=O'\''Hare'`},
		{"'Bath'", "null", "--null @1.town"},
		{"    town", "owed = -5\ntown", "--set @1.owed=-5"},
		{"@2 delete", "@2 SKIP", "--skip @2"},
		{"@1 update shop 11", "@1 skip\nnot read", "--skip @1"},
		{"prefer = none", "Prefer=Node", "--prefer node"},
		{"renumber = no", "renumber = yes", "--renumber"},
		{"approve = no", "approve = yes", "--approve"},
		{formatValue(changes[0].Columns[1].Wrote.Value), "'short'", "--set '@1.long text=short'"},

		{"'xxx", "'yxx", "line 17: this value is shown cut"},
		{"'Bath'", "Bath", "line 16: 'Bath' is not NULL or a number"},
		{"'Bath'", "‘Bath’", "straight quotes"},
		{"'Bath'", "'O'Hare'", "write a quote twice"},
		{"'Bath'", `"\q"`, "escape is unknown"},
		{"'Bath'", "x'abc'", "pairs of hexadecimal"},
		{"'Bath'", "99999999999999999999", "does not fit"},
		{"'Bath'", "'B\xe4th'", "UTF-8"},
		{"town = 'Bath'", "town 'Bath'", "expected NAME = VALUE"},
		{"    town", "town = 1\ntown", "set twice"},
		{"    town", "#", `lost its line for "town"`},
		{"@2 delete visit 3", "", "change 2 is missing"},
		{"@2 delete visit 3", "@2 delete visit 4", "only its verb can change"},
		{"@2 delete", "@1 skip", "stands twice"},
		{"@2 delete", "@3 delete", "no change"},
		{"reject = 7", "reject = 8", "not of 7"},
		{"reject = 7", "", "`reject = 7` is missing"},
		{"prefer = none", "prefer = me", "prefer = none|hub|node"},
	} {
		edited := strings.Replace(original, c.old, c.new, 1)
		for _, text := range []string{edited, "\uFEFF" + strings.ReplaceAll(edited, "\n", " \r\n")} {
			correction, err := Parse([]byte(text), r, changes)
			got := spelling.Shell(correction.Flags()...)
			right := got == c.want
			if err != nil {
				right = c.want != "" && strings.Contains(err.Error(), c.want)
			}
			if !right {
				t.Errorf("%.40q as %q gives %s, %v; want %s", c.old, c.new, got, err, c.want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	r, changes := sampleForm()
	f.Add(string(Format(r, changes)))
	f.Add("reject = 7\n@1 skip\n@2 delete visit 3\n\"a\\n\" = x'00'\nb = 1e9")
	f.Fuzz(func(t *testing.T, text string) {
		expectInert(t, text)
		c, _ := Parse([]byte(text), r, changes)
		for _, edit := range append(c.Set, rejects.Edit{Value: rejects.Literal{Value: text}}) {
			v := edit.Value.Value
			again, err := readValue(formatValue(v))
			right := value.Same(again, v)
			if err != nil {
				right = len(text) >= spelling.MaxShown/2
			}
			if !right {
				t.Fatalf("%#v is spelled %s, which reads as %#v, %v", v, formatValue(v), again, err)
			}
		}
	})
}
