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

// An operator tries an order, reads what it would do, and confirms it. Each outcome of the trial has a digest
// of what the operator answers for: the order, the reject as it stood, and each of the hub's values that is
// overruled or kept. When the order is confirmed, an attempt that comes to another digest is rolled back.

// tracer records what a session's attempts do on operators' orders.
type tracer struct {
	// orderDigest covers the correction and the order's other settings. It is set at the first reject.
	orderDigest string
	// origins has, for each reject that was visited, the chosen reject that it follows from.
	origins map[int64]int64
	// leased has the keys that renumbering has given.
	leased map[int64]bool
	// written has the rows that the order has written, if it is a trial or confirms one.
	written map[schema.Row]writtenRow
	// referrers has what probes have read of the foreign keys, by table.
	referrers map[string][]engine.Referrer
	// described and probed count changes, against maxDescribed and maxProbed.
	described, probed int
	// current is nil between two rejects, and outside an order.
	current *tracedReject
}

// tracedReject is the reject that an order is working on.
type tracedReject struct {
	order  *Order
	id     int64
	origin int64
	// baseline is the part of each digest that covers the order, and the reject as it stood.
	baseline string
	// last is the trace of the latest attempt, and parts has the latest for each part, by Writer.Part.
	last  *trace
	parts map[int]*trace
	// seeksFaults is set while attempts only look for further faults, and are all rolled back.
	seeksFaults bool
}

// trace is what one attempt has done.
type trace struct {
	tx *Transaction
	// decisions has the place of each of the attempt's entries for the conflict log.
	decisions []decisionPlace
	// found has the hub's values before the attempt for the digest, and before has them for the effects.
	found  cellDigests
	before snapshot

	// The rest is set once the attempt has passed.

	passed bool
	// emptied is set if a correction left out the whole transaction.
	emptied bool
	digest  string
	// newKeys has the keys that differ from the node's, by the number of their change.
	newKeys map[int][]rejects.Literal
	effects []rejects.Effect
}

// maxNewKeys bounds the new keys that a reject records.
const maxNewKeys = 1000

const causeChanged = "the hub has changed since the trial"

// beginReject has the attempts that follow traced as those of a reject.
func (p *orderPass) beginReject(r *ledger.Reject, chosen bool) {
	tr := p.tracer
	if tr.origins == nil {
		tr.beginOrder(p.order)
	}
	if chosen {
		tr.origins[r.ID] = r.ID
	} else if r.HeldBy != nil {
		tr.origins[r.ID] = tr.origins[*r.HeldBy]
	}
	tr.current = &tracedReject{
		order: p.order, id: r.ID, origin: tr.origins[r.ID], parts: map[int]*trace{},
		baseline: fmt.Sprint(tr.orderDigest, " ", len(r.History), " ", r.Cause),
	}
}

func (tr *tracer) beginOrder(o *Order) {
	settings := []any{o.Discard, o.Split, o.WithHeld, o.Correction, o.Correction.Typed}
	text, _ := json.Marshal(settings) // values always encode
	tr.orderDigest = digestOf(string(text))
	tr.origins = map[int64]int64{}
	tr.leased = map[int64]bool{}
	tr.written = map[schema.Row]writtenRow{}
}

// endReject completes the outcomes of the current reject from its traces. stored is that reject as it is now.
func (p *orderPass) endReject(outcomes []Outcome, stored rejects.Reject) error {
	r := p.tracer.current
	for i := range outcomes {
		o := &outcomes[i]
		part := 0
		if o.Reject.Part != nil {
			part = o.Reject.Part.First
		}
		o.Origin = r.origin
		o.Digest = r.digest(part, o.Action, o.Reject.Cause)
		switch tr := r.parts[part]; {
		case tr == nil || o.Reject.State == rejects.Split:
		case o.Failed() && o.Reject.Cause == causeChanged:
			o.Action = "changed"
			o.Reject = stored
		case tr.passed:
			o.Digest, o.Effects = tr.digest, tr.effects
		case o.Failed() && p.order.DryRun:
			faults, err := p.furtherFaults(tr.tx, o.Reject)
			if err != nil {
				return err
			}
			o.Faults = faults
		}
	}
	return nil
}

// digest returns the Digest of an outcome with those facts, for the reject or one of its parts.
func (r *tracedReject) digest(part int, facts ...string) string {
	return fmt.Sprint(r.id, ":", digestOf(fmt.Sprintf("%s %d %q", r.baseline, part, facts)))
}

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// lastTrace returns the trace of the current attempt, or of the one just made. It returns nil outside an order.
func (s *Session) lastTrace() *trace {
	if s.tracer.current == nil {
		return nil
	}
	return s.tracer.current.last
}

