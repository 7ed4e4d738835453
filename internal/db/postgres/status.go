package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
)

var _ engine.Remote = (*database)(nil)

// Ping takes a server that has too many connections for one that answers.
func (db *database) Ping(ctx context.Context) error {
	err := db.queryPool.Ping(ctx)
	if sqlState(err) == tooManyConnections {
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
		WHERE name IN ('state', 'plan', 'memo backup', 'memo drift', 'memo failures', 'memo mirror', 'memo waits')
			OR starts_with(name, 'memo stalls ') OR starts_with(name, 'memo summary ')`,
	"nodes": `SELECT id, name, state, regexp_replace(data, '"Joiner":"[^"]*"', '"Joiner":"AA=="') AS data
		FROM %s`,
	"params":       "SELECT node, name, value FROM %s",
	"incarnations": "SELECT node, id, data FROM %s",
	"counters":     "SELECT name, n FROM %s",
	"cycles":       "SELECT number, at, data FROM %s",
	"rejects":      "SELECT id, node, state, kind, created FROM %s",
	"files":        "SELECT node, incarnation, cycle, name, length(content) AS size, since FROM %s",
}

func (db *database) GrantStatus(ctx context.Context, role string, granted bool) error {
	tx, err := db.begin(ctx, engine.ReadWrite)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	const query = "SELECT rolname FROM pg_roles WHERE rolname = $1 AND rolname <> current_user"
	others, err := tx.session.texts(query, role)
	if err != nil {
		return err
	}
	if len(others) == 0 {
		return fmt.Errorf("the database has no role %q beside Satchel's own; make one with CREATE ROLE", role)
	}
	if granted {
		tx.session.queue("GRANT USAGE ON SCHEMA " + quote(db.namespace) + " TO " + quote(role))
	}
	for name := range statusViews {
		if err := tx.defineStatusView(name); err != nil {
			return err
		}
		if view := db.ownName(statusPrefix + name); granted {
			tx.session.queue("GRANT SELECT ON " + view + " TO " + quote(role))
		} else {
			tx.session.queue("REVOKE ALL ON " + view + " FROM " + quote(role) + " CASCADE")
		}
	}
	return tx.Commit()
}

// defineStatusView makes one of the statusViews, unless it exists. The view is made under another
// name, for which revokeGrants spares no right, so that default privileges give it to nobody.
func (tx *transaction) defineStatusView(name string) error {
	exists, err := tx.exists(statusPrefix + name)
	if err != nil {
		return err
	}
	if exists {
		return nil
	}
	draft := tx.db.ownName("satchel_draft")
	query := fmt.Sprintf(statusViews[name], tx.db.ownName("satchel_"+name))
	tx.session.queue("CREATE VIEW " + draft + " WITH (security_barrier) AS " + query)
	if err := tx.revokeGrants(); err != nil {
		return err
	}
	return tx.session.exec("ALTER VIEW " + draft + " RENAME TO " + statusPrefix + name)
}

var errNoStatus = errors.New("this role of the database may not read the hub's status; " +
	"run `satchel hub grant ROLE` as Satchel's own role")

func (db *database) BeginStatus(ctx context.Context) (_ engine.Tx, limited bool, err error) {
	tx, err := db.begin(ctx, engine.Read)
	if err != nil {
		return nil, false, err
	}
	limited, err = tx.needsStatusViews()
	if err != nil {
		tx.Rollback()
		return nil, false, err
	}
	if limited {
		return statusTx{tx}, true, nil
	}
	return tx, false, nil
}

// needsStatusViews reports whether the role may read the status views, and not the ledger itself.
// It returns errNoStatus if the role may read neither.
func (tx *transaction) needsStatusViews() (bool, error) {
	const query = `SELECT coalesce(has_table_privilege(to_regclass($1), 'SELECT'), true)::int,
		coalesce(has_table_privilege(to_regclass($2), 'SELECT'), false)::int`
	row, err := tx.session.row(query, tx.db.ownName("satchel_meta"), tx.db.ownName(statusPrefix+"meta"))
	if err != nil {
		return false, err
	}
	readsLedger, readsViews := asBool(row[0]), asBool(row[1])
	if !readsLedger && !readsViews {
		return false, errNoStatus
	}
	return !readsLedger, nil
}

// statusTx reads the status views in place of the ledger's tables.
type statusTx struct{ engine.Tx }

var throughViews = strings.NewReplacer("satchel_", statusPrefix, "length(content)", "size")

func (tx statusTx) Query(sql string, each engine.Each, args ...any) error {
	return tx.Tx.Query(throughViews.Replace(sql), each, args...)
}
