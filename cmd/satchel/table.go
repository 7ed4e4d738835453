package main

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/satchel/satchel/internal/model/value"
)

// table aligns rows under a heading. Its cells are made safe for a terminal.
type table struct {
	// indent stands before each line.
	indent string
	rows   [][]string
	right  map[int]bool
}

// newTable starts a table. With no headings it has no heading line. A heading that ends
// in ">" aligns its column to the right.
func newTable(headings ...string) *table {
	t := &table{right: map[int]bool{}}
	row := make([]string, len(headings))
	for i, heading := range headings {
		row[i], t.right[i] = strings.CutSuffix(heading, ">")
	}
	if len(row) > 0 {
		t.rows = append(t.rows, row)
	}
	return t
}

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = value.Printable(fmt.Sprint(cell))
	}
	t.rows = append(t.rows, row)
}

func (c *invocation) printTable(t *table) {
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	w := bufio.NewWriter(c.stdout)
	defer w.Flush()
	for _, row := range t.rows {
		line := t.indent
		for i, cell := range row {
			if gap := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)); t.right[i] {
				line += gap + cell + "  "
			} else {
				line += cell + gap + "  "
			}
		}
		fmt.Fprintln(w, strings.TrimRight(line, " "))
	}
}
