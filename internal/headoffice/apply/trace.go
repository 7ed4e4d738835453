package apply

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// An operator tries an order, reads what it would do, and confirms it. Each outcome of the trial
// has a digest of what the operator answers for: the order, the reject as it stood, and each hub
// value that is overruled or kept. A confirmed attempt with another digest is taken back.

// tracer follows the attempts that a session makes on operators' orders.
type tracer struct {
	// order is the digest of the correction and the other settings, once it is needed.
	order string
	// origins has, for each reject that was visited, the chosen one that it follows from.
	origins map[int64]int64
	// leased has the keys that renumbering has given.
	leased map[int64]bool
	// own has the rows that the order has written, if it is a trial or confirms one.
	own map[schema.Row]ownRow
	// referrers has what probes have read of the foreign keys.
	referrers map[string][]engine.Referrer
	// described and probed count changes, against maxDescribed and maxProbed.
	described, probed int
	// current is nil between two rejects.
	current *tracedReject
}

// tracedReject is the reject that an order is at.
type tracedReject struct {
	order  *Order
	id     int64
	origin int64
	// baseline is what its digests say of the order, and of the reject before that.
	baseline string
	// last is its latest attempt, and parts has that of each part, by Writer.Part.
	last  *trace
	parts map[int]*trace
	// probing is set while attempts only look for faults, and are all taken back.
	probing bool
}

// trace is what one attempt has done.
type trace struct {
	tx *Transaction
	// decisions places each of the attempt's conflicts.
	decisions []decisionPlace
	// found is for digests, and before for effects.
	found  cellDigests
	before snapshot
	// The rest is set once the attempt has passed. emptied is set if a correction left all of it out.
	passed, emptied bool
	digest          string
	newKeys         map[int][]rejects.Literal
	effects         []rejects.Effect
}

// maxNewKeys bounds those that a reject records.
const maxNewKeys = 1000

const causeChanged = "the hub has changed since the trial"

// beginReject has the attempts that follow traced as the reject's.
func (p *orderPass) beginReject(r *ledger.Reject, chosen bool) {
	tr := p.tracer
	if tr.origins == nil {
		o := p.order
		settings := []any{o.Discard, o.Split, o.WithHeld, o.Correction, o.Correction.Typed}
		text, _ := json.Marshal(settings) // values always encode
		tr.order, tr.origins, tr.leased = digestOf(string(text)), map[int64]int64{}, map[int64]bool{}
		tr.own = map[schema.Row]ownRow{}
	}
	if chosen {
		tr.origins[r.ID] = r.ID
	} else if r.HeldBy != nil {
		tr.origins[r.ID] = tr.origins[*r.HeldBy]
	}
	tr.current = &tracedReject{
		order: p.order, id: r.ID, origin: tr.origins[r.ID], parts: map[int]*trace{},
		baseline: fmt.Sprint(tr.order, " ", len(r.History), " ", r.Cause),
	}
}

