package postgres

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

func (tx *transaction) Define(ddl string) error {
	// The ledger's names have no schema, and must all be made in one.
	path, err := tx.row("SELECT current_setting('search_path')")
	if err != nil {
		return err
	}
	statements := []string{"SET LOCAL search_path = " + quote(tx.db.home)}
	for _, statement := range sqltext.Postgres.Statements(ddl) {
		tokens := sqltext.Postgres.Tokens(strings.TrimSuffix(statement, " WITHOUT ROWID"))
		for i, token := range tokens {
			if token.Kind == sqltext.Word && token.Text == "BLOB" {
				tokens[i].Text = "bytea"
			}
		}
		statements = append(statements, sqltext.Join(tokens))
	}
	if err := tx.exec(append(statements, "SELECT set_config('search_path', "+literal(text(path[0]))+", true)")...); err != nil {
		return err
	}
	if err := tx.identifyRows(); err != nil {
		return err
	}
	return tx.seal()
}

// identifyRows lets rows be deleted from those of Satchel's tables that have no key, even
// if a publication of all tables takes them in. A log is left to createLog, which has its lock.
func (tx *transaction) identifyRows() error {
	statements, err := tx.list(`SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL', oid::regclass) FROM pg_class c
		WHERE relname LIKE `+ours+` AND relname !~ '^satchel_log_' AND relnamespace = $1::regnamespace
			AND relkind = 'r' AND relreplident = 'd'
			AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)`, quote(tx.db.home))
	if err != nil {
		return err
	}
	return tx.exec(statements...)
}

// seal takes away the rights that others have to Satchel's objects, which they
// get by default or through ALTER DEFAULT PRIVILEGES. They keep satchel_next_id, and the
// right to read the status views.
func (tx *transaction) seal() error {
	statements, err := tx.list(`
		SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
		FROM (
			SELECT relname AS name, relnamespace AS namespace, oid::regclass::text AS object, relowner AS owner, relacl AS acl FROM pg_class
			UNION ALL
			SELECT proname, pronamespace, 'FUNCTION ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
		) objects, aclexplode(acl)
		WHERE name LIKE `+ours+` AND namespace = $1::regnamespace AND grantee <> owner AND name <> 'satchel_next_id'
			AND NOT (starts_with(name, $2) AND privilege_type = 'SELECT')`, quote(tx.db.home), statusPrefix)
	if err != nil {
		return err
	}
	return tx.exec(statements...)
}

func (tx *transaction) Installed() (bool, error) { return tx.exists("satchel_meta") }

// exists reports whether the snapshot has a table of Satchel's.
func (tx *transaction) exists(name string) (bool, error) {
	rows, err := tx.rows("SELECT 1 FROM pg_class WHERE relname = $1::name AND relnamespace = $2::regnamespace", name, quote(tx.db.home))
	return len(rows) > 0, err
}

func (tx *transaction) Exec(sql string, args ...any) (int64, error) {
	r, err := tx.db.ledgerRequest(sql, args)
	if err != nil {
		return 0, err
	}
	tags, err := tx.perform(r)
	if err != nil {
		return 0, err
	}
	return tags[0].RowsAffected(), nil
}

// mostPosted bounds the statements that wait for a round trip, and smallPost the bytes of each.
const (
	mostPosted = 64
	smallPost  = 16 << 10
)

func (tx *transaction) Post(sql string, args ...any) error {
	if tx.pooled == nil || tx.mode == engine.Migrate || len(tx.queued) >= mostPosted || value.Size(args) > smallPost {
		_, err := tx.Exec(sql, args...)
		return err
	}
	r, err := tx.db.ledgerRequest(sql, args)
	if err == nil {
		r.prepared, err = tx.reuse(&r)
	}
	if err != nil {
		return err
	}
	r.values = mapped(r.values, bytes.Clone) // the caller may use its own again
	tx.queued = append(tx.queued, r)
	return nil
}

func (tx *transaction) Query(sql string, each engine.Each, args ...any) error {
	r, err := tx.db.ledgerRequest(sql, args)
	if err == nil {
		_, err = tx.query(r, tx.db.decodeLedger, each)
	}
	return err
}

func (tx *transaction) Insert(table string, columns []string, rows [][]any) error {
	for len(rows) > 0 {
		count := fitting(len(rows), func(i int) int { return value.Size(rows[i]) })
		r, err := tx.db.ledgerInsert(table, columns, rows[:count])
		if err == nil {
			_, err = tx.perform(r)
		}
		if err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

var ledgerTypes = map[uint32]*pgvalue.Type{
	pgtype.Int8OID: pgvalue.Builtin("bigint"), pgtype.Float8OID: pgvalue.Builtin("double precision"),
	pgtype.TextOID: pgvalue.Builtin("text"), pgtype.ByteaOID: pgvalue.Builtin("bytea"),
}

// ledgerInsert sends an array for each column, of the type of its first value.
func (db *database) ledgerInsert(table string, columns []string, rows [][]any) (r request, err error) {
	terms, values := make([]string, len(columns)), make([]any, len(rows))
	for c := range columns {
		for i, row := range rows {
			values[i], err = db.ledgerValue(row[c])
			if err != nil {
				return r, err
			}
		}
		first := slices.IndexFunc(values, func(v any) bool { return v != nil })
		terms[c] = "NULL"
		if first < 0 {
			continue
		}
		carrier, _ := ledgerTypes[naturalOID(values[first])].Carrier()
		array, ok := carrier.Encode(len(values), func(i int) any { return values[i] })
		if !ok {
			return r, fmt.Errorf("%s.%s is given values of several types", table, columns[c])
		}
		terms[c] = "unnest(" + r.add(carrier.OID, array) + ")"
	}
	r.sql = fmt.Sprintf("INSERT INTO %s (%s) SELECT %s", table, commas(columns), commas(terms))
	if len(r.oids) == 0 {
		r.sql += numbered(" FROM generate_series(1, ", len(rows)) + ")"
	}
	return r, nil
}

// ledgerSQL has the ledger's short statements, with their parameters numbered.
var ledgerSQL sync.Map

func (db *database) ledgerRequest(sql string, args []any) (request, error) {
	numberedSQL, ok := ledgerSQL.Load(sql)
	if !ok {
		tokens, count := sqltext.Postgres.Tokens(sql), 0
		for i, token := range tokens {
			if token.Is("?") {
				count++
				tokens[i].Text = numbered("$", count)
			}
		}
		numberedSQL = sqltext.Join(tokens)
		if count <= 32 {
			ledgerSQL.Store(sql, numberedSQL)
		}
	}
	r := request{sql: numberedSQL.(string), patient: !strings.HasPrefix(sql, "SELECT")}
	for _, arg := range args {
		v, err := db.ledgerValue(arg)
		if err != nil {
			return r, err
		}
		r.addBinary(v)
	}
	return r, nil
}

func (db *database) ledgerValue(arg any) (any, error) {
	v, err := plain(arg)
	if s, ok := v.(string); ok {
		return db.escape(s)
	}
	return v, err
}

func (db *database) decodeLedger(oid uint32, raw []byte) (any, error) {
	v, err := pgvalue.Decode(oid, raw)
	s, ok := v.(string)
	switch {
	case ok && oid == pgtype.NumericOID:
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			return n, nil
		}
		return strconv.ParseFloat(s, 64)
	case ok:
		return db.unescape(s), err
	}
	return v, err
}
