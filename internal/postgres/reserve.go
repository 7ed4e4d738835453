package postgres

import (
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/schema"
)

// generator returns the qualified name of the sequence of the table's key, if it has one.
func (tx *transaction) generator(t *schema.Table) (string, error) {
	if !t.Generator {
		return "", nil
	}
	names, err := tx.list(`SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = (
		SELECT `+generatorOf+`::regclass FROM pg_attribute a WHERE attrelid = $1::regclass AND attname = $2)`,
		qualified(t), t.Columns[t.Key[0]].Name)
	if len(names) == 0 {
		return "", err
	}
	return names[0], err
}

// advanceSQL moves the sequence %[1]s (named by $1) over a block of $3 keys that
// starts at $2 or above, and $4 draws or more beyond its last value. It keeps the
// sequence on its step, and leaves a step free for applications that fill the
// range above a value. It gives the first key, whether the block fitted, and how
// many microseconds passed between reading the sequence and setting it.
const advanceSQL = `
WITH start AS MATERIALIZED (SELECT seqincrement::numeric AS step, seqcache AS cache, seqmax AS most, clock_timestamp() AS at
	FROM pg_sequence WHERE seqrelid = $1::regclass),
block AS MATERIALIZED (
	SELECT *, last + step * ceil((first + $3 - 1 - last) / step) AS target FROM start,
	LATERAL (SELECT last_value - CASE WHEN is_called THEN 0 ELSE step END AS last FROM %[1]s OFFSET 0) s,
	LATERAL (SELECT greatest($2, last + step * (1 + $4 * cache)) AS first) f),
moved AS MATERIALIZED (SELECT first, at, CASE WHEN target <= most THEN setval($1::regclass, target::bigint) END AS target FROM block)
SELECT least(first, 9223372036854775807)::bigint, target IS NOT NULL, (extract(epoch FROM clock_timestamp() - at) * 1e6)::bigint FROM moved`

const (
	// drawsPerMicrosecond is more than any server can draw from one sequence.
	drawsPerMicrosecond = 20
	// firstGap is how many draws are left to applications when they cannot be shut out.
	firstGap = 10_000
	// sequenceWait bounds the wait for the lock that shuts them out.
	sequenceWait = 50 * time.Millisecond
)

// Reserve shuts nextval out for an instant. Where an open transaction has used
// the sequence, that lock cannot be had: then it leaves a gap below the block,
// wider than what can have been drawn while it moved the sequence.
func (tx *transaction) Reserve(t *schema.Table, floor, count int64) (first int64, err error) {
	sequence, err := tx.generator(t)
	if err != nil {
		return 0, err
	}
	if sequence == "" {
		return 0, fmt.Errorf("the key of %s no longer comes from a sequence that Satchel can move: run `satchel hub setup`", t.FullName())
	}
	advance := func(gap int64) (mostDrawn int64, err error) {
		row, err := tx.row(fmt.Sprintf(advanceSQL, sequence), sequence, floor, count, gap)
		if err != nil {
			return 0, err
		}
		if first = integer(row[0]); !flag(row[1]) {
			return 0, fmt.Errorf("the sequence %s has no room for %d more keys: widen it, and the key of %s", sequence, count, t.FullName())
		}
		return integer(row[2]) * drawsPerMicrosecond, nil
	}
	if !tx.crowded[sequence] {
		owner, err := tx.row("SELECT relowner::regrole FROM pg_class WHERE oid = $1::regclass", sequence)
		if err != nil {
			return 0, err
		}
		tx.waits.most = sequenceWait
		err = tx.aside(func() error { // which releases the lock, and does not take back setval
			// No statement only locks a sequence, but this one changes nothing.
			tx.queue("ALTER SEQUENCE " + sequence + " OWNER TO " + text(owner[0]))
			_, err := advance(0)
			return err
		})
		tx.waits.most = 0
		if c := code(err); c != lockNotAvailable && c != insufficientPrivilege {
			return first, err
		}
		tx.crowded[sequence] = true
	}
	for gap := int64(firstGap); ; {
		mostDrawn, err := advance(gap)
		if err != nil || mostDrawn <= gap {
			return first, err
		}
		gap = mostDrawn
	}
}
