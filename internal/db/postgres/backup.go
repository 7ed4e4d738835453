package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/postgres/pgbin"
	"github.com/satchel/satchel/internal/system/disk"
)

// Backup writes an archive in pg_dump's custom format, for pg_restore.
func (db *database) Backup(ctx context.Context, path string) error {
	program, err := pgbin.Find("pg_dump")
	if err != nil {
		return err
	}
	address, environment, err := db.libpqAddress()
	if err != nil {
		return err
	}
	file, err := disk.OpenPrivate(path, os.O_WRONLY|os.O_EXCL)
	if err != nil {
		return err
	}
	dump := exec.CommandContext(ctx, program, "--format=custom", "--no-password", "--dbname="+address)
	dump.Env = environment
	dump.Stdout = file
	dumpErr := runCommand("pg_dump", dump)
	syncErr := file.Sync()
	closeErr := file.Close()
	if err := errors.Join(dumpErr, syncErr, closeErr); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// libpqAddress returns the URL without the options that only this driver knows, and
// with the password moved to the environment, where other users cannot see it.
func (db *database) libpqAddress() (address string, environment []string, err error) {
	parsed, err := url.Parse(db.url)
	if err != nil || parsed.Scheme == "" {
		return "", nil, errors.New("the database's URL cannot be passed to pg_dump: run pg_dump yourself")
	}
	config := db.txPool.Config().ConnConfig
	options := parsed.Query()
	for name := range options {
		lower := strings.ToLower(name)
		isSetting := lower == "timezone" || slices.Contains(db.settingsInURL, lower)
		if isSetting || name == "password" || name == "client_encoding" || strings.HasPrefix(name, "pool_") {
			options.Del(name)
		}
	}
	parsed.User = url.User(config.User)
	parsed.RawQuery = encodeOptions(options)
	return parsed.String(), append(os.Environ(), "PGPASSWORD="+config.Password), nil
}

// encodeOptions spells a URL's options for libpq, which does not take + for a space.
func encodeOptions(options url.Values) string {
	return strings.ReplaceAll(options.Encode(), "+", "%20")
}

// runProgram runs one of PostgreSQL's programs. With a nil environment, it gets this process's.
func runProgram(ctx context.Context, output io.Writer, environment []string, name string, args ...string) error {
	program, err := pgbin.Find(name)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, program, args...)
	command.Env = environment
	command.Stdout = output
	return runCommand(name, command)
}

// runCommand runs a command. Its error has the name, and what the command wrote to stderr.
func runCommand(name string, command *exec.Cmd) error {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}
