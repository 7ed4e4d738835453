package apply

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// An attempt stops at its first fault. A trial finds the others by trying again without the
// change that failed, and without those that build on it.

const (
	// maxFaults bounds those of one reject, and maxProbed the changes that one trial tries again.
	maxFaults = 100
	maxProbed = 200_000
)

// furtherFaults returns what else is wrong with a transaction that has failed as the reject says.
func (p *orderPass) furtherFaults(tx *Transaction, failed rejects.Reject) ([]rejects.Fault, error) {
	p.tracer.current.probing = true
	first := rejects.Fault{Change: failed.Failed, Kind: failed.Kind, Message: failed.Message, Detail: failed.Detail}
	faults, leftOut := []rejects.Fault{first}, map[int]bool{}
	for last := first; last.Change != 0 && !leftOut[last.Change] && len(faults) < maxFaults; {
		inValues, err := p.leaveOut(tx, last, leftOut)
		if err != nil {
			return nil, err
		}
		faults, leftOut[last.Change] = append(faults, inValues...), true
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

// leaveOut adds to leftOut the change of a fault, and those that build on it. It returns
// their other faults that show without trying them.
func (p *orderPass) leaveOut(tx *Transaction, known rejects.Fault, leftOut map[int]bool,
) (faults []rejects.Fault, err error) {
	index, blocker := depend.NewIndex(p.catalog.shape), &depend.Blocker{}
	err = p.work.eachChange(tx, func(number int, c txfile.Change) error {
		table := p.catalog.tables[c.Table]
		fits := table != nil && len(c.Key) == len(table.Key) && wellFormed(c)
		follows := fits && number > known.Change && index.Find(depend.Writer{Tx: 1}, c, nil) != nil
		if leftOut[number] || number != known.Change && !follows {
			return nil
		}
		leftOut[number] = true
		if !fits {
			return nil
		}
		index.Add(blocker, c)
		found, err := p.catalog.valueFailures(table, c)
		for _, f := range found {
			f.change = number
			if number != known.Change || !isKnown(known, f) {
				faults = append(faults, f.fault())
			}
		}
		return err
	})
	return faults, err
}

// isKnown reports whether the failure of a value is a fault that the database has reported.
func isKnown(known rejects.Fault, f *failure) bool {
	said, _, _ := strings.Cut(known.Detail, "\n")
	isNull := strings.HasSuffix(known.Message, refusals[engine.NotNull]) && f.detail == ""
	return known.Message == f.message ||
		isNull && (strings.HasSuffix(said, "."+f.columns[0]) || strings.Contains(said, `column "`+f.columns[0]+`"`))
}

// valueFailures returns one for each value of a change that its column cannot hold.
func (cat *catalog) valueFailures(t *table, c txfile.Change) (found []*failure, err error) {
	for i, v := range c.New {
		f := t.field(c.Columns[i])
		if f == nil || f.Column < 0 || f.Readonly || t.Columns[f.Column].Generated {
			continue
		}
		column := &t.Columns[f.Column]
		_, err := cat.types.Canonical(column, v)
		switch {
		case engine.Trouble(err) != nil:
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

// tryWithout returns why a transaction fails without some changes, or nil. It leaves no trace.
func (p *orderPass) tryWithout(tx Transaction, leftOut map[int]bool) (*failure, error) {
	tx.revision = revision{}
	kept := tx.revise().overruled
	for number := range leftOut {
		kept[number] = true
	}
	for {
		findings := tx.revision.count
		p.tracer.probed += tx.Count
		f, err := p.work.tryWith(trial, &tx, nil)
		switch {
		case err != nil:
			return nil, err
		case tx.revision.count > findings:
		case f.inconclusive || f.locked != nil: // it has passed, or cannot be told
			return nil, nil
		default:
			return f, nil
		}
	}
}
