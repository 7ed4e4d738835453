package engine

import (
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
)

// The checks in this file are queries that every engine's Run accepts.

// Referrer is a foreign key, as seen from the table that it leads to.
type Referrer struct {
	// Table is the child table.
	Table string
	// Columns are the child's.
	Columns []string
	// To has the parent's columns that they refer to.
	To []string
}

// FailsCheck reports whether a row of t with one of the keys fails check, which is the user's SQL and may
// use :node for the name of a node. As in a CHECK constraint, NULL passes.
func FailsCheck(tx Tx, t *schema.Table, check, node string, keys ...[]any) (bool, error) {
	return anyRowMeets(tx, t, keys, "NOT ("+check+"\n)", map[string]any{"node": node})
}

// ValueOf returns the value of an expression of the user's that reads no table's row, with each :name bound from args.
func ValueOf(tx Tx, expression string, args map[string]any) (any, error) {
	var result any
	_, err := tx.Run("SELECT ("+expression+"\n)", args, func(row []any) error {
		result = row[0]
		return nil
	})
	return result, err
}

// LacksParent reports whether the row of t with the key refers, by r, to a row that is not there.
func LacksParent(tx Tx, t *schema.Table, key []any, r schema.Reference) (bool, error) {
	parent := quote(r.Table)
	namespace, name, qualified := strings.Cut(r.Table, ".")
	if qualified && t.Namespace != "" {
		parent = quote(namespace) + "." + quote(name)
	}
	var set, same []string
	for i, name := range t.Names(r.Columns) {
		column := quote(t.Name) + "." + quote(name)
		set = append(set, column+" IS NOT NULL")
		same = append(same, "satchel_parent."+quote(r.To[i])+" = "+column)
	}
	condition := fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s satchel_parent WHERE %s)",
		strings.Join(set, " AND "), parent, strings.Join(same, " AND "))
	return anyRowMeets(tx, t, [][]any{key}, condition, map[string]any{})
}

// HasOrphans reports whether a row refers, by r, to values that no row of the table parent has.
// If values is nil, any values count.
func HasOrphans(tx Tx, r Referrer, parent string, values []any) (bool, error) {
	args := map[string]any{}
	var refers, same []string
	for i, name := range r.Columns {
		test := "IS NOT NULL"
		if values != nil {
			test = fmt.Sprint("= :value", i)
			args[fmt.Sprint("value", i)] = values[i]
		}
		refers = append(refers, fmt.Sprintf("child.%s %s", quote(name), test))
		same = append(same, fmt.Sprintf("parent.%s = child.%s", quote(r.To[i]), quote(name)))
	}
	sql := fmt.Sprintf("SELECT 1 FROM %s child WHERE %s AND NOT EXISTS (SELECT 1 FROM %s parent WHERE %s)",
		quote(r.Table), strings.Join(refers, " AND "), quote(parent), strings.Join(same, " AND "))
	return findsRow(tx, sql, args)
}

// anyRowMeets reports whether a row of t with one of the keys meets a condition. It adds the keys to args.
func anyRowMeets(tx Tx, t *schema.Table, keys [][]any, condition string, args map[string]any) (bool, error) {
	from := quote(t.Name)
	if t.Namespace != "" {
		from = quote(t.Namespace) + "." + from
	}
	names := t.Names(t.Key)
	rows := make([]string, len(keys))
	for row, key := range keys {
		tests := make([]string, len(names))
		for i, name := range names {
			tests[i] = quote(name) + " IS NULL"
			if key[i] != nil {
				parameter := fmt.Sprintf("key%d_%d", row, i)
				tests[i] = quote(name) + " = :" + parameter
				args[parameter] = key[i]
			}
		}
		rows[row] = strings.Join(tests, " AND ")
	}
	sql := fmt.Sprintf("SELECT 1 FROM %s WHERE (%s) AND %s", from, strings.Join(rows, " OR "), condition)
	return findsRow(tx, sql, args)
}

// errFound stops a query at its first row.
var errFound = errors.New("the query has a row")

func findsRow(tx Tx, sql string, args map[string]any) (bool, error) {
	_, err := tx.Run(sql, args, func([]any) error { return errFound })
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// quote spells a name as standard SQL does.
func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
