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

// Define spells BLOB as bytea, and leaves out WITHOUT ROWID.
func (tx *transaction) Define(ddl string) error {
	// The ledger's names have no schema, and must all be made in one.
	path, err := tx.session.row("SELECT current_setting('search_path')")
	if err != nil {
		return err
	}
	tx.session.queue("SET LOCAL search_path = " + quote(tx.db.namespace))
	tx.session.queue(mapped(sqltext.Postgres.Statements(ddl), translateDDL)...)
	restorePath := "SELECT set_config('search_path', " + literal(asText(path[0])) + ", true)"
	if err := tx.session.exec(restorePath); err != nil {
		return err
	}
	if err := tx.setReplicaIdentities(); err != nil {
		return err
	}
	if err := tx.storeBlobsAsTheyAre(); err != nil {
		return err
	}
	return tx.revokeGrants()
}

// storeBlobsAsTheyAre stops the server from compressing the ledger's blobs. They are packed, compressed or encrypted
// already, and to try takes longer than to store them.
func (tx *transaction) storeBlobsAsTheyAre() error {
	const query = `SELECT format('ALTER TABLE %s ALTER %I SET STORAGE EXTERNAL', c.oid::regclass, attname)
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE relname LIKE ` + ownPattern + ` AND relname !~ '^satchel_query_' AND relnamespace = $1::regnamespace
			AND relkind = 'r' AND atttypid = 'bytea'::regtype AND attstorage = 'x'`
	return tx.session.execGenerated(query, quote(tx.db.namespace))
}

// translateDDL spells one statement of Define for PostgreSQL.
func translateDDL(statement string) string {
	tokens := sqltext.Postgres.Tokens(strings.TrimSuffix(statement, " WITHOUT ROWID"))
	for i, token := range tokens {
		if token.Kind == sqltext.Word && token.Text == "BLOB" {
			tokens[i].Text = "bytea"
		}
	}
	return sqltext.Join(tokens)
}

func (tx *transaction) Installed() (bool, error) { return tx.exists("satchel_meta") }

// exists reports whether the snapshot has a table of Satchel's.
func (tx *transaction) exists(name string) (bool, error) {
	const query = "SELECT 1 FROM pg_class WHERE relname = $1::name AND relnamespace = $2::regnamespace"
	rows, err := tx.session.rows(query, name, quote(tx.db.namespace))
	return len(rows) > 0, err
}

func (tx *transaction) Exec(sql string, args ...any) (int64, error) {
	stmt, err := tx.db.bindLedger(sql, args)
	if err != nil {
		return 0, err
	}
	tags, err := tx.session.execBatch(stmt)
	if err != nil {
		return 0, err
	}
	return tags[0].RowsAffected(), nil
}

const (
	// maxQueued bounds the ledger's statements that wait for a round trip.
	maxQueued = 64
	// maxQueuedSize bounds the bytes of the arguments of each.
	maxQueuedSize = 16 << 10
)

func (tx *transaction) ExecQueued(sql string, args ...any) error {
	isOver := tx.session.pooled == nil
	fits := len(tx.session.queued) < maxQueued && value.Size(args) <= maxQueuedSize
	if isOver || tx.mode == engine.Migrate || !fits {
		_, err := tx.Exec(sql, args...)
		return err
	}
	stmt, err := tx.db.bindLedger(sql, args)
	if err != nil {
		return err
	}
	stmt.values = mapped(stmt.values, bytes.Clone) // the caller may use its own again
	return tx.session.queueBound(stmt)
}

func (tx *transaction) Query(sql string, each engine.Each, args ...any) error {
	stmt, err := tx.db.bindLedger(sql, args)
	if err != nil {
		return err
	}
	_, err = tx.session.query(stmt, tx.db.decodeLedger, each)
	return err
}

func (tx *transaction) Insert(table string, columns []string, rows [][]any) error {
	for len(rows) > 0 {
		count := countPerRoundTrip(len(rows), func(i int) int { return value.Size(rows[i]) })
		stmt, err := tx.db.ledgerInsert(table, columns, rows[:count])
		if err != nil {
			return err
		}
		if _, err := tx.session.execBatch(stmt); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

// ledgerTypes has the type for each result of naturalOID.
var ledgerTypes = map[uint32]*pgvalue.Type{
	pgtype.Int8OID: pgvalue.Builtin("bigint"), pgtype.Float8OID: pgvalue.Builtin("double precision"),
	pgtype.TextOID: pgvalue.Builtin("text"), pgtype.ByteaOID: pgvalue.Builtin("bytea"),
}

// ledgerInsert returns an INSERT that sends an array for each column, of the type of its first value.
func (db *database) ledgerInsert(table string, columns []string, rows [][]any) (stmt boundStatement, err error) {
	terms := make([]string, len(columns))
	values := make([]any, len(rows))
	for c := range columns {
		for i, row := range rows {
			values[i], err = db.ledgerValue(row[c])
			if err != nil {
				return stmt, err
			}
		}
		first := slices.IndexFunc(values, func(v any) bool { return v != nil })
		terms[c] = "NULL"
		if first < 0 {
			continue
		}
		wire, _ := ledgerTypes[naturalOID(values[first])].WireArray()
		array, ok := wire.Encode(len(values), func(i int) any { return values[i] })
		if !ok {
			return stmt, fmt.Errorf("%s.%s is given values of several types", table, columns[c])
		}
		terms[c] = "unnest(" + stmt.add(wire.OID, array) + ")"
	}
	stmt.sql = fmt.Sprintf("INSERT INTO %s (%s) SELECT %s", table, commas(columns), commas(terms))
	if len(stmt.oids) == 0 {
		stmt.sql += numbered(" FROM generate_series(1, ", len(rows)) + ")"
	}
	return stmt, nil
}

// numberedSQL remembers the results of numberParameters, for short statements.
var numberedSQL sync.Map

// numberParameters replaces each ? of one of the ledger's statements by $1, $2 and so on.
func numberParameters(sql string) string {
	if known, ok := numberedSQL.Load(sql); ok {
		return known.(string)
	}
	tokens := sqltext.Postgres.Tokens(sql)
	count := 0
	for i, token := range tokens {
		if token.Is("?") {
			count++
			tokens[i].Text = numbered("$", count)
		}
	}
	result := sqltext.Join(tokens)
	if count <= 32 {
		numberedSQL.Store(sql, result)
	}
	return result
}

// bindLedger binds the arguments of one of the ledger's statements.
func (db *database) bindLedger(sql string, args []any) (boundStatement, error) {
	stmt := boundStatement{sql: numberParameters(sql), writesLedger: !strings.HasPrefix(sql, "SELECT")}
	for _, arg := range args {
		v, err := db.ledgerValue(arg)
		if err != nil {
			return boundStatement{}, err
		}
		stmt.addBinary(v)
	}
	return stmt, nil
}

// ledgerValue returns an argument as the ledger stores it.
func (db *database) ledgerValue(arg any) (any, error) {
	v, err := toNodeValue(arg)
	if s, ok := v.(string); ok {
		return db.escape(s)
	}
	return v, err
}

// decodeLedger is the decoder of the ledger's queries. It unescapes text, and reads a numeric,
// such as a sum, as a number.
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
