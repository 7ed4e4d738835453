package office

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/headoffice/starter"
)

// InitOptions say what Init sends to nodes.
type InitOptions struct {
	Tables []string
	// All adds every table that can be sent, but for those that look private, such as tokens.
	All bool
	// Logins sends each account, with its password, to the nodes that name it in the parameter `login`,
	// and to those whose rows refer to it.
	Logins bool
}

// InitReport says what Init found.
type InitReport struct {
	// Framework is the framework that the database seems to belong to, or "".
	Framework string `json:"framework"`
	// Gaps says what the application will miss at nodes, and the remedy.
	Gaps []string `json:"gaps"`
	// Branch is set if the database is a node, so that the rules are a branch's.
	Branch bool `json:"branch,omitempty"`
}

// Init reads a database, and writes a commented satchel.yaml that sends the chosen
// tables to all nodes; the others stand commented out. It changes nothing in the
// database, and never replaces a file. A password in a URL is left out of the file.
func Init(ctx context.Context, database, config string, options Options, choice InitOptions) (InitReport, error) {
	first, err := draftRules(ctx, database, config, options, starter.Choice(choice))
	if err != nil {
		return InitReport{}, err
	}
	if err := createRules(config, first.Text); err != nil {
		return InitReport{}, err
	}
	return InitReport{Framework: first.Framework, Gaps: first.Gaps, Branch: first.Branch}, nil
}

func draftRules(
	ctx context.Context, database, config string, options Options, choice starter.Choice,
) (first starter.File, err error) {
	db, err := connect(ctx, database, options)
	if err != nil {
		return first, err
	}
	defer db.Close()
	tx, err := db.Begin(ctx, engine.Read)
	if err != nil {
		return first, err
	}
	defer tx.Rollback()
	described, err := tx.Describe()
	if err != nil {
		return first, err
	}
	above, err := engine.AboveOf(tx)
	if err != nil {
		return first, err
	}
	if len(described.Tables) == 0 && above == nil {
		return first, errors.New("the database has no tables; create the application's schema first")
	}
	written, err := databaseSetting(database, config, options.Warn)
	if err != nil {
		return first, err
	}
	if above != nil {
		return draftBranchRules(above, rules.Escape(written), choice)
	}
	return starter.Write(described, tx, rules.Escape(written), choice)
}

func createRules(config string, text []byte) error {
	file, err := os.OpenFile(config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; "+
			"edit it and run `satchel hub setup`, or name another with --config", config)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// databaseSetting returns how the satchel.yaml at config names the database.
func databaseSetting(database, config string, warn func(error)) (string, error) {
	if isPostgres(database) {
		return withoutPassword(database, config, warn)
	}
	if filepath.IsAbs(database) {
		return database, nil
	}
	database, err := filepath.Abs(database)
	if err != nil {
		return "", err
	}
	folder, err := filepath.Abs(filepath.Dir(config))
	if err != nil {
		return "", err
	}
	if relative, err := filepath.Rel(folder, database); err == nil {
		database = relative
	}
	return filepath.ToSlash(database), nil
}

// withoutPassword takes any password out of a database's URL, and says so to warn, which may be nil.
func withoutPassword(database, config string, warn func(error)) (string, error) {
	address, err := url.Parse(database)
	if err != nil {
		return "", errors.New("the database's URL cannot be read; escape any special characters in its password")
	}
	query := address.Query()
	_, inUser := address.User.Password()
	if !inUser && !query.Has("password") {
		return address.String(), nil
	}
	query.Del("password")
	address.RawQuery = query.Encode()
	if inUser {
		address.User = url.User(address.User.Username())
	}
	if warn != nil {
		warn(fmt.Errorf("the password is left out of %s; set PGPASSWORD, or put it in ~/.pgpass", config))
	}
	return address.String(), nil
}
