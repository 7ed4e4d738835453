package postgres

// fingerprintSQL ends within the list of versions, so that more can be added to that.
const fingerprintSQL = `
WITH tables AS (SELECT c.oid, c.xmin, n.xmin AS home FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	WHERE ` + isUserRelation + `)
SELECT md5(concat(current_schemas(false), current_setting('TimeZone'),
	string_agg(version, ',' ORDER BY version COLLATE "C")))
FROM (
	SELECT concat_ws(' ', oid, xmin, home) FROM tables
	UNION ALL SELECT concat_ws(' ', attrelid, xmin) FROM pg_attribute WHERE attrelid` + inTables + ` AND attnum > 0
	UNION ALL SELECT concat_ws(' ', indexrelid, i.xmin, c.xmin) FROM pg_index i JOIN pg_class c ON c.oid = indexrelid
		WHERE indrelid` + inTables + `
	UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_constraint WHERE conrelid` + inTables + `
	UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_attrdef WHERE adrelid` + inTables + `
	UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_rewrite WHERE ev_class` + inTables + `
	UNION ALL SELECT concat_ws(' ', inhrelid, xmin) FROM pg_inherits WHERE inhrelid` + inTables + `
	UNION ALL SELECT concat_ws(' ', seqrelid, xmin) FROM pg_sequence WHERE seqrelid` + inTables + `
	UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_trigger WHERE NOT tgisinternal
	UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_type WHERE typtype IN ('d', 'e')
	UNION ALL SELECT concat_ws(' ', attrelid, a.xmin) FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
		WHERE relkind = 'c'
	UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_proc p WHERE ` + isUserFunction + `
	UNION ALL SELECT concat_ws(' ', srsubid, srrelid) FROM pg_subscription_rel
	UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_enum`

const inTables = " = ANY (ARRAY(SELECT oid FROM tables))"

// Fingerprint digests the versions of the catalog's rows for the user's objects, and the
// state of capture. Statistics are updated in place, and do not change those versions.
func (tx *transaction) Fingerprint() (string, error) {
	installed, err := tx.exists(stateTable)
	if err != nil {
		return "", err
	}
	query := fingerprintSQL + " UNION ALL SELECT " + literal(captureVersion)
	if installed {
		query += " UNION ALL SELECT DISTINCT name FROM " + tx.db.ownName(lapsesTable) +
			" UNION ALL SELECT md5(state) FROM " + tx.db.ownName(stateTable)
	}
	row, err := tx.session.row(query + " ) versions (version)")
	if err != nil {
		return "", err
	}
	return asText(row[0]), nil
}
