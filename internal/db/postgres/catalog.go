package postgres

import "github.com/satchel/satchel/internal/model/schema"

// These are SQL over pg_class c and its pg_namespace n.
const (
	fullName      = `CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE n.nspname || '.' || c.relname END`
	usersRelation = `c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.relpersistence <> 't' AND c.relname NOT LIKE ` + ours +
		` AND n.nspname NOT IN ('pg_catalog', 'information_schema')`
)

// bareNextval matches, after ~, a default that is nothing but a sequence's next value.
const bareNextval = `'^nextval\(''([^'']|'''')*''::regclass\)$'`

// generatorOf gives, as SQL, the sequence of the pg_attribute a, if the column
// takes its values straight from one that rises, and can be moved.
const generatorOf = `(SELECT seqrelid::regclass::text FROM ` + sequenceOf + ` AND seqincrement > 0
	AND has_sequence_privilege(seqrelid, 'UPDATE') AND has_sequence_privilege(seqrelid, 'SELECT'))`

// sequenceOf finds, after FROM, the pg_sequence that the pg_attribute a takes its values straight from.
const sequenceOf = `pg_sequence WHERE seqrelid IN (
		SELECT objid FROM pg_depend WHERE a.attidentity <> '' AND classid = 'pg_class'::regclass AND refclassid = classid
			AND refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype = 'i'
		UNION ALL
		SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
			WHERE adrelid = a.attrelid AND adnum = a.attnum AND pg_get_expr(adbin, adrelid) ~ ` + bareNextval + `
	)`

// relation is a table or a view as the catalog has it. Its SQL is PostgreSQL's.
type relation struct {
	Name, Namespace string
	Qualified       bool
	Unusable        string
	Extension       string
	// Query is set for a view, and Materialized too for one that holds rows.
	Query        string
	Materialized bool
	// Triggers are those of the user's that run before a row is inserted or updated.
	Triggers []beforeTrigger
	// Ruled is set where a rule replaces inserts or updates.
	Ruled      bool
	Columns    []attribute
	Key        []string
	References []struct {
		schema.Reference
		From, Sets []string
		Enforced   bool
		// Own is set unless a partition declares it. Leaves are then those that it binds.
		Own    bool
		Leaves []string
	}
	// Leaves are the table's partitions that hold rows.
	Leaves  []string
	Checks  []schema.Check
	Indexes []index
}

type index struct {
	schema.Index
	// CaseSensitive is set where it tells apart the cases of a column whose own = may not.
	CaseSensitive bool
}

type attribute struct {
	Name, Type                     string
	Required, Defaulted, Generated bool
	// Default is also the expression of a generated column.
	Default, Sequence string
	// Draws describes its sequence, whether or not that is a generator.
	Draws *struct{ Start, Step, Most int64 }
	// Loose names the collation, if it holds different text equal.
	Loose string
}

// columnNames gives, as SQL, the names of a table's columns with these numbers.
func columnNames(table, numbers string) string {
	return "ARRAY(SELECT attname FROM unnest(" + numbers + ") WITH ORDINALITY u (num, place) JOIN pg_attribute ON attrelid = " + table +
		" AND attnum = num ORDER BY place)"
}

// deleteSets gives, as SQL, the numbers of the columns that the ON DELETE of the
// pg_constraint k names. Before PostgreSQL 15 there is no such column to ask for.
const deleteSets = `translate(to_jsonb(k) ->> 'confdelsetcols', '[]', '{}')::smallint[]`

// These are SQL over the pg_constraint k, for columns that came with PostgreSQL 18.
const (
	enforced = `coalesce((to_jsonb(k) -> 'conenforced')::boolean, true)`
	// A temporal foreign key is met by rows whose periods cover its own, and equals none.
	temporal = `coalesce((to_jsonb(k) -> 'conperiod')::boolean, false)`
)

// mayHoldNull tests, in SQL, whether some rows of the pg_class c are not bound by the
// NOT NULL of its pg_attribute a: because that is NOT VALID, or an heir lacks it.
var mayHoldNull = `(EXISTS (SELECT FROM pg_constraint
		WHERE conrelid = c.oid AND contype = 'n' AND conkey[1] = a.attnum AND NOT convalidated)
	OR c.relhassubclass AND a.attnotnull AND EXISTS (SELECT FROM pg_attribute heir
		WHERE heir.attrelid IN ` + family("c.oid") + ` AND heir.attname = a.attname AND NOT heir.attnotnull))`

func leaves(table string) string {
	return "ARRAY(SELECT relid::text FROM pg_partition_tree(" + table + ") WHERE isleaf)"
}

func action(kind string) string {
	return "CASE " + kind + " WHEN 'r' THEN 'RESTRICT' WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT' END"
}

