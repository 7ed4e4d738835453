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

// errUnsettled says that rows must move before any work is applied.
var errUnsettled = errors.New("the rules or the schema have changed")

// runApply runs work under the lock, once capture is whole and the nodes' rows
// go by the installed rules, since authority is worked out from both.
func (pl *pipeline) runApply(ctx context.Context, lock func(context.Context) (func(), error), report *Cycle, work func(apply.Config) error) error {
	for {
		err := locked(ctx, lock, func() error {
			p, state, whole, err := pl.store.readInstalled(ctx)
			if err != nil {
				return err
			}
			if err := checkFence(state); err != nil {
				return err
			}
			if !whole || p.Fresh {
				return errUnsettled
			}
			return work(pl.applyConfig(p, state))
		})
		if !errors.Is(err, errUnsettled) {
			return err
		}
		err = pl.writer.locked(ctx, func() error {
			p, err := pl.repairCapture(ctx)
			if err == nil && p.Fresh {
				_, err = pl.distribute(ctx, report, nil)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}

func (pl *pipeline) applyConfig(p *plan.Plan, state *ledger.State) apply.Config {
	o := pl.options
	return apply.Config{
		DB: pl.store.db, Plan: p, State: state, Now: o.Now, Retain: pl.rules.Retain, MaxTransaction: o.MaxTransaction,
		Resolve: o.Resolve, Validate: o.Validate,
	}
}

// distribute runs that half of a cycle, short of delivery. The caller holds the lock alone.
func (pl *pipeline) distribute(ctx context.Context, report *Cycle, seeds *distribute.Seeds) (distribute.Config, error) {
	if err := pl.store.transact(ctx, engine.Read, func(v *view) error { return checkFence(v.state) }); err != nil {
		return distribute.Config{}, err
	}
	p, err := pl.repairCapture(ctx)
	c := distribute.Config{DB: pl.store.db, Plan: p, Now: pl.options.Now, Retain: pl.rules.Retain, Warn: pl.options.Warn, Seeds: seeds}
	if err != nil {
		return c, err
	}
	if err := pl.publishURLs(ctx); err != nil {
		return c, err
	}
	record, err := distribute.Run(ctx, c)
	if err == nil {
		report.addDown(record)
	}
	return c, err
}

// releaseHeldRejects lets go of the rejects that an order which was cut off has left
// held behind closed ones.
func (pl *pipeline) releaseHeldRejects(ctx context.Context, report *Cycle) error {
	var nodes []string
	err := pl.store.read(ctx, func(v *view) (err error) {
		nodes, err = v.ledger.Rejects().UnfinishedReleases()
		return err
	})
	if err != nil || len(nodes) == 0 {
		return err
	}
	return pl.runApply(ctx, pl.store.db.Exclude, report, func(c apply.Config) error {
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
	return pl.runApply(ctx, pl.store.db.Exclude, report, func(c apply.Config) error {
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
		ctx, cancel := context.WithTimeout(ctx, listPatience)
		defer cancel()
		box, err := pl.mailbox.open(ctx)
		if err != nil {
			return err
		}
		return distribute.RemoveLitter(ctx, pl.store.db, box)
	})
	if err != nil {
		pl.options.Warn(fmt.Errorf("withdrawn files may stay in the mailbox until the next cycle: %w", err))
	}
}
