package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/system/lazyregexp"
)

// foreignSerial matches the types with which other databases generate a key, and SQLite does not.
var foreignSerial = lazyregexp.New(`(?i)^(SMALL|BIG)?SERIAL\d?$|AUTO_INCREMENT`)

// refuseNullKeys refuses a key that is NULL in every row, or will be. SQLite allows that, and
// no two such rows could be told apart.
func (b *binder) refuseNullKeys() {
	for _, d := range b.tables {
		required := slices.ContainsFunc(d.Key, func(c int) bool { return d.Columns[c].NotNull })
		if required || d.RowID || d.WithoutRowID || d.Query != nil {
			continue
		}
		alwaysNull, err := b.keyIsAlwaysNull(d)
		if err != nil {
			b.fail(err)
			return
		}
		if !alwaysNull {
			continue
		}
		remedy := "fill it in, or add `key: [COLUMN, …]` with the columns that identify a row"
		if b.syntax.NullKeyAdvice != "" && len(d.Key) == 1 {
			remedy = b.syntax.NullKeyAdvice + ", " + remedy
		}
		b.faults.Add(d.entry.Line, "the key of %s (%s) is always NULL, so its rows cannot be told apart; %s",
			d.Label, strings.Join(d.Names(d.Key), ", "), remedy)
	}
}

// keyIsAlwaysNull reports whether no row has a key. For an empty table, it reports whether none will.
func (b *binder) keyIsAlwaysNull(d *draft) (bool, error) {
	withKey, err := b.firstRow(b.syntax.SelectAnyNotNull(d.atHub(), d.Key))
	if err != nil {
		return false, err
	}
	if withKey != nil {
		return false, nil
	}
	anyRow, err := b.firstRow(b.syntax.SelectAnyRow(d.atHub()))
	if err != nil {
		return false, err
	}
	key := d.Columns[d.Key[0]]
	neverFilled := len(d.Key) == 1 && key.Default == "" && foreignSerial().MatchString(key.Type)
	return anyRow != nil || neverFilled, nil
}
