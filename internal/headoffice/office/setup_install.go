package office

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/txfile"
)

// installer runs the transactions of Setup. Its caller holds the lock exclusively.
type installer struct {
	options Options
	rules   *rules.File
	store   *store
}

// commit is Setup's transaction. The caller holds the lock alone.
func (ins *installer) commit(ctx context.Context, options SetupOptions, tool *toolRun) (SetupReport, error) {
	tx, err := ins.store.db.Begin(ctx, engine.Migrate)
	if err != nil {
		return SetupReport{}, err
	}
	defer tx.Rollback()
	report, err := ins.install(ledger.Ledger{Tx: tx}, options, tool)
	if err != nil || options.DryRun {
		return report, err
	}
	err = tx.Commit()
	if refusal := new(engine.Refusal); errors.As(err, &refusal) {
		return report, fmt.Errorf("the migration breaks a constraint, and nothing has changed: %w", err)
	}
	return report, err
}

const noTables = "no table is chosen; under `tables`, take the # from the lines of those that nodes are to have, " +
	"or delete the file and run `satchel hub init DATABASE TABLE…`, or `satchel hub init DATABASE --all`"

func (ins *installer) install(l ledger.Ledger, options SetupOptions, tool *toolRun) (report SetupReport, err error) {
	state, err := l.Meta().State()
	report.First = errors.Is(err, ErrNotSetUp)
	if report.First {
		state, err = create(l)
	}
	if err != nil {
		return report, err
	}
	if report.First && len(ins.rules.Tables)+len(ins.rules.Requests) == 0 {
		return report, &rules.Error{Path: ins.rules.Path, Message: noTables}
	}
	in := plan.Input{
		Rules: ins.rules, Renames: options.Renamed, Stated: len(options.Renamed), Dropped: options.Dropped,
		Dialect: ins.store.db.Dialect(), Extend: ins.options.Extend,
	}
	var capture engine.Capture
	in.Previous, err = l.Meta().Plan()
	if err == nil && in.Previous != nil {
		capture = in.Previous.Capture()
		in.Lapsed, in.Displaced, err = lapses(l.Tx, capture)
	}
	if err == nil {
		err = tool.explain(l, &in)
	}
	if err == nil {
		err = runMigration(l, engine.SplitScript(ins.store.db, options.Migration), capture, &in)
	}
	if err != nil {
		return report, err
	}
	report.Renamed = in.Renames[in.Stated:]
	p, warnings, err := plan.Bind(l.Tx, in)
	if err != nil {
		return report, err
	}
	report.Warnings, report.Schema = warnings, p.Node.Version
	report.SchemaChanged = in.Previous != nil && in.Previous.Node.Version != p.Node.Version
	// Install holds up applications, so it comes last where the engine allows that.
	prepare := l.Tx.Install
	stager, staged := l.Tx.(engine.StagedInstaller)
	if staged {
		prepare = stager.Stage
	}
	if err := prepare(p.Capture()); err != nil {
		return report, err
	}
	for _, t := range p.Tables {
		report.Tables = append(report.Tables, t.Label)
		if t.Query == nil {
			continue
		}
		if err := l.Tx.Materialize(t.Table, t.Query.SQL); err != nil {
			return report, fmt.Errorf("run the query of %s: %w; correct it or its `key`", t.Label, err)
		}
	}
	preview, err := distribute.NewPreview(l, p, ins.store.db)
	if err != nil {
		return report, err
	}
	report.Moves = preview.Moves()
	if err := preview.Withdraw(state); err != nil {
		return report, err
	}
	if staged && options.DryRun {
		return report, nil
	}
	if staged {
		if err := l.Tx.Install(p.Capture()); err != nil {
			return report, err
		}
	}
	if err := keepBlocks(l, in.Previous, p); err != nil {
		return report, err
	}
	warn := func(err error) { report.Warnings = append(report.Warnings, err.Error()) }
	if err := renewBlocks(l, p, in.Lapsed, warn); err != nil {
		return report, err
	}
	state.Rules = ins.rules.Digest()
	return report, saveInstalled(l, state, p)
}

// create makes a database a hub.
func create(l ledger.Ledger) (*ledger.State, error) {
	secret := make([]byte, 36)
	rand.Read(secret)
	state := &ledger.State{Format: ledger.Format, Hub: txfile.HubID(binary.LittleEndian.Uint32(secret)), Secret: secret[4:]}
	if err := l.Create(); err != nil {
		return nil, fmt.Errorf("make the hub's tables: %w; if the database is a node, or has other objects named satchel_*, use another", err)
	}
	return state, l.Meta().SaveState(state)
}

func saveInstalled(l ledger.Ledger, state *ledger.State, p *plan.Plan) (err error) {
	state.Fingerprint, err = l.Tx.Fingerprint()
	if err != nil {
		return err
	}
	return errors.Join(l.Meta().SavePlan(p), l.Meta().SaveState(state))
}

// keepBlocks drops the hub's own keys for tables whose keys now come from
// elsewhere, and files the rest under their tables' present names.
func keepBlocks(l ledger.Ledger, previous, p *plan.Plan) (err error) {
	if previous == nil {
		return nil
	}
	for _, was := range previous.Tables {
		if t := p.Table(was.ID); t == nil || t.Bits != was.Bits {
			err = errors.Join(err, l.Leases().DropHubBlocks(was.ID))
		} else if t.Label != was.Label {
			err = errors.Join(err, l.Leases().RenameHubBlocks(t))
		}
	}
	return err
}

// renewBlocks keeps keys in the hub's hand. It gives up those for lapsed tables,
// since rows may have taken them unnoticed.
func renewBlocks(l ledger.Ledger, p *plan.Plan, lapsed []string, warn func(error)) error {
	for _, t := range p.Tables {
		if slices.Contains(lapsed, t.FullName()) {
			if err := l.Leases().DropHubBlocks(t.ID); err != nil {
				return err
			}
		}
	}
	_, err := distribute.RenewBlocks(l, p, warn)
	return err
}
