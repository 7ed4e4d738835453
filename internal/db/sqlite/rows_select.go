package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

const (
	// maxCachedList is the longest list of values whose statement is kept for reuse.
	maxCachedList = 512
	// maxParameters is SQLite's limit for one statement.
	maxParameters = 32766
)

// Select gives rows as engine.Rows.Select does. It ignores Lock, since SQLite has one writer.
// With Collations it compares as a foreign key does: in a column without
// affinity, a number and its text find each other.
func (c *Conn) Select(s engine.Selection, each engine.Each) error {
	if len(s.Columns)+len(s.Expressions)+len(s.Tests) == 0 {
		inner := each
		s.Expressions = []string{"0"}
		each = func(row []any) error { return inner(row[:0]) }
	}
	if len(s.By) == 0 {
		return c.selectSome(&s, [][]any{nil}, 1, each)
	}
	if i := slices.IndexFunc(s.Values, func(tuple []any) bool { return len(tuple) != len(s.By) }); i >= 0 {
		return fmt.Errorf("rows of %s are chosen by %d columns, with %d values", s.Table.Name, len(s.By),
			len(s.Values[i]))
	}
	if s.Collations != nil {
		asForeignKey(&s)
	}
	if len(s.Values) == 1 {
		return c.selectSome(&s, s.Values, 1, each)
	}
	for _, group := range groupByNulls(s.Values) {
		if err := c.selectGroup(&s, group, each); err != nil {
			return err
		}
	}
	return nil
}

// asForeignKey adds the other spellings of s.Values. A collation matters only
// to text, so without any, the column's own lets its index serve.
func asForeignKey(s *engine.Selection) {
	for i, column := range s.By {
		if s.Table.Columns[column].Affinity == value.None {
			s.Values = withSpellings(s, i)
		}
	}
	isText := func(v any) bool {
		_, ok := v.(string)
		return ok
	}
	if !slices.ContainsFunc(s.Values, func(tuple []any) bool { return slices.ContainsFunc(tuple, isText) }) {
		s.Collations = nil
	}
}

func withSpellings(s *engine.Selection, at int) (tuples [][]any) {
	seen := make(map[value.Key]bool, 2*len(s.Values))
	parts := make([]value.Key, len(s.By))
	add := func(tuple []any) {
		for i, v := range tuple {
			parts[i] = value.Kind{Affinity: s.Table.Columns[s.By[i]].Affinity, Collation: s.Collations[i]}.Key(v)
		}
		if key := value.Join(parts); !seen[key] {
			seen[key] = true
			tuples = append(tuples, tuple)
		}
	}
	for _, tuple := range s.Values {
		add(tuple)
		other := slices.Clone(tuple)
		other[at] = value.Text.Convert(tuple[at])
		if text, ok := tuple[at].(string); ok {
			if number := value.Numeric.Convert(text); value.Text.Convert(number) == text {
				other[at] = number
			}
		}
		add(other)
	}
	return tuples
}

// groupByNulls sorts tuples by where they hold NULL, which IN does not match.
func groupByNulls(tuples [][]any) (groups [][][]any) {
	if !slices.ContainsFunc(tuples, func(tuple []any) bool { return slices.Contains(tuple, nil) }) {
		return [][][]any{tuples}
	}
	for _, tuple := range tuples {
		i := slices.IndexFunc(groups, func(group [][]any) bool {
			return slices.EqualFunc(group[0], tuple, func(a, b any) bool { return (a == nil) == (b == nil) })
		})
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], tuple)
	}
	return groups
}

// selectGroup asks in lists of a few fixed sizes, so that statements are
// reused, or where each statement scans the table, in the longest there can be.
func (c *Conn) selectGroup(s *engine.Selection, tuples [][]any, each engine.Each) error {
	most := maxParameters / len(s.By)
	longest := min(maxCachedList, most)
	if len(tuples) > longest {
		plan, err := c.explain("QUERY PLAN " + c.selectSQL(s, tuples[0], 1))
		if err != nil {
			return err
		}
		if len(plan) == 0 || !strings.HasPrefix(plan[0][3].(string), "SEARCH") {
			longest = most
		}
	}
	for chunk := range slices.Chunk(tuples, longest) {
		size := len(chunk)
		if size > 1 && size < maxCachedList {
			for size = 8; size < len(chunk); {
				size *= 4
			}
		}
		if err := c.selectSome(s, chunk, min(size, most), each); err != nil {
			return err
		}
	}
	return nil
}

