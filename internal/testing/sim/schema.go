package sim

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

var nodeNames = []string{"ann", "bob", "cy"}

const (
	regions  = 4
	accounts = 6
	// secret starts every value of the omitted column, so that a search of a node's file finds a leak.
	secret = "top-secret"
	// reviewer is the node that gets the rows which triggers make.
	reviewer = "bob"
)

// keyKind is how a table's rows are keyed.
type keyKind int

const (
	plainKey  keyKind = iota // INTEGER PRIMARY KEY, whose newest value is given again once its row is deleted
	serialKey                // AUTOINCREMENT, or an identity
	textKey                  // one of a few codes, which applications reuse and change
	linkKey                  // the parent's key and a label
	parentKey                // the parent's key alone; a trigger on the parent inserts the row
)

// onDelete is what becomes of a table's rows when their parent is deleted.
type onDelete int

const (
	restrict onDelete = iota
	cascade
	setNull
	sweep // a trigger at the hub deletes them
)

// sendRule is who gets a table's rows.
type sendRule int

const (
	unlisted sendRule = iota
	toAll
	withParent
	toOwner
	byRegion // see accountRules
)

// table is one of the application's tables, with its rules.
type table struct {
	index    int
	name     string
	key      keyKind
	columns  []string
	parent   *table
	children []*table
	onDelete onDelete
	// followsKey is ON UPDATE CASCADE.
	followsKey bool
	// tidied tables have a trigger that puts code in upper case.
	tidied bool
	// counted tables have a trigger that adds each new row to the parent's total.
	counted bool

	send sendRule
	// accept is all, none or update.
	accept string
	merge  map[string]string
	// together lists the columns of the table's one group, or is everyColumn.
	together []string
	renumber bool
	// archived tables have an `instead` rule that sets closed in place of a node's delete.
	archived bool
	// expendable tables are unlisted, and named by their parent's `cascade` rule.
	expendable bool
}

var everyColumn = []string{"all"}

// columnKind is what a column of some name is, in every table that has it.
type columnKind struct {
	sql string
	// initial is its default.
	initial  any
	readonly bool
}

var columnKinds = map[string]columnKind{
	"label":    {sql: "TEXT NOT NULL"},
	"owner":    {sql: "TEXT NOT NULL"},
	"region":   {sql: "INTEGER NOT NULL"},
	"note":     {sql: "TEXT NOT NULL DEFAULT ''", initial: ""},
	"stock":    {sql: "INTEGER NOT NULL DEFAULT 4 CHECK (stock >= 0)", initial: int64(4)},
	"seat":     {sql: "TEXT"},
	"state":    {sql: "TEXT NOT NULL DEFAULT 'open'", initial: "open"},
	"amount":   {sql: "INTEGER NOT NULL DEFAULT 100", initial: int64(100)},
	"currency": {sql: "TEXT NOT NULL DEFAULT 'EUR'", initial: "EUR"},
	"code":     {sql: "TEXT"},
	"fee":      {sql: "NUMERIC(10, 2)"},
	"secret":   {sql: "TEXT"},
	"history":  {sql: "TEXT NOT NULL DEFAULT ''", initial: "", readonly: true},
	"total":    {sql: "INTEGER NOT NULL DEFAULT 0", initial: int64(0), readonly: true},
	"closed":   {sql: "INTEGER NOT NULL DEFAULT 0", initial: int64(0)},
	"words":    {sql: "TEXT"},
	"fraction": {sql: "DOUBLE PRECISION"},
	"whole":    {sql: "BIGINT"},
	"bytes":    {sql: "BLOB"},
}

// extraKind is the kind of the columns which migrations add.
var extraKind = columnKind{sql: "TEXT DEFAULT 'none'", initial: "none"}

func isExtra(column string) bool { return strings.HasPrefix(column, "extra") }

// awkwardValues returns values that are easily spoilt on the way, by column.
func awkwardValues(mark int) row {
	words := []any{nil, "", "007", "it's \"so\"\r\n", "ж😀\u202e", " 1.50 ", strings.Repeat("long ", 900)}
	if mark%3 == 0 {
		words = []any{largeText}
	}
	fractions := []any{nil, 0.1 + float64(mark), 1.0, math.MaxFloat64, math.SmallestNonzeroFloat64, math.Inf(-1)}
	wholes := []any{nil, int64(0), int64(math.MaxInt64), int64(math.MinInt64), int64(1<<53 + 1)}
	bytes := []any{nil, []byte{}, []byte{0, 255, 0, byte(mark)}, []byte("text")}
	return row{
		"words":    words[mark%len(words)],
		"fraction": fractions[mark%len(fractions)],
		"whole":    wholes[mark%len(wholes)],
		"bytes":    bytes[mark%len(bytes)],
	}
}

func (t *table) String() string         { return t.name }
func (t *table) has(column string) bool { return slices.Contains(t.columns, column) }
func (t *table) listed() bool           { return t.send != unlisted }
func (t *table) numbered() bool         { return t.key == plainKey || t.key == serialKey }

// rising reports whether the table's blocks of keys rise, so that no two sites' databases choose the same key.
func (t *table) rising() bool { return t.numbered() && !t.renumber && t.index%2 == 0 }

// accepts reports whether nodes may make a kind of change to the table.
func (t *table) accepts(op operation) bool {
	return t.accept == "all" || t.accept == "update" && op == update
}

// open reports whether nodes get the table, and may do anything to it.
func (t *table) open() bool { return t.listed() && t.accept == "all" }

