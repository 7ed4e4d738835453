package postgres

import "github.com/satchel/satchel/internal/model/schema"

// relation is a table or a view as relationsSQL gives it. Its expressions are in PostgreSQL's dialect.
type relation struct {
	// These are as in a schema.Table.
	Name, Namespace string
	Qualified       bool
	Unusable        string
	Extension       string

	// Query is the definition of a view, unless that is Materialized.
	Query        string
	Materialized bool
	// Triggers has the functions of the user's triggers that run before a row is inserted or updated.
	Triggers []triggerSource
	// HasInsteadRule is set where a rule replaces inserts or updates.
	HasInsteadRule bool
	Columns        []attribute
	Key            []string
	// References has the foreign keys of the table and of its partitions.
	References []foreignKey
	// Leaves are the table's partitions that hold rows.
	Leaves  []string
	Checks  []schema.Check
	Indexes []index
}

// foreignKey is a foreign key of a relation, with its columns by name.
type foreignKey struct {
	// These are as in a schema.Reference.
	Table                string
	To                   []string
	OnDelete, OnUpdate   string
	Deferred, Undeclared bool

	// From has the columns that refer, and Sets those that ON DELETE names.
	From, Sets []string
	Enforced   bool
	// Own is set unless a partition declares the foreign key. Leaves are then the partitions that it binds.
	Own    bool
	Leaves []string
}

// index is an index of a relation.
type index struct {
	// These are as in a schema.Index.
	Name, Where string
	Unique      bool
	Terms       []schema.Term

	// CaseSensitive is set where the index tells apart the cases of a column whose own = may not.
	CaseSensitive bool
}

// attribute is a column of a relation.
type attribute struct {
	Name, Type                     string
	Required, Defaulted, Generated bool
	// Default is also the expression of a generated column.
	Default string
	// Sequence names the column's sequence, if Satchel can use that as a generator.
	Sequence string
	// Range describes the column's sequence, whether or not that is a generator.
	Range *struct{ Start, Step, Max int64 }
	// LooseCollation names the column's collation, if that holds different text equal.
	LooseCollation string
}

// columnNamesSQL gives, as SQL, the names of a table's columns with these numbers.
func columnNamesSQL(table, numbers string) string {
	return "ARRAY(SELECT attname FROM unnest(" + numbers + ") WITH ORDINALITY u (num, place) " +
		"JOIN pg_attribute ON attrelid = " + table + " AND attnum = num ORDER BY place)"
}

// deleteSetsSQL gives, as SQL, the numbers of the columns that the ON DELETE of the
// pg_constraint k names. Before PostgreSQL 15 there is no such column to ask for.
const deleteSetsSQL = `translate(to_jsonb(k) ->> 'confdelsetcols', '[]', '{}')::smallint[]`

// These are SQL over the pg_constraint k, for columns that came with PostgreSQL 18.
const (
	enforcedSQL = `coalesce((to_jsonb(k) -> 'conenforced')::boolean, true)`
	// A temporalSQL foreign key is met by rows whose periods cover its own, and equals none.
	temporalSQL = `coalesce((to_jsonb(k) -> 'conperiod')::boolean, false)`
)

// mayHoldNullSQL tests, in SQL, whether some rows of the pg_class c are not bound by the
// NOT NULL of its pg_attribute a: because that is NOT VALID, or a descendant lacks it.
var mayHoldNullSQL = `(EXISTS (SELECT FROM pg_constraint
		WHERE conrelid = c.oid AND contype = 'n' AND conkey[1] = a.attnum AND NOT convalidated)
	OR c.relhassubclass AND a.attnotnull AND EXISTS (SELECT FROM pg_attribute descendant
		WHERE descendant.attrelid IN ` + withDescendants("c.oid") + `
			AND descendant.attname = a.attname AND NOT descendant.attnotnull))`

// leavesSQL gives, as SQL, the names of a table's partitions that hold rows.
func leavesSQL(table string) string {
	return "ARRAY(SELECT relid::text FROM pg_partition_tree(" + table + ") WHERE isleaf)"
}

