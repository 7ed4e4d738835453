package postgres

// Fingerprint digests the versions of the catalog's rows for the user's objects.
// Statistics are updated in place, and do not change those.
func (tx *transaction) Fingerprint() (string, error) {
	installed, err := tx.exists(stateTable)
	if err != nil {
		return "", err
	}
	capture := " UNION ALL SELECT " + literal(captureVersion)
	if installed {
		capture += " UNION ALL SELECT DISTINCT name FROM " + tx.db.own(lapsesTable) +
			" UNION ALL SELECT md5(state) FROM " + tx.db.own(stateTable)
	}
	row, err := tx.row(`
		WITH tables AS (SELECT c.oid, c.xmin, n.xmin AS home FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE ` + usersRelation + `)
		SELECT md5(concat(current_schemas(false), current_setting('TimeZone'), string_agg(version, ',' ORDER BY version COLLATE "C"))) FROM (
			SELECT concat_ws(' ', oid, xmin, home) FROM tables
			UNION ALL SELECT concat_ws(' ', attrelid, xmin) FROM pg_attribute WHERE attrelid = ANY (ARRAY(SELECT oid FROM tables)) AND attnum > 0
			UNION ALL SELECT concat_ws(' ', indexrelid, i.xmin, c.xmin) FROM pg_index i JOIN pg_class c ON c.oid = indexrelid
				WHERE indrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_constraint WHERE conrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_attrdef WHERE adrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_rewrite WHERE ev_class = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', inhrelid, xmin) FROM pg_inherits WHERE inhrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', seqrelid, xmin) FROM pg_sequence WHERE seqrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_trigger WHERE NOT tgisinternal
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_type WHERE typtype IN ('d', 'e')
			UNION ALL SELECT concat_ws(' ', attrelid, a.xmin) FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
				WHERE relkind = 'c'
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_proc p WHERE ` + usersFunction + `
			UNION ALL SELECT concat_ws(' ', srsubid, srrelid) FROM pg_subscription_rel
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_enum` + capture + `
		) versions (version)`)
	if err != nil {
		return "", err
	}
	return text(row[0]), nil
}
