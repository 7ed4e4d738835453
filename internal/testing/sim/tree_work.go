package sim

import (
	"fmt"
	"slices"
	"strings"
)

// treeTx is a transaction of a run with branches, as its application knows it.
type treeTx struct {
	mark int
	// site is the member in which it was committed.
	site *member
	// saw has the transactions that were in the site's tables.
	saw marks
	// edits are its writes, in the words of head office's audit.
	edits []string
	// wrote and needs name the rows that it changed, and those that it referred to.
	wrote, needs []string
	// reshaped names the rows that it inserted or deleted.
	reshaped []string
	vetoed   bool
	// overruled is set once an operator has preferred a side in it.
	overruled bool
	// mayBeLost is set if every database that had it may have been lost.
	mayBeLost bool
}

func (tx *treeTx) String() string { return token(tx.mark) + " of " + tx.site.file }

// treeWriter makes one transaction.
type treeWriter struct {
	*treeTx
	tree *tree
	app  *application
}

var treeTasks = []func(*treeWriter){
	(*treeWriter).sell, (*treeWriter).sell, (*treeWriter).addLine, (*treeWriter).addLine,
	(*treeWriter).revise, (*treeWriter).revise, (*treeWriter).revise, (*treeWriter).remove,
}

func (t *tree) nodeWrites() {
	m := pick(t.dice, pick(t.dice, t.nodes()...), pick(t.dice, t.tills()...))
	for range pick(t.dice, 1, 1, 2, 3) {
		t.write(m, (*treeWriter).someTasks)
	}
	if t.dice.chance(40) {
		t.plainSync(m)
	}
}

func (t *tree) officeWrites() { t.write(t.top, (*treeWriter).someTasks) }

// moveAccount gives an account another region: at head office, or by a node's request.
func (t *tree) moveAccount() {
	t.write(pick(t.dice, t.top, pick(t.dice, t.nodes()...)), (*treeWriter).move)
}

// write commits a transaction at a member.
func (t *tree) write(m *member, work func(*treeWriter)) {
	if len(t.txs) > maxMark {
		return
	}
	w := &treeWriter{treeTx: &treeTx{mark: len(t.txs), site: m, saw: m.app.entries()}, tree: t, app: m.app}
	w.vetoed = t.dice.chance(10) && m != t.top
	if w.vetoed {
		t.top.app.exec("INSERT INTO veto VALUES ($1)", w.mark)
	}
	var amount int
	account := pick(t.dice, w.app.rows("SELECT id FROM account ORDER BY id")...).int("id")
	if t.dice.chance(50) && account != 0 {
		amount = 1000 + w.mark
	}
	w.app.exec("BEGIN")
	if m != t.top {
		w.app.exec("INSERT INTO satchel_begin VALUES ($1)", token(w.mark))
	}
	w.app.exec("INSERT INTO entry VALUES ($1, 'begin', $2, $3)", w.mark, account, amount)
	if amount != 0 {
		w.app.exec("UPDATE account SET owed = owed + $1 WHERE id = $2", amount, account)
		w.needs = append(w.needs, fmt.Sprint("a", account))
	}
	work(w)
	w.app.exec("INSERT INTO entry VALUES ($1, 'end', 0, 0)", w.mark)
	w.app.exec("COMMIT")
	t.txs = append(t.txs, w.treeTx)
	m.marks = m.marks.with(w.mark)
	t.trace("%s writes %s, vetoed %v: a%d owes %d more; %s",
		m.file, token(w.mark), w.vetoed, account, amount, strings.Join(w.edits, "; "))
}

// entries returns the transactions that are in a database's tables.
func (a *application) entries() (found marks) {
	for _, r := range a.rows("SELECT mark FROM entry") {
		found = found.with(r.int("mark"))
	}
	return found
}

func (w *treeWriter) someTasks() {
	for range pick(w.tree.dice, 0, 1, 1, 1, 1, 2, 2) {
		pick(w.tree.dice, treeTasks...)(w)
	}
}

