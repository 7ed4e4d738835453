package office

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
)

// installer runs the transactions of Setup. Its caller holds the lock exclusively.
type installer struct {
	options Options
	rules   *rules.File
	store   *store
}

// commit is Setup's transaction. The caller holds the lock exclusively.
func (ins *installer) commit(ctx context.Context, options SetupOptions, tool *toolRun) (SetupReport, error) {
	tx, err := ins.store.db.Begin(ctx, engine.Migrate)
	if err != nil {
		return SetupReport{}, err
	}
	defer tx.Rollback()
	report, p, err := ins.install(ledger.Ledger{Tx: tx}, options, tool)
	if err != nil || options.DryRun {
		return report, err
	}
	err = tx.Commit()
	if refusal := new(engine.Refusal); errors.As(err, &refusal) {
		return report, fmt.Errorf("the migration breaks a constraint, and nothing has changed: %w", err)
	}
	if err != nil || !ins.readsRowsAfterCommit(options) {
		return report, err
	}
	if err := ins.readRows(ctx, p, &report); err != nil {
		warning := fmt.Sprintf("the rules are installed, but only the next cycle will check the rows: %v", err)
		report.Warnings = append(report.Warnings, warning)
	}
	return report, nil
}

const noTables = "no table is chosen; under `tables`, take the # from the lines of those that nodes are to have, " +
	"or delete the file and run `satchel hub init DATABASE TABLE…`, or `satchel hub init DATABASE --all`"

// install runs any migration, binds the rules to the schema, and installs capture.
func (ins *installer) install(l ledger.Ledger, options SetupOptions, tool *toolRun,
) (report SetupReport, p *plan.Plan, err error) {
	state, err := l.Meta().State()
	report.First = errors.Is(err, ErrNotSetUp)
	if report.First {
		state, err = createHub(l)
	}
	if err != nil {
		return report, p, err
	}
	if err := ins.checkHasTables(l, report.First); err != nil {
		return report, p, err
	}
	in, err := ins.migrate(l, options, tool)
	if err != nil {
		return report, p, err
	}
	in.Unedited = state.Rules == ins.rules.Digest()
	report.Renamed = in.Renames[in.Stated:]
	p, warnings, err := plan.Bind(l.Tx, in)
	if err != nil {
		return report, p, err
	}
	report.Warnings = warnings
	report.Schema = p.Node.Version
	report.SchemaChanged = in.Previous != nil && in.Previous.Node.Version != p.Node.Version
	for _, t := range p.Tables {
		report.Tables = append(report.Tables, t.Label)
	}

	// Install holds up applications, so it comes last where the engine can stage it.
	prepare := l.Tx.Install
	stager, staged := l.Tx.(engine.StagedInstaller)
	if staged {
		prepare = stager.Stage
	}
	if err := prepare(p.Capture()); err != nil {
		return report, p, err
	}
	report.Moves, err = ins.previewMoves(l, state, p, options)
	if err != nil {
		return report, p, err
	}
	if staged {
		if options.DryRun {
			return report, p, nil
		}
		if err := l.Tx.Install(p.Capture()); err != nil {
			return report, p, err
		}
	}

	warn := func(err error) { report.Warnings = append(report.Warnings, err.Error()) }
	err = ins.save(l, state, p, in, warn)
	return report, p, err
}

// checkHasTables refuses rules without tables where that must be an oversight. first says that the database was no
// hub before.
func (ins *installer) checkHasTables(l ledger.Ledger, first bool) error {
	if engine.BranchOf(l.Tx) != nil {
		return nil
	}
	if first && len(ins.rules.Tables)+len(ins.rules.Requests) == 0 {
		return &rules.Error{Path: ins.rules.Path, Message: noTables}
	}
	if first || len(ins.rules.Tables) > 0 {
		return nil
	}
	installed, err := l.Meta().Plan()
	if err == nil && installed != nil && installed.FormerBranch {
		return &rules.Error{Path: ins.rules.Path, Message: noTablesAtFormerBranch}
	}
	return err
}

