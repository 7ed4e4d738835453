package sim

import (
	"context"
	"database/sql"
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
		fail("a guest: the application cannot run %s: %w", statement, err)
	}
}

// rows runs a query, and returns its rows by the base names of their columns.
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
			r[baseName(column)] = asModelled(baseName(column), values[i])
		}
		found = append(found, r)
	}
	must(rows.Err())
	return found
}

// baseName returns the name that a column had before any migration renamed it.
func baseName(column string) string {
	base, _, _ := strings.Cut(column, "_")
	return base
}

// columnNames returns what the database calls each column of a table, by its base name.
func (a *application) columnNames(t *table) map[string]string {
	empty := get(a.conn.QueryContext(context.Background(), "SELECT * FROM "+t.name+" LIMIT 0"))
	defer empty.Close()
	names := map[string]string{}
	for _, name := range get(empty.Columns()) {
		names[baseName(name)] = name
	}
	return names
}

func (a *application) texts(query string, args ...any) (texts []string) {
	for _, r := range a.rows(query, args...) {
		texts = append(texts, r.text("text"))
	}
	return texts
}

// tally returns the site's tally, and whether each transaction in it has both ends.
func (a *application) tally() (t tally, whole bool) {
	rows := a.rows("SELECT id, o.n AS opened, c.n AS closed FROM opening o JOIN closing c USING (id)")
	whole = len(rows) == counters
	for _, r := range rows {
		t.add(r.int("id"), r["opened"].(int64))
		whole = whole && r["opened"] == r["closed"]
	}
	return t, whole
}

// wholeTally returns the tally of a site, and fails the run if that holds a piece of a transaction.
func (a *application) wholeTally(site string) tally {
	counted, whole := a.tally()
	if !whole {
		fail("no pieces: %s holds one end of a transaction without the other", site)
	}
	return counted
}

func (a *application) read(t *table) []row {
	return a.rows("SELECT * FROM " + t.name + " ORDER BY " + strings.Join(t.keyColumns(), ", "))
}
