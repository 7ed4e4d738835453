package apply

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// The ids of a schema that a restore took away may mean nothing to the hub, or something else. So work that was
// written under that schema goes by its names. A table or a column whose name the hub lacks gets a placeholder:
// an id that no schema has, which a reject keeps together with the name.

// The bits that mark an id as a placeholder.
const (
	tablePlaceholder  txfile.TableID  = 1 << 31
	columnPlaceholder txfile.ColumnID = 1 << 15
)

func isTablePlaceholder(id txfile.TableID) bool { return id&tablePlaceholder != 0 }

func isColumnPlaceholder(id txfile.ColumnID) bool { return id&columnPlaceholder != 0 }

func hasPlaceholder(c txfile.Change) bool {
	return isTablePlaceholder(c.Table) || slices.ContainsFunc(c.Columns, isColumnPlaceholder)
}

func placeholderOf(table protocol.TableNames) txfile.TableID {
	return tablePlaceholder | txfile.TableID(crc32.ChecksumIEEE([]byte(table.Name)))
}

// lostSchema maps the changes that were written under a lost schema to the hub's plan.
type lostSchema struct {
	plan *plan.Plan
	// names is nil if the schema is not lost. Only resolve, missingNames, noteMissing and showNames then work,
	// and they do nothing.
	names *protocol.Names
}

// translate returns a change under the hub's ids, or under placeholders.
func (l lostSchema) translate(c txfile.Change) txfile.Change {
	if c.Table == 0 {
		return c // It is a request or a report.
	}
	shared := l.names.Shared
	c.Columns = slices.Clone(c.Columns)
	for i, id := range c.Columns {
		if !shared.HasColumn(c.Table, id) {
			c.Columns[i] |= columnPlaceholder
		}
	}
	if !shared.HasTable(c.Table) {
		c.Table = l.placeholderFor(c.Table)
	}
	return l.resolve(c)
}

// placeholderFor returns the placeholder for a table id of the lost schema.
func (l lostSchema) placeholderFor(id txfile.TableID) txfile.TableID {
	for _, names := range l.names.Tables {
		if names.ID == id {
			return placeholderOf(names)
		}
	}
	return tablePlaceholder
}

// matchingTable returns the hub's table that a table of the lost schema stands for, or nil.
func (l lostSchema) matchingTable(names protocol.TableNames) *schema.Table {
	p, shared := l.plan, l.names.Shared
	byID, byName := p.Node.Table(names.ID), p.Node.Named(names.Name)
	if l.names.AtHub {
		byID, byName = schemaOf(p.Table(names.ID)), schemaOf(p.Named(names.Name))
	}
	if shared.HasTable(names.ID) {
		return byID
	}
	if !names.Fits(byName) || shared.HasTable(byName.ID) {
		return nil
	}
	return byName
}

// schemaOf returns the schema of a planned table, or nil for nil.
func schemaOf(t *plan.Table) *schema.Table {
	if t == nil {
		return nil
	}
	return t.Table
}

// tableOf returns the lost names of a translated change's table, and the hub's matching table. Either may be nil.
func (l lostSchema) tableOf(c txfile.Change) (*protocol.TableNames, *schema.Table) {
	for at, names := range l.names.Tables {
		if isTablePlaceholder(c.Table) && c.Table != placeholderOf(names) {
			continue
		}
		t := l.matchingTable(names)
		if isTablePlaceholder(c.Table) || t != nil && t.ID == c.Table {
			return &l.names.Tables[at], t
		}
	}
	return nil, nil
}

// resolve replaces the placeholders whose names the hub has.
func (l lostSchema) resolve(c txfile.Change) txfile.Change {
	if l.names == nil || !hasPlaceholder(c) {
		return c
	}
	names, t := l.tableOf(c)
	if t == nil {
		return c
	}
	c.Table = t.ID
	c.Columns = slices.Clone(c.Columns)
	for i, id := range c.Columns {
		name, known := names.Columns[id&^columnPlaceholder]
		if !isColumnPlaceholder(id) || !known {
			continue
		}
		if at := l.names.Shared.UnsharedColumn(t, name); at >= 0 {
			c.Columns[i] = t.Columns[at].ID
		}
	}
	return c
}

// changesOf returns the changes of a reject, under today's ids as far as the reject's names allow.
func (s *Session) changesOf(r *ledger.Reject) ledger.Changes {
	tx := &Transaction{Stream: s.ledger.Rejects().Changes(r)}
	switch {
	case r.WrittenUnder != nil:
		tx.convert(lostSchema{s.Plan, r.WrittenUnder}.translate)
	case r.Names != nil:
		tx.convert(lostSchema{s.Plan, r.Names}.resolve)
	}
	return tx.Stream
}

// missingNames returns the names that the placeholders in translated changes stand for, or nil if there are none.
// first describes the first missing table or column that has a value to lose.
func (l lostSchema) missingNames(changes ledger.Changes) (needed *protocol.Names, first string, err error) {
	if l.names == nil {
		return nil, "", nil
	}
	err = txfile.Each(changes, func(c txfile.Change) error {
		if !hasPlaceholder(c) {
			return nil
		}
		names, _ := l.tableOf(c)
		if names == nil {
			return nil
		}
		if needed == nil {
			needed = &protocol.Names{AtHub: l.names.AtHub, Shared: protocol.SharedIDs{}}
		}
		if !slices.ContainsFunc(needed.Tables, func(t protocol.TableNames) bool { return t.ID == names.ID }) {
			needed.Tables = append(needed.Tables, *names)
		}
		if l.names.Shared.HasTable(names.ID) {
			needed.Shared[names.ID] = l.names.Shared[names.ID]
		}
		if first == "" {
			first = describeMissing(c, names)
		}
		return nil
	})
	return needed, clipText(first), err
}

// describeMissing names a change's missing table, or its first missing column that has a value to lose.
// It returns "" if there is neither.
func describeMissing(c txfile.Change, names *protocol.TableNames) string {
	if isTablePlaceholder(c.Table) {
		return "the table " + names.Name
	}
	for i, id := range c.Columns {
		if isColumnPlaceholder(id) && i < len(c.New) && (c.New[i] != nil || c.Op == txfile.Update) {
			return fmt.Sprintf("the column %s.%s", names.Name, names.Columns[id&^columnPlaceholder])
		}
	}
	return ""
}

// noteMissing gives a new reject the names that its placeholders stand for, and has it say what the hub lacks.
func (l lostSchema) noteMissing(r *ledger.Reject, changes ledger.Changes) error {
	needed, first, err := l.missingNames(changes)
	if err != nil {
		return err
	}
	r.Names = needed
	if first != "" && r.Kind == rejects.Schema && r.State == rejects.Open {
		r.Approval = currentApproval(r)
		r.Cause = rejects.CauseForgottenSchema
		r.Message = fmt.Sprintf("it needs %s, which the hub lost when it was restored", first)
	}
	return nil
}

// showNames replaces the placeholders in the shown form of a change by their names.
func (l lostSchema) showNames(c txfile.Change, shown *rejects.Change) {
	if l.names == nil {
		return
	}
	names, _ := l.tableOf(c)
	if names == nil {
		return
	}
	if isTablePlaceholder(c.Table) {
		shown.Table = names.Name
	}
	for id, name := range names.Columns {
		unnamed := fmt.Sprint("#", id|columnPlaceholder)
		at := slices.IndexFunc(shown.Columns, func(c rejects.Column) bool { return c.Name == unnamed })
		if at >= 0 {
			shown.Columns[at].Name = name
		}
	}
}
