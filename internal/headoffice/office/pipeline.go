package office

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
)

// pipeline prepares and runs the steps that move rows, applying and distributing. Cycles use it,
// and so do the orders that cannot wait for a cycle, such as adding a node or retrying a reject.
type pipeline struct {
	options   Options
	rules     *rules.File
	rulesFile *rulesFile
	store     *store
	mailbox   *ownMailbox
	writer    *writer
	published publishedURLs
}

// errMustDistribute says that rows must move before any work is applied.
var errMustDistribute = errors.New("the rules or the schema have changed")

// runApply runs work under the lock, once capture is whole and the nodes' rows go by the
// installed rules, since authority is worked out from both. It may run work again.
func (pl *pipeline) runApply(ctx context.Context, lock lockFunc, report *Cycle, work func(apply.Config) error) error {
	for {
		err := withLock(ctx, lock, func() error { return pl.applyIfReady(ctx, work) })
		if !errors.Is(err, errMustDistribute) {
			return err
		}
		err = pl.writer.locked(ctx, func() error { return pl.prepareToApply(ctx, report) })
		if err != nil {
			return err
		}
	}
}

// applyIfReady runs work, or returns errMustDistribute. The caller holds the lock.
func (pl *pipeline) applyIfReady(ctx context.Context, work func(apply.Config) error) error {
	p, state, whole, err := pl.store.readInstalled(ctx)
	if err != nil {
		return err
	}
	if err := checkFence(state); err != nil {
		return err
	}
	if err := pl.writer.lock.witnesses.checkNotBehind(state); err != nil {
		return err
	}
	if !whole || p.Fresh {
		return errMustDistribute
	}
	return work(pl.applyConfig(p, state))
}

// prepareToApply repairs capture, and moves rows if the rules are new. The caller holds the lock exclusively.
func (pl *pipeline) prepareToApply(ctx context.Context, report *Cycle) error {
	p, err := pl.repairCapture(ctx)
	if err != nil || !p.Fresh {
		return err
	}
	_, err = pl.distribute(ctx, report)
	return err
}

func (pl *pipeline) applyConfig(p *plan.Plan, state *ledger.State) apply.Config {
	o := pl.options
	return apply.Config{
		DB: pl.store.db, Plan: p, State: state, Now: o.Now, Retain: pl.rules.Retain, MaxTransaction: o.MaxTransaction,
		Resolve: o.Resolve, Validate: o.Validate,
	}
}

// distribute runs the second half of a cycle, short of delivery. The caller holds the lock exclusively.
func (pl *pipeline) distribute(ctx context.Context, report *Cycle) (distribute.Config, error) {
	config, err := pl.prepareDistribution(ctx)
	if err != nil {
		return config, err
	}
	record, err := distribute.Run(ctx, config)
	if err != nil {
		return config, err
	}
	report.addDown(record)
	return config, nil
}

// prepareDistribution does what must come before any distribution. The caller holds the lock exclusively.
func (pl *pipeline) prepareDistribution(ctx context.Context) (distribute.Config, error) {
	if err := pl.store.transact(ctx, engine.Read, func(v *view) error { return checkFence(v.state) }); err != nil {
		return distribute.Config{}, err
	}
	p, err := pl.repairCapture(ctx)
	if err != nil {
		return distribute.Config{}, err
	}
	if err := pl.publishURLs(ctx); err != nil {
		return distribute.Config{}, err
	}
	return pl.distributeConfig(p), nil
}

func (pl *pipeline) distributeConfig(p *plan.Plan) distribute.Config {
	o := pl.options
	return distribute.Config{
		DB: pl.store.db, Plan: p, Now: o.Now, Retain: pl.rules.Retain, Warn: o.Warn, Absence: o.Absence,
	}
}

// releaseHeldRejects finishes the orders that were cut off: it releases the rejects that they have
// left held behind closed rejects.
func (pl *pipeline) releaseHeldRejects(ctx context.Context, report *Cycle) error {
	var nodes []string
	err := pl.store.read(ctx, func(v *view) (err error) {
		nodes, err = v.ledger.Rejects().UnfinishedReleases()
		return err
	})
	if err != nil || len(nodes) == 0 {
		return err
	}
	return pl.runApply(ctx, pl.store.db.LockExclusive, report, func(c apply.Config) error {
		session := apply.NewSession(ctx, c)
		defer session.Close()
		for _, node := range nodes {
			if _, err := session.Settle(node, nil, Order{By: "satchel"}); err != nil {
				return err
			}
		}
		return session.Finish()
	})
}

// reviewSurvivors makes and closes the rejects for rows that a restore took, if that is due.
func (pl *pipeline) reviewSurvivors(ctx context.Context, report *Cycle) error {
	var due bool
	err := pl.store.read(ctx, func(v *view) (err error) {
		due, err = v.ledger.Survivors().ReviewDue()
		return err
	})
	if err != nil || !due {
		return err
	}
	return pl.runApply(ctx, pl.store.db.LockExclusive, report, func(c apply.Config) error {
		session := apply.NewSession(ctx, c)
		defer session.Close()
		err := session.Review()
		report.addUp(session.Tally)
		return err
	})
}

// removeWithdrawn takes from the mailbox the files that the hub has dropped. A failure
// is a warning, since the change that dropped them stands.
func (pl *pipeline) removeWithdrawn(ctx context.Context) {
	err := pl.writer.locked(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, mailboxTimeout)
		defer cancel()
		box, err := pl.mailbox.open(ctx)
		if err != nil {
			return err
		}
		return distribute.RemoveGarbage(ctx, pl.store.db, box)
	})
	if err != nil {
		pl.options.Warn(fmt.Errorf("withdrawn files may stay in the mailbox until the next cycle: %w", err))
	}
}
