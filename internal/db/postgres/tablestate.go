package postgres

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
)

// tableState is what the catalog says of a table that is captured or watched. Install stores
// one for each. By comparing two, Lapsed and Alter tell whether the table may have changed unlogged.
type tableState struct {
	// OID is 0 if there is no such table.
	OID  int64  `json:"OID"`
	Name string `json:"Name"`
	// Members are the table itself, and its partitions or the tables that inherit from it.
	Members []memberTable `json:"Members"`
	// Ancestors names the tables that it inherits from.
	Ancestors []string      `json:"Elders"`
	Columns   []columnState `json:"Columns"`
	// Triggers has the version of each trigger that runs Satchel's function.
	Triggers []string `json:"Triggers"`
	// PerRow is set where one statement's trigger would not see every change, or
	// could see several changes of one row, or see them out of order.
	PerRow bool `json:"PerRow"`
	// Digest is that of the statements that installed capture.
	Digest string `json:"Digest,omitempty"`
}

// memberTable is a table whose rows count as those of a captured or watched table.
type memberTable struct {
	Name string `json:"Name"`
	// Version changes when the table is attached, and File when it is rewritten.
	Version string `json:"Version"`
	File    int64  `json:"File"`
	// Leaf is set unless the table is partitioned, and so holds no rows itself.
	Leaf bool `json:"Leaf"`
	// Subscribed is set if logical replication writes to it, which fires no trigger for a statement.
	Subscribed bool `json:"Subscribed,omitempty"`
}

// columnState is what the catalog says of a column. Its Version changes whenever it is altered,
// and its Labels are those of its enum, if any.
type columnState struct {
	Name    string   `json:"Name"`
	Type    string   `json:"Type"`
	Version string   `json:"Version"`
	Number  int      `json:"Number"`
	Labels  []string `json:"Labels"`
	// Sequence is one that the column's default draws from, and that Satchel may read.
	// Direct is set if the column takes its rising numbers as they are.
	Sequence string `json:"Sequence,omitempty"`
	Direct   bool   `json:"Direct,omitempty"`
	// Virtual is the expression of a virtual generated column.
	Virtual string `json:"Virtual,omitempty"`
	// Definition changes when the column's values do without a write.
	Definition string `json:"Definition,omitempty"`
}

// columnSequenceSQL gives the Sequence and Direct of the pg_attribute a.
const columnSequenceSQL = `
SELECT format('%s.%I', s.relnamespace::regnamespace, s.relname) AS name, direct AND seqincrement > 0 AS direct FROM (
	SELECT objid, true FROM pg_depend
	WHERE a.attidentity <> '' AND classid = 'pg_class'::regclass AND refclassid = classid
		AND refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype = 'i'
	UNION ALL
	SELECT refobjid, pg_get_expr(adbin, adrelid) ~ ` + bareNextval + `
	FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
	WHERE adrelid = a.attrelid AND adnum = a.attnum AND refclassid = 'pg_class'::regclass
) sources (oid, direct) JOIN pg_sequence ON seqrelid = sources.oid JOIN pg_class s ON s.oid = seqrelid
WHERE has_table_privilege(seqrelid, 'SELECT') ORDER BY seqrelid LIMIT 1`

// tableStateSQL takes a table's OID, and the name of its trigger function.
var tableStateSQL = `
WITH RECURSIVE members AS ` + withDescendants("$1::regclass::oid") + `,
ancestors(oid) AS (SELECT inhparent FROM pg_inherits WHERE inhrelid = $1::regclass
	UNION SELECT inhparent FROM pg_inherits JOIN ancestors ON inhrelid = ancestors.oid),
subscribed(oid) AS (SELECT oid FROM members WHERE EXISTS (
	SELECT FROM pg_subscription_rel WHERE srrelid IN (TABLE members UNION TABLE ancestors))),
actions AS (SELECT * FROM pg_constraint
	WHERE contype = 'f' AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))),
causes(oid) AS (SELECT confrelid FROM actions WHERE conrelid = $1::regclass
	UNION SELECT confrelid FROM actions JOIN causes ON conrelid = causes.oid)
SELECT (SELECT json_build_object(
	'OID', c.oid::bigint, 'Name', ` + fullNameSQL + `,
	'Members', (SELECT json_agg(json_build_object(
		'Name', format('%s.%I', m.relnamespace::regnamespace, m.relname),
		'File', m.relfilenode::bigint, 'Leaf', m.relkind = 'r',
		'Subscribed', m.oid IN (TABLE subscribed),
		'Version', concat(m.oid, ARRAY(SELECT xmin::text FROM pg_inherits WHERE inhrelid = m.oid ORDER BY inhparent))
	) ORDER BY m.oid) FROM pg_class m WHERE m.oid IN (TABLE members) AND m.relkind IN ('r', 'p')),
	'Elders', ARRAY(SELECT format('%s.%I', relnamespace::regnamespace, relname)
		FROM pg_class WHERE oid IN (TABLE ancestors) ORDER BY oid),
	'Columns', (SELECT json_agg(json_build_object(
		'Name', attname, 'Number', attnum, 'Type', format_type(atttypid, NULL),
		'Version', concat_ws(' ', a.xmin, a.cmin),
		'Labels', ARRAY(SELECT enumlabel FROM pg_enum
			WHERE enumtypid IN (t.oid, t.typelem, t.typbasetype) ORDER BY enumsortorder),
		'Sequence', drawn.name, 'Direct', drawn.direct,
		'Virtual', ` + virtualSQL + `, 'Definition', ` + definitionSQL + `
	) ORDER BY attnum) FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
		LEFT JOIN LATERAL (` + columnSequenceSQL + `) drawn ON true
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
	'Triggers', ARRAY(SELECT concat_ws(' ', oid, xmin) FROM pg_trigger
		WHERE tgfoid = to_regproc($2) AND tgenabled = 'A'
		AND tgrelid IN (TABLE members UNION TABLE ancestors) ORDER BY oid),
	'PerRow', relkind = 'p' OR (SELECT count(*) FROM members) > 1 OR EXISTS (TABLE ancestors)
		OR ` + runsUserCodeSQL("c.oid") + `
		OR EXISTS (TABLE subscribed)
		OR NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate)
		OR EXISTS (SELECT FROM causes WHERE causes.oid = c.oid OR ` + runsUserCodeSQL("causes.oid") + `)
		OR (SELECT count(*) > 1 AND bool_or(confdeltype IN ('n', 'd') OR confupdtype NOT IN ('a', 'r'))
			FROM actions WHERE conrelid = c.oid)
) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::regclass AND relkind IN ('r', 'p'))`

