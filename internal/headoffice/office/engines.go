package office

import (
	"context"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
)

// Extend registers an application's functions and collations on a SQLite connection.
type Extend = sqlite.Extend

func isPostgres(database string) bool {
	return strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://")
}

// connect opens the hub's database with the engine that its address calls for.
func connect(ctx context.Context, database string, options Options) (engine.DB, error) {
	if isPostgres(database) {
		return postgres.Open(ctx, database)
	}
	return hubdb.Open(database, options.Extend)
}

// connectToBackup opens a backup of the hub's database with that database's engine.
func connectToBackup(ctx context.Context, file, database string, options Options) (engine.Backup, error) {
	if isPostgres(database) {
		return postgres.OpenBackup(ctx, file, database)
	}
	return hubdb.OpenBackup(ctx, file, database, options.Extend)
}

// isLost reports whether connect failed because the database's file is gone, or too damaged to open.
func isLost(database string, err error) bool {
	return !isPostgres(database) && hubdb.IsLost(err)
}
