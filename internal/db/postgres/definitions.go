package postgres

// viewSQL takes a FullName. An exact match comes first.
const viewSQL = `
SELECT 'CREATE VIEW v AS ' || pg_get_viewdef((
	SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	WHERE relkind IN ('v', 'm') AND ` + usersRelation + `
		AND lower($1) IN (lower(` + fullName + `), lower(nspname || '.' || relname))
	ORDER BY $1 = ` + fullName + ` DESC LIMIT 1))`

func (tx *transaction) ViewSQL(name string) (string, error) {
	row, err := tx.row(viewSQL, name)
	if err != nil {
		return "", err
	}
	return text(row[0]), nil
}

// usersFunction is SQL over pg_proc p. Lower OIDs than 16384 are the server's own.
const usersFunction = `p.oid >= 16384 AND proname NOT LIKE ` + ours + `
	AND pronamespace <> pg_my_temp_schema() AND NOT pg_is_other_temp_schema(pronamespace)`

// functionSQL reads prosrc, which is empty where the server keeps the body parsed.
const functionSQL = `
SELECT string_agg(coalesce(nullif(prosrc, ''), pg_get_functiondef(p.oid)), E';\n' ORDER BY prosrc)
FROM pg_proc p WHERE proname IN ($1::text::name, lower($1)::name) AND prokind = 'f' AND ` + usersFunction

func (tx *transaction) FunctionSQL(name string) (string, error) {
	row, err := tx.row(functionSQL, name)
	if err != nil {
		return "", err
	}
	return text(row[0]), nil
}
