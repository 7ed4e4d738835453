package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// bindLeasing decides whether a table's keys are leased, and in what kind of blocks.
func (b *binder) bindLeasing(d *draft) {
	b.warnOfNarrowGeneric(d)
	if !HasIntegerKey(d.atHub()) || !d.accepts(rules.Insert) {
		return
	}
	key := d.SerialColumn()
	d.Bits = d.entry.Bits
	if d.Bits == 64 && key.MaxInteger != 0 {
		d.Bits = 32
		b.warn("%s.%s cannot hold 64-bit keys, so it gets 32-bit ones; make it a BIGINT, and its sequence too",
			d.Label, key.Name)
	}
	if name, _ := NarrowestHolder(b.db, d.atHub()); d.Bits == 64 && name != "" {
		b.warn("%s refers to %s, and cannot hold its 64-bit keys; "+
			"make it a BIGINT, or set `ids: {bits: 32, rising: true}`", name, d.Label)
	}
	rising := d.Bits == 64
	if d.entry.Rising.Line != 0 {
		rising = d.entry.Rising.Value
	}
	roomy := key.MaxInteger == 0 || key.MaxInteger >= math.MaxInt32
	d.Rising = rising && roomy && ChoosesKeys(d.atHub())
	if d.Rising && d.Serial != 0 {
		d.Rising = b.checkSerialIsUnique(d)
	}
}

// warnOfNarrowGeneric warns of a new table's generic reference that cannot hold the 64-bit keys of other
// tables.
func (b *binder) warnOfNarrowGeneric(d *draft) {
	name := NarrowGeneric(d.atHub())
	wide := func(other *draft) bool {
		return other != d && other.entry.Bits == 64 &&
			HasIntegerKey(other.atHub()) && other.SerialColumn().MaxInteger == 0
	}
	if name != "" && d.previous == nil && slices.ContainsFunc(b.tables, wide) {
		b.warn("%s seems to hold the keys of any table, and cannot hold those of 64 bits; "+
			"make it a BIGINT, or give the tables that it refers to `ids: {bits: 32, rising: true}`", name)
	}
}

// NarrowGeneric names the key column of one of t's generic references that has fewer than 64 bits, or returns
// "".
func NarrowGeneric(t *schema.Table) string {
	for _, r := range t.GenericReferences() {
		if c := t.Columns[r.Key]; c.MaxInteger != 0 {
			return t.FullName() + "." + c.Name
		}
	}
	return ""
}

// HasIntegerKey reports whether a table's key can be leased: it is one integer, or has a serial in it.
func HasIntegerKey(t *schema.Table) bool {
	return t.Serial != 0 || len(t.Key) == 1 && t.Columns[t.Key[0]].Affinity == value.Integer
}

// ChoosesKeys reports whether an insert may leave a table's key, or a part of it, to the
// database. A key that is also a foreign key comes from the parent.
func ChoosesKeys(t *schema.Table) bool {
	if !t.RowID && t.Serial == 0 {
		return false
	}
	serial := []int{t.Key[t.SerialPlace()]}
	return !slices.ContainsFunc(t.References, func(r schema.Reference) bool { return slices.Equal(r.Columns, serial) })
}

// NarrowestHolder returns the name and the MaxInteger of the narrowest column that holds a table's serial.
// Those columns are the serial itself, and all that refer to it by foreign keys, directly or not. The name is
// empty if none has a limit.
func NarrowestHolder(db *schema.Database, t *schema.Table) (name string, highest int64) {
	type holder struct{ table, column string }
	holders := []holder{{t.FullName(), t.SerialColumn().Name}}
	consider := func(t *schema.Table, c *schema.Column) {
		if c.MaxInteger != 0 && (highest == 0 || c.MaxInteger < highest) {
			name = t.FullName() + "." + c.Name
			highest = c.MaxInteger
		}
	}
	consider(t, t.SerialColumn())
	for i := 0; i < len(holders); i++ {
		for _, child := range db.Tables {
			for _, r := range child.References {
				at := slices.Index(r.To, holders[i].column)
				if at < 0 || r.Table != holders[i].table {
					continue
				}
				c := &child.Columns[r.Columns[at]]
				if found := (holder{child.FullName(), c.Name}); !slices.Contains(holders, found) {
					holders = append(holders, found)
					consider(child, c)
				}
			}
		}
	}
	return name, highest
}

// checkSerialIsUnique reports whether no two rows share the serial of a key of several columns, and warns if
// some do. SQLite generates values only for a column that is unique by itself.
func (b *binder) checkSerialIsUnique(d *draft) bool {
	if d.previous != nil && d.previous.Rising {
		return true
	}
	duplicate, err := b.findDuplicate(d, []int{d.Key[d.SerialPlace()]})
	if err != nil {
		b.faults.Add(d.entry.Line, "the key of %s cannot be checked: %v", d.Label, err)
	} else if duplicate != nil {
		b.warn("rows of %s share values of %s, so an insert at a node must take that from satchel_next_id; "+
			"set `ids: {rising: false}` if that will do", d.Label, d.SerialColumn().Name)
	}
	return duplicate == nil
}

// addSerial gives nodes the serial within a key of several columns. If its blocks rise, the serial is their
// rowid, and the key a unique index. Otherwise an index finds the keys in a block.
func (d *draft) addSerial() {
	t := d.node
	switch {
	case d.Serial == 0:
	case d.Rising:
		t.Serial = d.Serial
		t.KeyUndeclared = true
	case d.Bits == 0:
		t.Generator = false
	default:
		t.Serial = d.Serial
		t.Generator = false
		if d.SerialPlace() > 0 {
			terms := []schema.Term{{Column: t.SerialColumn().Name}}
			t.Indexes = append(t.Indexes, schema.Index{Name: fmt.Sprint("satchel_serial_", t.ID), Terms: terms})
		}
	}
}
