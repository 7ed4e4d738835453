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

// The ids of a schema that a restore took away may mean nothing to the hub, or something
// else. So work that was written under it goes by its names. What the hub has no name for
// gets a placeholder: an id that no schema has, which a reject keeps together with the name.

const (
	tablePlaceholder  txfile.TableID  = 1 << 31
	columnPlaceholder txfile.ColumnID = 1 << 15
)

// lostSchema reads the changes of a lost schema.
type lostSchema struct {
	plan  *plan.Plan
	names *protocol.Names
}

func placeholderOf(table protocol.TableNames) txfile.TableID {
	return tablePlaceholder | txfile.TableID(crc32.ChecksumIEEE([]byte(table.Name)))
}

// translate returns a change under the hub's ids, or placeholders.
func (f lostSchema) translate(c txfile.Change) txfile.Change {
	if c.Table == 0 {
		return c // a request or a report
	}
	at := slices.IndexFunc(f.names.Tables, func(t protocol.TableNames) bool { return t.ID == c.Table })
	shared := f.names.Shared
	c.Columns = slices.Clone(c.Columns)
	for i, id := range c.Columns {
		if !shared.HasColumn(c.Table, id) {
			c.Columns[i] |= columnPlaceholder
		}
	}
	switch {
	case shared.HasTable(c.Table):
	case at >= 0:
		c.Table = placeholderOf(f.names.Tables[at])
	default:
		c.Table = tablePlaceholder
	}
	return f.resolve(c)
}

// matchingTable returns the hub's table that is the one of those names, or nil.
func (f lostSchema) matchingTable(names protocol.TableNames) *schema.Table {
	p, shared := f.plan, f.names.Shared
	byID, byName := p.Node.Table(names.ID), p.Node.Named(names.Name)
	if f.names.AtHub {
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

func schemaOf(t *plan.Table) *schema.Table {
	if t == nil {
		return nil
	}
	return t.Table
}

// tableOf returns the names of a translated change's table, if it has any, and the hub's table of that name.
func (f lostSchema) tableOf(c txfile.Change) (*protocol.TableNames, *schema.Table) {
	for at, names := range f.names.Tables {
		if c.Table&tablePlaceholder != 0 && c.Table != placeholderOf(names) {
			continue
		}
		t := f.matchingTable(names)
		if c.Table&tablePlaceholder != 0 || t != nil && t.ID == c.Table {
			return &f.names.Tables[at], t
		}
	}
	return nil, nil
}

// resolve replaces the placeholders whose names the hub has.
func (f lostSchema) resolve(c txfile.Change) txfile.Change {
	if f.names == nil || !hasPlaceholder(c) {
		return c
	}
	names, t := f.tableOf(c)
	if t == nil {
		return c
	}
	c.Table, c.Columns = t.ID, slices.Clone(c.Columns)
	for i, id := range c.Columns {
		name, known := names.Columns[id&^columnPlaceholder]
		if at := f.names.Shared.Namesake(t, name); id&columnPlaceholder != 0 && known && at >= 0 {
			c.Columns[i] = t.Columns[at].ID
		}
	}
	return c
}

func hasPlaceholder(c txfile.Change) bool {
	isPlaceholder := func(id txfile.ColumnID) bool { return id&columnPlaceholder != 0 }
	return c.Table&tablePlaceholder != 0 || slices.ContainsFunc(c.Columns, isPlaceholder)
}

// convert has a transaction's changes pass through translate or resolve.
func (tx *Transaction) convert(convert func(txfile.Change) txfile.Change) {
	if tx.Stream != nil {
		tx.Stream = converted(tx.Stream, func(c txfile.Change) (txfile.Change, bool, error) { return convert(c), true, nil })
		return
	}
	tx.Memory = slices.Clone(tx.Memory)
	for i, c := range tx.Memory {
		tx.Memory[i] = convert(c)
	}
}

// changesOf returns those of a reject, by today's ids as far as its names allow.
func (s *Session) changesOf(r *ledger.Reject) ledger.Changes {
	tx := &Transaction{Stream: s.ledger.Rejects().Changes(r.ID)}
	if r.Names != nil {
		tx.convert(lostSchema{s.Plan, r.Names}.resolve)
	}
	return tx.Stream
}

// missing returns the names that translated changes still need, or nil, and the first of
// them that has a value to lose.
func (f lostSchema) missing(changes ledger.Changes) (needed *protocol.Names, first string, err error) {
	if f.names == nil {
		return nil, "", nil
	}
	err = txfile.Each(changes, func(c txfile.Change) error {
		if !hasPlaceholder(c) {
			return nil
		}
		names, _ := f.tableOf(c)
		if names == nil {
			return nil
		}
		if needed == nil {
			needed = &protocol.Names{AtHub: f.names.AtHub, Shared: protocol.SharedIDs{}}
		}
		if !slices.ContainsFunc(needed.Tables, func(t protocol.TableNames) bool { return t.ID == names.ID }) {
			needed.Tables = append(needed.Tables, *names)
		}
		if f.names.Shared.HasTable(names.ID) {
			needed.Shared[names.ID] = f.names.Shared[names.ID]
		}
		if first == "" {
			first = firstMissing(c, names)
		}
		return nil
	})
	return needed, clip(first), err
}

func firstMissing(c txfile.Change, names *protocol.TableNames) string {
	if c.Table&tablePlaceholder != 0 {
		return "the table " + names.Name
	}
	for i, id := range c.Columns {
		if id&columnPlaceholder != 0 && i < len(c.New) && (c.New[i] != nil || c.Op == txfile.Update) {
			return fmt.Sprintf("the column %s.%s", names.Name, names.Columns[id&^columnPlaceholder])
		}
	}
	return ""
}

// noteMissing gives a new reject the names that its placeholders stand for, and says what the hub lacks.
func (f lostSchema) noteMissing(r *ledger.Reject, changes ledger.Changes) (err error) {
	var first string
	r.Names, first, err = f.missing(changes)
	if first != "" && r.Kind == rejects.Schema && r.State == rejects.Open {
		r.Approval = shownCauses(r)[len(r.Approved)]
		r.Cause = rejects.CauseForgottenSchema
		r.Message = fmt.Sprintf("it needs %s, which the hub lost when it was restored", first)
	}
	return err
}

// nameIn shows a change's placeholders by their names.
func (f lostSchema) nameIn(c txfile.Change, shown *rejects.Change) {
	if f.names == nil {
		return
	}
	names, _ := f.tableOf(c)
	if names == nil {
		return
	}
	if c.Table&tablePlaceholder != 0 {
		shown.Table = names.Name
	}
	for id, name := range names.Columns {
		at := slices.IndexFunc(shown.Columns, func(c rejects.Column) bool { return c.Name == fmt.Sprint("#", id|columnPlaceholder) })
		if at >= 0 {
			shown.Columns[at].Name = name
		}
	}
}
