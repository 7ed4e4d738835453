package postgres

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/db/postgres/translate"
	"github.com/satchel/satchel/internal/model/schema"
)

// references returns the table's foreign keys, and once each, those of its
// partitions. One that some partition lacks is Undeclared: rules may follow it,
// and nothing may count on it. So is one that is NOT VALID, which keeps its actions,
// and one that is NOT ENFORCED, which has none.
func references(r relation, t *schema.Table) (found []schema.Reference) {
	for _, k := range r.References {
		columns := mapped(k.From, t.Column)
		isRepeat := func(other schema.Reference) bool {
			return other.Table == k.Table && slices.Equal(other.To, k.To) && slices.Equal(other.Columns, columns)
		}
		if !k.Own && slices.ContainsFunc(found, isRepeat) {
			continue
		}
		reference := schema.Reference{Columns: columns, Table: k.Table, To: k.To, Undeclared: true}
		if k.Enforced && (k.Own || r.bindsAllLeaves(k)) {
			reference.Undeclared = k.Undeclared
			reference.OnDelete = k.OnDelete
			reference.OnUpdate = k.OnUpdate
			reference.Deferred = k.Deferred
			if len(k.Sets) > 0 {
				reference.OnDeleteSets = mapped(k.Sets, t.Column)
			}
		}
		found = append(found, reference)
	}
	return found
}

// bindsAllLeaves reports whether every partition that holds rows has a valid foreign key like k.
func (r relation) bindsAllLeaves(k foreignKey) bool {
	bound := map[string]bool{}
	for _, other := range r.References {
		if other.Undeclared || !other.isLike(k) {
			continue
		}
		for _, leaf := range other.Leaves {
			bound[leaf] = true
		}
	}
	return len(bound) >= len(r.Leaves)
}

// isLike reports whether two foreign keys join the same columns, and act in the same way.
func (k foreignKey) isLike(other foreignKey) bool {
	sameColumns := k.Table == other.Table && slices.Equal(k.To, other.To) && slices.Equal(k.From, other.From)
	sameActions := k.OnDelete == other.OnDelete && slices.Equal(k.Sets, other.Sets) && k.OnUpdate == other.OnUpdate
	return sameColumns && sameActions && k.Deferred == other.Deferred
}

// translateIndex returns an index as nodes would have it, if they can.
func translateIndex(from index, t *schema.Table, types translate.Columns) (translated schema.Index, ok bool) {
	translated = schema.Index{Name: from.Name, Unique: from.Unique, Terms: slices.Clone(from.Terms)}
	if from.Where != "" {
		translated.Where, ok = translate.Expression(from.Where, types)
		if !ok {
			return schema.Index{}, false
		}
	}
	for i := range translated.Terms {
		term := &translated.Terms[i]
		if term.Column == "" {
			term.Expression, ok = translate.IndexTerm(term.Expression, types)
			if !ok {
				return schema.Index{}, false
			}
		} else if !from.CaseSensitive {
			term.Collation = t.Columns[t.Column(term.Column)].Collation
		}
	}
	return translated, true
}

// describeGenerator says which column of the key comes from a sequence, and how far that goes.
func describeGenerator(t *schema.Table, r relation, types translate.Columns) {
	place := slices.IndexFunc(t.Key, func(column int) bool {
		a := r.Columns[column]
		return a.Range != nil && types[a.Name].Kind == pgvalue.Integer && (t.RowID || a.Sequence != "")
	})
	if place < 0 {
		return
	}
	if !t.RowID {
		t.Serial = place + 1
	}
	a := r.Columns[t.Key[place]]
	c := t.SerialColumn()
	t.Generator = a.Sequence != ""
	switch {
	case a.Range.Step < 0:
		t.FallsFrom = &a.Range.Start
	case a.Range.Max <= math.MaxInt32: // as when a serial's column has been widened, and not its sequence
		c.MaxInteger = min(cmp.Or(c.MaxInteger, math.MaxInt32), a.Range.Max)
	}
}
