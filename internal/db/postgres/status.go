package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
)

const tooManyConnections = "53300"

func (db *database) Ping(ctx context.Context) error {
	err := db.asking.Ping(ctx)
	if code(err) == tooManyConnections {
		return nil
	}
	return err
}

// statusPrefix begins the name of each view through which other roles read the hub's status.
const statusPrefix = "satchel_status_"

// statusViews has, for each of the ledger's tables that the status reads, the query of its
// view, in which %s is the table. None shows the hub's secret, or what redeems a ticket.
var statusViews = map[string]string{
	"meta": `SELECT name, regexp_replace(data, '"Secret":"[^"]*"', '"Secret":null') AS data FROM %s
		WHERE name IN ('state', 'plan', 'memo backup', 'memo drift', 'memo failures', 'memo mirror')
			OR starts_with(name, 'memo stalls ')`,
	"nodes":        `SELECT id, name, state, regexp_replace(data, '"Joiner":"[^"]*"', '"Joiner":"AA=="') AS data FROM %s`,
	"params":       "SELECT node, name, value FROM %s",
	"incarnations": "SELECT node, id, data FROM %s",
	"counters":     "SELECT name, n FROM %s",
	"cycles":       "SELECT number, at, data FROM %s",
	"rejects":      "SELECT id, node, state, kind, created FROM %s",
	"files":        "SELECT node, incarnation, cycle, name, length(content) AS size FROM %s",
}

func (db *database) GrantStatus(ctx context.Context, role string, granted bool) error {
	begun, err := db.Begin(ctx, engine.ReadWrite)
	if err != nil {
		return err
	}
	tx := begun.(*transaction)
	defer tx.Rollback()
	others, err := tx.list("SELECT rolname FROM pg_roles WHERE rolname = $1 AND rolname <> current_user", role)
	if err != nil {
		return err
	}
	if len(others) == 0 {
		return fmt.Errorf("the database has no role %q beside Satchel's own; make one with CREATE ROLE", role)
	}
	if granted {
		tx.queue("GRANT USAGE ON SCHEMA " + quote(db.home) + " TO " + quote(role))
	}
	for name := range statusViews {
		if err := tx.defineStatusView(name); err != nil {
			return err
		}
		if view := db.own(statusPrefix + name); granted {
			tx.queue("GRANT SELECT ON " + view + " TO " + quote(role))
		} else {
			tx.queue("REVOKE ALL ON " + view + " FROM " + quote(role) + " CASCADE")
		}
	}
	return tx.Commit()
}

// defineStatusView makes one, unless it exists. The view is sealed under another name,
// so that default privileges give it to nobody.
func (tx *transaction) defineStatusView(name string) error {
	exists, err := tx.exists(statusPrefix + name)
	if err != nil || exists {
		return err
	}
	draft, query := tx.db.own("satchel_draft"), fmt.Sprintf(statusViews[name], tx.db.own("satchel_"+name))
	tx.queue("CREATE VIEW " + draft + " WITH (security_barrier) AS " + query)
	if err := tx.seal(); err != nil {
		return err
	}
	return tx.exec("ALTER VIEW " + draft + " RENAME TO " + statusPrefix + name)
}

var errNoStatus = errors.New("this role of the database may not read the hub's status; " +
	"run `satchel hub grant ROLE` as Satchel's own role")

func (db *database) BeginStatus(ctx context.Context) (tx engine.Tx, limited bool, err error) {
	tx, err = db.Begin(ctx, engine.Read)
	if err != nil {
		return nil, false, err
	}
	may, err := tx.(*transaction).row(`SELECT coalesce(has_table_privilege(to_regclass($1), 'SELECT'), true)::int,
		coalesce(has_table_privilege(to_regclass($2), 'SELECT'), false)::int`,
		db.own("satchel_meta"), db.own(statusPrefix+"meta"))
	switch {
	case err != nil:
	case integer(may[0]) == 1:
		return tx, false, nil
	case integer(may[1]) == 1:
		return statusTx{tx}, true, nil
	default:
		err = errNoStatus
	}
	tx.Rollback()
	return nil, false, err
}

// statusTx reads the status views in place of the ledger's tables.
type statusTx struct{ engine.Tx }

var throughViews = strings.NewReplacer("satchel_", statusPrefix, "length(content)", "size")

func (tx statusTx) Query(sql string, each engine.Each, args ...any) error {
	return tx.Tx.Query(throughViews.Replace(sql), each, args...)
}
