package postgres

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/txfile"
)

// sideEffects is what the catalog says of writes that do more than Describe shows:
// through the user's triggers and rules, or through cascades that it cannot show.
type sideEffects struct {
	// Tables has every table that holds rows, or none if no write has side effects.
	Tables []storedTable
	// OnInsert lists the tables, by FullName, in which an insert may have side effects, and
	// OnChange those in which an update or a delete may.
	OnInsert, OnChange []string
	// InRules has the tables that rules name, and so may insert into.
	InRules []struct {
		OID int64
		// Name is that of the table, or of its root for a partition, without a namespace.
		Name string
	}
	// Deferrable has the user's triggers that may wait for the commit.
	Deferrable []struct {
		Name string
		// Deferred is set if the trigger waits by default.
		Deferred bool
	}
	// TrackCounts is the setting track_counts.
	TrackCounts bool

	// oids and files list those of Tables, as the text of arrays.
	oids, files []byte
}

// storedTable is a table or a partition that holds rows.
type storedTable struct {
	OID, File int64
	// Name is the FullName of the table, or of its root for a partition.
	Name string
	// Ancestors has the FullNames of the tables that it inherits from.
	Ancestors []string
}

// sideEffectsSQL goes from each source of side effects to the tables whose own writes
// can get there, by an action of a foreign key or by inheritance.
var sideEffectsSQL = `
WITH RECURSIVE triggers AS (SELECT * FROM pg_trigger WHERE NOT tgisinternal AND tgname NOT LIKE ` + ownPattern + `),
rules AS (SELECT * FROM pg_rewrite WHERE ev_type <> '1' AND ev_class <> 'pg_settings'::regclass),
sources(oid, by_insert) AS (
	SELECT tgrelid, tgtype & 4 <> 0 FROM triggers
	UNION SELECT ev_class, ev_type = '3' FROM rules
	UNION SELECT confrelid, false FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
	WHERE contype = 'f' AND confdeltype = 'c' AND conparentid = 0 AND relpersistence <> 't' AND (relispartition
		OR NOT has_schema_privilege(relnamespace, 'USAGE') OR NOT has_table_privilege(c.oid, 'SELECT')
		OR row_security_active(c.oid))
),
steps(effect, cause, by_insert) AS (
	SELECT inhrelid, inhparent, true FROM pg_inherits
	UNION SELECT conrelid, confrelid, false FROM pg_constraint
	WHERE contype = 'f' AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))
),
causes(oid, by_insert) AS (
	TABLE sources UNION SELECT cause, causes.by_insert AND steps.by_insert FROM steps JOIN causes ON effect = causes.oid
),
ancestors(descendant, oid) AS (
	SELECT inhrelid, inhparent FROM pg_inherits
	UNION SELECT descendant, inhparent FROM pg_inherits JOIN ancestors ON inhrelid = ancestors.oid
),
named AS (
	SELECT refobjid AS oid FROM rules JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rules.oid
	WHERE refclassid = 'pg_class'::regclass
)
SELECT CASE WHEN EXISTS (TABLE sources) THEN json_build_object(
	'Tables', (SELECT json_agg(json_build_object(
		'OID', t.oid::bigint, 'File', relfilenode::bigint,
		'Name', ` + fullNameOf("coalesce(pg_partition_root(t.oid), t.oid)") + `,
		'Ancestors', CASE WHEN NOT relispartition
			THEN ARRAY(SELECT ` + fullNameOf("ancestors.oid") + ` FROM ancestors WHERE descendant = t.oid) END
	)) FROM pg_class t WHERE relkind = 'r' AND relpersistence <> 't' AND relname NOT LIKE ` + ownPattern + `
		AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)),
	'OnInsert', ARRAY(SELECT ` + fullNameOf("causes.oid") + ` FROM causes WHERE by_insert),
	'OnChange', ARRAY(SELECT ` + fullNameOf("causes.oid") + ` FROM causes),
	'InRules', (SELECT json_agg(json_build_object('OID', t.oid::bigint, 'Name', root.relname))
		FROM pg_class t JOIN pg_class root ON root.oid = coalesce(pg_partition_root(t.oid), t.oid)
		WHERE t.oid IN (TABLE named UNION SELECT descendant FROM ancestors WHERE oid IN (TABLE named))),
	'Deferrable', (SELECT json_agg(json_build_object('Name', name, 'Deferred', deferred)) FROM (
		SELECT format('%s.%I', connamespace::regnamespace, conname), bool_and(condeferred) FROM pg_constraint
		WHERE has_schema_privilege(connamespace, 'USAGE') GROUP BY connamespace, conname
		HAVING bool_or(contype = 't') AND bool_and(condeferrable)
	) constraints (name, deferred)),
	'TrackCounts', current_setting('track_counts')::boolean
) END`

