package postgres

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/txfile"
)

// userCode is what the catalog has of the code that a write may run.
type userCode struct {
	Triggers []userTrigger
	// Functions are those of the user's that may write, and that a trigger can call.
	Functions []struct{ Name, Language, Source string }
	// Views may pass a write on to a table that no text names.
	Views []string
}

// userTrigger is a trigger, or a rule with its definition as the source.
type userTrigger struct {
	beforeTrigger
	Namespace, Table string
	// Type has the bits of tgtype, and Columns those of UPDATE OF.
	Type    int
	Columns []string
	// Deferrable is set for a constraint trigger that may wait for the commit.
	Deferrable bool
}

// The bits of pg_trigger.tgtype.
const (
	typeBeforeRow = 3
	typeInsert    = 4
	typeDelete    = 8
	typeUpdate    = 16
)

var userCodeSQL = `
WITH sources (rel, type, columns, language, source, arguments, waits) AS (
	SELECT tgrelid, tgtype::int,
		(SELECT array_agg(attname) FROM pg_attribute WHERE attrelid = tgrelid AND attnum = ANY (tgattr)),
		lanname::text, prosrc, encode(tgargs, 'escape'), tgdeferrable
	FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid JOIN pg_language ON pg_language.oid = prolang
	WHERE NOT tgisinternal AND tgname NOT LIKE ` + ours + ` AND tgenabled IN ('O', 'A')
	UNION ALL
	SELECT ev_class, CASE ev_type WHEN '2' THEN 16 WHEN '3' THEN 4 ELSE 8 END, NULL, 'sql', pg_get_ruledef(oid), '',
		false
	FROM pg_rewrite WHERE ev_type <> '1' AND ev_class <> 'pg_settings'::regclass AND ev_enabled IN ('O', 'A')
)
SELECT json_build_object(
	'Triggers', (SELECT json_agg(DISTINCT jsonb_build_object('Namespace', nspname, 'Table', relname, 'Type', type,
			'Columns', columns, 'Language', language, 'Source', source, 'Arguments', arguments, 'Deferrable', waits))
		FROM sources JOIN pg_class c ON c.oid = coalesce(pg_partition_root(rel), rel)
		JOIN pg_namespace n ON n.oid = relnamespace),
	'Functions', (SELECT json_agg(json_build_object('Name', proname, 'Language', lanname,
			'Source', coalesce(nullif(prosrc, ''), pg_get_functiondef(p.oid))))
		FROM pg_proc p JOIN pg_language l ON l.oid = prolang
		WHERE provolatile = 'v' AND prokind IN ('f', 'p') AND prorettype <> 'trigger'::regtype
			AND lanname NOT IN ('c', 'internal') AND pronamespace NOT IN ` + systemNamespaces + `),
	'Views', ARRAY(SELECT relname FROM pg_class WHERE relkind = 'v' AND relnamespace NOT IN ` + systemNamespaces + `)
)`

const systemNamespaces = "('pg_catalog'::regnamespace, 'information_schema'::regnamespace)"

func (tx *transaction) UserTriggers() (triggers []schema.Trigger, err error) {
	r, err := tx.reach()
	if err != nil || len(r.Tables) == 0 {
		return nil, err
	}
	var code userCode
	if err := tx.unmarshal(&code, userCodeSQL); err != nil {
		return nil, err
	}
	for _, t := range code.Triggers {
		effects := code.effectsOf(t)
		for i := range effects.Writes {
			effects.Writes[i].Deferred = t.Deferrable
		}
		for _, event := range t.events() {
			triggers = append(triggers, schema.Trigger{Event: event, Effects: effects})
		}
	}
	return triggers, nil
}

func (t userTrigger) events() (events []schema.Write) {
	add := func(bit int, op txfile.Op, columns []string) {
		if t.Type&bit != 0 {
			events = append(events, schema.Write{Namespace: t.Namespace, Table: t.Table, Op: op, Columns: columns})
		}
	}
	add(typeInsert, txfile.Insert, nil)
	add(typeUpdate, txfile.Update, t.Columns)
	add(typeDelete, txfile.Delete, nil)
	return events
}

func (code *userCode) effectsOf(t userTrigger) (effects schema.Effects) {
	assigned, known := t.sets()
	if readable(t.Language) || !known {
		code.read(t.Language, t.Source, &effects, map[int]bool{})
	}
	if t.Type&typeBeforeRow != typeBeforeRow || t.Type&(typeInsert|typeUpdate) == 0 {
		return effects
	}
	if known && len(assigned) > 0 {
		effects.Writes = append(effects.Writes, schema.Write{
			Namespace: t.Namespace, Table: t.Table, Op: txfile.Update, Columns: assigned, InPlace: true,
		})
	}
	return effects
}

func readable(language string) bool { return language == "plpgsql" || language == "sql" }

// read adds the effects of a function's source, and of the functions that it calls, but for those in done.
func (code *userCode) read(language, source string, effects *schema.Effects, done map[int]bool) {
	if !readable(language) {
		effects.Opaque = true
		return
	}
	tokens := sqltext.WithoutSpace(sqltext.Postgres.Tokens(source))
	for _, w := range schema.ReadWrites(tokens) {
		effects.Writes = append(effects.Writes, w)
		toView := schema.Find(code.Views, w.Table, func(name string) string { return name }) >= 0
		effects.Opaque = effects.Opaque || toView
	}
	var calls []string
	for i, token := range tokens {
		effects.Opaque = effects.Opaque || token.Is("EXECUTE")
		if i > 0 && token.Is("(") {
			calls = append(calls, fieldName(tokens[i-1]))
		}
	}
	for i, f := range code.Functions {
		if !done[i] && slices.Contains(calls, f.Name) {
			done[i] = true
			code.read(f.Language, f.Source, effects, done)
		}
	}
}

func (tx *transaction) Observe(c []engine.Captured, write func() error, each func(int, engine.Entry)) error {
	start, err := tx.row("SELECT nextval($1::regclass)", tx.db.own(logSequence))
	if err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	for i, captured := range c {
		r, test, err := tx.ofKeys(captured)
		if err != nil {
			return err
		}
		if len(captured.Keys) == 0 {
			r.byIndex, test = true, isTriggeredInsert
		}
		test += fmt.Sprintf(" AND l.seq > %s AND l.writer = %s",
			r.addBinary(integer(start[0])), r.addBinary(tx.writer.Node))
		err = tx.readLog(captured, r, test, func(e engine.Entry) error {
			each(i, e)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// isTriggeredInsert is a test of a log's entry.
var isTriggeredInsert = fmt.Sprintf("triggered AND op = %d", txfile.Insert)