func (t *table) keyColumns() []string {
	switch t.key {
	case linkKey:
		return []string{"parent", "label"}
	case parentKey:
		return []string{"parent"}
	default:
		return []string{"id"}
	}
}

// keyOf returns the key of a row as text.
func (t *table) keyOf(r row) string {
	if t.key == linkKey {
		return fmt.Sprint(r["parent"], "/", r["label"])
	}
	return fmt.Sprint(r[t.keyColumns()[0]])
}

// schema has the application's tables, each after its parent.
type schema []*table

// account is the table that lists and parameters route.
func (s schema) account() *table { return s[0] }

// migrating is the table that migrations change. It has the awkward values.
func (s schema) migrating() *table { return s[1] }

func (s schema) where(test func(*table) bool) schema {
	return slices.DeleteFunc(slices.Clone(s), func(t *table) bool { return !test(t) })
}

func (s *schema) add(t *table) {
	t.index = len(*s)
	if t.name == "" {
		t.name = fmt.Sprint("t", t.index)
	}
	if t.parent != nil {
		t.parent.children = append(t.parent.children, t)
	}
	*s = append(*s, t)
}

// generateSchema draws the tables of a run.
func generateSchema(d dice) schema {
	var s schema
	s.add(&table{
		name: "account", send: byRegion, accept: "update",
		columns: []string{"id", "region", "note", "history", "secret"},
	})
	s.add(generateTable(d, pick(d, s.account(), s.account(), nil), true))
	s.migrating().columns = append(s.migrating().columns, "words", "fraction", "whole", "bytes")
	for range 2 + d.IntN(3) {
		parent := pick(d, s[1:].where(func(t *table) bool { return t.has("id") })...)
		if d.chance(20) {
			parent = nil
		}
		s.add(generateTable(d, parent, parent == nil))
	}
	if d.chance(30) {
		s.add(reviewTable(d, pick(d, s[1:].where(func(t *table) bool { return t.has("id") && t.listed() })...)))
	}
	return s
}

// generateTable draws a table. An open one has a key of its own, and nodes may do anything to it.
func generateTable(d dice, parent *table, open bool) *table {
	t := &table{parent: parent, accept: "all", merge: map[string]string{}}
	t.key = pick(d, plainKey, plainKey, serialKey, textKey)
	t.send = pick(d, toAll, toAll, toAll, toOwner)
	if parent != nil {
		t.drawReference(d, open)
	}
	t.drawColumns(d)
	if t.listed() {
		t.drawRules(d)
	}
	return t
}

// drawReference draws the table's foreign key, and what follows from having a parent.
func (t *table) drawReference(d dice, open bool) {
	if t.parent.listed() && (t.parent.send != toAll || d.chance(50)) && (open || d.chance(80)) {
		t.send = withParent
	}
	if !open {
		t.drawRestriction(d)
	}
	t.onDelete = pick(d, restrict, cascade, cascade, cascade, sweep, setNull)
	if t.onDelete == setNull && (t.send == withParent || t.key == linkKey) || t.expendable {
		t.onDelete = cascade
	}
	t.followsKey = t.parent.key == textKey && d.chance(75)
	t.counted = t.listed() && d.chance(15)
	if t.counted && !t.parent.has("total") {
		t.parent.columns = append(t.parent.columns, "total")
	}
}

// drawRestriction may make a child table unlisted, read-only for nodes, or a link table.
func (t *table) drawRestriction(d dice) {
	switch {
	case d.chance(22):
		t.send = unlisted
		t.expendable = t.parent.listed() && d.chance(50)
	case !t.parent.listed() || d.chance(15):
		t.accept = "none"
	case d.chance(25):
		t.key = linkKey
	}
}

func (t *table) drawColumns(d dice) {
	t.columns = t.keyColumns()
	if t.parent != nil && !t.has("parent") {
		t.columns = append(t.columns, "parent")
	}
	if t.send == toOwner {
		t.columns = append(t.columns, "owner")
	}
	if t.key == linkKey {
		return
	}
	t.columns = append(t.columns, "note")
	for _, columns := range [][]string{
		{"stock"}, {"seat"}, {"state"}, {"amount", "currency"}, {"code"}, {"fee"}, {"secret"}, {"history"},
	} {
		if d.chance(50) {
			t.columns = append(t.columns, columns...)
		}
	}
	t.tidied = t.has("code") && d.chance(70)
}

func (t *table) drawRules(d dice) {
	t.renumber = t.numbered() && t.accept == "all" && d.chance(25)
	t.archived = t.numbered() && t.parent == nil && t.send == toAll && d.chance(20)
	if t.archived {
		t.columns = append(t.columns, "closed")
	}
	t.drawMergeRules(d)
}

// drawMergeRules draws the table's keys merge and together.
func (t *table) drawMergeRules(d dice) {
	if t.key != linkKey && d.chance(8) {
		t.together = everyColumn
		return
	}
	if t.has("stock") && d.chance(30) {
		t.merge["stock"] = "add"
	}
	if t.has("note") && d.chance(20) {
		t.merge["note"] = pick(d, "hub", "node")
	}
	switch {
	case t.has("amount") && d.chance(60):
		t.together = []string{"amount", "currency"}
	case t.has("amount") && d.chance(50):
		t.merge["amount"] = "max"
	}
}

// reviewTable draws a table in which a trigger makes a row for the reviewer, for each new row of the parent.
func reviewTable(d dice, parent *table) *table {
	return &table{
		key: parentKey, columns: []string{"parent", "owner", "note", "history"},
		parent: parent, onDelete: pick(d, cascade, sweep), followsKey: parent.key == textKey,
		send: toOwner, accept: "update",
	}
}
