package apply

import (
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// An attempt stops at its first fault. A trial finds the other faults by trying again without the
// change that failed, and without the changes that build on it.

const (
	// maxFaults bounds the faults of one reject.
	maxFaults = 100
	// maxProbed bounds the changes that one trial tries again, in all its rejects.
	maxProbed = 200_000
)

// furtherFaults returns what else is wrong with a transaction that has failed as the reject says.
func (p *orderPass) furtherFaults(tx *Transaction, failed rejects.Reject) ([]rejects.Fault, error) {
	p.tracer.current.seeksFaults = true
	last := rejects.Fault{Change: failed.Failed, Kind: failed.Kind, Message: failed.Message, Detail: failed.Detail}
	faults := []rejects.Fault{last}
	leftOut := map[int]bool{}
	for last.Change != 0 && !leftOut[last.Change] && len(faults) < maxFaults {
		inValues, err := p.leaveOut(tx, last, leftOut)
		if err != nil {
			return nil, err
		}
		faults = append(faults, inValues...)
		leftOut[last.Change] = true
		if len(leftOut) >= tx.Count || p.tracer.probed > maxProbed {
			break
		}
		f, err := p.tryWithout(*tx, leftOut)
		if err != nil {
			return nil, err
		}
		if f == nil {
			break
		}
		last = f.fault()
		faults = append(faults, last)
	}
	further := faults[1:min(len(faults), maxFaults)]
	slices.SortStableFunc(further, func(a, b rejects.Fault) int { return a.Change - b.Change })
	return further, nil
}

func (f *failure) fault() rejects.Fault {
	return rejects.Fault{Change: f.change, Kind: f.kind, Message: f.message, Detail: f.detail}
}

// leaveOut adds to leftOut the change of a known fault, and the changes that build on it. It returns
// their other faults that show in their values, without trying them.
func (p *orderPass) leaveOut(tx *Transaction, known rejects.Fault, leftOut map[int]bool) ([]rejects.Fault, error) {
	var faults []rejects.Fault
	index, blocker := depend.NewIndex(p.catalog.dependencies), &depend.Blocker{}
	err := p.work.eachChange(tx, func(number int, c txfile.Change) error {
		t := p.catalog.tableOf(c)
		buildsOnIt := t != nil && number > known.Change && index.Find(depend.Writer{Tx: 1}, c, nil) != nil
		if leftOut[number] || number != known.Change && !buildsOnIt {
			return nil
		}
		leftOut[number] = true
		if t == nil {
			return nil
		}
		index.Add(blocker, c)
		failures, err := p.catalog.valueFailures(t, c)
		if err != nil {
			return err
		}
		for _, f := range failures {
			f.change = number
			if number != known.Change || !isSameFault(known, f) {
				faults = append(faults, f.fault())
			}
		}
		return nil
	})
	return faults, err
}

// isSameFault reports whether a failure from valueFailures is a fault that an attempt has reported already.
func isSameFault(known rejects.Fault, f *failure) bool {
	bothNull := strings.HasSuffix(known.Message, refusalMessages[engine.NotNull]) && f.detail == ""
	return known.Message == f.message || bothNull && engine.NamesColumn(known.Detail, f.columns[0])
}

// valueFailures returns a failure for each value of a change that its column cannot hold.
func (cat *catalog) valueFailures(t *table, c txfile.Change) ([]*failure, error) {
	var found []*failure
	for i, v := range c.New {
		f := t.field(c.Columns[i])
		if f == nil || f.Readonly || t.isComputed(f) {
			continue
		}
		column := &t.Columns[f.Column]
		_, err := cat.types.Canonical(column, v)
		switch {
		case engine.IgnoreRefusal(err) != nil:
			return nil, err
		case err != nil:
			found = append(found, t.failValue(c.Key, f.Column, err))
		case v == nil && column.NotNull:
			empty := t.fail(rejects.Constraint, c.Key, "it leaves %s empty, which the hub requires", f.Name)
			empty.columns = []string{column.Name}
			found = append(found, empty)
		}
	}
	return found, nil
}

// tryWithout returns why a transaction fails without some of its changes, or nil. It changes nothing.
func (p *orderPass) tryWithout(tx Transaction, leftOut map[int]bool) (*failure, error) {
	tx.revision = revision{}
	maps.Copy(tx.revise().overruled, leftOut)
	for {
		findings := tx.revision.count
		p.tracer.probed += tx.Count
		f, err := p.work.tryWith(trial, &tx, nil) // while it seeksFaults, an attempt always fails
		switch {
		case err != nil:
			return nil, err
		case tx.revision.count > findings:
			continue
		case f.inconclusive || f.locked != nil: // the transaction has passed, or cannot be judged now
			return nil, nil
		}
		return f, nil
	}
}
