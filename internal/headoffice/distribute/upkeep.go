package distribute

import (
	"context"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// upkeep is the writing that comes before a cycle's snapshot.
type upkeep struct {
	config Config
	ledger ledger.Ledger
	state  *ledger.State
	// dirty is set once there is anything to commit.
	dirty bool
	// dryRun is set if the upkeep only finds out whether there is anything to do. Its writes then fail.
	dryRun bool
}

func runUpkeep(ctx context.Context, c Config) error {
	// Where one writer locks the whole database, taking that lock fails the applications'
	// deferred transactions. So a hub with no upkeep to do finds that out by reading.
	if !c.DB.Traits().LocksRows && !needsUpkeep(ctx, c) {
		return nil
	}
	u := &upkeep{config: c}
	return u.run(ctx, engine.ReadWrite)
}

// needsUpkeep does a dry run. An error or a warning also calls for the real run, which reports it.
func needsUpkeep(ctx context.Context, c Config) bool {
	u := &upkeep{config: c, dryRun: true}
	u.config.Warn = func(error) { u.dirty = true }
	err := u.run(ctx, engine.Read)
	return err != nil || u.dirty
}

func (u *upkeep) run(ctx context.Context, mode engine.Mode) error {
	tx, err := u.config.DB.Begin(ctx, mode)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	u.ledger = ledger.Ledger{Tx: tx}
	u.state, err = u.ledger.Meta().State()
	if err != nil {
		return err
	}
	if err := u.expire(); err != nil {
		return err
	}
	if err := u.countResends(); err != nil {
		return err
	}
	if err := u.announceEndedKeys(); err != nil {
		return err
	}
	if err := u.renewHubBlocks(); err != nil {
		return err
	}
	if err := u.reviewStocks(); err != nil {
		return err
	}
	if err := u.fillQueries(); err != nil {
		return err
	}
	if !u.dirty || u.dryRun {
		return nil
	}
	if err := u.ledger.Meta().SaveState(u.state); err != nil {
		return err
	}
	return tx.Commit()
}

// countResends charges the nodes whose rows this cycle will read, to send or to compare.
func (u *upkeep) countResends() error {
	due, err := u.ledger.Incarnations().Due()
	if err != nil {
		return err
	}
	for _, i := range due {
		if !needsSubset(i) {
			continue
		}
		node, err := u.ledger.Nodes().ByName(i.Name)
		if err != nil {
			return err
		}
		if node.State == ledger.Paused {
			continue
		}
		node.Resends.Add(u.config.Now())
		if err := u.ledger.Nodes().Save(node); err != nil {
			return err
		}
		u.dirty = true
	}
	return nil
}

// announceEndedKeys has the cycle tell the present nodes, and some absent ones, of the nodes' keys that have been
// ended. The others are told by their next file.
func (u *upkeep) announceEndedKeys() error {
	registry, err := u.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil {
		return err
	}
	if registry == u.state.Registry {
		return nil
	}
	changed, err := u.ledger.NodeKeys().UpdateLastEnded(u.state)
	if err != nil {
		return err
	}
	if !changed {
		return nil
	}
	u.dirty = true
	incarnations := u.ledger.Incarnations()
	present, err := incarnations.PresentNodes()
	if err != nil {
		return err
	}
	absent, err := incarnations.LongestWaiting(u.state.Cycle+1, u.config.Absence.orDefaults().PerCycle)
	if err != nil {
		return err
	}
	return incarnations.RequireFileFor(append(present, absent...))
}

func (u *upkeep) renewHubBlocks() error {
	leased, err := RenewBlocks(u.ledger, u.config.Plan, u.config.Warn)
	if err != nil {
		return err
	}
	u.dirty = u.dirty || leased
	return nil
}
