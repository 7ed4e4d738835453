package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/postgres/pgbin"
)

// Backup writes an archive of pg_dump's, for pg_restore.
func (db *database) Backup(ctx context.Context, path string) error {
	program, err := pgbin.Find("pg_dump")
	if err != nil {
		return err
	}
	address, environment, err := db.forLibpq()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	var complaint bytes.Buffer
	dump := exec.CommandContext(ctx, program, "--format=custom", "--no-password", "--dbname="+address)
	dump.Env, dump.Stdout, dump.Stderr = environment, file, &complaint
	err = dump.Run()
	if err != nil {
		err = fmt.Errorf("pg_dump: %w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// forLibpq returns the URL without the options that only this driver knows, and
// with the password moved to the environment, where other users cannot see it.
func (db *database) forLibpq() (address string, environment []string, err error) {
	parsed, err := url.Parse(db.url)
	if err != nil || parsed.Scheme == "" {
		return "", nil, errors.New("the database's URL cannot be passed to pg_dump: run pg_dump yourself")
	}
	config := db.work.Config().ConnConfig
	options := parsed.Query()
	for name := range options {
		lower := strings.ToLower(name)
		setting := lower == "timezone" || slices.Contains(db.stated, lower)
		if setting || name == "password" || name == "client_encoding" || strings.HasPrefix(name, "pool_") {
			options.Del(name)
		}
	}
	parsed.User, parsed.RawQuery = url.User(config.User), strings.ReplaceAll(options.Encode(), "+", "%20")
	return parsed.String(), append(os.Environ(), "PGPASSWORD="+config.Password), nil
}
