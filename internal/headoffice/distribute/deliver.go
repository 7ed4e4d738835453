package distribute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/steps"
)

// sweepEvery is how often the mailbox is searched for segments that a restored
// hub no longer knows.
const sweepEvery = 24 * time.Hour

func sweepDue(state *ledger.State, now time.Time) bool {
	return now.Sub(time.UnixMilli(state.Swept)).Abs() > sweepEvery
}

// ErrUndelivered says that the mailbox refused some files, and took the others.
var ErrUndelivered = errors.New("those files wait at the hub, and all others were delivered")

// Deliver puts the new files into the mailbox, and again those that a node which
// has called is still without. It removes those that are needed no more. With
// ErrUndelivered it returns a stall for each node that lacks some.
func Deliver(ctx context.Context, c Config, box mailbox.Mailbox) ([]ledger.Stall, error) {
	tx, err := c.DB.Begin(ctx, engine.Read)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	co := newCourier(ctx, tx, box)
	// Tidying comes first, as it makes room.
	litter, littered, err := co.ledger.Files().Garbage()
	if err != nil {
		return nil, err
	}
	untidy := co.removeAll(litter)
	if co.fatal(untidy) {
		return nil, fmt.Errorf("tidy the mailbox: %w", untidy)
	}
	files, due, err := co.deliver()
	if err != nil {
		return nil, fmt.Errorf("deliver to the mailbox: %w", err)
	}
	if untidy != nil {
		return nil, fmt.Errorf("tidy the mailbox: %w", untidy)
	}
	state, err := co.ledger.Meta().State()
	if err != nil {
		return nil, err
	}
	sweep := sweepDue(state, c.Now())
	if sweep {
		state.Swept, err = c.Now().UnixMilli(), co.sweep()
	}
	tx.Rollback()
	if err != nil {
		return nil, err
	}
	stalls, refusal := co.stalls()
	delivered := slices.ContainsFunc(files, func(f ledger.WaitingFile) bool { return co.refused[f] == nil })
	if delivered || len(due) > 0 || littered || sweep {
		if err := co.record(c.DB, due, litter, state); err != nil {
			return nil, err
		}
	}
	if refusal != nil {
		return stalls, fmt.Errorf("deliver to the mailbox: %w; %w", refusal, ErrUndelivered)
	}
	return nil, nil
}

// RemoveLitter takes from the mailbox what is needed no more, ahead of the next Deliver.
func RemoveLitter(ctx context.Context, db engine.DB, box mailbox.Mailbox) error {
	tx, err := db.Begin(ctx, engine.Read)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	co := newCourier(ctx, tx, box)
	litter, _, err := co.ledger.Files().Garbage()
	if err != nil {
		return err
	}
	return co.removeAll(litter)
}

// deliver returns the files that were new, and the incarnations that were Lacking.
func (co *courier) deliver() (files []ledger.WaitingFile, due []*ledger.Incarnation, err error) {
	files, err = co.ledger.Files().Undelivered()
	if err != nil {
		return nil, nil, err
	}
	files = slices.DeleteFunc(files, func(f ledger.WaitingFile) bool { return f.Paused })
	due, err = co.ledger.Incarnations().Due()
	if err != nil {
		return nil, nil, err
	}
	due = slices.DeleteFunc(due, func(i *ledger.Incarnation) bool { return !i.NeedsRedelivery })
	wanted := slices.Clone(files)
	for _, i := range due {
		waiting, err := co.restock(i.Name, i.Node)
		if err != nil {
			return nil, nil, err
		}
		wanted = append(wanted, waiting...)
	}
	return files, due, co.putAll(wanted)
}

// record stores what Deliver has done.
func (co *courier) record(db engine.DB, due []*ledger.Incarnation, litter []string, state *ledger.State) error {
	// If this commit is lost, the same is only done again.
	tx, err := db.Begin(co.ctx, engine.ReadWrite|engine.NoSync)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	l := ledger.Ledger{Tx: tx}
	for _, i := range due {
		i.FinishRedelivery()
		if err := l.Incarnations().Save(i); err != nil {
			return err
		}
	}
	if err := l.Files().MarkDelivered(); err != nil {
		return err
	}
	for f := range co.refused {
		if err := l.Files().MarkUndelivered(f); err != nil {
			return err
		}
	}
	return steps.Run(func() error { return l.Files().ClearGarbage(litter) }, func() error { return l.Meta().SaveState(state) }, tx.Commit)
}

// Carry puts all that the named nodes have not acknowledged into a carried
// folder, or with no names, all that any node has not.
func Carry(ctx context.Context, db engine.DB, box mailbox.Mailbox, names []string) error {
	tx, err := db.Begin(ctx, engine.Read)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	co := newCourier(ctx, tx, box)
	co.carried = true
	if err := co.carry(names); err != nil {
		return fmt.Errorf("deliver to the carried folder: %w", err)
	}
	return nil
}

func (co *courier) carry(names []string) error {
	nodes, err := co.ledger.Nodes().All()
	if err != nil {
		return err
	}
	var wanted []ledger.WaitingFile
	for _, node := range nodes {
		if len(names) > 0 && !slices.Contains(names, node.Name) {
			continue
		}
		waiting, err := co.restock(node.Name, node.ID)
		if err != nil {
			return err
		}
		wanted = append(wanted, waiting...)
	}
	if err := co.sweep(); err != nil {
		return err
	}
	if err := co.putAll(wanted); err != nil {
		return err
	}
	_, refusal := co.stalls()
	return refusal
}
