package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
)

// first returns the first item that passes the test, or nil.
func first[T any](items []*T, test func(*T) bool) *T {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return items[i]
	}
	return nil
}

// lookup returns the item called name, as schema.Find matches it, or nil.
func lookup[T any](items []*T, name string, nameOf func(*T) string) *T {
	if i := schema.Find(items, name, nameOf); i >= 0 {
		return items[i]
	}
	return nil
}

// collect returns the result of a function for each item.
func collect[T, R any](items []T, of func(T) R) []R {
	results := make([]R, len(items))
	for i, item := range items {
		results[i] = of(item)
	}
	return results
}

// sameSet reports whether two lists without repeats have the same members.
func sameSet(a, b []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// union appends to columns each item of more that it lacks.
func union(columns, more []int) []int {
	for _, c := range more {
		if !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	}
	return columns
}