// findTableState returns the state of the table that now has a tracked table's name.
func (tx *transaction) findTableState(tracked trackedTable) (tableState, error) {
	row, err := tx.session.row("SELECT to_regclass($1)::oid", qualified(tracked.table))
	if err != nil {
		return tableState{}, err
	}
	return tx.readTableState(asInt(row[0]), tracked.function)
}

// readTableState returns the state of a table, with its triggers that run the named function.
func (tx *transaction) readTableState(oid int64, function string) (tableState, error) {
	var state tableState
	if err := tx.session.queryJSON(&state, tableStateSQL, oid, tx.db.ownName(function)); err != nil {
		return tableState{}, err
	}
	return state, nil
}

// isPartitioned reports whether the table has partitions, or could have.
func (s *tableState) isPartitioned() bool {
	return slices.ContainsFunc(s.Members, func(m memberTable) bool { return !m.Leaf })
}

func (s *tableState) isSubscribed() bool {
	return slices.ContainsFunc(s.Members, func(m memberTable) bool { return m.Subscribed })
}

func (s *tableState) hasColumn(name string) bool {
	return slices.ContainsFunc(s.Columns, func(c columnState) bool { return c.Name == name })
}

// sequenceColumn returns the first column of the table's key that a sequence fills, if any, and its index.
func (s *tableState) sequenceColumn(t *schema.Table) (int, *columnState) {
	for _, i := range t.Key {
		for j, c := range s.Columns {
			if c.Name == t.Columns[i].Name && c.Sequence != "" {
				return i, &s.Columns[j]
			}
		}
	}
	return 0, nil
}

// currentColumn returns what has become of a column of the earlier state, or nil.
func (s *tableState) currentColumn(earlier *tableState, c columnState) *columnState {
	i := slices.IndexFunc(s.Columns, func(now columnState) bool {
		if s.OID == earlier.OID {
			return now.Number == c.Number
		}
		return now.Name == c.Name
	})
	if i < 0 {
		return nil
	}
	return &s.Columns[i]
}

// mayHaveLapsedSince reports whether rows or values may have changed, unseen by triggers,
// since the earlier state. A restored dump has new OIDs and versions for everything, and
// is judged by what is left.
func (s *tableState) mayHaveLapsedSince(earlier *tableState) bool {
	if !s.hasSameTriggers(earlier) || s.isSubscribed() && !earlier.isSubscribed() {
		return true
	}
	sameFile := func(a, b memberTable) bool { return a.File == b.File }
	rewritten := s.OID == earlier.OID && !slices.EqualFunc(s.Members, earlier.Members, sameFile)
	return slices.ContainsFunc(earlier.Columns, func(was columnState) bool {
		return s.columnMayHaveChanged(earlier, was, rewritten)
	})
}

// hasSameTriggers reports whether the same triggers as earlier cover the same members.
func (s *tableState) hasSameTriggers(earlier *tableState) bool {
	sameCounts := len(s.Members) == len(earlier.Members) &&
		len(s.Ancestors) == len(earlier.Ancestors) &&
		len(s.Triggers) == len(earlier.Triggers)
	if !sameCounts || s.OID != earlier.OID {
		return sameCounts
	}
	sameVersion := func(a, b memberTable) bool { return a.Version == b.Version }
	return slices.Equal(s.Triggers, earlier.Triggers) && slices.EqualFunc(s.Members, earlier.Members, sameVersion)
}

// columnMayHaveChanged reports whether the values of a column of the earlier state may have changed
// without a write. rewritten says that the table's rows have been moved to a new file.
func (s *tableState) columnMayHaveChanged(earlier *tableState, was columnState, rewritten bool) bool {
	is := s.currentColumn(earlier, was)
	leftName := is == nil || is.Name != was.Name
	if leftName && s.hasColumn(was.Name) { // another column that took its name would pass for it
		return true
	}
	if is == nil {
		return false
	}
	redefined := s.OID == earlier.OID && was.Definition != "" && is.Definition != "" && is.Definition != was.Definition
	retyped := comparableType(is.Type) != comparableType(was.Type)
	converted := rewritten && is.Version != was.Version
	lostLabel := slices.ContainsFunc(was.Labels, func(label string) bool { return !slices.Contains(is.Labels, label) })
	return redefined || retyped || converted || lostLabel
}

// comparableType gives one name to the two types between which a change alters no value.
func comparableType(name string) string { return strings.Replace(name, "character varying", "text", 1) }