// beginTrace starts a trace for the current transaction, if that is tried on an order.
func (a *attempt) beginTrace() {
	r := a.tracer.current
	if r == nil {
		return
	}
	r.last = &trace{tx: a.tx}
	if !r.seeksFaults {
		r.parts[a.tx.writer.Part] = r.last
	}
}

// traceRowsBefore reads what the trace of a trial, or of its confirmation, needs of the hub's rows.
func (a *attempt) traceRowsBefore() error {
	r := a.tracer.current
	if r == nil || r.seeksFaults || !r.order.DryRun && r.order.Tried == nil {
		return nil
	}
	if err := a.noteCellsBefore(r.last); err != nil {
		return err
	}
	if !r.order.DryRun {
		return nil
	}
	return a.takeSnapshot(r.last)
}

// traceDecision notes the place of an entry that has just been added to the conflict log.
func (a *attempt) traceDecision(t *table, key []any) {
	if tr := a.session.lastTrace(); tr != nil {
		tr.decisions = append(tr.decisions, decisionPlace{a.number, t, t.Row(key)})
	}
}

// traceLease notes a key that renumbering has given.
func (a *attempt) traceLease(key int64) {
	if a.tracer.leased != nil {
		a.tracer.leased[key] = true
	}
}

// endTrace sums up an attempt that has passed, and fails the attempt if it is not what its trial showed.
func (a *attempt) endTrace() error {
	r, tr := a.tracer.current, a.session.lastTrace()
	if tr == nil {
		return nil
	}
	if r.seeksFaults {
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
	if !r.order.DryRun {
		return nil
	}
	tr.effects, err = a.describeEffects(tr)
	return err
}

// needsConfirmation reports whether an operator confirms a decision by that rule. A sum loses nothing. And for a
// reject that is not chosen but only released, the rules decide as they would have without any reject.
func needsConfirmation(rule string, chosen bool) bool {
	switch rule {
	case ruleSet, rulePreferHub, rulePreferNode:
		return true
	case merge.Add, ruleOwn:
		return false
	}
	return chosen
}

// traceChanges notes the new keys, and returns a fact for each change that is left out or renumbered.
func (a *attempt) traceChanges(tr *trace) ([]string, error) {
	var facts []string
	tr.emptied = a.tx.patch.SkipsAny()
	err := a.eachTraced(func(c tracedChange) error {
		if a.leavesOut(c.number) {
			facts = append(facts, fmt.Sprint(c.number, " left out"))
			return nil
		}
		tr.emptied = tr.emptied && a.tx.skips(c.number)
		if c.table == nil || sameKey(c.asWritten.Key, c.Key) {
			return nil
		}
		if a.tracer.hasLeasedKey(c) {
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

// tracedChange is a change as corrected, beside the change as its node wrote it.
type tracedChange struct {
	txfile.Change
	asWritten txfile.Change
	number    int
	// table is nil unless the change is to a row, and fits its table.
	table *table
}

// eachTraced visits all the changes of the current transaction, even those that are skipped or are repeats.
func (a *attempt) eachTraced(visit func(tracedChange) error) error {
	number := 0
	return txfile.Each(a.tx.changes, func(written txfile.Change) error {
		number++
		c := tracedChange{Change: written, asWritten: written, number: number, table: a.catalog.tableOf(written)}
		if c.table != nil || c.Op == txfile.Request {
			c.Change = a.tx.patch.Apply(number, a.work.renumbering.Apply(a.tx.writer, written))
		}
		return visit(c)
	})
}

// leavesOut reports whether the operator's correction has kept a change from taking effect.
func (a *attempt) leavesOut(number int) bool {
	if a.tx.patch.Skips(number) || a.tx.revision.overruled[number] {
		return true
	}
	// A cascaded change is left out only with a delete. Otherwise the hub's own foreign keys make it.
	mayLeaveOutDelete := a.tx.patch.SkipsAny() || len(a.tx.revision.overruled) > 0
	return mayLeaveOutDelete && a.progress.skippedCascades[number]
}

// isLeased reports whether renumbering has replaced a value that the node wrote with the corrected one.
func (tr *tracer) isLeased(written, corrected any) bool {
	key, isInteger := corrected.(int64)
	return isInteger && tr.leased[key] && !value.Same(written, corrected)
}

// hasLeasedKey reports whether renumbering has replaced any part of a change's key.
func (tr *tracer) hasLeasedKey(c tracedChange) bool {
	for i := range c.Key {
		if tr.isLeased(c.asWritten.Key[i], c.Key[i]) {
			return true
		}
	}
	return false
}

func sameKey(a, b []any) bool { return slices.EqualFunc(a, b, value.Same) }
