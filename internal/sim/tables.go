package sim

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the applications' drivers
	_ "github.com/mattn/go-sqlite3"
)

// application is a connection of a site's own program. It knows only plain SQL,
// whose parameters are $1, $2 and so on, in order.
type application struct {
	db   *sql.DB
	conn *sql.Conn
}

func connect(driver, name string) *application {
	db := get(sql.Open(driver, name))
	return &application{db, get(db.Conn(context.Background()))}
}

func (a *application) close() {
	if a != nil {
		a.conn.Close()
		a.db.Close()
	}
}

func (a *application) try(statement string, args ...any) error {
	_, err := a.conn.ExecContext(context.Background(), statement, args...)
	return err
}

func (a *application) exec(statement string, args ...any) {
	if err := a.try(statement, args...); err != nil {
		fail("the application cannot run %s: %w", statement, err)
	}
}

type row map[string]any

func (r row) int(column string) int     { n, _ := r[column].(int64); return int(n) }
func (r row) text(column string) string { s, _ := r[column].(string); return s }

// words returns that column of a visit, whatever it is called now.
func (r row) words() any {
	for column, v := range r {
		if strings.HasPrefix(column, "words") {
			return v
		}
	}
	return "no such column"
}

func (a *application) rows(query string, args ...any) (found []row) {
	rows := get(a.conn.QueryContext(context.Background(), query, args...))
	defer rows.Close()
	columns := get(rows.Columns())
	values, pointers := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		pointers[i] = &values[i]
	}
	for rows.Next() {
		must(rows.Scan(pointers...))
		r := make(row, len(columns))
		for i, column := range columns {
			r[column] = values[i]
		}
		found = append(found, r)
	}
	must(rows.Err())
	return found
}

func (a *application) texts(query string) (texts []string) {
	for _, r := range a.rows(query) {
		texts = append(texts, r.text("text"))
	}
	return texts
}

type set map[int]bool

func (s set) sorted() []int { return slices.Sorted(maps.Keys(s)) }

// tally has how often each mark is counted.
type tally [maxMark + 1]int

func (t *tally) add(counter int, n int64) {
	for digit := range digits {
		t[counter*digits+digit] += int(n >> (2 * digit) & 3)
	}
}

// tally returns the site's, and whether each transaction in it has both ends.
func (a *application) tally() (t tally, whole bool) {
	rows := a.rows("SELECT id, o.n AS opened, c.n AS closed FROM opening o JOIN closing c USING (id)")
	whole = len(rows) == counters
	for _, r := range rows {
		t.add(r.int("id"), r["opened"].(int64))
		whole = whole && r["opened"] == r["closed"]
	}
	return t, whole
}

// tables is what a site holds.
type tables struct {
	tally
	accounts, visits, lines []row
}

func (a *application) tables(site string) tables {
	counted, whole := a.tally()
	if !whole {
		fail("no pieces: %s holds one end of a transaction without the other", site)
	}
	return tables{counted, a.rows("SELECT * FROM account ORDER BY id"),
		a.rows("SELECT * FROM visit ORDER BY mark, id"), a.rows("SELECT * FROM line ORDER BY mark, id")}
}

// subset returns the rows that go with some accounts.
func (t tables) subset(held set) tables {
	part, visits := tables{tally: t.tally}, set{}
	for _, r := range t.accounts {
		if held[r.int("id")] {
			part.accounts = append(part.accounts, r)
		}
	}
	for _, r := range t.visits {
		if held[r.int("account_id")] {
			part.visits, visits[r.int("id")] = append(part.visits, r), true
		}
	}
	for _, r := range t.lines {
		if visits[r.int("visit_id")] {
			part.lines = append(part.lines, r)
		}
	}
	return part
}

// brief spells the columns that no migration touches, a row to a line.
func (t tables) brief() string {
	text := []byte("marks")
	for mark, n := range t.tally {
		for range n {
			text = fmt.Append(text, " ", mark)
		}
	}
	for _, r := range t.accounts {
		text = fmt.Append(text, "\naccount ", r["id"], " in ", r["region"], " title ", r["title"], " history ", r["history"])
	}
	for _, r := range t.visits {
		text = fmt.Append(text, "\nvisit ", r["mark"], " id ", r["id"], " of ", r["account_id"], " notes ", r["notes"])
	}
	for _, r := range t.lines {
		text = fmt.Append(text, "\nline ", r["mark"], " id ", r["id"], " of ", r["visit_id"])
	}
	return string(text)
}

// full is brief, with every column of the visits.
func (t tables) full() string {
	text := []byte(t.brief())
	for _, r := range t.visits {
		text = append(text, '\n')
		for _, column := range slices.Sorted(maps.Keys(r)) {
			text = fmt.Appendf(text, "%s=%.40s ", column, exact(r[column]))
		}
	}
	return string(text)
}

// exact spells a value with its type, so that only the same bits spell the same.
func exact(v any) string { return fmt.Sprintf("%T:%v", v, v) }

// difference lists the lines that only one of two texts has.
func difference(got, want string) string {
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