var relationsSQL = `
SELECT json_agg(json_build_object(
	'Name', relname, 'Namespace', nspname, 'Qualified', NOT pg_table_is_visible(c.oid),
	'Query', CASE relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END,
	'Extension', (SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
		WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'),
	'Materialized', relkind = 'm',
	'Triggers', ` + beforeTriggersSQL + `,
	'Ruled', EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND is_instead AND ev_type IN ('2', '3')),
	'Unusable', CASE
		WHEN relkind = 'm' THEN 'it is a materialised view, whose changes cannot be captured: send it with query'
		WHEN EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid IN ` + family("c.oid") + `)
			THEN 'its rows are in a foreign table, whose changes cannot be captured: send it with query'
		WHEN relpersistence = 'u' THEN 'it is unlogged, and a crash would empty it unnoticed: run ALTER TABLE with SET LOGGED'
		WHEN NOT pg_has_role(relowner, 'USAGE') THEN format('it belongs to the role %1$s: run GRANT %1$s TO %2$I', relowner::regrole, current_user)
		WHEN row_security_active(c.oid) THEN 'row security hides its rows from Satchel: run ALTER TABLE with NO FORCE ROW LEVEL SECURITY'
	END,
	'Columns', (SELECT json_agg(json_build_object(
		'Name', attname, 'Type', format_type(atttypid, atttypmod), 'Defaulted', ` + defaulted + `,
		'Required', ` + required + ` AND NOT ` + mayHoldNull + `,
		'Generated', attgenerated <> '', 'Sequence', ` + generatorOf + `,
		'Draws', (SELECT json_build_object('Start', seqstart, 'Step', seqincrement, 'Most', seqmax) FROM ` + sequenceOf + `),
		'Loose', (SELECT oid::regcollation::text FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic),
		'Default', coalesce((SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum),
			(SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid = atttypid))
	) ORDER BY attnum) FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
	'Key', (SELECT ` + columnNames("conrelid", "conkey") + ` FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'),
	'References', (SELECT json_agg(json_build_object(
		'From', ` + columnNames("conrelid", "conkey") + `, 'To', ` + columnNames("confrelid", "confkey") + `,
		'Table', (SELECT ` + fullName + ` FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE c.oid = coalesce(pg_partition_root(confrelid), confrelid)),
		'OnDelete', CASE WHEN pg_get_constraintdef(k.oid) !~ 'ON DELETE SET \w+ \(' THEN ` + action("confdeltype") + ` END,
		'Sets', ` + columnNames("conrelid", deleteSets) + `,
		'OnUpdate', ` + action("confupdtype") + `, 'Deferred', condeferred,
		'Undeclared', NOT convalidated, 'Enforced', ` + enforced + `,
		'Own', conrelid = c.oid, 'Leaves', ` + leaves("conrelid") + `
	) ORDER BY conrelid <> c.oid, CASE conrelid WHEN c.oid THEN conkey END, conname) FROM pg_constraint k
		WHERE conrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid))) AND contype = 'f' AND conparentid = 0
			AND NOT ` + temporal + `),
	'Leaves', ` + leaves("c.oid") + `,
	'Checks', (SELECT json_agg(json_build_object('Name', conname, 'Expression', pg_get_expr(conbin, conrelid)) ORDER BY conname)
		FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c' AND convalidated AND NOT connoinherit),
	'Indexes', (SELECT json_agg(json_build_object(
		'Name', CASE WHEN NOT (indisunique AND indimmediate AND EXISTS (
			SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype = 'u')) THEN i.relname END,
		'Unique', indisunique AND indimmediate, 'Where', pg_get_expr(indpred, indrelid),
		'CaseSensitive', EXISTS (SELECT FROM generate_series(0, indnkeyatts - 1) place
			JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place]
			JOIN pg_type ON pg_type.oid = atttypid
			JOIN pg_collation ON pg_collation.oid = attcollation
			JOIN pg_opclass ON pg_opclass.oid = indclass[place]
			WHERE NOT collisdeterministic AND indcollation[place] <> attcollation
				OR typname = 'citext' AND opcintype <> atttypid),
		'Terms', (SELECT json_agg(json_build_object(
			'Column', (SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[place]),
			'Expression', CASE indkey[place] WHEN 0 THEN pg_get_indexdef(indexrelid, place + 1, false) END,
			'Descending', indoption[place] & 1 = 1
		) ORDER BY place) FROM generate_series(0, indnkeyatts - 1) place)
	) ORDER BY i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am ON pg_am.oid = i.relam
		WHERE indrelid = c.oid AND NOT indisprimary AND indisvalid AND amname IN ('btree', 'hash'))
) ORDER BY nspname, relname)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE ` + usersRelation + ` AND relkind <> 'S' AND NOT relispartition AND has_schema_privilege(n.oid, 'USAGE')`
