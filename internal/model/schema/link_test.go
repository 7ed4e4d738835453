package schema

import (
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/model/value"
)

func TestLinks(t *testing.T) {
	for name, c := range map[string]struct {
		column            int
		table, to         string
		targets           []int // nil for no link
		toKey, identifies bool
	}{
		"from the key":         {0, "parent", "id", []int{0}, true, true},
		"from another column":  {1, "PARENT", "ID", []int{0}, true, false},
		"to a unique column":   {0, "parent", "code", []int{1}, false, false},
		"to its own table":     {0, "child", "id", []int{0}, true, false},
		"to an unknown table":  {column: 0, table: "other", to: "id"},
		"to an unknown column": {column: 0, table: "parent", to: "other"},
	} {
		child := newTable("child", "id", "parent_id")
		child.References = []Reference{{Columns: []int{c.column}, Table: c.table, To: []string{c.to}}}
		links := Links([]*Table{child, newTable("parent", "id", "code")})
		if len(links) != len(c.targets) {
			t.Errorf("%s: got %d links", name, len(links))
		}
		for _, link := range links {
			if !slices.Equal(link.Targets, c.targets) || link.ToKey != c.toKey || link.Identifies() != c.identifies {
				t.Errorf("%s: got %+v, and Identifies is %t", name, link, link.Identifies())
			}
		}
	}
}

func TestGenericReferences(t *testing.T) {
	toContentTypes := []Reference{{Columns: []int{1}, Table: ContentTypes}}
	for name, c := range map[string]struct {
		model, key string
		references []Reference
		want       bool
	}{
		"Rails":                {"owner_type", "owner_id", nil, true},
		"Django":               {"content_type_id", "object_id", toContentTypes, true},
		"Django with a prefix": {"target_ct_id", "target_id", toContentTypes, true},
		"unrelated names":      {"owner_type", "shop_id", nil, false},
		"a real foreign key":   {"owner_type", "owner_id", []Reference{{Columns: []int{2}, Table: "owner"}}, false},
	} {
		table := newTable("t", "id", c.model, c.key)
		table.Columns[1].Affinity = value.Text
		table.References = c.references
		var want []GenericReference
		if c.want {
			want = []GenericReference{{Model: 1, Key: 2}}
		}
		if got := table.GenericReferences(); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
