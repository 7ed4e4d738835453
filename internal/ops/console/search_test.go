package console

import (
	"strings"
	"testing"
)

func TestAKeyInASearchBelongsToTheTableBeforeIt(t *testing.T) {
	entries := []entry{
		{table: "shop", key: "3"}, {table: "shop", key: "7"}, {table: "Visit", key: "3"}, {table: "Visit", key: "7"},
	}
	for query, want := range map[string]string{
		"shop 3 visit 7": "shop 3, Visit 7",
		"shop 3 SHOP 7":  "shop 3, shop 7",
		"shop 3 visit":   "shop 3, Visit 3, Visit 7",
		"shop 9 visit 3": "Visit 3",
		"key=3":          "shop 3, Visit 3",
	} {
		search := parseEntrySearch(query, entries)
		var found []string
		for _, e := range entries {
			if search.matches(&e) {
				found = append(found, e.table+" "+e.key)
			}
		}
		if got := strings.Join(found, ", "); got != want {
			t.Errorf("%q finds %s, want %s", query, got, want)
		}
	}
}
