package postgres

import (
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/model/schema"
	blocks "github.com/satchel/satchel/sequence"
)

// generator returns the qualified name of the sequence of the table's key, if it has one.
func (tx *transaction) generator(t *schema.Table) (string, error) {
	if !t.Generator {
		return "", nil
	}
	const query = `SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = (
		SELECT ` + generatorOf + `::regclass FROM pg_attribute a WHERE attrelid = $1::regclass AND attname = $2)`
	names, err := tx.session.texts(query, qualified(t), t.SerialColumn().Name)
	if err != nil {
		return "", err
	}
	if len(names) == 0 {
		return "", nil
	}
	return names[0], nil
}

// requireGenerator is generator, for a table that must have one.
func (tx *transaction) requireGenerator(t *schema.Table) (string, error) {
	sequence, err := tx.generator(t)
	if err != nil {
		return "", err
	}
	if sequence == "" {
		return "", fmt.Errorf("the key of %s no longer comes from a sequence that Satchel can move: "+
			"run `satchel hub setup`", t.FullName())
	}
	return sequence, nil
}

// NextKey counts as given the values that sessions have cached, and those up to the next step.
func (tx *transaction) NextKey(t *schema.Table) (int64, error) {
	sequence, err := tx.requireGenerator(t)
	if err != nil {
		return 0, err
	}
	query := `SELECT least(last_value + is_called::int * seqincrement::numeric, 9223372036854775807)::bigint
		FROM ` + sequence + `, pg_sequence WHERE seqrelid = $1::regclass`
	row, err := tx.session.row(query, sequence)
	if err != nil {
		return 0, err
	}
	return asInt(row[0]), nil
}

// advanceSQL moves the sequence %[1]s (named by $1) over a block of $3 keys that
// starts at $2 or above, and $4 draws or more beyond its last value. It keeps the
// sequence on its step, and leaves a step free for applications that fill the
// range above a value. It gives the first key, whether the block fitted, and how
// many microseconds passed between reading the sequence and setting it.
const advanceSQL = `
WITH start AS MATERIALIZED (
	SELECT seqincrement::numeric AS step, seqcache AS cache, seqmax AS most, clock_timestamp() AS at
	FROM pg_sequence WHERE seqrelid = $1::regclass),
block AS MATERIALIZED (
	SELECT *, last + step * ceil((first + $3 - 1 - last) / step) AS target FROM start,
	LATERAL (SELECT last_value - CASE WHEN is_called THEN 0 ELSE step END AS last FROM %[1]s OFFSET 0) s,
	LATERAL (SELECT greatest($2, last + step * (1 + $4 * cache)) AS first) f),
moved AS MATERIALIZED (
	SELECT first, at, CASE WHEN target <= most THEN setval($1::regclass, target::bigint) END AS target FROM block)
SELECT least(first, 9223372036854775807)::bigint, target IS NOT NULL,
	(extract(epoch FROM clock_timestamp() - at) * 1e6)::bigint FROM moved`

const (
	// drawsPerMicrosecond is more than any server can draw from one sequence.
	drawsPerMicrosecond = 20
	// firstGap is how many draws are left to applications when they cannot be shut out.
	firstGap = 10_000
	// sequenceWait bounds the wait for the lock that shuts them out.
	sequenceWait = 50 * time.Millisecond
	// largeBlock is the number of keys beside which a gap costs nothing.
	largeBlock = 10 * firstGap
)

// reservation is a block of keys that is wanted from the sequence of a table.
type reservation struct {
	table        *schema.Table
	sequence     string
	floor, count int64
}

// Reserve shuts nextval out for an instant. Where an open transaction has used the sequence, that
// lock cannot be had, and Reserve leaves a gap instead. So it does for a large block of 64-bit
// keys, which every cycle may need.
func (tx *transaction) Reserve(t *schema.Table, floor, count int64) (int64, error) {
	sequence, err := tx.requireGenerator(t)
	if err != nil {
		return 0, err
	}
	r := reservation{table: t, sequence: sequence, floor: floor, count: count}
	isLarge := count >= largeBlock && t.SerialColumn().MaxInteger == 0
	if isLarge || tx.busySequences[sequence] {
		return tx.reserveWithGap(r)
	}
	owner, err := tx.session.row("SELECT relowner::regrole FROM pg_class WHERE oid = $1::regclass", sequence)
	if err != nil {
		return 0, err
	}
	first, err := tx.reserveUnderLock(r, asText(owner[0]))
	if state := sqlState(err); state == lockNotAvailable || state == insufficientPrivilege {
		tx.busySequences[sequence] = true
		return tx.reserveWithGap(r)
	}
	return first, err
}

// reserveUnderLock moves a sequence, which has the given owner, while nobody can draw from it.
func (tx *transaction) reserveUnderLock(r reservation, owner string) (first int64, err error) {
	tx.session.waits.maxWait = sequenceWait
	defer func() { tx.session.waits.maxWait = 0 }()
	err = tx.session.tryAndUndo(func() (err error) { // which releases the lock, and does not take back setval
		// No statement only locks a sequence, but this one changes nothing.
		tx.session.queue("ALTER SEQUENCE " + r.sequence + " OWNER TO " + owner)
		first, _, err = tx.advanceSequence(r, 0)
		return err
	})
	return first, err
}

// reserveWithGap leaves a gap below the block, wider than what can have been drawn while it moved the sequence.
func (tx *transaction) reserveWithGap(r reservation) (int64, error) {
	gap := int64(firstGap)
	for {
		first, maxDrawn, err := tx.advanceSequence(r, gap)
		if err != nil {
			return 0, err
		}
		if maxDrawn <= gap {
			return first, nil
		}
		gap = maxDrawn
	}
}

// advanceSequence runs advanceSQL. It returns the block's first key, and how many draws
// applications can have made meanwhile.
func (tx *transaction) advanceSequence(r reservation, gap int64) (first, maxDrawn int64, err error) {
	row, err := tx.session.row(fmt.Sprintf(advanceSQL, r.sequence), r.sequence, r.floor, r.count, gap)
	if err != nil {
		return 0, 0, err
	}
	first, fitted, microseconds := asInt(row[0]), asBool(row[1]), asInt(row[2])
	if !fitted {
		return 0, 0, fmt.Errorf("%w: the sequence %s has no room for %d more: widen it, and the key of %s",
			blocks.ErrNoKeys, r.sequence, r.count, r.table.FullName())
	}
	return first, microseconds * drawsPerMicrosecond, nil
}