// endReject completes the outcomes that the reject in hand has had. stored is that reject as it is now.
func (p *orderPass) endReject(outcomes []Outcome, stored rejects.Reject) (err error) {
	r := p.tracer.current
	for i := range outcomes {
		o, part := &outcomes[i], 0
		if o.Reject.Part != nil {
			part = o.Reject.Part.First
		}
		o.Origin, o.Digest = r.origin, r.digest(part, o.Action, o.Reject.Cause)
		switch attempt := r.parts[part]; {
		case attempt == nil || o.Reject.State == rejects.Split:
		case o.Failed() && o.Reject.Cause == causeChanged:
			o.Action, o.Reject = "changed", stored
		case attempt.passed:
			o.Digest, o.Effects = attempt.digest, attempt.effects
		case o.Failed() && p.order.DryRun:
			o.Faults, err = p.furtherFaults(attempt.tx, o.Reject)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *tracedReject) digest(part int, facts ...string) string {
	return fmt.Sprint(r.id, ":", digestOf(fmt.Sprintf("%s %d %q", r.baseline, part, facts)))
}

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// lastTrace returns that of the attempt in hand, or the one just made; or nil if it is on no order.
func (s *Session) lastTrace() *trace {
	if s.tracer.current == nil {
		return nil
	}
	return s.tracer.current.last
}

func (a *attempt) beginTrace() {
	r := a.tracer.current
	if r == nil {
		return
	}
	r.last = &trace{tx: a.tx}
	if !r.probing {
		r.parts[a.tx.writer.Part] = r.last
	}
}

// readBefore reads what the trace of a trial, or of its confirmation, needs of the hub's rows.
func (a *attempt) readBefore() error {
	r := a.tracer.current
	if r == nil || r.probing || !r.order.DryRun && r.order.Tried == nil {
		return nil
	}
	if err := a.noteCellsBefore(r.last); err != nil || !r.order.DryRun {
		return err
	}
	return a.takeSnapshot(r.last)
}

func (a *attempt) traceDecision(t *table, key []any) {
	if tr := a.session.lastTrace(); tr != nil {
		tr.decisions = append(tr.decisions, decisionPlace{a.number, t, t.Row(key)})
	}
}

func (a *attempt) traceLease(key int64) {
	if a.tracer.leased != nil {
		a.tracer.leased[key] = true
	}
}

// endTrace sums up an attempt that has passed, and fails it if it is not what its trial showed.
func (a *attempt) endTrace() error {
	r, tr := a.tracer.current, a.session.lastTrace()
	if tr == nil {
		return nil
	}
	if r.probing {
		return startAgain()
	}
	facts, err := a.traceChanges(tr)
	if err != nil {
		return err
	}
	for i, c := range a.conflicts {
		if needsConfirmation(c.Rule, r.origin == r.id) {
			facts = append(facts, tr.fact(tr.decisions[i], c))
		}
	}
	slices.Sort(facts)
	tr.digest = r.digest(a.tx.writer.Part, facts...)
	if tried := r.order.Tried; tried != nil && r.origin != 0 && !tried[tr.digest] {
		return &failure{kind: rejects.Conflict, message: causeChanged, cause: causeChanged}
	}
	if tr.found != nil {
		if err := a.noteCellsAfter(tr); err != nil {
			return err
		}
	}
	tr.passed = true
	if r.order.DryRun {
		tr.effects, err = a.describeEffects(tr)
	}
	return err
}

// needsConfirmation reports whether an operator confirms a decision by that rule. A sum loses nothing,
// and the rules decide for work that is only released as they would have without a reject.
func needsConfirmation(rule string, chosen bool) bool {
	switch rule {
	case "set", "prefer hub", "prefer node":
		return true
	case merge.Add, "own":
		return false
	}
	return chosen
}

// traceChanges notes the new keys, and returns a fact for each change that is left out or renumbered.
func (a *attempt) traceChanges(tr *trace) (facts []string, err error) {
	tr.emptied = a.tx.patch.SkipsAny()
	err = a.eachTraced(func(c tracedChange) error {
		if a.leavesOut(c.number) {
			facts = append(facts, fmt.Sprint(c.number, " left out"))
			return nil
		}
		tr.emptied = tr.emptied && a.tx.skips(c.number)
		if c.table == nil || sameKey(c.asWritten.Key, c.Key) {
			return nil
		}
		if a.hasLeasedKey(c) {
			facts = append(facts, fmt.Sprint(c.number, " renumbered"))
		}
		if tr.newKeys == nil {
			tr.newKeys = map[int][]rejects.Literal{}
		}
		if len(tr.newKeys) < maxNewKeys {
			tr.newKeys[c.number] = literals(c.Key)
		}
		return nil
	})
	return facts, err
}

// tracedChange is a change as corrected. table is nil unless it is to a row, and fits its table.
type tracedChange struct {
	txfile.Change
	asWritten txfile.Change
	number    int
	table     *table
}

// eachTraced gives all the changes of the transaction in hand, even those that are skipped or are repeats.
func (a *attempt) eachTraced(visit func(tracedChange) error) error {
	number := 0
	return txfile.Each(a.tx.changes, func(written txfile.Change) error {
		number++
		c := tracedChange{Change: written, asWritten: written, number: number}
		t := a.catalog.tables[c.Table]
		if t != nil && len(c.Key) == len(t.Key) && wellFormed(written) {
			c.table = t
		}
		if c.table != nil || c.Op == txfile.Request {
			c.Change = a.tx.patch.Apply(number, a.work.renumbering.Apply(a.tx.writer, written))
		}
		return visit(c)
	})
}

func (a *attempt) leavesOut(number int) bool {
	return a.tx.patch.Skips(number) || a.skippedCascades[number] && a.followsLeftOut() || a.tx.revision.overruled[number]
}

// followsLeftOut reports whether spared changes may come of a delete that is left out. Otherwise
// the hub's own foreign keys make them.
func (a *attempt) followsLeftOut() bool {
	return a.tx.patch.SkipsAny() || len(a.tx.revision.overruled) > 0
}

// isLeased reports whether renumbering has made one value of another.
func (a *attempt) isLeased(written, corrected any) bool {
	key, whole := corrected.(int64)
	return whole && a.tracer.leased[key] && !value.Same(written, corrected)
}

func (a *attempt) hasLeasedKey(c tracedChange) bool {
	for i := range c.Key {
		if a.isLeased(c.asWritten.Key[i], c.Key[i]) {
			return true
		}
	}
	return false
}

func sameKey(a, b []any) bool { return slices.EqualFunc(a, b, value.Same) }

func literals(values []any) []rejects.Literal {
	all := make([]rejects.Literal, len(values))
	for i, v := range values {
		all[i].Value = v
	}
	return all
}

func valuesOf(all []rejects.Literal) []any {
	values := make([]any, len(all))
	for i, l := range all {
		values[i] = l.Value
	}
	return values
}
