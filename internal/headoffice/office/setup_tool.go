package office

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// ErrToolRan says that a migration tool has run, and that its changes stay although Setup failed.
var ErrToolRan = errors.New("the migration has run, and the rules are not installed")

// toolRun is what is known of the hub from before the application's migration tool ran.
type toolRun struct {
	// contents describes the tables whose log was whole when capture was removed.
	contents []*plan.Contents
}

func (h *Hub) setupAfterTool(ctx context.Context, options SetupOptions) (report SetupReport, err error) {
	if options.DryRun {
		return report, errors.New("a tool's work cannot be taken back, so it has no dry run; try it on a copy")
	}
	// The work that has arrived is then migrated too, and the next cycle has only the tool's changes.
	_, err = h.Cycle(ctx, CycleOptions{})
	if err != nil && !errors.Is(err, ErrNotSetUp) && !errors.Is(err, ErrDrift) {
		h.options.Warn(fmt.Errorf("the cycle before the migration failed: %w", err))
	}
	var run *toolRun
	err = h.writer.locked(ctx, func() (err error) {
		if run == nil { // the tool runs once, however often the rest is tried
			run, err = h.installer.runTool(ctx, options.Tool)
			if err != nil {
				return err
			}
		}
		report, err = h.installer.commit(ctx, options, run)
		if err == nil || errors.Is(err, engine.ErrTransient) {
			return err
		}
		h.installer.recapture(ctx, run)
		return fmt.Errorf("%w: %w", ErrToolRan, err)
	})
	return report, err
}

// runTool runs a tool with capture out of its way. The caller holds the lock exclusively.
func (ins *installer) runTool(ctx context.Context, tool func(context.Context) error) (*toolRun, error) {
	run := &toolRun{}
	err := ins.store.transact(ctx, engine.ReadWrite, run.removeCapture)
	if err != nil && !errors.Is(err, ErrNotSetUp) {
		return nil, err
	}
	if err := tool(ctx); err != nil {
		ins.recapture(ctx, run)
		return nil, fmt.Errorf("the migration failed, and the rules are not installed: %w", err)
	}
	return run, nil
}

// removeCapture records the tables' contents and removes capture, if the engine's capture is in a tool's way.
func (r *toolRun) removeCapture(v *view) error {
	remover, inTheWay := v.ledger.Tx.(engine.CaptureRemover)
	if !inTheWay {
		return nil
	}
	p, err := v.plan()
	if err != nil {
		return err
	}
	lapsed, _, err := findLapses(v.ledger.Tx, p.Capture())
	if err != nil {
		return err
	}
	r.contents, err = plan.ReadContents(v.ledger.Tx, p)
	if err != nil {
		return err
	}
	r.contents = slices.DeleteFunc(r.contents, func(c *plan.Contents) bool { return slices.Contains(lapsed, c.Name()) })
	return remover.RemoveCapture()
}

// addFindings adds to a Setup's input what the tool has renamed, and takes from its lapses the
// tables whose rows are as they were. r may be nil.
func (r *toolRun) addFindings(l ledger.Ledger, in *plan.Input) error {
	if r == nil || in.Previous == nil {
		return nil
	}
	renames, err := l.Tx.Renamed(in.Previous.Capture())
	if err != nil {
		return err
	}
	found, unchanged, err := plan.CompareContents(l.Tx, r.contents, in.Renames)
	if err != nil {
		return err
	}
	for _, rename := range slices.Concat(renames, found) {
		isStated := func(other Rename) bool { return other.Table == rename.Table && other.Column == rename.Column }
		if !slices.ContainsFunc(in.Renames, isStated) && !slices.Contains(in.Displaced, rename) &&
			!slices.Contains(in.Dropped, Drop{Table: rename.Table, Column: rename.Column}) {
			in.Renames = append(slices.Clip(in.Renames), rename)
		}
	}
	in.Lapsed = slices.DeleteFunc(in.Lapsed, func(name string) bool { return slices.Contains(unchanged, name) })
	return nil
}

// recapture puts capture back after a tool or its Setup has failed, if the tables still fit the
// installed plan. Otherwise they stay lapsed, and the nodes will get them anew.
func (ins *installer) recapture(ctx context.Context, r *toolRun) {
	if len(r.contents) == 0 {
		return
	}
	if err := ins.store.transact(context.WithoutCancel(ctx), engine.ReadWrite, r.recapture); err != nil {
		ins.options.Warn(fmt.Errorf("capture stays lapsed until the next cycle: %w", err))
	}
}

func (r *toolRun) recapture(v *view) error {
	p, err := v.plan()
	if err != nil {
		return err
	}
	described, err := v.ledger.Tx.Describe()
	if err != nil {
		return err
	}
	if fits := plan.Drift(p, described) == nil; !fits {
		return nil
	}
	_, unchanged, err := plan.CompareContents(v.ledger.Tx, r.contents, nil)
	if err != nil {
		return err
	}
	var changed []string
	for _, t := range p.Tables {
		if !slices.Contains(unchanged, t.FullName()) {
			changed = append(changed, t.FullName())
			p.MarkReload(t)
		}
	}
	if err := v.ledger.Tx.Install(p.Capture()); err != nil {
		return err
	}
	if err := renewBlocks(v.ledger, p, changed, func(error) {}); err != nil {
		return err
	}
	return v.ledger.Meta().SavePlan(p)
}
