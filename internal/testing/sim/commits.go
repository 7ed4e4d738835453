package sim

import (
	"fmt"

	"github.com/satchel/satchel/client"
)

// This file has what the applications' commits and triggers add to a run.

// The table echo follows opening, by a trigger that the hub has, and some sites too. A change
// that took effect twice, or not at all, makes the two differ.
const (
	echoTable = "CREATE TABLE echo (id INTEGER PRIMARY KEY, n BIGINT NOT NULL);\n" +
		"INSERT INTO echo SELECT * FROM opening;\n"
	echoRules = "  echo: {send: all, accept: [update], merge: {n: add}}\n"
)

var echoTrigger = trigger{
	name: "echo_opening", event: "AFTER UPDATE", on: &table{name: "opening"},
	statement: "UPDATE echo SET n = n + (new.n - old.n) WHERE id = new.id",
}

// shareTriggers gives a site some of the hub's triggers.
func (w *world) shareTriggers(s *site) {
	shared := []trigger{echoTrigger}
	for _, t := range w.triggers() {
		if t.on.tidied && t.on.listed() && t.statement == tidySQL(t.on) {
			shared = append(shared, t)
		}
	}
	// Dice of their own leave the run's other choices as they are.
	d := newDice(w.config.Seed, uint64(len(w.model.txs))<<8|uint64(s.name[0]))
	for _, t := range shared {
		if d.chance(60) {
			w.trace("%s has the trigger %s too", s.file, t.name)
			s.app.exec(fmt.Sprintf("CREATE TRIGGER IF NOT EXISTS %s %s ON %s BEGIN %s; END",
				t.name, t.event, t.on, t.statement))
		}
	}
}

// checkEcho fails the run unless the trigger has taken effect once for each transaction that a database shows.
func (a *application) checkEcho(site string) {
	const differing = "SELECT id, opening.n AS counted, echo.n AS echoed " +
		"FROM opening JOIN echo USING (id) WHERE opening.n <> echo.n"
	for _, r := range a.rows(differing) {
		fail("exactly once: at %s, a trigger has made %d of %d", site, r["echoed"], r["counted"])
	}
}

// checkEchoAt is checkEcho for a site whose tables should show every effect.
func (w *world) checkEchoAt(s *site, nonePending bool) {
	hasTrigger := len(s.app.texts("SELECT name AS text FROM sqlite_master WHERE name = $1", echoTrigger.name)) > 0
	if (nonePending || hasTrigger) && !w.model.lapsed.has(s.name) {
		s.app.checkEcho(s.file)
	}
}

// splitsUnasked reports whether the rules of this run say `on_reject: split`.
func (w *world) splitsUnasked() bool { return w.config.Seed%4 == 0 }

// lastLogged returns the id of the latest row in a site's log.
func (s *site) lastLogged() any {
	return s.app.rows("SELECT coalesce(max(id), 0) AS id FROM satchel_log")[0]["id"]
}

// dateCommit gives the rows of a site's log after an id the time of one transaction, a minute after the one
// before. So the pauses are those between commits, however long the statements took.
func (s *site) dateCommit(after any, tx *transaction) {
	s.app.exec("UPDATE satchel_log SET tag = $1 << 32 | (tag & 0xffffffff) WHERE id > $2", 60_000*tx.mark, after)
}

// nodeWorksADay has a site commit several times on one connection, with nothing to mark the commits.
func (w *world) nodeWorksADay() {
	if !w.model.marksLeft() {
		return
	}
	s := pick(w.dice, w.sites...)
	foreignKeys := w.dice.chance(50)
	w.sync(s, "", client.PreComms, nil)
	for range 3 + w.dice.IntN(3) {
		if chosen := w.someTask(nodeTasks); !chosen.namesKey {
			w.siteWriter(s, foreignKeys).commit(false, chosen.do)
		}
	}
}
