package node

import (
	"reflect"
	"slices"
	"testing"
)

func TestGroupRows(t *testing.T) {
	tests := []struct {
		name     string
		parents  [][]int
		joinable []int
		want     [][]int
	}{
		{"no rows", nil, nil, nil},
		{"unrelated rows", [][]int{nil, nil}, nil, [][]int{{0}, {1}}},
		{"parents come first", [][]int{{1}, {2}, nil}, nil, [][]int{{2}, {1}, {0}}},
		{"a row that refers to itself", [][]int{{0}}, nil, [][]int{{0}}},
		{"a circle stays together", [][]int{{1}, {2}, {1}}, nil, [][]int{{2, 1}, {0}}},
		{"joinable children of one parent", [][]int{nil, {0}, {0}}, []int{1, 2}, [][]int{{0}, {1, 2}}},
		{"a joinable grandchild", [][]int{nil, {0}, {1}}, []int{1, 2}, [][]int{{0}, {1, 2}}},
		{"joinable children of two parents", [][]int{nil, nil, {0}, {1}}, []int{2, 3}, [][]int{{0}, {1}, {2}, {3}}},
		{"a child that must stand alone", [][]int{nil, {0}, {0}}, []int{1}, [][]int{{0}, {1}, {2}}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := groupRows(test.parents, func(row int) bool { return slices.Contains(test.joinable, row) })
			if !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}
