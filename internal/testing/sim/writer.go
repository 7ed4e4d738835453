package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// writer is an application in the middle of a transaction. It runs statements, and records what each did.
type writer struct {
	world *world
	model *model
	app   *application
	tx    *transaction
	// site is nil at the hub.
	site        *site
	view        view
	foreignKeys bool
	// attempt keeps the model in step with the hub's own application.
	attempt *attempt
}

// heldRow is a row in a writer's tables.
type heldRow struct {
	table *table
	id    identity
	row
}

func (h heldRow) key() string { return h.table.keyOf(h.row) }

func (h heldRow) change(op operation, after row) change {
	return change{op: op, table: h.table, row: h.id, key: h.key(), before: h.row, after: after}
}

// officeWriter begins a transaction of the hub's application.
func (w *world) officeWriter() *writer {
	tx := w.model.begin("")
	tx.saw = everyMark
	a := &attempt{verdict: verdict{state: w.model.state.clone()}, model: &w.model}
	a.begin(tx)
	return &writer{
		world: w, model: &w.model, app: w.office, tx: tx,
		view: viewOf(w.model.state, ""), foreignKeys: true, attempt: a,
	}
}

// siteWriter begins a transaction at a node, and records what it sees.
func (w *world) siteWriter(s *site, foreignKeys bool) *writer {
	now := w.readSiteState(s)
	tx := w.model.begin(s.name)
	tx.earlier = s.marks
	tx.era = now.base.era
	tx.held = map[identity]bool{}
	for _, v := range []view{viewOf(now.base.state, s.name), now.view} {
		for _, id := range v {
			tx.held[id] = true
		}
	}
	tx.own = now.pending.with(tx.mark)
	tx.saw = now.base.applied.union(tx.own)
	s.marks = s.marks.with(tx.mark)
	s.app.exec(fmt.Sprint("PRAGMA foreign_keys = ", foreignKeys))
	return &writer{world: w, model: &w.model, app: s.app, tx: tx, site: s, view: now.view, foreignKeys: foreignKeys}
}

// commit runs the body of the transaction, between the statements that count its mark.
func (wr *writer) commit(labelled bool, body func(*writer)) {
	if earlier := slices.Collect(wr.tx.earlier.all()); len(earlier) > 0 && !wr.tx.unlogged {
		labelled = labelled || wr.model.txs[earlier[len(earlier)-1]].namesUnheldRow()
	}
	count := func(table string) {
		if mark := wr.tx.mark; wr.tx.counted() {
			wr.app.exec("UPDATE "+table+" SET n = n + $1 WHERE id = $2", int64(1)<<(2*(mark%digits)), mark/digits)
		}
	}
	if wr.site == nil {
		wr.world.trace("the office writes %s", wr.tx)
	} else {
		wr.world.trace("%s writes %s: foreign keys %v, labelled %v, bare %v",
			wr.site.file, wr.tx, wr.foreignKeys, labelled, wr.tx.bare)
	}
	wr.app.exec("BEGIN")
	if wr.site != nil && !wr.tx.unlogged {
		defer wr.site.dateCommit(wr.site.lastLogged(), wr.tx)
	}
	if labelled {
		wr.app.exec("INSERT INTO satchel_begin (label) VALUES ($1)", token(wr.tx.mark))
	}
	count("opening")
	body(wr)
	count("closing")
	wr.app.exec("COMMIT")
	if wr.attempt != nil {
		wr.attempt.commit()
		wr.model.state = wr.attempt.verdict.state
	}
}

// held returns the rows of a table whose identity is known, oldest first.
func (wr *writer) held(t *table) (rows []heldRow) {
	for _, r := range wr.app.read(t) {
		if h := (heldRow{t, wr.view[rowKey{t, t.keyOf(r)}], r}); h.id != 0 && !wr.hasTwoParents(h) {
			rows = append(rows, h)
		}
	}
	slices.SortFunc(rows, func(a, b heldRow) int { return cmp.Compare(a.id, b.id) })
	return rows
}