// migrate runs the migration script, and returns all that plan.Bind must know of how the schema has changed.
func (ins *installer) migrate(l ledger.Ledger, options SetupOptions, tool *toolRun) (in plan.Input, err error) {
	in = plan.Input{
		Rules: ins.rules, Renames: options.Renamed, Stated: len(options.Renamed), Dropped: options.Dropped,
		Dialect: ins.store.db.Dialect(), Extend: ins.options.Extend,
		SkipsFailingRows: ins.readsRowsAfterCommit(options),
	}
	in.Previous, err = l.Meta().Plan()
	if err != nil {
		return in, err
	}
	var capture engine.Capture
	if in.Previous != nil {
		capture = in.Previous.Capture()
		in.Lapsed, in.Displaced, err = findLapses(l.Tx, capture)
		if err != nil {
			return in, err
		}
	}
	if err := tool.addFindings(l, &in); err != nil {
		return in, err
	}
	err = runMigration(l, engine.SplitScript(ins.store.db, options.Migration), capture, &in)
	return in, err
}

// previewMoves returns the rows that a new plan moves, and withdraws the waiting files that it makes outdated.
// If readRows is to do that, previewMoves only makes sure that the queries and the lists can run.
func (ins *installer) previewMoves(l ledger.Ledger, state *ledger.State, p *plan.Plan, options SetupOptions,
) ([]Move, error) {
	for _, t := range p.Tables {
		if t.Query == nil {
			continue
		}
		if err := l.Tx.Materialize(t.Table, t.Query.SQL); err != nil {
			return nil, fmt.Errorf("run the query of %s: %w; correct it or its `key`", t.Label, err)
		}
	}
	if ins.readsRowsAfterCommit(options) {
		return nil, distribute.CheckLists(l, p)
	}
	preview, err := distribute.NewPreview(l, p, ins.store.db)
	if err != nil {
		return nil, err
	}
	moves := preview.Moves()
	if err := preview.Withdraw(state); err != nil {
		return nil, err
	}
	return moves, nil
}

// save stores a new plan, and gives the hub's own applications keys under it.
func (ins *installer) save(l ledger.Ledger, state *ledger.State, p *plan.Plan, in plan.Input, warn func(error)) error {
	if err := migrateBlocks(l, in.Previous, p); err != nil {
		return err
	}
	if err := renewBlocks(l, p, in.Lapsed, warn); err != nil {
		return err
	}
	state.Rules = ins.rules.Digest()
	return saveInstalled(l, state, p)
}

// createHub makes a database a hub.
func createHub(l ledger.Ledger) (*ledger.State, error) {
	above, err := engine.AboveOf(l.Tx)
	if err != nil {
		return nil, err
	}
	state := ledger.NewState(above)
	if err := l.Create(); err != nil {
		return nil, fmt.Errorf("make the hub's tables: %w; "+
			"if the database is a node, or has other objects named satchel_*, use another", err)
	}
	return state, l.Meta().SaveState(state)
}

// saveInstalled stores a plan, and records that capture is whole as it is now.
func saveInstalled(l ledger.Ledger, state *ledger.State, p *plan.Plan) (err error) {
	if err := l.FollowNewIDs(); err != nil {
		return err
	}
	state.Fingerprint, err = l.Tx.Fingerprint()
	if err != nil {
		return err
	}
	if err := l.Meta().SavePlan(p); err != nil {
		return err
	}
	return l.Meta().SaveState(state)
}

// migrateBlocks drops the hub's own blocks of keys for tables whose keys now come from
// elsewhere, and stores the other blocks under their tables' present names.
func migrateBlocks(l ledger.Ledger, previous, p *plan.Plan) (err error) {
	if previous == nil {
		return nil
	}
	for _, was := range previous.Tables {
		switch t := p.Table(was.ID); {
		case t == nil || t.Bits != was.Bits:
			err = l.Leases().DropHubBlocks(was.ID)
		case t.Label != was.Label:
			err = l.Leases().RenameHubBlocks(t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// renewBlocks makes sure that the hub's own applications have keys to use. It gives up the blocks of
// lapsed tables, since rows may have taken their keys unnoticed.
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
