package postgres

import "encoding/json"

// This file has what is done to all of Satchel's objects in the database at once.

// setReplicaIdentities lets rows be deleted from those of Satchel's tables that have no key, even
// if a publication of all tables takes them in. A log is left to createLog, which has its lock.
func (tx *transaction) setReplicaIdentities() error {
	const query = `SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL', oid::regclass) FROM pg_class c
		WHERE relname LIKE ` + ownPattern + ` AND relname !~ '^satchel_log_' AND relnamespace = $1::regnamespace
			AND relkind = 'r' AND relreplident = 'd'
			AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)`
	return tx.session.execGenerated(query, quote(tx.db.namespace))
}

// revokeGrantsSQL takes the namespace, and the prefix of the status views.
const revokeGrantsSQL = `
SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE',
	object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
FROM (
	SELECT relname AS name, relnamespace AS namespace, oid::regclass::text AS object, relowner AS owner, relacl AS acl
	FROM pg_class
	UNION ALL
	SELECT proname, pronamespace, 'FUNCTION ' || oid::regprocedure, proowner,
		coalesce(proacl, acldefault('f', proowner))
	FROM pg_proc
) objects, aclexplode(acl)
WHERE name LIKE ` + ownPattern + ` AND namespace = $1::regnamespace AND grantee <> owner AND name <> 'satchel_next_id'
	AND NOT (starts_with(name, $2) AND privilege_type = 'SELECT')`

// revokeGrants takes away the rights that others have to Satchel's objects, which they
// get by default or through ALTER DEFAULT PRIVILEGES. They keep satchel_next_id, and the
// right to read the status views.
func (tx *transaction) revokeGrants() error {
	return tx.session.execGenerated(revokeGrantsSQL, quote(tx.db.namespace), statusPrefix)
}

// dropObjectsSQL takes the namespace, a pattern, the names to spare as JSON, and queryMark.
const dropObjectsSQL = `
SELECT format('DROP %s %s%s', kind, string_agg(object, ', '), CASE kind WHEN 'FUNCTION' THEN ' CASCADE' END) FROM (
	SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'r' THEN 'TABLE' ELSE 'SEQUENCE IF EXISTS' END,
		oid::regclass::text, relname, relnamespace,
		relname LIKE ` + ownPattern + ` AND starts_with(obj_description(oid, 'pg_class'), $4)
	FROM pg_class WHERE relkind IN ('v', 'r', 'S')
	UNION ALL SELECT 'FUNCTION', oid::regprocedure::text, proname, pronamespace, false FROM pg_proc
) objects (kind, object, name, namespace, query)
WHERE namespace = $1::regnamespace AND (name ~ $2 OR query) AND NOT $3::jsonb ? name
GROUP BY kind ORDER BY array_position('{VIEW,FUNCTION,TABLE}', kind)`

// dropObjects drops the tables of queries, and the objects whose names match a regular
// expression, except those that are named in spared.
func (tx *transaction) dropObjects(pattern string, spared []string) error {
	names, err := json.Marshal(spared)
	if err != nil {
		return err
	}
	return tx.session.execGenerated(dropObjectsSQL, quote(tx.db.namespace), pattern, string(names), queryMark)
}

// commentOn returns the comment on a table or a view, or "" if there is none, or no such relation.
func (tx *transaction) commentOn(relation string) (string, error) {
	row, err := tx.session.row("SELECT obj_description(to_regclass($1), 'pg_class')", relation)
	if err != nil {
		return "", err
	}
	return asText(row[0]), nil
}
