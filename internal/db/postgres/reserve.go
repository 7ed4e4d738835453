package postgres

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/db/postgres/translate"
	"github.com/satchel/satchel/internal/model/schema"
	blocks "github.com/satchel/satchel/sequence"
)

// generator returns the qualified name of the sequence of the table's key, if it has one.
func (tx *transaction) generator(t *schema.Table) (string, error) {
	if !t.Generator {
		return "", nil
	}
	names, err := tx.list(`SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = (
		SELECT `+generatorOf+`::regclass FROM pg_attribute a WHERE attrelid = $1::regclass AND attname = $2)`,
		qualified(t), t.SerialColumn().Name)
	if len(names) == 0 {
		return "", err
	}
	return names[0], err
}

func (tx *transaction) requireGenerator(t *schema.Table) (string, error) {
	sequence, err := tx.generator(t)
	if err == nil && sequence == "" {
		err = fmt.Errorf("the key of %s no longer comes from a sequence that Satchel can move: run `satchel hub setup`", t.FullName())
	}
	return sequence, err
}

// NextKey counts as given the values that sessions have cached, and those up to the next step.
func (tx *transaction) NextKey(t *schema.Table) (int64, error) {
	sequence, err := tx.requireGenerator(t)
	if err != nil {
		return 0, err
	}
	row, err := tx.row(`SELECT least(last_value + is_called::int * seqincrement::numeric, 9223372036854775807)::bigint
		FROM `+sequence+`, pg_sequence WHERE seqrelid = $1::regclass`, sequence)
	if err != nil {
		return 0, err
	}
	return integer(row[0]), nil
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
// wider than what can have been drawn while it moved the sequence. So it does for a
// large block of 64-bit keys, which every cycle may need, and beside which a gap costs nothing.
func (tx *transaction) Reserve(t *schema.Table, floor, count int64) (first int64, err error) {
	sequence, err := tx.requireGenerator(t)
	if err != nil {
		return 0, err
	}
	advance := func(gap int64) (mostDrawn int64, err error) {
		row, err := tx.row(fmt.Sprintf(advanceSQL, sequence), sequence, floor, count, gap)
		if err != nil {
			return 0, err
		}
		first = integer(row[0])
		if !flag(row[1]) {
			return 0, fmt.Errorf("%w: the sequence %s has no room for %d more: widen it, and the key of %s",
				blocks.ErrNoKeys, sequence, count, t.FullName())
		}
		return integer(row[2]) * drawsPerMicrosecond, nil
	}
	if large := count >= firstGap*10 && t.SerialColumn().MaxInteger == 0; !large && !tx.crowded[sequence] {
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

// describeGenerator says which column of the key comes from a sequence, and how far that goes.
func describeGenerator(t *schema.Table, r relation, types translate.Columns) {
	place := slices.IndexFunc(t.Key, func(column int) bool {
		a := r.Columns[column]
		return a.Draws != nil && types[a.Name].Kind == pgvalue.Integer && (t.RowID || a.Sequence != "")
	})
	if place < 0 {
		return
	}
	if !t.RowID {
		t.Serial = place + 1
	}
	a, c := r.Columns[t.Key[place]], t.SerialColumn()
	t.Generator = a.Sequence != ""
	switch {
	case a.Draws.Step < 0:
		t.FallsFrom = &a.Draws.Start
	case a.Draws.Most <= math.MaxInt32: // as when a serial's column has been widened, and not its sequence
		c.MaxInteger = min(cmp.Or(c.MaxInteger, math.MaxInt32), a.Draws.Most)
	}
}
