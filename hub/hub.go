// Package hub embeds a Satchel hub in a Go program.
package hub

import "github.com/satchel/satchel/internal/headoffice/office"

type (
	// Options adjust a Hub.
	Options = office.Options
	// SetupOptions adjust Setup.
	SetupOptions = office.SetupOptions
	// CycleOptions adjust a cycle.
	CycleOptions = office.CycleOptions
	// ServeOptions adjust Serve.
	ServeOptions = office.ServeOptions
)

// Open reads a satchel.yaml, and connects to the database that it names.
var Open = office.Open
