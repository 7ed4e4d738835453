package postgres

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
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

const treeKey = "satchel.tree"

func noteTree(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "elog_node_display" {
		conn.CustomData()[treeKey] = notice.Detail
	}
}

// treeOIDs lists, as an array, the numbers that a pattern finds.
func treeOIDs(pattern *regexp.Regexp, tree string) string {
	return "{" + commas(mapped(pattern.FindAllStringSubmatch(tree, -1), func(match []string) string { return match[1] })) + "}"
}

func (tx *transaction) Inspect(sql string) (engine.Statement, error) {
	var found engine.Statement
	statements, err := parseScript(sql)
	if err == nil && len(statements) == 0 {
		err = errors.New("the SQL has no statement")
	}
	for i := 0; err == nil && i < len(statements); i++ {
		err = tx.inspect(statements[i], &found)
	}
	slices.Sort(found.Reads)
	found.Reads = slices.Compact(found.Reads)
	return found, err
}

func (tx *transaction) inspect(s userStatement, found *engine.Statement) error {
	oids, described, err := tx.infer(s, make([]any, len(s.parameters)))
	if err != nil {
		return err
	}
	found.Columns = nil
	for i, field := range described.Fields {
		row, err := tx.row("SELECT format_type($1::oid, $2::int)", int64(field.DataTypeOID), int64(field.TypeModifier))
		if err != nil {
			return err
		}
		column, _, err := tx.describeColumn(field.Name, text(row[0]))
		if err != nil {
			return err
		}
		column.ID = txfile.ColumnID(i)
		found.Columns = append(found.Columns, column)
	}
	tree, err := tx.tree(s.sql, oids)
	if err != nil {
		return err
	}
	const query = "1"
	commands := treeCommands.FindAllStringSubmatch(tree, -1)
	found.Writes = found.Writes || len(commands) == 0 || slices.ContainsFunc(commands, func(match []string) bool { return match[1] != query })
	found.Volatile = found.Volatile || strings.Contains(tree, "{SQLVALUEFUNCTION") || clockLiterals.MatchString(s.sql)
	return tx.inspectTree(tree, found)
}

func (tx *transaction) tree(sql string, oids binding) (tree string, err error) {
	err = tx.aside(func() error {
		tx.queue("SET LOCAL client_min_messages = log", "SET LOCAL debug_print_rewritten = on")
		_, err := tx.prepare("", sql, oids)
		tree = text(tx.conn.CustomData()[treeKey])
		return err
	})
	delete(tx.conn.CustomData(), treeKey)
	if err == nil && tree == "" {
		err = errors.New("the server did not say what the statement reads")
	}
	return tree, err
}

func (tx *transaction) inspectTree(tree string, found *engine.Statement) error {
	// PostgreSQL's own stable functions mostly depend on settings alone.
	row, err := tx.row(`SELECT EXISTS (SELECT FROM pg_proc WHERE oid = ANY ($1::oid[]) AND (provolatile = 'v' OR provolatile = 's' AND (
		pronamespace <> 'pg_catalog'::regnamespace OR pronargs = 0 OR proname ~ '^(age$|current_|pg_|has_|txid_)|_to_xml')))`,
		treeOIDs(treeFunctions, tree))
	if err != nil {
		return err
	}
	found.Volatile = found.Volatile || flag(row[0])
	return tx.each(`SELECT `+fullName+`, relkind IN ('r', 'p') AND relpersistence <> 't' AND nspname NOT IN ('pg_catalog', 'information_schema')
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind <> 'v' AND c.oid IN (SELECT coalesce(pg_partition_root(read), read) FROM unnest($1::oid[]) read)`,
		func(row []any) error {
			if flag(row[1]) {
				found.Reads = append(found.Reads, text(row[0]))
			} else {
				found.Volatile = true
			}
			return nil
		}, treeOIDs(treeTables, tree))
}
