package starter

import (
	"slices"

	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqltext"
	"github.com/satchel/satchel/internal/value"
)

// The values of `ids` under which a plain INSERT takes a key that no other site takes.
const (
	wideIDs   = "{bits: 64, rising: true}"
	narrowIDs = "{bits: 32, rising: true}"
)

// keyRules works out `ids` for the tables of a database.
type keyRules struct {
	// narrow has, for each table whose keys must stay within 32 bits, the reason.
	narrow map[*schema.Table]string
	// allNarrow is set if that is so of every table whose keys can be leased.
	allNarrow bool
}

func newKeyRules(db *schema.Database) keyRules {
	// Prisma's client reads SQLite's INTEGER, and so any AUTOINCREMENT key, as 32 bits.
	prisma := db.Dialect == sqltext.SQLite && db.Table("_prisma_migrations") != nil
	leased := slices.DeleteFunc(slices.Clone(db.Tables), func(t *schema.Table) bool {
		integerKey := len(t.Key) == 1 && t.Columns[t.Key[0]].Affinity == value.Integer
		return !integerKey && t.Serial == 0 || whyReadOnly(t) != ""
	})
	k := keyRules{narrow: map[*schema.Table]string{}}
	for _, t := range leased {
		if holder, _ := plan.NarrowestHolder(db, t); holder != "" {
			k.narrow[t] = holder + " is no BIGINT"
		} else if prisma && t.RowID {
			k.narrow[t] = "Prisma reads this key as an Int"
		}
	}
	k.allNarrow = len(leased) > 0 && len(k.narrow) == len(leased)
	return k
}

// defaults returns the value of `ids` under `defaults`, and its comment.
func (k keyRules) defaults() (ids, comment string) {
	if k.allNarrow {
		return narrowIDs, "plain inserts never collide while these keys last; BIGINT keys and bits: 64 last for decades"
	}
	return wideIDs, "a plain INSERT at any site takes a key that no other site takes"
}

// of returns the value of a table's own `ids`, and its comment. Both are empty if the default serves.
func (k keyRules) of(t *schema.Table) (ids, comment string) {
	if k.allNarrow || k.narrow[t] == "" {
		return "", ""
	}
	return narrowIDs, k.narrow[t] + ", so these keys run out sooner"
}
