package postgres

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
)

// survey is what the catalog says of a table that is captured or watched. By
// two of them, Lapsed and Alter tell whether it may have changed unlogged.
type survey struct {
	// OID is 0 if there is no such table.
	OID  int64  `json:"OID"`
	Name string `json:"Name"`
	// Members are the table and its partitions or heirs, and Elders those that
	// it inherits from.
	Members []member   `json:"Members"`
	Elders  []string   `json:"Elders"`
	Columns []surveyed `json:"Columns"`
	// Triggers has the version of each trigger that runs Satchel's function.
	Triggers []string `json:"Triggers"`
	// PerRow is set where one statement's trigger would not see every change, or
	// could see several changes of one row, or see them out of order.
	PerRow bool `json:"PerRow"`
	// Digest is that of the statements that installed capture.
	Digest string `json:"Digest,omitempty"`
}

type member struct {
	Name string `json:"Name"`
	// Version changes when it is attached, and File when it is rewritten.
	Version string `json:"Version"`
	File    int64  `json:"File"`
	Leaf    bool   `json:"Leaf"`
	// Subscribed is set if logical replication writes to it, which fires no trigger for a statement.
	Subscribed bool `json:"Subscribed,omitempty"`
}

type surveyed struct {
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

// drawnSQL gives the Sequence and Direct of the pg_attribute a.
const drawnSQL = `
SELECT format('%s.%I', s.relnamespace::regnamespace, s.relname) AS name, direct AND seqincrement > 0 AS direct FROM (
	SELECT objid, true FROM pg_depend WHERE a.attidentity <> '' AND classid = 'pg_class'::regclass AND refclassid = classid
		AND refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype = 'i'
	UNION ALL
	SELECT refobjid, pg_get_expr(adbin, adrelid) ~ ` + bareNextval + `
	FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
	WHERE adrelid = a.attrelid AND adnum = a.attnum AND refclassid = 'pg_class'::regclass
) sources (oid, direct) JOIN pg_sequence ON seqrelid = sources.oid JOIN pg_class s ON s.oid = seqrelid
WHERE has_table_privilege(seqrelid, 'SELECT') ORDER BY seqrelid LIMIT 1`

var surveySQL = `
WITH RECURSIVE members AS ` + family("$1::regclass::oid") + `,
elders(oid) AS (SELECT inhparent FROM pg_inherits WHERE inhrelid = $1::regclass UNION SELECT inhparent FROM pg_inherits JOIN elders ON inhrelid = elders.oid),
subscribed(oid) AS (SELECT oid FROM members WHERE EXISTS (
	SELECT FROM pg_subscription_rel WHERE srrelid IN (TABLE members UNION TABLE elders))),
actions AS (SELECT * FROM pg_constraint WHERE contype = 'f' AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))),
causes(oid) AS (SELECT confrelid FROM actions WHERE conrelid = $1::regclass UNION SELECT confrelid FROM actions JOIN causes ON conrelid = causes.oid)
SELECT (SELECT json_build_object(
	'OID', c.oid::bigint, 'Name', ` + fullName + `,
	'Members', (SELECT json_agg(json_build_object(
		'Name', format('%s.%I', m.relnamespace::regnamespace, m.relname), 'File', m.relfilenode::bigint, 'Leaf', m.relkind = 'r',
		'Subscribed', m.oid IN (TABLE subscribed),
		'Version', concat(m.oid, ARRAY(SELECT xmin::text FROM pg_inherits WHERE inhrelid = m.oid ORDER BY inhparent))
	) ORDER BY m.oid) FROM pg_class m WHERE m.oid IN (TABLE members) AND m.relkind IN ('r', 'p')),
	'Elders', ARRAY(SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid IN (TABLE elders) ORDER BY oid),
	'Columns', (SELECT json_agg(json_build_object(
		'Name', attname, 'Number', attnum, 'Type', format_type(atttypid, NULL), 'Version', concat_ws(' ', a.xmin, a.cmin),
		'Labels', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem, t.typbasetype) ORDER BY enumsortorder),
		'Sequence', drawn.name, 'Direct', drawn.direct,
		'Virtual', ` + virtualSQL + `, 'Definition', ` + definitionSQL + `
	) ORDER BY attnum) FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
		LEFT JOIN LATERAL (` + drawnSQL + `) drawn ON true
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
	'Triggers', ARRAY(SELECT concat_ws(' ', oid, xmin) FROM pg_trigger WHERE tgfoid = to_regproc($2) AND tgenabled = 'A'
		AND tgrelid IN (TABLE members UNION TABLE elders) ORDER BY oid),
	'PerRow', relkind = 'p' OR (SELECT count(*) FROM members) > 1 OR EXISTS (TABLE elders) OR ` + reactive("c.oid") + `
		OR EXISTS (TABLE subscribed)
		OR NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate)
		OR EXISTS (SELECT FROM causes WHERE causes.oid = c.oid OR ` + reactive("causes.oid") + `)
		OR (SELECT count(*) > 1 AND bool_or(confdeltype IN ('n', 'd') OR confupdtype NOT IN ('a', 'r')) FROM actions WHERE conrelid = c.oid)
) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::regclass AND relkind IN ('r', 'p'))`

// survey looks at a table, given by its name in SQL or by its OID, and at the
// triggers that run the named function.
func (tx *transaction) survey(table any, function string) (found survey, err error) {
	if name, ok := table.(string); ok {
		row, err := tx.row("SELECT to_regclass($1)::oid", name)
		if err != nil {
			return found, err
		}
		table = integer(row[0])
	}
	err = tx.unmarshal(&found, surveySQL, table, tx.db.own(function))
	return found, err
}

// partitioned reports whether the table has partitions, or could have.
func (s *survey) partitioned() bool {
	return slices.ContainsFunc(s.Members, func(m member) bool { return !m.Leaf })
}

func (s *survey) subscribed() bool {
	return slices.ContainsFunc(s.Members, func(m member) bool { return m.Subscribed })
}

// drawnKey returns the first column of the table's key that a sequence fills, if any, and its index.
func (s *survey) drawnKey(t *schema.Table) (int, *surveyed) {
	for _, i := range t.Key {
		for j, c := range s.Columns {
			if c.Name == t.Columns[i].Name && c.Sequence != "" {
				return i, &s.Columns[j]
			}
		}
	}
	return 0, nil
}

// column returns what has become of a column of the earlier survey, or nil.
func (s *survey) column(earlier *survey, c surveyed) *surveyed {
	i := slices.IndexFunc(s.Columns, func(now surveyed) bool {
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

// missed reports whether rows or values may have changed, unseen by triggers,
// since the earlier survey. A restored dump has new numbers for everything, and
// is judged by what is left.
func (s *survey) missed(earlier *survey) bool {
	same := s.OID == earlier.OID
	version, file := func(m member) string { return m.Version }, func(m member) int64 { return m.File }
	if len(s.Members) != len(earlier.Members) || len(s.Elders) != len(earlier.Elders) || len(s.Triggers) != len(earlier.Triggers) ||
		same && (!slices.Equal(s.Triggers, earlier.Triggers) || !slices.Equal(mapped(s.Members, version), mapped(earlier.Members, version))) {
		return true
	}
	if s.subscribed() && !earlier.subscribed() {
		return true
	}
	rewritten := same && !slices.Equal(mapped(s.Members, file), mapped(earlier.Members, file))
	return slices.ContainsFunc(earlier.Columns, func(was surveyed) bool {
		is := s.column(earlier, was)
		if is == nil || is.Name != was.Name {
			// Another column that took its name would pass for it.
			if slices.ContainsFunc(s.Columns, func(c surveyed) bool { return c.Name == was.Name }) {
				return true
			}
		}
		if is != nil && same && was.Definition != "" && is.Definition != "" && is.Definition != was.Definition {
			return true
		}
		return is != nil && (textual(is.Type) != textual(was.Type) || rewritten && is.Version != was.Version ||
			slices.ContainsFunc(was.Labels, func(label string) bool { return !slices.Contains(is.Labels, label) }))
	})
}

// textual gives one name to the two types between which a change alters no value.
func textual(name string) string { return strings.Replace(name, "character varying", "text", 1) }
