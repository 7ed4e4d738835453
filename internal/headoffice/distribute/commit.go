package distribute

import (
	"cmp"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

// Commit is the second half of Run: it stores the nodes' files and the cycle's history in one transaction.
// It returns the cycle, or nil if there was nothing to distribute.
func (d *Distribution) Commit() (*ledger.CycleRecord, error) {
	if d.record == nil {
		return nil, d.commitIdle()
	}
	if err := d.sealSegments(); err != nil {
		return nil, err
	}
	if err := d.sealDeferred(); err != nil {
		return nil, err
	}
	if err := d.ledger.Tx.Upgrade(); err != nil {
		return nil, err
	}
	if err := d.copier.save(d.cycle()); err != nil {
		return nil, err
	}
	if err := d.saveOutput(); err != nil {
		return nil, err
	}
	if err := d.clearOwnWork(); err != nil {
		return nil, err
	}
	if err := d.saveHistory(); err != nil {
		return nil, err
	}
	d.record.Duration = time.Since(d.started)
	if err := d.saveMisfits(); err != nil {
		return nil, err
	}
	if err := d.saveState(); err != nil {
		return nil, err
	}
	if err := d.ledger.Tx.Commit(); err != nil {
		return nil, err
	}
	return d.record, nil
}

// commitIdle ends a distribution that makes no cycle. It writes only to record that the lists are up to date.
func (d *Distribution) commitIdle() error {
	if !d.listsChecked {
		return nil
	}
	if err := d.ledger.Tx.Upgrade(); err != nil {
		return err
	}
	if err := d.ledger.Meta().SaveState(d.state); err != nil {
		return err
	}
	return d.ledger.Tx.Commit()
}

// saveOutput stores all that the nodes get: segments, calls, keys, and the files that carry them.
func (d *Distribution) saveOutput() error {
	if err := d.saveSegments(); err != nil {
		return err
	}
	for _, i := range d.withdrawn {
		if err := dropWithdrawnFiles(d.ledger, i); err != nil {
			return err
		}
	}
	if err := d.patcher.save(); err != nil {
		return err
	}
	if err := d.queueCalls(); err != nil {
		return err
	}
	if err := d.passNoticesDown(); err != nil {
		return err
	}
	if err := d.repairGenerators(); err != nil {
		return err
	}
	if err := d.raiseBlocks(); err != nil {
		return err
	}
	if err := d.writeFiles(); err != nil {
		return err
	}
	if err := d.saveDeferred(); err != nil {
		return err
	}
	return d.saveSeeds()
}

// saveHistory stores who changed and who lost what in this cycle. Later transactions are judged by that history.
func (d *Distribution) saveHistory() error {
	cycle := d.cycle()
	for list, changed := range d.listChanges {
		_, known := d.state.Frozen[list]
		if err := d.ledger.Access().SavePairs(list, cycle, changed, !known); err != nil {
			return err
		}
	}
	for table, edits := range d.outbox.edits {
		if err := d.ledger.History().Save(cycle, table, edits); err != nil {
			return err
		}
	}
	return d.ledger.Access().SaveLossSet(cycle, &d.outbox.losses)
}

// saveMisfits warns of all values that do not fit their column's form, and stores any that this cycle has found.
func (d *Distribution) saveMisfits() error {
	for _, t := range d.plan.Tables {
		for _, warning := range t.MisfitWarnings() {
			d.config.Warn(warning)
		}
	}
	if !d.converter.hasNewMisfits {
		return nil
	}
	return d.ledger.Meta().SavePlan(d.plan)
}

func (d *Distribution) saveState() error {
	d.state.Cycle = d.cycle()
	d.recordReusedKeys()
	if d.plan.Fresh {
		if err := d.markPlanDistributed(); err != nil {
			return err
		}
	}
	d.state.Clock = d.state.Clock.Read(d.record.At, d.config.Retain)
	if err := d.ledger.Cycles().Save(d.record, d.state.Clock); err != nil {
		return err
	}
	return d.ledger.Meta().SaveState(d.state)
}

// markPlanDistributed records that the nodes' rows now go by the installed rules.
func (d *Distribution) markPlanDistributed() error {
	frozen := map[string]txfile.Cycle{}
	for _, list := range d.plan.Lists {
		frozen[list.ID] = cmp.Or(d.state.Frozen[list.ID], d.cycle())
	}
	for list := range d.state.Frozen {
		if frozen[list] != 0 {
			continue
		}
		if err := d.ledger.Access().DropList(list); err != nil {
			return err
		}
	}
	d.state.Frozen = frozen

	reloaded := map[txfile.TableID]txfile.Cycle{}
	for _, t := range d.plan.Tables {
		reloaded[t.ID] = d.state.Reloaded[t.ID]
		if t.Reload && !t.Logged {
			reloaded[t.ID] = d.cycle()
		}
	}
	d.state.Reloaded = reloaded

	d.plan.MarkDistributed()
	// Under the new plan, survivors may have their tables and columns again.
	if err := d.ledger.Survivors().RequireReview(); err != nil {
		return err
	}
	return d.ledger.Meta().SavePlan(d.plan)
}
