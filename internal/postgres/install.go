package postgres

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
)

// The objects that all capture shares. The applications' transactions only ever
// append, so none waits for another, or for a cycle.
const (
	// stateTable has, by the name of its function, the survey of each table as Install left it.
	stateTable = "satchel_capture"
	// lapsesTable names the functions that could not log a change.
	lapsesTable  = "satchel_lapses"
	touchedTable = "satchel_touched"
	logSequence  = "satchel_log_seq"
)

// post is a table that triggers report on: captured, or else watched.
type post struct {
	table    *schema.Table
	function string
	captured *engine.Captured
}

func posts(c engine.Capture) []post {
	var all []post
	for i, captured := range c.Tables {
		all = append(all, post{captured.Table, captureName(captured.Table.ID), &c.Tables[i]})
	}
	for _, t := range c.Watched {
		all = append(all, post{table: t, function: "satchel_watch_" + digest(t.FullName())})
	}
	return all
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

func (tx *transaction) Install(c engine.Capture) error {
	tx.migration = nil
	tx.forget()
	own := tx.db.own
	tx.queue("SET CONSTRAINTS ALL IMMEDIATE", // a table with checks outstanding cannot be altered
		"CREATE TABLE IF NOT EXISTS "+own(stateTable)+" (name text PRIMARY KEY, state text NOT NULL)",
		"CREATE TABLE IF NOT EXISTS "+own(lapsesTable)+" (name text NOT NULL)",
		"CREATE TABLE IF NOT EXISTS "+own(touchedTable)+" (name text NOT NULL)",
		"CREATE SEQUENCE IF NOT EXISTS "+own(logSequence))
	installed, err := tx.installedState()
	if err != nil {
		return err
	}
	tx.queue("DELETE FROM " + own(stateTable))
	var wanted []string
	for _, p := range posts(c) {
		if slices.Contains(wanted, p.function) { // it is listed twice
			continue
		}
		if err := tx.installPost(p, installed); err != nil {
			return fmt.Errorf("install capture on %s: %w", p.table.FullName(), err)
		}
		if wanted = append(wanted, p.function, p.table.Name); p.captured != nil {
			wanted = append(wanted, logName(p.table.ID), counterName(p.table.ID))
		}
	}
	tx.queue("DELETE FROM " + own(lapsesTable))
	if err := tx.installNextID(c); err != nil {
		return err
	}
	if err := tx.drop("^satchel_(capture|watch|log|counter)_[0-9a-f]+$", wanted); err != nil {
		return err
	}
	return tx.seal()
}

// installPost leaves alone, and unlocked, a table whose capture is as it should be.
func (tx *transaction) installPost(p post, installed state) error {
	found, err := tx.survey(qualified(p.table), p.function)
	if err != nil {
		return err
	}
	if found.OID == 0 {
		return fmt.Errorf("there is no table %s", qualified(p.table))
	}
	statements, err := tx.triggers(p, &found)
	if err != nil {
		return err
	}
	if installed.surveys[p.function].Digest != digest(statements...) || installed.lapsed(p, &found) {
		tx.queue("DROP FUNCTION IF EXISTS " + tx.db.own(p.function) + " CASCADE")
		if err := tx.exec(statements...); err != nil {
			return err
		}
		if p.captured != nil { // now that the table's writers are shut out
			if err := tx.fitLog(*p.captured); err != nil {
				return err
			}
		}
		if found, err = tx.survey(found.OID, p.function); err != nil {
			return err
		}
	}
	found.Digest = digest(statements...)
	encoded, err := json.Marshal(found)
	if err == nil {
		_, err = tx.rows("INSERT INTO "+tx.db.own(stateTable)+" VALUES ($1, $2)", p.function, string(encoded))
	}
	return err
}

// triggers returns the statements that define a post's function and triggers.
// They fire ALWAYS: so in a replica's session too, and so that it shows if they
// were disabled and enabled again.
func (tx *transaction) triggers(p post, found *survey) (statements []string, err error) {
	function := tx.db.own(p.function)
	add := func(table, suffix, when, how string) {
		name := p.function + suffix
		statements = append(statements, fmt.Sprintf("CREATE TRIGGER %s %s ON %s %s EXECUTE FUNCTION %s()", name, when, table, how, function),
			"ALTER TABLE ONLY "+table+" ENABLE ALWAYS TRIGGER "+name)
	}
	if p.captured == nil {
		statements = []string{"CREATE FUNCTION " + function + "() RETURNS trigger " + definer + " AS " +
			literal("BEGIN INSERT INTO "+tx.db.own(touchedTable)+" VALUES ("+literal(p.table.FullName())+"); RETURN NULL; END")}
		for _, table := range append(mapped(found.Members, func(m member) string { return m.Name }), found.Elders...) {
			add(table, "", "AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE", "")
		}
		return statements, nil
	}
	perRow := p.perRow(found)
	definition, err := tx.captureFunction(*p.captured, perRow)
	statements = []string{definition}
	for _, m := range found.Members {
		if !m.Leaf {
			continue
		}
		if add(m.Name, "_truncate", "BEFORE TRUNCATE", ""); perRow {
			add(m.Name, "", "AFTER INSERT OR UPDATE OR DELETE", "FOR EACH ROW")
			continue
		}
		add(m.Name, "_insert", "AFTER INSERT", "REFERENCING NEW TABLE satchel_new")
		add(m.Name, "_update", "AFTER UPDATE", "REFERENCING OLD TABLE satchel_old NEW TABLE satchel_new")
		add(m.Name, "_delete", "AFTER DELETE", "REFERENCING OLD TABLE satchel_old")
	}
	return statements, err
}

func (p post) perRow(found *survey) bool { return found.PerRow || p.table.KeyUndeclared }

// drop removes the tables of queries, and those of Satchel's objects whose names
// match, but for some.
func (tx *transaction) drop(pattern string, spared []string) error {
	names, err := json.Marshal(spared)
	if err != nil {
		return err
	}
	statements, err := tx.list(`
		SELECT format('DROP %s %s%s', kind, string_agg(object, ', '), CASE kind WHEN 'FUNCTION' THEN ' CASCADE' END) FROM (
			SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'r' THEN 'TABLE' ELSE 'SEQUENCE IF EXISTS' END, oid::regclass::text, relname, relnamespace,
				relname LIKE `+ours+` AND starts_with(obj_description(oid, 'pg_class'), $4)
			FROM pg_class WHERE relkind IN ('v', 'r', 'S')
			UNION ALL SELECT 'FUNCTION', oid::regprocedure::text, proname, pronamespace, false FROM pg_proc
		) objects (kind, object, name, namespace, query)
		WHERE namespace = $1::regnamespace AND (name ~ $2 OR query) AND NOT $3::jsonb ? name
		GROUP BY kind ORDER BY array_position('{VIEW,FUNCTION,TABLE}', kind)`, quote(tx.db.home), pattern, string(names), queryMark)
	if err != nil {
		return err
	}
	return tx.exec(statements...)
}

func (tx *transaction) Uninstall() error {
	tx.forget()
	return tx.drop("^satchel_", nil)
}
