package hub

import (
	"context"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// SetupOptions adjust Setup.
type SetupOptions struct {
	// DryRun checks and reports, and changes nothing.
	DryRun bool
	// Migration is a SQL script to run first, in the same transaction. Nodes follow its changes to the schema.
	Migration string
}

// SetupReport says what Setup did.
type SetupReport struct {
	// First is set if the database was not a hub before.
	First bool `json:"first"`
	// Tables names the tables that the rules list.
	Tables []string `json:"tables"`
	// Schema is the version of the nodes' schema.
	Schema uint32 `json:"schema"`
	// SchemaChanged is set if this Setup replaced an earlier version.
	SchemaChanged bool `json:"schema_changed"`
	// Warnings describe what is allowed, but may not be what the rules' author meant.
	Warnings []string `json:"warnings"`
}

// Setup checks the rules against the database and installs them, as `satchel hub setup` does.
// Call it again whenever the rules or the schema change; the next cycle moves the rows concerned.
// If the rules or the migration fail, nothing has changed.
func (h *Hub) Setup(ctx context.Context, options SetupOptions) (SetupReport, error) {
	r, err := h.office.Setup(ctx, office.SetupOptions{DryRun: options.DryRun, Migration: options.Migration})
	report := SetupReport{
		First: r.First, Tables: r.Tables, Schema: r.Schema, SchemaChanged: r.SchemaChanged, Warnings: r.Warnings,
	}
	return report, err
}
