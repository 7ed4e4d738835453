package sim

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/hub"
)

// maxRounds bounds healing. A round is a sync at each node, the closing of every
// reject, and a cycle.
const maxRounds = 16

func (w *world) heal() {
	for _, s := range w.sites {
		s.app.exec(dropGuard)
	}
	for w.result.Rounds = 1; ; w.result.Rounds++ {
		w.trace("healing, round %d", w.result.Rounds)
		for _, s := range w.sites {
			w.sync(s, "mailbox", "", nil)
		}
		amiss := w.amiss()
		if amiss == "" {
			break
		} else if w.result.Rounds == maxRounds {
			fail("after %d rounds of healing, %s", maxRounds, amiss)
		}
		w.cycle(hub.CycleOptions{}, nil)
		w.closeRejects()
	}
	w.result.Outcome = w.outcome()
	w.checkGuest()
}

func (w *world) closeRejects() {
	tried := map[*reject]bool{}
	for {
		open := slices.DeleteFunc(w.openRejects(), func(r *reject) bool { return tried[r] })
		if len(open) == 0 {
			return
		}
		r := open[0]
		// A node's refusal closes once it has answered, unless that database is no more.
		if tried[r] = true; !w.settle(r, w.remedy(r), nil) && (!r.atNode || w.forked[r.node] && w.result.Rounds > 3) {
			if w.settle(r, hub.Order{Discard: true}, nil); r.atNode {
				must(w.hub.Refresh(w.ctx, r.node))
			}
		}
	}
}

// amiss says how the fleet has yet to converge.
func (w *world) amiss() string {
	for _, t := range w.txs[1:] {
		if w.atHub.tally[t.mark] == 0 && !t.forfeit && !w.inReject(t.mark) {
			return fmt.Sprintf("nothing is lost: %s of %s is neither applied nor in a reject", t, t.node)
		}
	}
	for _, r := range w.rejected {
		if !r.closed() {
			return fmt.Sprintf("reject %d is %s", r.id, r.state)
		}
	}
	for _, s := range w.sites {
		if s.pending > 0 {
			return fmt.Sprintf("convergence: %s has %d transactions pending", s.file, s.pending)
		}
		if got, want := s.holds.full(), w.atHub.subset(w.entitled[s.name]).full(); got != want {
			return fmt.Sprintf("convergence: %s differs from its subset:%s", s.file, difference(got, want))
		}
		if left := s.app.texts(`SELECT 'reject ' || id AS text FROM satchel_rejects WHERE state IN ('open', 'held')`); len(left) > 0 {
			return fmt.Sprintf("%s has not heard the end of %s", s.file, left)
		}
	}
	return ""
}

var keys = regexp.MustCompile(`(?m) id \d+|^(line.*) of \d+`)

// outcome spells how the run ended, without the keys, which engines lease differently.
func (w *world) outcome() string {
	var fates []string
	for _, r := range w.rejected {
		fates = append(fates, fmt.Sprint("reject of ", r.marks, " ", r.kind, " ", r.state))
	}
	slices.Sort(fates)
	return keys.ReplaceAllString(keys.ReplaceAllString(w.atHub.brief(), "$1"), "$1") + "\n" + strings.Join(fates, "\n")
}

// objects lists what is in the hub's schema.
func (w *world) objects() []string {
	if w.Postgres == "" {
		return w.office.texts("SELECT name || ' ' || coalesce(sql, '') AS text FROM sqlite_master WHERE name <> 'sqlite_sequence' ORDER BY name")
	}
	return w.office.texts(`SELECT relname || ' ' || attname || ' ' || atttypid AS text FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE relnamespace = 'public'::regnamespace AND attnum > 0 AND NOT attisdropped
		UNION SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
		UNION SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1`)
}

// checkGuest looks at what Satchel has left in each database.
func (w *world) checkGuest() {
	for _, s := range w.sites {
		if own := s.app.texts("SELECT text FROM own UNION ALL SELECT name FROM sqlite_master WHERE name = 'own_index'"); len(own) != 2 {
			fail("a guest: of its own objects, %s has kept only %v", s.file, own)
		}
		s.close()
		if bytes.Contains(get(os.ReadFile(w.path(s.file))), []byte(secret)) {
			fail("need to know: the file %s holds an omitted value", s.file)
		}
	}
	want := string(get(os.ReadFile(w.path("objects"))))
	if w.migrated {
		want = strings.Join(slices.DeleteFunc(w.objects(), func(o string) bool { return strings.Contains(o, "satchel_") }), "\n")
	}
	must(w.hub.Uninstall(w.ctx))
	if got := strings.Join(w.objects(), "\n"); got != want {
		fail("a guest: after uninstall, the hub's schema differs:%s", difference(got, want))
	}
}
