package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/postgres/pgvalue"
	"github.com/satchel/satchel/internal/postgres/translate"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/txfile"
)

func (tx *transaction) Describe() (*schema.Database, error) {
	tx.db.types.Clear()
	var relations []relation
	if err := tx.unmarshal(&relations, relationsSQL); err != nil {
		return nil, err
	}
	zone, err := tx.row("SELECT bool_and(extract(timezone FROM now() + months * interval '1 month') = 0) FROM generate_series(0, 11) months")
	if err != nil {
		return nil, err
	}
	found, visible := &schema.Database{}, map[string]translate.Columns{}
	for _, r := range relations {
		if r.Query != "" {
			continue
		}
		t, kinds, err := tx.describeTable(r, flag(zone[0]))
		if err != nil {
			return nil, err
		}
		if found.Tables = append(found.Tables, t); !t.Qualified {
			visible[t.Name] = kinds
		}
	}
	for _, r := range relations {
		if r.Query == "" || r.Qualified {
			continue
		}
		if sql, ok := translate.View(r.Name, mapped(r.Columns, func(a attribute) string { return a.Name }), r.Query, visible); ok {
			found.Views = append(found.Views, schema.View{Name: r.Name, SQL: sql})
		}
	}
	return found, nil
}

func (tx *transaction) describeTable(r relation, utc bool) (*schema.Table, translate.Columns, error) {
	t := &schema.Table{Name: r.Name, Namespace: r.Namespace, Qualified: r.Qualified, Unusable: r.Unusable}
	t.Extension = r.Extension
	kinds := translate.Columns{}
	for i, a := range r.Columns {
		c, typ, err := tx.describeColumn(a.Name, a.Type)
		if err != nil {
			return nil, nil, err
		}
		if kinds[a.Name] = typ.Kind; a.Loose {
			kinds[a.Name] = pgvalue.Opaque
		}
		c.ID, c.NotNull, c.Generated = txfile.ColumnID(i), a.Required, a.Generated
		if a.Generated {
			c.Source = a.Default
		}
		if sql, ok := translate.Default(a.Default, typ, utc); ok && !a.Generated {
			c.Default = sql
		}
		// A node must be able to leave out what only the hub can fill in.
		filled := a.Defaulted && c.Default == "" || typ.Base == "tsvector" && r.Reactive
		if filled && !slices.Contains(r.Key, a.Name) {
			c.NotNull = false
		}
		t.Columns = append(t.Columns, c)
	}
	for i, a := range r.Columns {
		exact := slices.Contains([]pgvalue.Kind{pgvalue.Integer, pgvalue.Boolean, pgvalue.Double, pgvalue.Text}, kinds[a.Name])
		if sql, ok := translate.Expression(a.Default, kinds); a.Generated && ok && exact && !slices.Contains(r.Key, a.Name) {
			t.Columns[i].Expression, t.Columns[i].Stored = sql, true
		}
	}
	if len(r.Key) > 0 {
		t.Key = mapped(r.Key, t.Column)
	}
	if t.RowID = len(r.Key) == 1 && kinds[r.Key[0]] == pgvalue.Integer; t.RowID {
		t.Generator = r.Columns[t.Key[0]].Sequence != ""
	}
	t.References = references(r, t)
	for _, check := range r.Checks {
		if sql, ok := translate.Expression(check.Expression, kinds); ok {
			t.Checks = append(t.Checks, schema.Check{Name: check.Name, Expression: sql})
		}
	}
	for _, index := range r.Indexes {
		if translateIndex(&index, t, kinds) {
			t.Indexes = append(t.Indexes, index)
		}
	}
	return t, kinds, nil
}

// references returns the table's foreign keys, and once each, those of its
// partitions. One that some partition lacks is Undeclared: rules may follow it,
// and nothing may count on it.
func references(r relation, t *schema.Table) (found []schema.Reference) {
	for _, k := range r.References {
		k.Columns = mapped(k.From, t.Column)
		if len(k.Sets) > 0 {
			k.OnDeleteSets = mapped(k.Sets, t.Column)
		}
		alike := func(o schema.Reference) bool { return o.Table == k.Table && slices.Equal(o.To, k.To) }
		if !k.Own && slices.ContainsFunc(found, func(o schema.Reference) bool { return alike(o) && slices.Equal(o.Columns, k.Columns) }) {
			continue
		}
		bound := map[string]bool{}
		for _, o := range r.References {
			sameActions := o.OnDelete == k.OnDelete && slices.Equal(o.Sets, k.Sets) && o.OnUpdate == k.OnUpdate
			if alike(o.Reference) && slices.Equal(o.From, k.From) && sameActions && o.Deferred == k.Deferred {
				for _, leaf := range o.Leaves {
					bound[leaf] = true
				}
			}
		}
		if !k.Own && len(bound) < len(r.Leaves) {
			k.Reference = schema.Reference{Columns: k.Columns, Table: k.Table, To: k.To, Undeclared: true}
		}
		found = append(found, k.Reference)
	}
	return found
}

func translateIndex(index *schema.Index, t *schema.Table, kinds translate.Columns) (ok bool) {
	if index.Where != "" {
		if index.Where, ok = translate.Expression(index.Where, kinds); !ok {
			return false
		}
	}
	for i := range index.Terms {
		if term := &index.Terms[i]; term.Column != "" {
			term.Collation = t.Columns[t.Column(term.Column)].Collation
		} else if term.Expression, ok = translate.Expression(term.Expression, kinds); !ok {
			return false
		}
	}
	return true
}

// Fingerprint digests the versions of the catalog's rows for the user's objects.
// Statistics are updated in place, and do not change those.
func (tx *transaction) Fingerprint() (string, error) {
	installed, err := tx.exists(stateTable)
	if err != nil {
		return "", err
	}
	capture := " UNION ALL SELECT " + literal(captureVersion)
	if installed {
		capture += " UNION ALL SELECT DISTINCT name FROM " + tx.db.own(lapsesTable) + " UNION ALL SELECT md5(state) FROM " + tx.db.own(stateTable)
	}
	row, err := tx.row(`
		WITH tables AS (SELECT c.oid, c.xmin, n.xmin AS home FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE ` + usersRelation + `)
		SELECT md5(concat(current_schemas(false), current_setting('TimeZone'), string_agg(version, ',' ORDER BY version COLLATE "C"))) FROM (
			SELECT concat_ws(' ', oid, xmin, home) FROM tables
			UNION ALL SELECT concat_ws(' ', attrelid, xmin) FROM pg_attribute WHERE attrelid = ANY (ARRAY(SELECT oid FROM tables)) AND attnum > 0
			UNION ALL SELECT concat_ws(' ', indexrelid, i.xmin, c.xmin) FROM pg_index i JOIN pg_class c ON c.oid = indexrelid
				WHERE indrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_constraint WHERE conrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_attrdef WHERE adrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_rewrite WHERE ev_class = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', inhrelid, xmin) FROM pg_inherits WHERE inhrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', seqrelid, xmin) FROM pg_sequence WHERE seqrelid = ANY (ARRAY(SELECT oid FROM tables))
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_trigger WHERE NOT tgisinternal
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_type WHERE typtype IN ('d', 'e')
			UNION ALL SELECT concat_ws(' ', oid, xmin) FROM pg_enum` + capture + `
		) versions (version)`)
	if err != nil {
		return "", err
	}
	return text(row[0]), nil
}
