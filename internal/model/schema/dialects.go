package schema

import "github.com/satchel/satchel/internal/model/sqltext"

const (
	// NodeDialect is the dialect of the SQL that nodes run. Engines describe defaults, generated
	// columns, checks, indexes and views in it, whatever the hub's own dialect is.
	NodeDialect = sqltext.SQLite
	// SourceDialect is the dialect of Column.Source, which only a PostgreSQL hub sets.
	SourceDialect = sqltext.Postgres
)