// hasTwoParents reports whether a row refers to a row of the hub's that the node lacks, and whose key the node has
// given to a row of its own. Nobody can say which of the two a change to it means.
func (wr *writer) hasTwoParents(h heldRow) bool {
	r := wr.model.state.byIdentity(h.table, h.id)
	if wr.site == nil || r == nil || r.value("parent") == nil || r.value("parent") != h.row["parent"] {
		return false
	}
	atNode := wr.parentOf(h.table, h.row)
	atHub := wr.model.state.parentOf(r)
	return atNode != 0 && atHub != nil && !slices.Contains(atHub.ids, atNode)
}

// children returns the rows that refer to one, whether their identity is known or not.
func (wr *writer) children(parent heldRow) (rows []heldRow) {
	for _, t := range parent.table.children {
		if wr.site != nil && !t.listed() {
			continue
		}
		for _, r := range wr.app.read(t) {
			if r["parent"] == parent.row["id"] {
				rows = append(rows, heldRow{t, wr.view[rowKey{t, t.keyOf(r)}], r})
			}
		}
	}
	return rows
}

// implied returns what a node's foreign keys will do if a row is deleted, or with a key, moved to that.
func (wr *writer) implied(parent heldRow, newKey any) (changes []change) {
	if wr.site == nil || !wr.foreignKeys {
		return nil
	}
	for _, child := range wr.children(parent) {
		switch t := child.table; {
		case newKey != nil && t.followsKey:
			c := child.change(update, row{"parent": newKey})
			c.parent = parent.id
			changes = append(changes, c)
		case newKey == nil && t.onDelete == setNull:
			changes = append(changes, child.change(update, row{"parent": nil}))
		case newKey == nil && t.onDelete == cascade:
			c := child.change(remove, nil)
			c.implied = wr.implied(child, nil)
			changes = append(changes, c)
		}
	}
	return changes
}

// statement is SQL with its arguments.
type statement struct {
	sql  string
	args []any
}

// bind returns the parameter for a value.
func (s *statement) bind(value any) string {
	s.args = append(s.args, value)
	return fmt.Sprint("$", len(s.args))
}

var parameterPattern = regexp.MustCompile(`\$\d+`)

func (s statement) String() string {
	args := s.args
	return parameterPattern.ReplaceAllStringFunc(s.sql, func(string) string {
		text := literal(args[0])
		args = args[1:]
		return text
	})
}

func (s *statement) whereKey(h heldRow) {
	var tests []string
	for _, column := range h.table.keyColumns() {
		tests = append(tests, column+" = "+s.bind(h.row[column]))
	}
	s.sql += " WHERE " + strings.Join(tests, " AND ")
}

func (wr *writer) insertSQL(verb string, t *table, values row) (s statement) {
	names := wr.app.columnNames(t)
	var columns, parameters []string
	for _, column := range values.columns() {
		columns = append(columns, names[column])
		parameters = append(parameters, s.bind(values[column]))
	}
	s.sql = fmt.Sprintf("%s INTO %s (%s) VALUES (%s)",
		verb, t, strings.Join(columns, ", "), strings.Join(parameters, ", "))
	return s
}

func deleteSQL(h heldRow) statement {
	s := statement{sql: "DELETE FROM " + h.table.name}
	s.whereKey(h)
	return s
}

// run runs statements, all or none, and reports whether the database's constraints allowed them.
func (wr *writer) run(statements ...statement) bool {
	wr.app.exec("SAVEPOINT statements")
	defer wr.app.exec("RELEASE statements")
	for _, s := range statements {
		err := wr.app.try(s.sql, s.args...)
		if err != nil && strings.Contains(err.Error(), "constraint") {
			wr.app.exec("ROLLBACK TO statements")
			return false
		}
		if err != nil {
			fail("a guest: the application cannot run %s: %w", s, err)
		}
	}
	for _, s := range statements {
		wr.world.trace("      %s", s)
	}
	return true
}

// runAndRecord runs the statements of a change and records it, unless it reaches a row whose identity is not known.
func (wr *writer) runAndRecord(c change, statements ...statement) bool {
	unknown := slices.ContainsFunc(flatten(c.implied), func(implied change) bool {
		return implied.row == 0 || wr.hasTwoParents(heldRow{implied.table, implied.row, implied.before})
	})
	if unknown {
		return false
	}
	if allowed := wr.run(statements...); !allowed {
		return false
	}
	wr.record(c)
	return true
}

