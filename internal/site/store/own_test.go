package store

import (
	"slices"
	"testing"
)

func TestHasOnlyCopy(t *testing.T) {
	tests := []struct {
		name string
		own  OwnData
		want bool
	}{
		{"nothing", OwnData{}, false},
		{"only NULLs", OwnData{Names: []string{"note"}, Values: []any{nil}}, false},
		{"a value", OwnData{Names: []string{"note"}, Values: []any{"x"}}, true},
		{"a value of a row that has stayed", OwnData{Names: []string{"note"}, Values: []any{"x"}, Moved: true}, false},
		{"a referrer that has stayed", OwnData{Referrers: []Referrer{{State: ReferrerUnchanged}}}, false},
		{"a referrer that is gone", OwnData{Referrers: []Referrer{{State: ReferrerGone}}}, true},
	}
	for _, test := range tests {
		if got := test.own.HasOnlyCopy(); got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestReferringToLeavesTheOriginal(t *testing.T) {
	original := &Referrer{By: []string{"b", "a"}, Names: []string{"a", "b", "note"}, Values: []any{1, 2, "x"}}
	moved := original.ReferringTo([]any{20, 10})
	if want := []any{10, 20, "x"}; !slices.Equal(moved.Values, want) {
		t.Errorf("the copy has %v, want %v", moved.Values, want)
	}
	if want := []any{1, 2, "x"}; !slices.Equal(original.Values, want) {
		t.Errorf("the original has %v, want %v", original.Values, want)
	}
}
