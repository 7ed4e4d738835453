package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/internal/sqltext"
	"github.com/satchel/satchel/internal/value"
)

// gate is an SQL function that is true once after each opening.
type gate struct {
	function string
	open     bool
}

func (g *gate) pass() bool {
	open := g.open
	g.open = false
	return open
}

// Fence keeps the node's own triggers from changing what the hub sends, or
// queueing requests, until lift is called. All else that they do still happens,
// to the node's own columns too. Meanwhile every statement on a sent table must
// write one row and follow a call of before, and there must be no Reshape.
func (d *DB) Fence(s *schema.Node) (before func(), lift func() error, err error) {
	tables, err := d.fenced(s)
	if len(tables) == 0 {
		return func() {}, func() error { return nil }, err
	}
	if d.gate == nil {
		g := &gate{}
		g.function = fmt.Sprintf("satchel_gate_%p", g)
		if err := d.conn.Raw().RegisterFunc(g.function, g.pass, false); err != nil {
			return nil, nil, err
		}
		d.gate = g
	}
	var drops strings.Builder
	for _, t := range tables {
		update := "CASE WHEN " + d.gate.function + "() THEN 0"
		for i := range t.Columns {
			if t.Columns[i].Expression == "" {
				update += " WHEN " + sqlite.Changed(&t.Columns[i]) + " THEN 1"
			}
		}
		nested := "NOT " + d.gate.function + "()"
		for _, fence := range [][2]string{{"insert", nested}, {"update", update + " END"}, {"delete", nested}} {
			name := fmt.Sprintf("satchel_fence_%d_%s", t.ID, fence[0])
			drop := "DROP TRIGGER IF EXISTS temp." + name + ";"
			drops.WriteString(drop)
			if t.ID == 0 && fence[0] != "insert" {
				continue
			}
			err := d.conn.Script(fmt.Sprintf("%s CREATE TEMP TRIGGER %s BEFORE %s ON main.%s WHEN %s BEGIN SELECT RAISE(IGNORE); END",
				drop, name, fence[0], sqlite.Quote(t.Name), fence[1]))
			if err != nil {
				return nil, nil, err
			}
		}
	}
	d.gate.open = false
	return func() { d.gate.open = true }, func() error { return d.conn.Script(drops.String()) }, nil
}

// fenced returns the tables that the node's triggers write to, if any, and with
// them those that have triggers: there, the statement's own row shuts the gate.
func (d *DB) fenced(s *schema.Node) ([]*schema.Table, error) {
	written, watched := map[string]bool{}, map[string]bool{}
	err := d.conn.Query(`SELECT tbl_name, sql FROM main.sqlite_master WHERE type = 'trigger' AND name NOT LIKE 'satchel\_%' ESCAPE '\'`,
		func(row []any) error {
			watched[value.Fold(text(row[0]))] = true
			for _, name := range readTrigger(text(row[1])).writes {
				written[value.Fold(name)] = true
			}
			return nil
		})
	tables := append(slices.Clone(s.Tables), &schema.Table{Name: "satchel_requests"})
	if err != nil || !slices.ContainsFunc(tables, func(t *schema.Table) bool { return written[value.Fold(t.Name)] }) {
		return nil, err
	}
	return slices.DeleteFunc(tables, func(t *schema.Table) bool { return !written[value.Fold(t.Name)] && !watched[value.Fold(t.Name)] }), nil
}

// effects is what one of the node's own triggers may do.
type effects struct {
	// writes names the tables that it writes to.
	writes []string
	// silences is set if it can keep a change and yet stop the triggers after it.
	silences bool
}

func readTrigger(sql string) (e effects) {
	tokens := sqltext.Solid(sqltext.SQLite.Tokens(sql))
	after, body := false, false
	for i := 1; i+3 < len(tokens); i++ {
		switch t, next := tokens[i], tokens[i+1]; {
		case t.Is("RAISE") && next.Is("("):
			e.silences = e.silences || after && tokens[i+2].Is("IGNORE", "FAIL")
		case !body:
			after = after || t.Is("AFTER")
			body = t.Is("BEGIN")
		case t.Is("UPDATE") && next.Is("OR"):
			e.writes = append(e.writes, tokens[i+3].Name())
		case t.Is("INTO", "UPDATE"), t.Is("FROM") && tokens[i-1].Is("DELETE"):
			e.writes = append(e.writes, next.Name())
		}
	}
	return e
}
