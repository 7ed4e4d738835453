package sim

import (
	"fmt"
	"slices"
	"strings"
)

// writer is an application about to write a transaction.
type writer struct {
	*world
	app *application
	tx  *transaction
	// sees is what its tables held when it began.
	sees tables
}

// transact commits one transaction, and enters it in the model. node is empty for the hub.
func (w *world) transact(app *application, node, prelude string, body func(*writer)) *transaction {
	tx := w.begin(node)
	if tx == nil {
		return nil
	}
	wr := &writer{w, app, tx, app.tables(node)}
	count := func(table string) {
		app.exec(fmt.Sprintf("UPDATE %s SET n = n + $1 WHERE id = $2", table), int64(1)<<(2*(tx.mark%digits)), tx.mark/digits)
	}
	app.exec("BEGIN;" + prelude)
	count("opening")
	body(wr)
	count("closing")
	app.exec("COMMIT")
	w.trace("%s writes %s", strings.TrimSpace(node+" application"), tx)
	return tx
}

func (w *world) nodeWrites() {
	s := pick(w, w.sites...)
	if w.chance(15) {
		s.app.close()
		s.app = connect("sqlite3", w.path(s.file))
	}
	foreignKeys, marked := w.chance(50), w.chance(70)
	s.app.exec(fmt.Sprint("PRAGMA foreign_keys = ", foreignKeys))
	for range 1 + w.rand.IntN(3) {
		prelude := ""
		if marked {
			prelude = "INSERT INTO satchel_begin (label) VALUES ('work')"
		}
		tx := w.transact(s.app, s.name, prelude, func(wr *writer) {
			if !foreignKeys && w.chance(8) {
				wr.trespass()
				return
			}
			pick(w, (*writer).nothing, (*writer).retitle, (*writer).addVisit, (*writer).addVisit, (*writer).collide,
				(*writer).addLine, (*writer).addLine, (*writer).note, (*writer).note, (*writer).remove, (*writer).handOver)(wr)
		})
		if tx != nil {
			s.marks[tx.mark] = true
			w.trace("    in %s, foreign keys %v, marked %v", s.file, foreignKeys, marked)
		}
	}
}

func (w *world) hubWrites() {
	w.transact(w.office, "", "", pick(w, (*writer).retitle, (*writer).addVisit, (*writer).addLine, (*writer).note,
		(*writer).remove, (*writer).move, (*writer).assign))
	w.checkHub()
}

func (wr *writer) nothing() {}

func (wr *writer) someAccount() int { return pick(wr.world, wr.sees.accounts...).int("id") }

// someVisit returns one that was written in the ordinary way, or nil.
func (wr *writer) someVisit() row {
	return pick(wr.world, slices.DeleteFunc(slices.Clone(wr.sees.visits), func(r row) bool {
		origin := wr.txs[r.int("mark")]
		return origin.unlogged || origin.trespass
	})...)
}

func (wr *writer) nextID(table string) int {
	found := wr.app.rows("SELECT id FROM satchel_next_id WHERE name = $1", table)
	if len(found) != 1 || found[0]["id"] == nil {
		fail("the site has no key for %s", table)
	}
	id := found[0].int("id")
	// While its triggers are gone, the hub's next key stays where it is.
	for wr.tx.node == "" && len(wr.hubTriggers(table)) == 0 && len(wr.app.rows("SELECT id FROM "+table+" WHERE id = $1", id)) > 0 {
		id++
	}
	return id
}

func (wr *writer) retitle() {
	if account := wr.someAccount(); account != 0 {
		wr.app.exec("UPDATE account SET title = title || $1 WHERE id = $2", token(wr.tx.mark), account)
		wr.tx.retitles = account
	}
}

func (wr *writer) addVisit() {
	if account := wr.someAccount(); account != 0 {
		id := wr.nextID("visit")
		if wr.insertVisit(id, account); wr.chance(50) {
			wr.insertLine(id, wr.tx.mark)
		}
	}
}

// collide inserts a visit under a key that other nodes may choose too.
func (wr *writer) collide() {
	id, account := chosenKeys+wr.rand.IntN(2), wr.someAccount()
	if account != 0 && !slices.ContainsFunc(wr.sees.visits, func(r row) bool { return r.int("id") == id }) {
		wr.tx.collides = true
		wr.insertVisit(id, account)
		wr.insertLine(id, wr.tx.mark)
	}
}

