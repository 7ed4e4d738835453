package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/rivo/uniseg"

	"github.com/satchel/satchel/internal/model/value"
)

// output remembers its first failure, so that a result cut short by a full disk
// fails the command.
type output struct {
	io.Writer
	mutex sync.Mutex
	err   error
}

func (o *output) Write(p []byte) (n int, err error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.err == nil {
		n, o.err = o.Writer.Write(p)
	}
	return n, o.err
}

// printf prints a line of the result. Text and errors among the arguments are
// made safe for a terminal, line ends included; the format is trusted.
func (c *call) printf(format string, args ...any) { fmt.Fprintln(c.stdout, safef(format, args...)) }

// notef is printf for progress and advice, which go to standard error.
func (c *call) notef(format string, args ...any) { fmt.Fprintln(c.stderr, safef(format, args...)) }

// next ends a result with the step that follows from it.
func (c *call) next(format string, args ...any) { c.printf("\nNext: %s", safef(format, args...)) }

func safef(format string, args ...any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		_, isError := arg.(error)
		safe[i] = arg
		if isError || reflect.ValueOf(arg).Kind() == reflect.String {
			safe[i] = value.Printable(fmt.Sprint(arg))
		}
	}
	return fmt.Sprintf(format, safe...)
}

// warn tells of trouble that stops nothing.
func (c *call) warn(err error) { c.complain("warning: ", err) }

func (c *call) complain(grade string, err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		c.notef("satchel: %s%s", grade, line)
	}
}

func (c *call) wantsJSON() bool { return c.Bool("json") }

// printJSON prints v. A nil slice is an empty array.
func (c *call) printJSON(v any) error {
	if r := reflect.ValueOf(v); r.Kind() == reflect.Slice && r.IsNil() {
		v = []any{}
	}
	encoder := json.NewEncoder(c.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// table aligns rows under a heading. Its cells are made safe for a terminal.
type table struct {
	// indent stands before each line.
	indent string
	rows   [][]string
	right  map[int]bool
}

// newTable starts one, without a heading if none is given. A heading that ends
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

func (c *call) printTable(t *table) {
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
