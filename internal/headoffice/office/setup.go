package office

import (
	"context"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/plan"
)

// Rename is a new name for a table or, if Column is set, for its column.
type Rename = engine.Rename

// Drop names a table or, if Column is set, its column.
type Drop = plan.Drop

// Move is what the next cycle does to one table of one node.
type Move = distribute.Move

// SetupOptions adjust Setup.
type SetupOptions struct {
	// DryRun checks and reports, and changes nothing.
	DryRun bool
	// Renamed lists, in order, what another tool has renamed since the last Setup.
	Renamed []Rename
	// Dropped lists what is gone, and was not renamed to something that is new.
	// What Migration drops need not be among them.
	Dropped []Drop
	// Migration is a script to run first, in the same transaction.
	Migration string
	// Tool, if set, is the application's own migration. It is called first, with capture out of its
	// way and while no cycle runs, and what it does is not taken back. It cannot go with DryRun.
	Tool func(context.Context) error
}

// SetupReport says what Setup did.
type SetupReport struct {
	// First is set if the database was no hub before.
	First  bool     `json:"first"`
	Tables []string `json:"tables"`
	// Schema is the version of the nodes' schema.
	Schema uint32 `json:"schema"`
	// SchemaChanged is set if this Setup replaced an earlier version.
	SchemaChanged bool     `json:"schema_changed"`
	Warnings      []string `json:"warnings"`
	Moves         []Move   `json:"moves"`
	// Renamed has what a migration was found to have renamed. It is also set beside ErrToolRan.
	Renamed []Rename `json:"-"`
}

// Setup checks the rules against the database and installs them. If anything
// fails, nothing has changed. Waiting files that hold what the new rules take from a
// node are withdrawn at once, and the next cycle moves the rows.
func (h *Hub) Setup(ctx context.Context, options SetupOptions) (report SetupReport, err error) {
	if err := h.checkBranchSetup(ctx, options); err != nil {
		return report, err
	}
	if options.Tool != nil {
		report, err = h.setupAfterTool(ctx, options)
	} else {
		err = h.writer.locked(ctx, func() (err error) {
			report, err = h.installer.commit(ctx, options, nil)
			return err
		})
	}
	if err != nil || options.DryRun {
		return report, err
	}
	if _, err := h.mailbox.open(ctx); err != nil {
		return report, err
	}
	if !report.First {
		h.pipeline.removeWithdrawn(ctx)
	}
	return report, nil
}