// selectSome runs one statement with room for size tuples.
func (c *Conn) selectSome(s *engine.Selection, tuples [][]any, size int, each engine.Each) error {
	var sql string
	if size > maxCachedList {
		sql = c.selectSQL(s, tuples[0], size)
		defer c.dropStatement(sql)
	} else {
		c.sqlCache.start('s')
		c.sqlCache.numbers(s.Columns)
		c.sqlCache.texts(s.Expressions)
		c.sqlCache.texts(s.Tests)
		c.sqlCache.numbers(s.By)
		c.sqlCache.texts(s.Collations)
		c.sqlCache.number(size)
		for _, v := range tuples[0] {
			c.sqlCache.flag(v == nil)
		}
		sql = c.sqlCache.get(s.Table, func() string { return c.selectSQL(s, tuples[0], size) })
	}
	args := c.values[:0]
	for _, tuple := range tuples {
		for _, v := range tuple {
			if v != nil {
				args = append(args, v)
			}
		}
	}
	for range len(args) / len(tuples) * (size - len(tuples)) {
		args = append(args, nil)
	}
	c.values = args
	_, err := c.queryUser(sql, each, args)
	return err
}

// selectSQL has parameters for size tuples, but for where sample holds NULL.
// Columns are qualified, or SQLite would read a missing one as a string.
func (c *Conn) selectSQL(s *engine.Selection, sample []any, size int) string {
	table := Quote(s.Table.Name)
	var results, tests, columns, listed []string
	for _, name := range quotedColumns(s.Table, s.Columns) {
		results = append(results, table+"."+name)
	}
	for _, expression := range s.Expressions {
		results = append(results, "("+expression+"\n)")
	}
	for _, test := range s.Tests {
		results = append(results, TestResult(test))
	}
	collate := ""
	for i, name := range quotedColumns(s.Table, s.By) {
		name = table + "." + name
		if sample[i] == nil {
			tests = append(tests, name+" IS NULL")
			continue
		}
		collate = Collate(c.selectCollation(s, i))
		if size == 1 {
			tests = append(tests, name+" = ?"+collate)
		} else {
			columns = append(columns, name)
			listed = append(listed, fmt.Sprintf("column%d%s", len(listed)+1, collate))
		}
	}
	if len(columns) == 1 {
		tests = append(tests, columns[0]+collate+" IN ("+repeatList("?", size)+")")
	} else if len(columns) > 1 {
		tuples := repeatList("("+repeatList("?", len(columns))+")", size)
		tests = append(tests, fmt.Sprintf("(%s) IN (SELECT %s FROM (VALUES %s))",
			strings.Join(columns, ", "), strings.Join(listed, ", "), tuples))
	}
	sql := "SELECT " + strings.Join(results, ", ") + " FROM " + table
	if len(tests) > 0 {
		sql += " WHERE " + strings.Join(tests, " AND ")
	}
	return sql
}

// selectCollation returns the collation for a column of s.By. Outside the key, a column
// whose collation only the application has is compared letter for letter, as rules do anyway.
func (c *Conn) selectCollation(s *engine.Selection, at int) string {
	own := s.Table.Columns[s.By[at]].Collation
	collation := own
	if s.Collations != nil {
		collation = s.Collations[at]
	}
	if collation == own && slices.Contains(s.Table.Key, s.By[at]) {
		return collation
	}
	return c.UsableCollation(collation)
}

// TestResult writes an expression that is 1 where the user's test holds, and
// otherwise 0. The test may end in a comment.
func TestResult(test string) string { return "CASE WHEN (" + test + "\n) THEN 1 ELSE 0 END" }

// explain returns the rows of EXPLAIN. It keeps no statement, since SQLite
// would not compile it again after a change of schema.
func (c *Conn) explain(sql string) ([][]any, error) {
	sql = "EXPLAIN " + sql
	defer c.dropStatement(sql)
	stmt, err := c.raw.Prepare(sql)
	if err != nil {
		return nil, classify(err)
	}
	c.cacheStatement(sql, stmt.(*sqlite3.SQLiteStmt))
	return c.Rows(sql, make([]any, stmt.NumInput())...)
}
