package postgres

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/system/disk"
)

// backup implements engine.Backup for an archive of pg_dump's.
type backup struct {
	// db is the database that Replace overwrites.
	db *database
	// file is the path of the archive.
	file string
	// folder has the scripts that are made of the archive.
	folder *disk.Scratch
	state  string
	// scratch names the database that Open has made, if any.
	scratch string
}

// OpenBackup checks an archive that Backup wrote, for the database at a URL.
func OpenBackup(ctx context.Context, file, address string) (engine.Backup, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(file); err != nil {
		return nil, err
	}
	db, err := Open(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%w; if the database is gone, create an empty one of that name", err)
	}
	folder, err := disk.NewScratch(os.TempDir(), "satchel-restore-")
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	b := &backup{db: db.(*database), file: file, folder: folder}
	if err := b.check(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// check reads all of the archive, and finds the hub's state in it.
func (b *backup) check(ctx context.Context) error {
	err := runProgram(ctx, io.Discard, nil, "pg_restore", "--file=-", b.file)
	if errors.As(err, new(*exec.ExitError)) {
		return fmt.Errorf("it is damaged, or no backup of a PostgreSQL hub (%w); use another", err)
	}
	if err != nil {
		return err
	}
	// A database may have several hubs, each in its schema. An empty one does not say which is meant.
	for _, schema := range [][]string{{"--schema=" + b.db.namespace}, nil} {
		var rows bytes.Buffer
		args := append(schema, "--file=-", "--data-only", "--table=satchel_meta", b.file)
		if err := runProgram(ctx, &rows, nil, "pg_restore", args...); err != nil {
			return err
		}
		if found := stateRow.FindSubmatch(rows.Bytes()); found != nil {
			b.state = strings.ReplaceAll(string(found[1]), `\\`, `\`)
			break
		}
	}
	return nil
}

// stateRow finds the row called state in the COPY data of satchel_meta.
var stateRow = regexp.MustCompile(`(?m)^state\t(.*)$`)

func (b *backup) State() string { return b.state }

// dropRelations empties the database of what may have been made since the backup, and would
// stand in its way. Schemas and extensions stay, as the hub's role may not own them.
const dropRelations = `
SET client_min_messages = error;
SET lock_timeout = '1min';
DO $$ DECLARE statement text; BEGIN
FOR statement IN
	WITH objects (catalog, id, namespace, kind, name) AS (
		SELECT 'pg_class'::regclass, oid, relnamespace,
			CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW'
			WHEN 'S' THEN 'SEQUENCE' WHEN 'f' THEN 'FOREIGN TABLE' ELSE 'TABLE' END, oid::regclass::text
		FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'f')
		UNION ALL SELECT 'pg_proc'::regclass, oid, pronamespace, 'ROUTINE', oid::regprocedure::text FROM pg_proc
		UNION ALL SELECT 'pg_type'::regclass, oid, typnamespace, 'TYPE', oid::regtype::text FROM pg_type
		WHERE typtype IN ('c', 'd', 'e', 'r'))
	SELECT format('DROP %s IF EXISTS %s CASCADE', kind, name) FROM objects JOIN pg_namespace n ON n.oid = namespace
	WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND NOT EXISTS (
		SELECT FROM pg_depend WHERE classid = catalog AND objid = id AND objsubid = 0 AND deptype IN ('e', 'i'))
	ORDER BY kind <> 'TABLE', kind
LOOP EXECUTE statement; END LOOP;
END $$;
`

// privilegeError matches the SQLSTATE of a missing privilege, as psql shows it.
var privilegeError = regexp.MustCompile(`:  ` + insufficientPrivilege + `: `)

// Replace restores the archive in one transaction, through psql.
func (b *backup) Replace(ctx context.Context) error {
	err := b.load(ctx, b.db, "--clean", "--if-exists")
	if err != nil && privilegeError.MatchString(err.Error()) {
		return fmt.Errorf("%w; a restore replaces the whole database, so for this command put into `database` "+
			"a role that is a member of every owner, or a superuser", err)
	}
	return err
}

// load has pg_restore, with the given options, make a script of the archive, and runs that in db.
func (b *backup) load(ctx context.Context, db *database, options ...string) error {
	list, script := filepath.Join(b.folder.Path, "list"), filepath.Join(b.folder.Path, "script.sql")
	if err := b.listMissing(ctx, db, list); err != nil {
		return err
	}
	options = append(options, "--use-list="+list, "--file="+script, b.file)
	if err := runProgram(ctx, io.Discard, nil, "pg_restore", options...); err != nil {
		return err
	}
	address, environment, err := db.libpqAddress()
	if err != nil {
		return err
	}
	return runProgram(ctx, io.Discard, environment, "psql",
		"--no-psqlrc", "--no-password", "--quiet", "--dbname="+address,
		"--single-transaction", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=verbose", "--set=SHOW_CONTEXT=never",
		"--command="+dropRelations, "--file="+script)
}

// containerEntry matches the entries of an archive's list that make or describe a schema or an extension.
var containerEntry = regexp.MustCompile(`^\d+; \d+ \d+ (?:(SCHEMA|EXTENSION) -|COMMENT - (SCHEMA|EXTENSION)) (.*) \S*$`)

// listMissing writes the archive's list, without the schemas and extensions that db has.
func (b *backup) listMissing(ctx context.Context, db *database, path string) error {
	var all, kept bytes.Buffer
	if err := runProgram(ctx, &all, nil, "pg_restore", "--list", b.file); err != nil {
		return err
	}
	const query = `SELECT string_agg(name, E'\n') FROM (SELECT 'SCHEMA ' || nspname FROM pg_namespace
		UNION ALL SELECT 'EXTENSION ' || extname FROM pg_extension) containers (name)`
	row, err := db.queryRowAlone(ctx, query)
	if err != nil {
		return err
	}
	present := "\n" + asText(row[0]) + "\n"
	isPresent := func(line string) bool {
		entry := containerEntry.FindStringSubmatch(line)
		if entry == nil {
			return false
		}
		kind, name := entry[1]+entry[2], strings.Trim(entry[3], `"`)
		return strings.Contains(present, "\n"+kind+" "+name+"\n")
	}
	for lines := bufio.NewScanner(&all); lines.Scan(); {
		if !isPresent(lines.Text()) {
			fmt.Fprintln(&kept, lines.Text())
		}
	}
	return os.WriteFile(path, kept.Bytes(), 0o600)
}

// Open loads the archive into a new database of the same server.
func (b *backup) Open(ctx context.Context) (engine.DB, error) {
	address, err := b.createScratch(ctx)
	if err != nil {
		return nil, err
	}
	empty, err := Open(ctx, address)
	if err != nil {
		return nil, err
	}
	loadErr := b.load(ctx, empty.(*database), "--no-owner", "--no-privileges", "--no-subscriptions")
	closeErr := empty.Close()
	if err := errors.Join(loadErr, closeErr); err != nil {
		return nil, err
	}
	return Open(ctx, address)
}

// createScratch makes an empty database, which Close drops, and returns its URL.
func (b *backup) createScratch(ctx context.Context) (string, error) {
	address, err := url.Parse(b.db.url)
	if err != nil {
		return "", errors.New("the database's URL cannot be read")
	}
	name := "satchel_salvage_" + strings.ToLower(rand.Text())
	create := "CREATE DATABASE " + name + " TEMPLATE template0 ENCODING " + literal(b.db.encoding)
	if err := b.db.execAlone(ctx, create); err != nil {
		return "", fmt.Errorf("make a database to read it in: %w; "+
			"load it with pg_restore, and name that database's URL", err)
	}
	b.scratch = name
	address.Path = "/" + name
	options := address.Query()
	options.Del("dbname")
	address.RawQuery = encodeOptions(options)
	return address.String(), nil
}

func (b *backup) Close() (err error) {
	if b.scratch != "" {
		ctx, cancel := context.WithTimeout(context.Background(), 4*defaultTimeout)
		defer cancel()
		err = b.db.execAlone(ctx, "DROP DATABASE "+b.scratch+" WITH (FORCE)")
	}
	return errors.Join(err, b.folder.Remove(), b.db.Close())
}
