package hubdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/internal/system/fault"
)

// backup is a scratch copy of a backup, beside the hub's database. The backup itself is only read.
type backup struct {
	folder       *disk.Scratch
	copy, target string
	extend       sqlite.Extend
	state        string
}

// IsLost reports whether an error of Open says that the file is missing or damaged.
func IsLost(err error) bool {
	failure, _ := errors.AsType[sqlite3.Error](err)
	return errors.Is(err, fs.ErrNotExist) || failure.Code == sqlite3.ErrNotADB || failure.Code == sqlite3.ErrCorrupt
}

// OpenBackup checks a copy of a hub, for the database at target, which need not exist.
func OpenBackup(ctx context.Context, file, target string, extend sqlite.Extend) (engine.Backup, error) {
	folder, err := disk.NewScratch(filepath.Dir(target), ".satchel-restore-")
	if err != nil {
		return nil, err
	}
	b := &backup{folder: folder, copy: filepath.Join(folder.Path, "hub.db"), target: target, extend: extend}
	if err := b.load(ctx, file); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *backup) load(ctx context.Context, file string) error {
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return errors.New("it is a folder; name the backup's file")
	}
	if err := copyFile(file, b.copy); err != nil {
		return err
	}
	// The file of a hub that was killed has its last commits in the WAL.
	if err := copyFile(file+"-wal", b.copy+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err := b.check()
	if IsLost(err) {
		return errors.New("it is damaged, or no SQLite database; use another backup")
	}
	return err
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := disk.OpenPrivate(to, os.O_WRONLY|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func (b *backup) check() (err error) {
	conn, err := sqlite.Open(b.copy, b.extend)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	if err := conn.Script("PRAGMA ignore_check_constraints = ON"); err != nil {
		return err
	}
	found, err := conn.Row("PRAGMA integrity_check(1)")
	if sqlite.IsSQLError(err) {
		// Indexes that use an application's own functions or collations cannot be checked against their tables.
		found, err = conn.Row("PRAGMA quick_check(1)")
	}
	if err != nil {
		return err
	}
	if found[0] != "ok" {
		return fmt.Errorf("it is damaged (%v); use another backup", found[0])
	}
	tables, err := conn.Int("SELECT count(*) FROM sqlite_master WHERE name = 'satchel_meta'")
	if err != nil {
		return err
	}
	if tables == 0 {
		return nil
	}
	row, err := conn.Row("SELECT data FROM satchel_meta WHERE name = 'state'")
	if err != nil {
		return err
	}
	if row != nil {
		b.state, _ = row[0].(string)
	}
	return nil
}

func (b *backup) State() string { return b.state }

func (b *backup) Open(context.Context) (engine.DB, error) { return Open(b.copy, b.extend) }

func (b *backup) Close() error { return b.folder.Remove() }

// Replace writes into a database that is there as one transaction, which every connection
// to it sees, and which leaves the file its owner.
func (b *backup) Replace(ctx context.Context) error {
	return fault.Around(ctx, "hub restore", func() error {
		if _, err := os.Lstat(b.target); errors.Is(err, fs.ErrNotExist) {
			return b.moveIn()
		}
		return b.overwrite()
	})
}

func (b *backup) moveIn() error {
	if err := disk.Flush(b.copy); err != nil {
		return err
	}
	if err := os.Rename(b.copy, b.target); err != nil {
		return err
	}
	return disk.FlushFolder(filepath.Dir(b.target))
}

func (b *backup) overwrite() (err error) {
	source, err := sqlite.Open(b.copy, b.extend)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := sqlite.Open(b.target, b.extend)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	pages, err := target.Raw().Backup("main", source.Raw(), "main")
	if err != nil {
		return err
	}
	done, err := pages.Step(-1)
	finishErr := pages.Finish()
	if err != nil {
		return errors.Join(err, finishErr)
	}
	if !done {
		return errors.Join(errors.New("an application is writing to the database; stop it"), finishErr)
	}
	return finishErr
}
