package engine

import "context"

// Backup is a file that DB.Backup wrote, read to its end and found whole.
type Backup interface {
	// State returns the data of the row called state in the backup's satchel_meta.
	State() string
	// Replace gives the hub's database the backup's content, wholly or not at all.
	Replace(ctx context.Context) error
	// Open makes a scratch database of the backup, which lasts until Close.
	Open(ctx context.Context) (DB, error)
	Close() error
}

// Standby is a DB whose server may be following another.
type Standby interface {
	// Following reports whether the server is in touch with its primary.
	Following(ctx context.Context) (bool, error)
	// Recovering reports whether the server has yet to be promoted.
	Recovering(ctx context.Context) (bool, error)
	// Promote has the server accept writes, if it does not yet.
	Promote(ctx context.Context) error
}
