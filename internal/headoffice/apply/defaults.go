package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// isDefault reports whether a node's insert left a column to its default. One
// that can differ from time to time, such as the time, is taken to be so.
func (t *table) isDefault(column int, v any) (bool, error) {
	c := &t.Columns[column]
	if v == nil || c.Generated || c.Default == "" {
		return v == nil || c.Generated, nil
	}
	if !hasConstantDefault(c) {
		return true, nil
	}
	return t.equalsDefault(c, v)
}

// checkGone fails an insert's value for a column that is no longer sent, unless it is a blank.
func (a *attempt) checkGone(t *table, key []any, id txfile.ColumnID, v any) error {
	blank, err := t.isBlank(id, v)
	if blank || err != nil {
		return err
	}
	return a.tx.unlessApproved(t.fail(rejects.Schema, key, causeInsertsGone))
}

// isBlank reports whether a value is NULL, or what a dropped column held when nobody filled it in.
// Django leaves no default in the database, and itself writes empty text or false.
func (t *table) isBlank(id txfile.ColumnID, v any) (bool, error) {
	at := slices.IndexFunc(t.Dropped, func(c schema.Column) bool { return c.ID == id })
	if v == nil || at < 0 {
		return v == nil, nil
	}
	c := &t.Dropped[at]
	switch {
	case c.Default == "":
		return v == "" || v == int64(0) && strings.HasPrefix(strings.ToUpper(c.Type), "BOOL"), nil
	case hasConstantDefault(c):
		return t.equalsDefault(c, v)
	}
	return false, nil
}

func hasConstantDefault(c *schema.Column) bool {
	return !slices.ContainsFunc(sqltext.SQLite.Tokens(c.Default), func(token sqltext.Token) bool {
		return token.Kind == sqltext.Word && !token.Is("TRUE", "FALSE", "NULL")
	})
}

// equalsDefault compares a node's value with a column's constant default.
func (t *table) equalsDefault(c *schema.Column, v any) (bool, error) {
	if _, known := t.defaults[c.ID]; !known {
		scratch, err := sqlite.Memory(nil)
		if err != nil {
			return false, err
		}
		defer scratch.Close()
		found, err := scratch.Row("SELECT " + c.Default)
		if err != nil {
			return false, fmt.Errorf("work out the default of %s.%s: %w", t.Label, c.Name, err)
		}
		if t.defaults == nil {
			t.defaults = map[txfile.ColumnID]any{}
		}
		t.defaults[c.ID] = c.Affinity.Convert(found[0])
	}
	atNode := *c
	atNode.Affinity = value.AffinityOf(c.Type)
	return value.Same(atNode.InForm(v), atNode.InForm(t.defaults[c.ID])), nil
}