// anySideEffectsSQL is quick to plan, and spares most databases sideEffectsSQL.
const anySideEffectsSQL = `
SELECT EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal AND tgname NOT LIKE ` + ownPattern + `)
	OR EXISTS (SELECT FROM pg_rewrite WHERE ev_type <> '1' AND ev_class <> 'pg_settings'::regclass)
	OR EXISTS (SELECT FROM pg_constraint WHERE confdeltype = 'c')`

// sideEffects returns the side effects of the database's writes. It reads them only if they are not known.
func (tx *transaction) sideEffects() (*sideEffects, error) {
	if tx.knownEffects != nil {
		return tx.knownEffects, nil
	}
	sharing := tx.sharesCache()
	if known := tx.db.cache.sideEffects.Load(); known != nil && sharing {
		return known, nil
	}
	effects, err := tx.readSideEffects()
	if err != nil {
		return nil, err
	}
	tx.knownEffects = effects
	if sharing {
		tx.db.cache.sideEffects.Store(effects)
	}
	return effects, nil
}

func (tx *transaction) readSideEffects() (*sideEffects, error) {
	possible, err := tx.session.row(anySideEffectsSQL)
	if err != nil {
		return nil, err
	}
	effects := &sideEffects{}
	if asBool(possible[0]) {
		if err := tx.session.queryJSON(effects, sideEffectsSQL); err != nil {
			return nil, err
		}
	}
	oids := mapped(effects.Tables, func(t storedTable) string { return numbered("", t.OID) })
	files := mapped(effects.Tables, func(t storedTable) string { return numbered("", t.File) })
	effects.oids = []byte(arrayText(oids))
	effects.files = []byte(arrayText(files))
	return effects, nil
}

// exist reports whether any write may have side effects.
func (e *sideEffects) exist() bool { return len(e.Tables) > 0 }

// appliesTo reports whether writes of a shape may have side effects.
func (e *sideEffects) appliesTo(shape *writeShape) bool {
	if shape.op == txfile.Insert {
		return slices.Contains(e.OnInsert, shape.table.FullName())
	}
	return slices.Contains(e.OnChange, shape.table.FullName())
}

// ruledSettingStatements returns the statements, if any, that must come before one which
// itself inserts into the named tables. A rule's inserts are at no greater trigger depth
// than the statement's own, so ruledSetting tells capture which tables are not the statement's.
func (tx *transaction) ruledSettingStatements(inserted ...string) ([]boundStatement, error) {
	if tx.writer.Node == 0 {
		return nil, nil
	}
	effects, err := tx.sideEffects()
	if err != nil {
		return nil, err
	}
	if len(effects.InRules) == 0 {
		return nil, nil
	}
	oids := " "
	for _, t := range effects.InRules {
		if !slices.ContainsFunc(inserted, func(name string) bool { return strings.EqualFold(name, t.Name) }) {
			oids += numbered("", t.OID) + " "
		}
	}
	return []boundStatement{{sql: "SELECT set_config('" + ruledSetting + "', '" + oids + "', true)", once: true}}, nil
}
