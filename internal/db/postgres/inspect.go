package postgres

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// The server will send a statement's parse tree, with its views expanded, as a
// notice. Unlike a plan, that has every table and function, and unlike a
// temporary view, it needs no privilege and works for writes.
var (
	treeTables    = regexp.MustCompile(`[^\\]\s:relid\s+(\d+)`)
	treeFunctions = regexp.MustCompile(`[^\\]\s:(?:funcid|opfuncid|aggfnoid|winfnoid|tsmhandler)\s+(\d+)`)
	treeCommands  = regexp.MustCompile(`\{QUERY\s+:commandType\s+(\d+)`)
	// clockLiterals are read as the time at which the statement was parsed.
	clockLiterals = regexp.MustCompile(`(?i)'\s*(now|today|tomorrow|yesterday)\b`)
)

// treeKey is where a connection's CustomData has the last parse tree.
const treeKey = "satchel.tree"

// noteTree is each connection's handler of notices.
func noteTree(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "elog_node_display" {
		conn.CustomData()[treeKey] = notice.Detail
	}
}

// treeNumbers returns the numbers that a pattern finds in a tree.
func treeNumbers(pattern *regexp.Regexp, tree string) []string {
	return mapped(pattern.FindAllStringSubmatch(tree, -1), func(match []string) string { return match[1] })
}

func (tx *transaction) Inspect(sql string) (engine.Statement, error) {
	statements, err := parseScript(sql)
	if err != nil {
		return engine.Statement{}, err
	}
	if len(statements) == 0 {
		return engine.Statement{}, errors.New("the SQL has no statement")
	}
	var found engine.Statement
	for _, s := range statements {
		if err := tx.inspect(s, &found); err != nil {
			return found, err
		}
	}
	slices.Sort(found.Reads)
	found.Reads = slices.Compact(found.Reads)
	return found, nil
}

// inspect adds one statement of a script to what has been found. The Columns are the last statement's.
func (tx *transaction) inspect(s userStatement, found *engine.Statement) error {
	described, err := tx.inferTypes(s, make([]any, len(s.parameters)))
	if err != nil {
		return err
	}
	found.Columns, err = tx.describeResults(described.Fields)
	if err != nil {
		return err
	}
	tree, err := tx.parseTree(s.sql, described.ParamOIDs)
	if err != nil {
		return err
	}
	const selectCommand = "1"
	commands := treeNumbers(treeCommands, tree)
	isWrite := func(command string) bool { return command != selectCommand }
	found.Writes = found.Writes || len(commands) == 0 || slices.ContainsFunc(commands, isWrite)
	found.Volatile = found.Volatile || strings.Contains(tree, "{SQLVALUEFUNCTION") || clockLiterals.MatchString(s.sql)
	return tx.inspectTree(tree, found)
}

// describeResults describes the columns of a query's result.
func (tx *transaction) describeResults(fields []pgconn.FieldDescription) (columns []schema.Column, err error) {
	const query = "SELECT format_type($1::oid, $2::int)"
	for i, field := range fields {
		row, err := tx.session.row(query, int64(field.DataTypeOID), int64(field.TypeModifier))
		if err != nil {
			return nil, err
		}
		column, _, err := tx.describeColumn(field.Name, asText(row[0]))
		if err != nil {
			return nil, err
		}
		column.ID = txfile.ColumnID(i)
		columns = append(columns, column)
	}
	return columns, nil
}

// parseTree returns the text of a statement's parse tree.
func (tx *transaction) parseTree(sql string, oids parameterTypes) (string, error) {
	s := tx.session
	defer delete(s.conn.CustomData(), treeKey)
	var tree string
	err := s.tryAndUndo(func() error {
		s.queue("SET LOCAL client_min_messages = log", "SET LOCAL debug_print_rewritten = on")
		if _, err := s.prepare("", sql, oids); err != nil {
			return err
		}
		tree = asText(s.conn.CustomData()[treeKey])
		return nil
	})
	if err != nil {
		return "", err
	}
	if tree == "" {
		return "", errors.New("the server did not say what the statement reads")
	}
	return tree, nil
}

// anyVolatileSQL takes the OIDs of functions. PostgreSQL's own stable functions mostly depend on
// settings alone, and so do not count.
const anyVolatileSQL = `
SELECT EXISTS (SELECT FROM pg_proc WHERE oid = ANY ($1::oid[]) AND (provolatile = 'v' OR provolatile = 's' AND (
	pronamespace <> 'pg_catalog'::regnamespace OR pronargs = 0
	OR proname ~ '^(age$|current_|pg_|has_|txid_)|_to_xml')))`

// tablesReadSQL takes the OIDs of relations. For each but a view it gives the FullName, of its root
// for a partition, whether its changes can be watched, and whether it has a part in inheritance.
const tablesReadSQL = `
SELECT ` + fullNameSQL + `,
	relkind IN ('r', 'p') AND relpersistence <> 't' AND nspname NOT IN ('pg_catalog', 'information_schema'),
	relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind <> 'v' AND c.oid IN (SELECT coalesce(pg_partition_root(read), read) FROM unnest($1::oid[]) read)`

// inspectTree adds the functions and tables of a parse tree to what has been found.
func (tx *transaction) inspectTree(tree string, found *engine.Statement) error {
	volatile, err := tx.session.row(anyVolatileSQL, arrayText(treeNumbers(treeFunctions, tree)))
	if err != nil {
		return err
	}
	found.Volatile = found.Volatile || asBool(volatile[0])
	tables, err := tx.session.rows(tablesReadSQL, arrayText(treeNumbers(treeTables, tree)))
	if err != nil {
		return err
	}
	for _, row := range tables {
		name, watchable := asText(row[0]), asBool(row[1])
		found.Inherits = found.Inherits || asBool(row[2])
		if watchable {
			found.Reads = append(found.Reads, name)
		} else {
			found.Volatile = true
		}
	}
	return nil
}
