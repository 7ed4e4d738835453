package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// maxRounds bounds healing. A round is a sync at each node, the closing of every
// reject, and a cycle.
const maxRounds = 16

// heal stops the accidents, and runs rounds until the fleet has converged.
func (w *world) heal() {
	for _, s := range w.sites {
		s.app.exec(dropGuard)
	}
	w.resumeAll()
	for w.result.Rounds = 1; ; w.result.Rounds++ {
		w.trace("healing, round %d", w.result.Rounds)
		for _, s := range w.sites {
			w.sync(s, "mailbox", "", nil)
			if w.config.Portable {
				w.cycle(office.CycleOptions{Only: office.Apply}, nil)
			}
		}
		reason := w.divergence()
		if reason == "" {
			break
		}
		if w.result.Rounds == maxRounds {
			fail("%s, after %d rounds of healing", reason, maxRounds)
		}
		w.cycle(office.CycleOptions{}, nil)
		w.closeRejects()
	}
}

// closeRejects gives each open reject, and each that it lets go, up to two remedies, and then discards it.
func (w *world) closeRejects() {
	tried := map[*reject]bool{}
	for {
		open := slices.DeleteFunc(w.openRejects(), func(r *reject) bool { return tried[r] })
		if len(open) == 0 {
			return
		}
		r := open[0]
		tried[r] = true
		w.giveOrder(r, w.chooseOrder(r), nil)
		switch {
		case r.closed():
		case !r.atNode:
			w.giveOrder(r, w.chooseOrder(r), nil)
			if !r.closed() {
				w.giveOrder(r, office.Order{Discard: true}, nil)
			}
		// A node's refusal closes once it has answered, unless that database is no more.
		case w.model.forked.has(r.node) && w.result.Rounds > 3:
			w.giveOrder(r, office.Order{Discard: true}, nil)
			must(w.hub.Nodes.Refresh(w.ctx, r.node))
		}
	}
}

// divergence returns a way in which the fleet has yet to converge, or "" if it has converged.
func (w *world) divergence() string {
	judged := w.model.judged()
	for _, tx := range w.model.txs {
		switch {
		case tx.mayBeLost:
		case tx.unlogged && !w.model.surfaced.has(tx.mark):
			return fmt.Sprintf("nothing is lost: a write past capture has not reached the hub, %s of %s", tx, tx.node)
		case !tx.unlogged && !judged.has(tx.mark):
			return fmt.Sprintf("nothing is lost: work is neither applied nor in a reject, %s of %s", tx, tx.node)
		}
	}
	for _, r := range w.model.sortedRejects() {
		if !r.closed() {
			return fmt.Sprintf("no blocking: reject %d is %s", r.id, r.state)
		}
	}
	for _, s := range w.sites {
		if reason := w.divergenceAt(s); reason != "" {
			return "convergence: " + s.file + reason
		}
	}
	missing := w.missingSurvivor()
	unanswered := w.unansweredCall()
	return cmp.Or(missing, unanswered)
}

func (w *world) divergenceAt(s *site) string {
	if pending := len(get(s.node.Pending(w.ctx))); pending > 0 {
		return fmt.Sprintf(" has %d transactions pending", pending)
	}
	if s.app.wholeTally(s.file) != w.office.wholeTally("the hub") {
		return " has other transactions than the hub"
	}
	present := siteState{base: snapshot{state: w.model.state}}
	if differs := w.model.schema.difference(w.siteContents(s, present, marks{})); differs != "" {
		return " differs from its subset; it:" + differs
	}
	migrating := w.model.schema.migrating()
	if got, want := s.app.columnNames(migrating)["words"], w.model.state.columnName("words"); got != want {
		return fmt.Sprintf(" has the column %s for %s", got, want)
	}
	left := s.app.texts(`SELECT 'reject ' || id AS text FROM satchel_rejects WHERE state IN ('open', 'held')`)
	if len(left) > 0 {
		return fmt.Sprintf(" has not heard the end of %s", left)
	}
	return ""
}

// outcome describes how the run ended, with identities for keys, which engines lease differently.
func (w *world) outcome() string {
	lines := []string{fmt.Sprint("applied ", w.model.state.applied)}
	for _, r := range w.model.rejects {
		lines = append(lines, fmt.Sprint("reject of ", r.marks, " ", r.kind, " ", r.state))
	}
	for _, t := range w.model.schema {
		for _, r := range w.model.state.live(t) {
			values := r.values().without("id")
			if r.value("parent") != nil {
				values["parent"] = w.model.state.parentOf(r).ids[0]
			}
			lines = append(lines, fmt.Sprint(t, " ", r.ids[0], " ", values))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// objects lists what is in the hub's schema.
func (w *world) objects() []string {
	if w.config.Postgres == "" {
		return w.office.texts(`SELECT name || ' ' || coalesce(sql, '') AS text FROM sqlite_master
			WHERE name <> 'sqlite_sequence' ORDER BY name`)
	}
	return w.office.texts(`SELECT relname || ' ' || attname || ' ' || atttypid AS text
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE relnamespace = 'public'::regnamespace AND attnum > 0 AND NOT attisdropped
		UNION SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
		UNION SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1`)
}

// checkFootprint fails the run if Satchel has removed a database's own objects, leaked an omitted value,
// or left anything at the hub after it is uninstalled.
func (w *world) checkFootprint() {
	for _, s := range w.sites {
		own := s.app.texts("SELECT text FROM own UNION SELECT name FROM sqlite_master WHERE name = 'own_index'")
		if len(own) != 2 {
			fail("a guest: of its own objects, %s has kept only %v", s.file, own)
		}
		s.close()
		if bytes.Contains(get(os.ReadFile(w.path(s.file))), []byte(secret)) {
			fail("need to know: the file %s holds an omitted value", s.file)
		}
	}
	want := w.objectsFound
	if w.model.migrated {
		want = slices.DeleteFunc(w.objects(), func(object string) bool { return strings.Contains(object, "satchel_") })
	}
	must(w.hub.Uninstall(w.ctx))
	if differs := lineDifference(strings.Join(w.objects(), "\n"), strings.Join(want, "\n")); differs != "" {
		fail("a guest: after uninstall, the hub's schema differs:%s", differs)
	}
}
