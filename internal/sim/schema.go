package sim

import (
	"fmt"
	"math"
	"strings"
)

var nodeNames = []string{"ann", "bob", "cy"}

const (
	regions  = 4
	accounts = 6
	// A counter holds this many marks, as digits in base 4.
	digits   = 30
	counters = 8
	maxMark  = digits*counters - 1
	// secret is in a column that never leaves the hub.
	secret = "top-secret"
	// Applications that choose keys by themselves use those from here on, and collide.
	chosenKeys = 2_000_000_000
)

// layout is the hub's schema and rules, as far as they change.
type layout struct {
	// words is the present name of that column of visit, and extras are added ones.
	words  string
	extras []string
	rules  int
	// desks has each node's parameter: an account that it holds wherever that is.
	desks map[string]int
}

func (l layout) visitTable(name string) string {
	var extras strings.Builder
	for _, column := range l.extras {
		fmt.Fprintf(&extras, ", %s TEXT DEFAULT 'none'", column)
	}
	return fmt.Sprintf(`CREATE TABLE %s (id INTEGER PRIMARY KEY, account_id INTEGER NOT NULL REFERENCES account (id),
  mark INTEGER NOT NULL, notes TEXT NOT NULL, %s TEXT, fraction DOUBLE PRECISION, whole BIGINT, bytes BLOB%s);`, name, l.words, &extras)
}

func hubSchema() string {
	var sql strings.Builder
	sql.WriteString(`
CREATE TABLE opening (id INTEGER PRIMARY KEY, n BIGINT NOT NULL);
CREATE TABLE closing (id INTEGER PRIMARY KEY, n BIGINT NOT NULL);
CREATE TABLE assignment (login TEXT NOT NULL, region INTEGER NOT NULL, PRIMARY KEY (login, region));
CREATE TABLE account (id INTEGER PRIMARY KEY, region INTEGER NOT NULL, title TEXT NOT NULL, history TEXT NOT NULL, secret TEXT);
` + layout{words: "words"}.visitTable("visit") + `
CREATE TABLE line (id INTEGER PRIMARY KEY, visit_id INTEGER NOT NULL REFERENCES visit (id) ON DELETE CASCADE, mark INTEGER NOT NULL);
INSERT INTO assignment VALUES ('ann', 1), ('ann', 2), ('bob', 2), ('bob', 3), ('cy', 1);
`)
	for id := range counters {
		fmt.Fprintf(&sql, "INSERT INTO opening VALUES (%d, 0); INSERT INTO closing VALUES (%[1]d, 0);\n", id)
	}
	for id := 1; id <= accounts; id++ {
		fmt.Fprintf(&sql, "INSERT INTO account VALUES (%d, %d, '', '', '%s');\n", id, (id-1)%regions+1, secret)
	}
	return sql.String()
}

func (w *world) dialect(sql string) string {
	if w.Postgres == "" {
		return sql
	}
	return strings.ReplaceAll(sql, "BLOB", "bytea")
}

// accountRules are the ways in which accounts are sent. layout.gives says the same in Go.
var accountRules = []string{
	"[{list: regions, by: region}, {param: desk, by: id}]",
	"{list: regions, by: region}",
	"[{list: regions, by: region, where: id > 2}, {param: desk, by: id}]",
}

func (l layout) gives(node string, account int, assigned bool) bool {
	return assigned && (l.rules != 2 || account > 2) || l.rules != 1 && l.desks[node] == account
}

func (l layout) yaml(database string) string {
	return fmt.Sprintf(`database: %s
retain: 30d
lists:
  regions: SELECT login, region FROM assignment
tables:
  opening: {send: all, accept: [update], merge: {n: add}}
  closing: {send: all, accept: [update], merge: {n: add}}
  account:
    send: %s
    accept: [update]
    omit: [secret]
    readonly: [history]
  visit: {send: {follow: account}}
  line: {send: {follow: visit}}
requests:
  hand_over:
    args: [account, region, token]
    holds: {account: account}
    sql: UPDATE account SET region = :region, history = history || :token WHERE id = :account
`, database, accountRules[l.rules])
}

// token is what a transaction appends to a text, so that a value tells whose
// writes it was made on top of.
func token(mark int) string { return fmt.Sprintf("(%d)", mark) }

// payload returns a visit's awkward values: words, fraction, whole and bytes.
func payload(mark int) []any {
	words := []any{nil, "", "007", "it's \"so\"\r\n", "ж😀\u202e", " 1.50 ", strings.Repeat("long ", 900)}
	fractions := []any{nil, 0.1 + float64(mark), 1.0, math.MaxFloat64, math.SmallestNonzeroFloat64, math.Inf(-1)}
	wholes := []any{nil, int64(0), int64(math.MaxInt64), int64(math.MinInt64), int64(1<<53 + 1)}
	bytes := []any{nil, []byte{}, []byte{0, 255, 0, byte(mark)}, []byte("text")}
	return []any{words[mark%len(words)], fractions[mark%len(fractions)], wholes[mark%len(wholes)], bytes[mark%len(bytes)]}
}
