package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
)

// writeTraits is what the catalog says of writing to a table. A schema.Table will not
// do, since it has only what nodes can use.
type writeTraits struct {
	// RunsUserCode is set where a write runs the user's triggers or rules.
	RunsUserCode bool
	// Referenced is set where a foreign key refers to the table.
	Referenced bool
	// DeleteHasSideEffects is set where, through such a key, a delete may reach the user's code,
	// or this table again.
	DeleteHasSideEffects bool
	// Unique lists the columns of unique and exclusion indexes: every column,
	// if one of those has an expression or reads a generated column.
	Unique []string
	// HasOtherUnique is set where one of those indexes is not the primary key.
	HasOtherUnique bool
	// Defaulted lists the columns that have a default, and Required those that refuse NULL.
	Defaulted, Required []string
	// Unconstrained lists the columns of plain types whose values no constraint, policy, generated
	// column, partition or index on an expression can read. Any index may refuse a long text.
	Unconstrained []string
	// Small is set where the planner may think it best to scan some of the table.
	Small bool
}

// writeTraitsSQL takes a table's name, and gives its writeTraits as JSON.
var writeTraitsSQL = `
WITH RECURSIVE members AS ` + withDescendants("$1::regclass::oid") + `,
reached(oid) AS (
	SELECT conrelid FROM pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE members)
	UNION SELECT conrelid FROM pg_constraint JOIN reached ON confrelid = reached.oid
		WHERE contype = 'f' AND confdeltype NOT IN ('a', 'r')
),
uniques AS (SELECT * FROM pg_index WHERE indrelid IN (TABLE members) AND (indisunique OR indisexclusion))
SELECT json_build_object(
	'RunsUserCode', EXISTS (SELECT FROM members m WHERE ` + runsUserCodeSQL("m.oid") + `),
	'Referenced', EXISTS (TABLE reached),
	'DeleteHasSideEffects', EXISTS (SELECT FROM reached r WHERE r.oid IN (TABLE members)
		OR ` + runsUserCodeSQL("r.oid") + `),
	'Unique', ARRAY(SELECT DISTINCT attname FROM uniques JOIN pg_attribute ON attrelid = indrelid
		WHERE attnum = ANY (indkey) OR indexprs IS NOT NULL OR indpred IS NOT NULL OR EXISTS (
			SELECT FROM pg_attribute g
			WHERE g.attrelid = indrelid AND g.attnum = ANY (indkey) AND g.attgenerated <> '')),
	'HasOtherUnique', EXISTS (SELECT FROM uniques WHERE NOT indisprimary),
	'Unconstrained', ARRAY(SELECT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		WHERE attrelid = $1::regclass AND (atttypid = ANY (
				'{int2,int4,int8,numeric,float4,float8,bool,date,time,timestamp,timestamptz,uuid}'::regtype[])
			OR atttypid = ANY ('{text,varchar}'::regtype[])
				AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND attnum = ANY (indkey)))
			AND NOT (relhassubclass OR relispartition OR relrowsecurity) AND relkind = 'r'
			AND NOT EXISTS (SELECT FROM pg_constraint
				WHERE conrelid = attrelid AND contype <> 'n' AND conkey && ARRAY[0::int2, attnum])
			AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1::regclass AND attgenerated <> '')
			AND NOT EXISTS (SELECT FROM pg_index
				WHERE indrelid = $1::regclass AND (indexprs IS NOT NULL OR indpred IS NOT NULL))),
	'Small', EXISTS (SELECT FROM members m WHERE pg_relation_size(m.oid) < 256 * 1024),
	'Defaulted', ARRAY(SELECT attname FROM pg_attribute a
		WHERE attrelid = $1::regclass AND attnum > 0 AND ` + hasDefaultSQL + `),
	'Required', ARRAY(SELECT attname FROM pg_attribute a
		WHERE attrelid = $1::regclass AND attnum > 0 AND ` + notNullSQL + `))`

// nullMeansDefault reports whether a node's NULL stands for the column's default: nodes lack that
// default, or they allow a NULL that the hub does not.
func (t *writeTraits) nullMeansDefault(c *schema.Column) bool {
	if c.NotNull || !slices.Contains(t.Defaulted, c.Name) {
		return false
	}
	return c.Default == "" || slices.Contains(t.Required, c.Name)
}

func (tx *transaction) writeTraits(t *schema.Table) (*writeTraits, error) {
	name := qualified(t)
	if known := tx.knownTraits[name]; known != nil {
		return known, nil
	}
	sharing := tx.sharesCache()
	if known, ok := tx.db.cache.writeTraits.Load(name); ok && sharing {
		return known.(*writeTraits), nil
	}
	found := &writeTraits{}
	if err := tx.session.queryJSON(found, writeTraitsSQL, name); err != nil {
		return nil, err
	}
	tx.knownTraits[name] = found
	if sharing {
		tx.db.cache.writeTraits.Store(name, found)
	}
	return found, nil
}