// actionSQL gives, as SQL, the name of a foreign key's action from the catalog's letter for it.
func actionSQL(letter string) string {
	return "CASE " + letter + " WHEN 'r' THEN 'RESTRICT' WHEN 'c' THEN 'CASCADE' " +
		"WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT' END"
}

// relationsSQL gives the user's tables and views, as a JSON array of relation.
var relationsSQL = `
SELECT json_agg(json_build_object(
	'Name', relname, 'Namespace', nspname, 'Qualified', NOT pg_table_is_visible(c.oid),
	'Query', CASE relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END,
	'Extension', (SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
		WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'),
	'Materialized', relkind = 'm',
	'Triggers', ` + beforeTriggersSQL + `,
	'HasInsteadRule', EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND is_instead AND ev_type IN ('2', '3')),
	'Unusable', CASE
		WHEN relkind = 'm' THEN 'it is a materialised view, whose changes cannot be captured: send it with query'
		WHEN EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid IN ` + withDescendants("c.oid") + `)
			THEN 'its rows are in a foreign table, whose changes cannot be captured: send it with query'
		WHEN relpersistence = 'u'
			THEN 'it is unlogged, and a crash would empty it unnoticed: run ALTER TABLE with SET LOGGED'
		WHEN NOT pg_has_role(relowner, 'USAGE')
			THEN format('it belongs to the role %1$s: run GRANT %1$s TO %2$I', relowner::regrole, current_user)
		WHEN row_security_active(c.oid)
			THEN 'row security hides its rows from Satchel: run ALTER TABLE with NO FORCE ROW LEVEL SECURITY'
	END,
	'Columns', (SELECT json_agg(json_build_object(
		'Name', attname, 'Type', format_type(atttypid, atttypmod), 'Defaulted', ` + hasDefaultSQL + `,
		'Required', ` + notNullSQL + ` AND NOT ` + mayHoldNullSQL + `,
		'Generated', attgenerated <> '', 'Sequence', ` + generatorOf + `,
		'Range', (SELECT json_build_object('Start', seqstart, 'Step', seqincrement, 'Max', seqmax)
			FROM ` + sequenceOf + `),
		'LooseCollation', (SELECT oid::regcollation::text FROM pg_collation
			WHERE oid = attcollation AND NOT collisdeterministic),
		'Default', coalesce((SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
				WHERE adrelid = attrelid AND adnum = attnum),
			(SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid = atttypid))
	) ORDER BY attnum) FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
	'Key', (SELECT ` + columnNamesSQL("conrelid", "conkey") + `
		FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'),
	'References', (SELECT json_agg(json_build_object(
		'From', ` + columnNamesSQL("conrelid", "conkey") + `, 'To', ` + columnNamesSQL("confrelid", "confkey") + `,
		'Table', (SELECT ` + fullNameSQL + ` FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE c.oid = coalesce(pg_partition_root(confrelid), confrelid)),
		'OnDelete', CASE WHEN pg_get_constraintdef(k.oid) !~ 'ON DELETE SET \w+ \('
			THEN ` + actionSQL("confdeltype") + ` END,
		'Sets', ` + columnNamesSQL("conrelid", deleteSetsSQL) + `,
		'OnUpdate', ` + actionSQL("confupdtype") + `, 'Deferred', condeferred,
		'Undeclared', NOT convalidated, 'Enforced', ` + enforcedSQL + `,
		'Own', conrelid = c.oid, 'Leaves', ` + leavesSQL("conrelid") + `
	) ORDER BY conrelid <> c.oid, CASE conrelid WHEN c.oid THEN conkey END, conname) FROM pg_constraint k
		WHERE conrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)))
			AND contype = 'f' AND conparentid = 0 AND NOT ` + temporalSQL + `),
	'Leaves', ` + leavesSQL("c.oid") + `,
	'Checks', (SELECT json_agg(json_build_object('Name', conname, 'Expression', pg_get_expr(conbin, conrelid))
			ORDER BY conname)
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
WHERE ` + isUserRelation + ` AND relkind <> 'S' AND NOT relispartition AND has_schema_privilege(n.oid, 'USAGE')`
