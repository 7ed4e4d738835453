package postgres

import (
	"slices"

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
	Namespace, Table string
	// These are as in a triggerSource.
	Language, Source, Arguments string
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

// userCodeSQL gives the userCode as JSON.
var userCodeSQL = `
WITH sources (rel, type, columns, language, source, arguments, waits) AS (
	SELECT tgrelid, tgtype::int,
		(SELECT array_agg(attname) FROM pg_attribute WHERE attrelid = tgrelid AND attnum = ANY (tgattr)),
		lanname::text, prosrc, encode(tgargs, 'escape'), tgdeferrable
	FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid JOIN pg_language ON pg_language.oid = prolang
	WHERE NOT tgisinternal AND tgname NOT LIKE ` + ownPattern + ` AND tgenabled IN ('O', 'A')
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
	sideEffects, err := tx.sideEffects()
	if err != nil {
		return nil, err
	}
	if !sideEffects.exist() {
		return nil, nil
	}
	var code userCode
	if err := tx.session.queryJSON(&code, userCodeSQL); err != nil {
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

// events returns the writes that set the trigger off.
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

// effectsOf returns what a trigger may write, as far as its source shows.
func (code *userCode) effectsOf(t userTrigger) (effects schema.Effects) {
	assigned, known := triggerSource{Language: t.Language, Source: t.Source, Arguments: t.Arguments}.assignedColumns()
	if isReadable(t.Language) || !known {
		code.addEffects(t.Language, t.Source, &effects, map[int]bool{})
	}
	canChangeRow := t.Type&typeBeforeRow == typeBeforeRow && t.Type&(typeInsert|typeUpdate) != 0
	if canChangeRow && known && len(assigned) > 0 {
		effects.Writes = append(effects.Writes, schema.Write{
			Namespace: t.Namespace, Table: t.Table, Op: txfile.Update, Columns: assigned, InPlace: true,
		})
	}
	return effects
}

// isReadable reports whether Satchel can find the writes in source of that language.
func isReadable(language string) bool { return language == "plpgsql" || language == "sql" }

// addEffects adds the effects of a function's source, and of the functions that it calls.
// done has the places in Functions of those that have been added already.
func (code *userCode) addEffects(language, source string, effects *schema.Effects, done map[int]bool) {
	if !isReadable(language) {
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
			code.addEffects(f.Language, f.Source, effects, done)
		}
	}
}
