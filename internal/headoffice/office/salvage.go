package office

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// Salvage makes rejects of what a hub of an earlier epoch has, and this one lacks: rows of the
// tables in its rules, and rejects. It also takes over its requests to nodes, and its revocations.
// database is a SQLite file or a PostgreSQL URL, or a file that
// Backup or Restore wrote. It returns how many rejects it has made. Running it again makes none.
func (h *Hub) Salvage(ctx context.Context, database string) (made int, err error) {
	if err := h.epochs.checkWitnesses(ctx, true); err != nil {
		return 0, err
	}
	old, release, err := h.openOld(ctx, database)
	if err != nil {
		return 0, fmt.Errorf("the old hub cannot be read: %w", err)
	}
	defer func() { err = errors.Join(err, release()) }() // release removes any scratch copy
	if err := h.salvageRevocations(ctx, old); err != nil {
		return 0, err
	}
	err = h.pipeline.runApply(ctx, h.store.db.LockExclusive, &Cycle{}, func(c apply.Config) error {
		return old.transact(ctx, engine.Read, func(v *view) error {
			p, err := v.plan()
			if err != nil {
				return err
			}
			session := apply.NewSession(ctx, c)
			defer session.Close()
			oldHub := apply.OldHubSnapshot{Ledger: v.ledger, Types: old.db, State: v.state, Plan: p}
			if err := session.Salvage(oldHub); err != nil {
				return err
			}
			err = session.Review()
			made += session.Tally.Rejects
			return err
		})
	})
	return made, err
}

// salvageRevocations checks that a database is an earlier one of this hub, and ends the keys that it has ended.
func (h *Hub) salvageRevocations(ctx context.Context, old *store) error {
	var state *ledger.State
	var ended []ledger.EndedKey
	err := old.read(ctx, func(v *view) (err error) {
		state = v.state
		ended, err = v.ledger.NodeKeys().Ended()
		return err
	})
	if err != nil {
		return err
	}
	return h.writer.transact(ctx, func(v *view) error {
		switch {
		case !state.SameHub(v.state):
			return errors.New("that database is another hub's; name this hub's old one")
		case !v.state.Epoch().After(state.Epoch()):
			return errors.New("that database is of no earlier epoch than this hub; " +
				"run this at the hub that took over, after `satchel hub promote`")
		}
		nodes, err := h.epochs.endKeys(v, ended)
		for _, node := range nodes {
			h.options.Warn(fmt.Errorf("the old hub had ended a key of %s, and it is ended here too", node))
		}
		return err
	})
}

// openOld opens another database of this hub. If that is a file, it opens a scratch copy.
func (h *Hub) openOld(ctx context.Context, database string) (old *store, release func() error, err error) {
	old = &store{}
	if isPostgres(database) {
		old.db, err = connect(ctx, database, h.options)
		return old, func() error { return old.db.Close() }, err
	}
	backup, _, err := h.openBackup(ctx, database)
	if err != nil {
		return nil, nil, err
	}
	old.db, err = backup.Open(ctx)
	if err != nil {
		return nil, nil, errors.Join(err, backup.Close())
	}
	release = func() error { return errors.Join(old.db.Close(), backup.Close()) }
	if _, err := old.migrateOnce(ctx); err != nil {
		return nil, nil, errors.Join(err, release())
	}
	return old, release, nil
}
