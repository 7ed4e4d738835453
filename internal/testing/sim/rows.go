package sim

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// row has values by column.
type row map[string]any

func (r row) int(column string) int {
	n, _ := r[column].(int64)
	return int(n)
}
func (r row) text(column string) string {
	s, _ := r[column].(string)
	return s
}

// with returns a copy of the row, with some other values.
func (r row) with(values row) row {
	next := row{}
	maps.Copy(next, r)
	maps.Copy(next, values)
	return next
}

// without returns a copy of the row that lacks a column.
func (r row) without(column string) row {
	next := maps.Clone(r)
	delete(next, column)
	return next
}

func (r row) columns() []string { return slices.Sorted(maps.Keys(r)) }

func (r row) String() string {
	var parts []string
	for _, column := range r.columns() {
		parts = append(parts, column+"="+literal(r[column]))
	}
	return strings.Join(parts, " ")
}

// literal spells a value much as SQL does, and cuts a long one.
func literal(value any) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + strings.NewReplacer("\r", `\r`, "\n", `\n`, "'", "''").Replace(fmt.Sprintf("%.40s", v)) + "'"
	case []byte:
		return fmt.Sprintf("x'%x'", v)
	case float64:
		return fmt.Sprintf("%#g", v)
	default:
		return fmt.Sprint(v)
	}
}

// equal reports whether two values have the same type and the same content.
func equal(a, b any) bool {
	if blob, isBlob := a.([]byte); isBlob {
		other, isBlob := b.([]byte)
		return isBlob && bytes.Equal(blob, other)
	}
	return a == b
}

func equalRows(a, b row) bool { return maps.EqualFunc(a, b, equal) }

// contents has the rows of each table of a schema.
type contents [][]row

func (s *state) contents() contents {
	all := make(contents, len(s.rows))
	for i, records := range s.rows {
		for _, r := range records {
			if !r.deleted {
				all[i] = append(all[i], r.values())
			}
		}
	}
	return all
}

// difference lists how some contents differ from what they should be, a row to a line.
func (s schema) difference(got, want contents) string {
	var report strings.Builder
	for _, t := range s {
		missing := map[string]row{}
		for _, r := range want[t.index] {
			missing[t.keyOf(r)] = r
		}
		for _, r := range got[t.index] {
			key := t.keyOf(r)
			wanted, found := missing[key]
			delete(missing, key)
			if !found {
				fmt.Fprintf(&report, "\n  has the extra row %s %s: %s", t, key, r)
			} else if !equalRows(r, wanted) {
				fmt.Fprintf(&report, "\n  has %s in %s %s, for %s", r.unlike(wanted), t, key, wanted.unlike(r))
			}
		}
		for _, key := range slices.Sorted(maps.Keys(missing)) {
			fmt.Fprintf(&report, "\n  lacks the row %s %s: %s", t, key, missing[key])
		}
	}
	return report.String()
}

// unlike returns the values of a row that another does not have.
func (r row) unlike(other row) row {
	values := row{}
	for column, value := range r {
		if theirs, exists := other[column]; !exists || !equal(value, theirs) {
			values[column] = value
		}
	}
	return values
}

// lineDifference lists the lines that only one of two texts has.
func lineDifference(got, want string) string {
	var report strings.Builder
	only := func(sign, text, other string) {
		for line := range strings.SplitSeq(text, "\n") {
			if !slices.Contains(strings.Split(other, "\n"), line) {
				fmt.Fprintf(&report, "\n  %s %s", sign, line)
			}
		}
	}
	only("has  ", got, want)
	only("lacks", want, got)
	return report.String()
}