// trespass inserts a visit to an account that the node has never held.
func (wr *writer) trespass() {
	var foreign []int
	for account := 1; account <= accounts; account++ {
		if !wr.ever[wr.tx.node][account] {
			foreign = append(foreign, account)
		}
	}
	if account := pick(wr.world, foreign...); account != 0 {
		wr.tx.trespass = true
		wr.insertVisit(wr.nextID("visit"), account)
	}
}

func (wr *writer) insertVisit(id, account int) {
	mark := wr.tx.mark
	columns, values := "", append([]any{id, account, mark, token(mark)}, payload(mark)...)
	empty := get(wr.app.conn.QueryContext(wr.ctx, "SELECT * FROM visit LIMIT 0"))
	names := get(empty.Columns())
	empty.Close()
	for _, name := range names {
		if strings.HasPrefix(name, "words") {
			columns = "id, account_id, mark, notes, " + name + ", fraction, whole, bytes" + columns
		} else if strings.HasPrefix(name, "extra") && mark%2 == 0 {
			columns, values = columns+", "+name, append(values, token(mark))
		}
	}
	places := make([]string, len(values))
	for i := range places {
		places[i] = fmt.Sprint("$", i+1)
	}
	wr.app.exec(fmt.Sprintf("INSERT INTO visit (%s) VALUES (%s)", columns, strings.Join(places, ", ")), values...)
	wr.tx.visits, wr.tx.key = account, id
}

func (wr *writer) addLine() {
	if visit := wr.someVisit(); visit != nil {
		wr.insertLine(visit.int("id"), visit.int("mark"))
	}
}

func (wr *writer) insertLine(id, visit int) {
	wr.app.exec("INSERT INTO line (id, visit_id, mark) VALUES ($1, $2, $3)", wr.nextID("line"), id, wr.tx.mark)
	wr.tx.lineOn = visit
}

func (wr *writer) note() {
	if visit := wr.someVisit(); visit != nil {
		wr.app.exec("UPDATE visit SET notes = notes || $1 WHERE id = $2", token(wr.tx.mark), visit["id"])
		wr.tx.notes = visit.int("mark")
	}
}

// remove deletes a visit, and records what of it the writer has seen. One with a
// chosen key stays, since nothing could tell it from the next row with that key.
func (wr *writer) remove() {
	visit := wr.someVisit()
	if visit == nil || visit.int("id") >= chosenKeys {
		return
	}
	wr.tx.deletes, wr.tx.saw = visit.int("mark"), visit.text("notes")
	for _, line := range wr.sees.lines {
		if line["visit_id"] == visit["id"] {
			wr.tx.saw += token(line.int("mark"))
		}
	}
	if wr.tx.node == "" || wr.chance(50) {
		wr.app.exec("DELETE FROM line WHERE visit_id = $1", visit["id"])
	}
	wr.app.exec("DELETE FROM visit WHERE id = $1", visit["id"])
}

func (wr *writer) handOver() {
	if account := wr.someAccount(); account != 0 {
		args := fmt.Sprintf(`{"account": %d, "region": %d, "token": %q}`, account, 1+wr.rand.IntN(regions), token(wr.tx.mark))
		wr.app.exec("INSERT INTO satchel_requests (name, args) VALUES ('hand_over', $1)", args)
		wr.tx.handsOver = account
	}
}

func (wr *writer) move() {
	account, region := wr.someAccount(), 1+wr.rand.IntN(regions)
	wr.app.exec("UPDATE account SET region = $1 WHERE id = $2", region, account)
	wr.trace("account %d moves to region %d", account, region)
}

func (wr *writer) assign() {
	node, region := pick(wr.world, nodeNames...), 1+wr.rand.IntN(regions)
	if len(wr.app.rows("DELETE FROM assignment WHERE login = $1 AND region = $2 RETURNING region", node, region)) == 0 {
		wr.app.exec("INSERT INTO assignment VALUES ($1, $2)", node, region)
	}
	wr.trace("%s gains or loses region %d", node, region)
}
