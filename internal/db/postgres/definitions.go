package postgres

// viewSQL takes the FullName of a view, in any case. It prefers an exact match.
const viewSQL = `
SELECT 'CREATE VIEW v AS ' || pg_get_viewdef((
	SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	WHERE relkind IN ('v', 'm') AND ` + isUserRelation + `
		AND lower($1) IN (lower(` + fullNameSQL + `), lower(nspname || '.' || relname))
	ORDER BY $1 = ` + fullNameSQL + ` DESC LIMIT 1))`

func (tx *transaction) ViewSQL(name string) (string, error) {
	row, err := tx.session.row(viewSQL, name)
	if err != nil {
		return "", err
	}
	return asText(row[0]), nil
}

// functionSQL takes a function's name. Where the server keeps a body parsed, prosrc is empty,
// and the query takes the whole definition.
const functionSQL = `
SELECT string_agg(coalesce(nullif(prosrc, ''), pg_get_functiondef(p.oid)), E';\n' ORDER BY prosrc)
FROM pg_proc p WHERE proname IN ($1::text::name, lower($1)::name) AND prokind = 'f' AND ` + isUserFunction

func (tx *transaction) FunctionSQL(name string) (string, error) {
	row, err := tx.session.row(functionSQL, name)
	if err != nil {
		return "", err
	}
	return asText(row[0]), nil
}