func (wr *writer) record(c change) {
	c.before = c.before.without(ownColumn)
	c.after = c.after.without(ownColumn)
	wr.tx.changes = append(wr.tx.changes, c)
	if wr.attempt != nil {
		wr.attempt.apply(c)
		wr.view = viewOf(wr.attempt.verdict.state, "")
		return
	}
	wr.view.follow(c)
	wr.tx.held[c.row] = c.row != 0
	for _, made := range flatten([]change{c}) {
		if made.op == remove {
			delete(wr.site.own, made.row)
		}
	}
}

func (wr *writer) parentOf(t *table, values row) identity {
	return wr.view[rowKey{t.parent, fmt.Sprint(values["parent"])}]
}

// insert adds a row. If that has no key, the database chooses one.
func (wr *writer) insert(t *table, values row) (inserted heldRow, ok bool) {
	c := change{op: insert, table: t, row: wr.model.newIdentity(), parent: wr.parentOf(t, values)}
	c.chosen = t.numbered() && values["id"] == nil
	if !wr.run(wr.insertSQL("INSERT", t, values)) {
		return inserted, false
	}
	if c.chosen {
		lastKey := "SELECT last_insert_rowid() AS id"
		if wr.site == nil && wr.world.config.Postgres != "" {
			lastKey = fmt.Sprintf("SELECT currval('%s_id_seq') AS id", t)
		}
		values = values.with(wr.app.rows(lastKey)[0])
		wr.world.trace("      -- which gets the key %v", values["id"])
	}
	for column := range wr.app.columnNames(t) {
		if _, isSet := values[column]; !isSet && strings.HasPrefix(column, "extra") {
			values = values.with(row{column: extraKind.initial})
		}
	}
	c.key = t.keyOf(values)
	c.after = values
	wr.record(c)
	if own, isSet := values[ownColumn].(string); isSet {
		wr.site.own[c.row] = own
	}
	return heldRow{t, wr.view[rowKey{t, c.key}], values}, true
}

// update sets columns of a row. Those of unchanged are set too, to what they hold.
func (wr *writer) update(h heldRow, values, unchanged row) {
	var s statement
	var assignments []string
	written := values.with(unchanged)
	names := wr.app.columnNames(h.table)
	for _, column := range written.columns() {
		assignments = append(assignments, cmp.Or(names[column], column)+" = "+s.bind(written[column]))
	}
	s.sql = fmt.Sprintf("UPDATE %s SET %s", h.table, strings.Join(assignments, ", "))
	s.whereKey(h)
	c := h.change(update, values.unlike(h.row))
	c.parent = wr.parentOf(h.table, values)
	if key, moves := c.after["id"]; moves {
		c.implied = wr.implied(h, key)
	}
	if len(c.after) > 0 {
		wr.runAndRecord(c, s)
	}
}

func (wr *writer) delete(h heldRow) {
	c := h.change(remove, nil)
	c.implied = wr.implied(h, nil)
	if h.id != 0 {
		wr.runAndRecord(c, deleteSQL(h))
	}
}

// deleteTree deletes the rows that refer to one, however far, and then that row. It returns them, parents first.
func (wr *writer) deleteTree(h heldRow) []heldRow {
	deleted := []heldRow{h}
	for _, child := range wr.children(h) {
		if !wr.hasTwoParents(child) {
			deleted = append(deleted, wr.deleteTree(child)...)
		}
	}
	wr.delete(h)
	return deleted
}

// save deletes a node's row, and inserts it again with some other values.
func (wr *writer) save(h heldRow, values row) {
	c := h.change(save, values.unlike(h.row))
	c.implied = wr.implied(h, nil)
	wr.runAndRecord(c, deleteSQL(h), wr.insertSQL("INSERT", h.table, h.with(values)))
}

// request queues a request for a row, which the node need not hold.
func (wr *writer) request(name string, h heldRow, values row) {
	args := values.with(row{"key": h.row[h.table.keyColumns()[0]], "token": token(wr.tx.mark)})
	s := statement{sql: "INSERT INTO satchel_requests (name, args) VALUES ($1, $2)"}
	s.args = []any{name, string(get(json.Marshal(args)))}
	wr.runAndRecord(h.change(request, values), s)
}
