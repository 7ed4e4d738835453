package hubdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/internal/system/fault"
)

// backupStep is how many pages are copied between checks of the context.
const backupStep = 4096

// Backup copies pages, which keeps rowids and needs none of the application's
// functions or collations.
func (db *database) Backup(ctx context.Context, path string) error {
	if err := checkAbsent(path); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(path), ".satchel-backup-"+rand.Text())
	file, err := disk.OpenPrivate(partial, os.O_WRONLY|os.O_EXCL)
	if err != nil {
		return fmt.Errorf("back up to %s: %w", path, err)
	}
	defer os.Remove(partial)
	if err := file.Close(); err != nil {
		return fmt.Errorf("back up to %s: %w", path, err)
	}
	if err := db.copyTo(ctx, partial); err != nil {
		return fmt.Errorf("back up to %s: %w", path, err)
	}
	return fault.Around(ctx, "hub backup rename", func() error {
		if err := checkAbsent(path); err != nil {
			return err
		}
		if err := os.Rename(partial, path); err != nil {
			return err
		}
		return disk.FlushFolder(filepath.Dir(path))
	})
}

func checkAbsent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s is already there; name a new file for the backup: %w", path, fs.ErrExist)
	}
	return nil
}

func (db *database) copyTo(ctx context.Context, path string) (err error) {
	source, err := db.begin(ctx, engine.Read)
	if err != nil {
		return err
	}
	defer source.Rollback()
	target, err := sqlite.Open(path, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	backup, err := target.Raw().Backup("main", source.conn.Raw(), "main")
	if err != nil {
		return err
	}
	err = copyPages(ctx, backup)
	return errors.Join(err, backup.Finish())
}

func copyPages(ctx context.Context, backup *sqlite3.SQLiteBackup) error {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		done, err := backup.Step(backupStep)
		if err != nil {
			return err
		}
		if done {
			return nil
		}
	}
}
