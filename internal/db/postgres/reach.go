package postgres

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/txfile"
)

// reach is what the catalog says of writes that do more than Describe shows:
// through the user's triggers and rules, or through cascades that it cannot show.
type reach struct {
	// Tables has every table that holds rows, or none if there is no such write.
	Tables []storedTable
	// ByInsert lists the tables, by FullName, to which an insert may do more, and
	// ByChange those in which an update or a delete may.
	ByInsert, ByChange []string
	// Ruled has the tables that rules name, and so may insert into.
	Ruled []struct {
		OID int64
		// Name is that of its root, without a namespace.
		Name string
	}
	// Deferrable has the user's triggers that may wait for the commit.
	Deferrable []struct {
		Name string
		// Deferred is set if it does so by default.
		Deferred bool
	}
	// Counting is the setting track_counts.
	Counting bool

	// oids and files are arrays of those of Tables, as the server reads them.
	oids, files []byte
}

// storedTable is a table or a partition that holds rows.
type storedTable struct {
	OID, File int64
	// Name is the FullName, of its root for a partition. Elders has those of the
	// tables that it inherits from.
	Name   string
	Elders []string
}

// fullNameOf gives, as SQL, the FullName of the table with an OID.
func fullNameOf(oid string) string {
	return "(SELECT " + fullName + " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace" +
		" WHERE c.oid = " + oid + ")"
}

// reachSQL goes from each source of such writes to the tables whose own writes
// can get there, by an action of a foreign key or by inheritance.
var reachSQL = `
WITH RECURSIVE triggers AS (SELECT * FROM pg_trigger WHERE NOT tgisinternal AND tgname NOT LIKE ` + ours + `),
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
elders(heir, oid) AS (
	SELECT inhrelid, inhparent FROM pg_inherits
	UNION SELECT heir, inhparent FROM pg_inherits JOIN elders ON inhrelid = elders.oid
),
named AS (
	SELECT refobjid AS oid FROM rules JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rules.oid
	WHERE refclassid = 'pg_class'::regclass
)
SELECT CASE WHEN EXISTS (TABLE sources) THEN json_build_object(
	'Tables', (SELECT json_agg(json_build_object(
		'OID', t.oid::bigint, 'File', relfilenode::bigint,
		'Name', ` + fullNameOf("coalesce(pg_partition_root(t.oid), t.oid)") + `,
		'Elders', CASE WHEN NOT relispartition
			THEN ARRAY(SELECT ` + fullNameOf("elders.oid") + ` FROM elders WHERE heir = t.oid) END
	)) FROM pg_class t WHERE relkind = 'r' AND relpersistence <> 't' AND relname NOT LIKE ` + ours + `
		AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)),
	'ByInsert', ARRAY(SELECT ` + fullNameOf("causes.oid") + ` FROM causes WHERE by_insert),
	'ByChange', ARRAY(SELECT ` + fullNameOf("causes.oid") + ` FROM causes),
	'Ruled', (SELECT json_agg(json_build_object('OID', t.oid::bigint, 'Name', root.relname))
		FROM pg_class t JOIN pg_class root ON root.oid = coalesce(pg_partition_root(t.oid), t.oid)
		WHERE t.oid IN (TABLE named UNION SELECT heir FROM elders WHERE oid IN (TABLE named))),
	'Deferrable', (SELECT json_agg(json_build_object('Name', name, 'Deferred', deferred)) FROM (
		SELECT format('%s.%I', connamespace::regnamespace, conname), bool_and(condeferred) FROM pg_constraint
		WHERE has_schema_privilege(connamespace, 'USAGE') GROUP BY connamespace, conname
		HAVING bool_or(contype = 't') AND bool_and(condeferrable)
	) constraints (name, deferred)),
	'Counting', current_setting('track_counts')::boolean
) END`

// anySourceSQL is quick to plan, and spares most databases reachSQL.
const anySourceSQL = `SELECT EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal AND tgname NOT LIKE ` + ours + `)
	OR EXISTS (SELECT FROM pg_rewrite WHERE ev_type <> '1' AND ev_class <> 'pg_settings'::regclass)
	OR EXISTS (SELECT FROM pg_constraint WHERE confdeltype = 'c')`

// reach is shared by appliers for as long as the hub's lock is held.
func (tx *transaction) reach() (*reach, error) {
	if tx.reached != nil {
		return tx.reached, nil
	}
	sharing := tx.mode != engine.Migrate && tx.db.locked()
	if known := tx.db.reached.Load(); known != nil && sharing {
		return known, nil
	}
	found := &reach{}
	possible, err := tx.row(anySourceSQL)
	if err != nil {
		return nil, err
	}
	if flag(possible[0]) {
		if err := tx.unmarshal(found, reachSQL); err != nil {
			return nil, err
		}
	}
	found.oids = found.array(func(t storedTable) int64 { return t.OID })
	found.files = found.array(func(t storedTable) int64 { return t.File })
	tx.reached = found
	if sharing {
		tx.db.reached.Store(found)
	}
	return found, nil
}

func (r *reach) array(of func(storedTable) int64) []byte {
	return []byte("{" + commas(mapped(r.Tables, func(t storedTable) string { return numbered("", of(t)) })) + "}")
}

// goesFurther reports whether a write may do more than Describe shows.
func (r *reach) goesFurther(s *shape) bool {
	if s.op == txfile.Insert {
		return slices.Contains(r.ByInsert, s.table.FullName())
	}
	return slices.Contains(r.ByChange, s.table.FullName())
}

// noteRules returns the requests, if any, that must come before a statement which
// itself inserts into the named tables. A rule's inserts are at no greater trigger
// depth than the statement's own, so capture is told which tables are not its own.
func (tx *transaction) noteRules(own ...string) ([]request, error) {
	if tx.writer.Node == 0 {
		return nil, nil
	}
	r, err := tx.reach()
	if err != nil || len(r.Ruled) == 0 {
		return nil, err
	}
	oids := " "
	for _, t := range r.Ruled {
		if !slices.ContainsFunc(own, func(name string) bool { return strings.EqualFold(name, t.Name) }) {
			oids += numbered("", t.OID) + " "
		}
	}
	return []request{{sql: "SELECT set_config('" + ruledSetting + "', '" + oids + "', true)", once: true}}, nil
}

// insertedInto returns the names, without namespaces, that follow INTO in a statement.
func insertedInto(solid []sqltext.Token) (names []string) {
	for i := 1; i < len(solid); i++ {
		if !solid[i-1].Is("INTO") {
			continue
		}
		for i+2 < len(solid) && solid[i+1].Is(".") {
			i += 2
		}
		names = append(names, solid[i].Name())
	}
	return names
}
