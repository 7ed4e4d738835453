package rejects

import (
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/spelling"
)

// This file keeps moved names working until their users are rewritten.

type (
	Mark        = depend.Mark
	Writer      = depend.Writer
	Missed      = depend.Missed
	Shape       = depend.Schema
	Blocker     = depend.Blocker
	Index       = depend.Index
	NewKey      = renumber.NewKey
	Renumbering = renumber.Map
)

var (
	NewShape       = depend.NewSchema
	NewIndex       = depend.NewIndex
	Prefer         = depend.Prefer
	NewRenumbering = renumber.NewMap
	Shell          = spelling.Shell
)
