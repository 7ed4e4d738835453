package postgres

import (
	"fmt"
)

// This file has the pieces of SQL that several queries of the system catalog share.

// These are SQL over pg_class c and its pg_namespace n.
const (
	// fullNameSQL gives the relation's FullName.
	fullNameSQL = `CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE n.nspname || '.' || c.relname END`
	// isUserRelation tests whether the relation is a lasting table, view or sequence of the user's.
	isUserRelation = `c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.relpersistence <> 't'
		AND c.relname NOT LIKE ` + ownPattern + ` AND n.nspname NOT IN ('pg_catalog', 'information_schema')`
)

// bareNextval matches, after ~, a default that is nothing but a sequence's next value.
const bareNextval = `'^nextval\(''([^'']|'''')*''::regclass\)$'`

// generatorOf gives, as SQL, the sequence of the pg_attribute a, if the column
// takes its values straight from one that rises, and can be moved.
const generatorOf = `(SELECT seqrelid::regclass::text FROM ` + sequenceOf + ` AND seqincrement > 0
	AND has_sequence_privilege(seqrelid, 'UPDATE') AND has_sequence_privilege(seqrelid, 'SELECT'))`

// sequenceOf finds, after FROM, the pg_sequence that the pg_attribute a takes its values straight from.
const sequenceOf = `pg_sequence WHERE seqrelid IN (
		SELECT objid FROM pg_depend
		WHERE a.attidentity <> '' AND classid = 'pg_class'::regclass AND refclassid = classid
			AND refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype = 'i'
		UNION ALL
		SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
			WHERE adrelid = a.attrelid AND adnum = a.attnum AND pg_get_expr(adbin, adrelid) ~ ` + bareNextval + `
	)`

// withDescendants lists, as SQL, a table and its partitions or the tables that inherit from it, to any depth.
func withDescendants(root string) string {
	return "(WITH RECURSIVE family(oid) AS (SELECT " + root +
		" UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid) SELECT oid FROM family)"
}

// runsUserCodeSQL tests, in SQL, whether a write to the table runs code of the user's.
func runsUserCodeSQL(table string) string {
	return fmt.Sprintf(`(EXISTS (SELECT FROM pg_trigger
		WHERE tgrelid = %[1]s AND NOT tgisinternal AND tgname NOT LIKE %[2]s)
		OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = %[1]s))`, table, ownPattern)
}

// hasDefaultSQL tests, in SQL, whether the pg_attribute a gets a value when it is given none.
const hasDefaultSQL = `(a.atthasdef OR a.attidentity <> ''
	OR (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = a.atttypid))`

// notNullSQL tests, in SQL, whether the pg_attribute a refuses NULL.
const notNullSQL = `(a.attnotnull OR (SELECT typnotnull FROM pg_type WHERE oid = a.atttypid))`

// fullNameOf gives, as SQL, the FullName of the table with an OID.
func fullNameOf(oid string) string {
	return "(SELECT " + fullNameSQL + " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace" +
		" WHERE c.oid = " + oid + ")"
}

// isUserFunction tests, in SQL, whether the pg_proc p is the user's. Lower OIDs than 16384 are the server's own.
const isUserFunction = `p.oid >= 16384 AND proname NOT LIKE ` + ownPattern + `
	AND pronamespace <> pg_my_temp_schema() AND NOT pg_is_other_temp_schema(pronamespace)`