// someRow returns a row that the transaction has not written, or nil. The newest rows come up most.
func (w *treeWriter) someRow(table string) row {
	rows := w.app.rows("SELECT * FROM " + table + " ORDER BY length(name) DESC, name DESC")
	rows = slices.DeleteFunc(rows, func(r row) bool { return slices.Contains(w.wrote, r.text("name")) })
	return pick(w.tree.dice, rows[:min(len(rows), pick(w.tree.dice, 2, 100))]...)
}

func (w *treeWriter) note(name, format string, args ...any) {
	w.wrote = append(w.wrote, name)
	w.edits = append(w.edits, fmt.Sprintf(format, args...))
}

// insert makes a plain insert of a child, and returns it.
func (w *treeWriter) insert(table, parentTable string, parent row) row {
	name := fmt.Sprintf("%.1s%d.%d", table, w.mark, len(w.edits))
	sql := fmt.Sprintf("INSERT INTO %s (%s, name, history) VALUES ($1, $2, '') RETURNING *", table, parentTable)
	w.note(name, "insert %s in %s", name, parent["name"])
	w.needs = append(w.needs, parent.text("name"))
	w.reshaped = append(w.reshaped, name)
	made := w.app.rows(sql, parent["id"], name)[0]
	w.tree.trace("    %s has the key %d", name, made["id"])
	return made
}

func (w *treeWriter) sell() {
	account := w.someRow("account")
	if account == nil {
		return
	}
	sale := w.insert("sale", "account", account)
	for range w.tree.dice.IntN(3) {
		w.insert("line", "sale", sale)
	}
}

func (w *treeWriter) addLine() {
	if sale := w.someRow("sale"); sale != nil {
		w.insert("line", "sale", sale)
	}
}

func (w *treeWriter) revise() {
	name := pick(w.tree.dice, "account", "sale", "sale", "line")
	r := w.someRow(name)
	if r == nil {
		return
	}
	words := w.app.columnNames(&table{name: name})["words"]
	history := r.text("history") + token(w.mark)
	sql := fmt.Sprintf("UPDATE %s SET history = $1, %s = $2 WHERE id = $3", name, words)
	w.app.exec(sql, history, token(w.mark), r["id"])
	w.note(r.text("name"), "update %s from %s to %s", r["name"], r["history"], history)
}

// remove deletes a line, or a sale and by cascade its lines. It is a transaction's first task, or does nothing.
func (w *treeWriter) remove() {
	table := pick(w.tree.dice, "sale", "line")
	r := w.someRow(table)
	if r == nil || w.edits != nil {
		return
	}
	gone := []row{r}
	if table == "sale" {
		gone = append(gone, w.app.rows("SELECT * FROM line WHERE sale = $1 ORDER BY name", r["id"])...)
	} else {
		w.needs = append(w.needs, w.app.texts("SELECT name AS text FROM sale WHERE id = $1", r["sale"])...)
	}
	w.app.exec("DELETE FROM "+table+" WHERE id = $1", r["id"])
	for _, r := range gone {
		w.reshaped = append(w.reshaped, r.text("name"))
		w.note(r.text("name"), "delete %s at %s", r["name"], r["history"])
	}
}

func (w *treeWriter) move() {
	account := w.someRow("account")
	region := 1 + w.tree.dice.IntN(3)
	if account == nil {
		return
	}
	w.tree.trace("    %s is to go to region %d", account["name"], region)
	w.tree.moved = true
	if w.site == w.tree.top {
		w.app.exec("UPDATE account SET region = $1 WHERE id = $2", region, account["id"])
		return
	}
	args := fmt.Sprintf(`{"account": %d, "region": %d, "token": %q}`, account["id"], region, token(w.mark))
	w.app.exec("INSERT INTO satchel_requests (name, args) VALUES ('move', $1)", args)
	w.edits = append(w.edits, "request "+token(w.mark))
}
