package postgres

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// family lists, as SQL, a table and its partitions or heirs, to any depth.
func family(root string) string {
	return "(WITH RECURSIVE family(oid) AS (SELECT " + root +
		" UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid) SELECT oid FROM family)"
}

// reactive tests, in SQL, whether a write to the table runs code of the user's.
func reactive(table string) string {
	return fmt.Sprintf(`(EXISTS (SELECT FROM pg_trigger WHERE tgrelid = %[1]s AND NOT tgisinternal AND tgname NOT LIKE %[2]s)
		OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = %[1]s))`, table, ours)
}

// defaulted tests, in SQL, whether the pg_attribute a gets a value when it is given none.
const defaulted = `(a.atthasdef OR a.attidentity <> '' OR (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = a.atttypid))`

// required tests, in SQL, whether the pg_attribute a refuses NULL.
const required = `(a.attnotnull OR (SELECT typnotnull FROM pg_type WHERE oid = a.atttypid))`

// target is what the catalog says of writing to a table. A description will not
// do, since it has only what nodes can use.
type target struct {
	// Reactive is set where a write runs the user's triggers or rules.
	Reactive bool
	// Referred is set where a foreign key refers to the table, and Tangled where
	// a delete may also reach the user's code, or this table again.
	Referred, Tangled bool
	// Unique lists the columns of unique and exclusion indexes: every column,
	// if one of those has an expression or reads a generated column.
	Unique []string
	// Contended is set where one of those indexes is not the primary key.
	Contended bool
	// Defaulted lists the columns that have a default, and Required those that refuse NULL.
	Defaulted, Required []string
	// Small is set where the planner may think it best to scan some of the table.
	Small bool
}

var targetSQL = `
WITH RECURSIVE members AS ` + family("$1::regclass::oid") + `,
reached(oid) AS (
	SELECT conrelid FROM pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE members)
	UNION SELECT conrelid FROM pg_constraint JOIN reached ON confrelid = reached.oid WHERE contype = 'f' AND confdeltype NOT IN ('a', 'r')
),
uniques AS (SELECT * FROM pg_index WHERE indrelid IN (TABLE members) AND (indisunique OR indisexclusion))
SELECT json_build_object(
	'Reactive', EXISTS (SELECT FROM members m WHERE ` + reactive("m.oid") + `),
	'Referred', EXISTS (TABLE reached),
	'Tangled', EXISTS (SELECT FROM reached r WHERE r.oid IN (TABLE members) OR ` + reactive("r.oid") + `),
	'Unique', ARRAY(SELECT DISTINCT attname FROM uniques JOIN pg_attribute ON attrelid = indrelid
		WHERE attnum = ANY (indkey) OR indexprs IS NOT NULL OR indpred IS NOT NULL OR EXISTS (
			SELECT FROM pg_attribute g WHERE g.attrelid = indrelid AND g.attnum = ANY (indkey) AND g.attgenerated <> '')),
	'Contended', EXISTS (SELECT FROM uniques WHERE NOT indisprimary),
	'Small', EXISTS (SELECT FROM members m WHERE pg_relation_size(m.oid) < 256 * 1024),
	'Defaulted', ARRAY(SELECT attname FROM pg_attribute a WHERE attrelid = $1::regclass AND attnum > 0 AND ` + defaulted + `),
	'Required', ARRAY(SELECT attname FROM pg_attribute a WHERE attrelid = $1::regclass AND attnum > 0 AND ` + required + `))`

// fills reports whether a node's NULL stands for the column's default: nodes lack that
// default, or they allow a NULL that the hub does not.
func (t *target) fills(c *schema.Column) bool {
	return !c.NotNull && slices.Contains(t.Defaulted, c.Name) && (c.Default == "" || slices.Contains(t.Required, c.Name))
}

func (tx *transaction) target(t *schema.Table) (*target, error) {
	name := qualified(t)
	if known := tx.targets[name]; known != nil {
		return known, nil
	}
	// Appliers share what they learn for as long as the hub's lock is held.
	sharing := tx.mode != engine.Migrate && tx.db.locked()
	if known, ok := tx.db.targets.Load(name); ok && sharing {
		return known.(*target), nil
	}
	found := &target{}
	if err := tx.unmarshal(found, targetSQL, name); err != nil {
		return nil, err
	}
	tx.targets[name] = found
	if sharing {
		tx.db.targets.Store(name, found)
	}
	return found, nil
}

// unmarshal runs a query that gives one JSON document. NULL leaves into as it is.
func (tx *transaction) unmarshal(into any, sql string, args ...any) error {
	row, err := tx.row(sql, args...)
	if err != nil || row[0] == nil {
		return err
	}
	return json.Unmarshal([]byte(text(row[0])), into)
}
