package postgres

import (
	"errors"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/db/postgres/translate"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// describer turns the catalog's relations into a schema.
type describer struct {
	tx *transaction
	// constants has the value of each expression that the server has been asked for.
	constants map[string]any
	// utc is set where the server's time zone is UTC all year.
	utc bool
	// bytewise is set where the server takes each byte of text for a character.
	bytewise bool
}

const isUTC = `(SELECT bool_and(extract(timezone FROM now() + months * interval '1 month') = 0)
	FROM generate_series(0, 11) months)`

func (tx *transaction) Describe() (*schema.Database, error) {
	tx.db.types.Clear()
	var relations []relation
	if err := tx.unmarshal(&relations, relationsSQL); err != nil {
		return nil, err
	}
	server, err := tx.row("SELECT " + isUTC + ", current_setting('server_encoding') = 'SQL_ASCII'")
	if err != nil {
		return nil, err
	}
	d := describer{tx: tx, constants: map[string]any{}, utc: flag(server[0]), bytewise: flag(server[1])}
	found, visible := &schema.Database{Dialect: sqltext.Postgres}, map[string]translate.Columns{}
	for _, r := range relations {
		if r.Query != "" {
			continue
		}
		t, types, err := d.table(r)
		if err != nil {
			return nil, err
		}
		found.Tables = append(found.Tables, t)
		if !t.Qualified {
			visible[t.Name] = types
		}
	}
	for _, r := range relations {
		if r.Query == "" && !r.Materialized || r.Extension != "" {
			continue
		}
		sql, err := translateView(r, visible)
		if err == nil {
			found.Views = append(found.Views, schema.View{Name: r.Name, SQL: sql})
			continue
		}
		name := (&schema.Table{Name: r.Name, Namespace: r.Namespace, Qualified: r.Qualified}).FullName()
		found.Untranslated = append(found.Untranslated, schema.UntranslatedView{Name: name, Why: err.Error()})
	}
	found.Readers, err = tx.list(readersSQL)
	return found, err
}

const readersSQL = `
SELECT rolname::text FROM pg_roles r, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND ` + usersRelation + ` AND rolcanlogin AND NOT pg_has_role(r.oid, current_user, 'USAGE')
	AND NOT EXISTS (SELECT FROM pg_roles p WHERE p.rolname = 'pg_read_all_data' AND pg_has_role(r.oid, p.oid, 'USAGE'))
GROUP BY rolname
HAVING bool_and(has_table_privilege(r.oid, c.oid, 'SELECT') AND NOT has_table_privilege(r.oid, c.oid, 'INSERT, UPDATE'))
ORDER BY 1`

func translateView(r relation, tables map[string]translate.Columns) (string, error) {
	switch {
	case r.Materialized:
		return "", errors.New("it is materialised")
	case r.Qualified:
		return "", errors.New("it is not on the search path")
	}
	return translate.View(r.Name, mapped(r.Columns, func(a attribute) string { return a.Name }), r.Query, tables)
}

// constant has the server evaluate an expression. It gives nil for one that fails.
func (d *describer) constant(sql string) (any, error) {
	if v, known := d.constants[sql]; known {
		return v, nil
	}
	var v any
	err := d.tx.aside(func() error {
		row, err := d.tx.row("SELECT " + sql)
		if err == nil {
			v = row[0]
		}
		return err
	})
	if err != nil && !badInput(err) {
		return nil, err
	}
	d.constants[sql] = v
	return v, nil
}

// table also returns the types by which expressions over the table are translated.
func (d *describer) table(r relation) (*schema.Table, translate.Columns, error) {
	t := &schema.Table{Name: r.Name, Namespace: r.Namespace, Qualified: r.Qualified, Unusable: r.Unusable}
	t.Extension = r.Extension
	types, byTriggers := translate.Columns{}, setBeforeWrite(r)
	for i, a := range r.Columns {
		c, typ, err := d.column(t, a)
		if err != nil {
			return nil, nil, err
		}
		c.ID, types[a.Name] = txfile.ColumnID(i), typ
		// A node leaves NULL where it lacks the default, and the hub then gives it.
		byDefault := a.Defaulted && !a.Generated && c.Default == ""
		if (byDefault || byTriggers[a.Name]) && !slices.Contains(r.Key, a.Name) {
			t.Filled = append(t.Filled, a.Name)
			c.NotNull = c.NotNull && !byDefault
		}
		t.Columns = append(t.Columns, c)
	}
	for i, a := range r.Columns {
		if !a.Generated || slices.Contains(r.Key, a.Name) {
			continue
		}
		if sql, ok := translate.Generated(a.Default, types, types[a.Name]); ok {
			t.Columns[i].Expression, t.Columns[i].Stored = sql, true
		}
	}
	if len(r.Key) > 0 {
		t.Key = mapped(r.Key, t.Column)
	}
	t.RowID = len(r.Key) == 1 && types[r.Key[0]].Kind == pgvalue.Integer
	describeGenerator(t, r, types)
	t.References = references(r, t)
	for _, check := range r.Checks {
		if sql, ok := translate.Expression(check.Expression, types); ok {
			t.Checks = append(t.Checks, schema.Check{Name: check.Name, Expression: sql})
		}
	}
	for _, index := range r.Indexes {
		if translateIndex(&index, t, types) {
			t.Indexes = append(t.Indexes, index.Index)
		}
	}
	return t, types, nil
}

// column also returns the type by which expressions over the column are translated.
func (d *describer) column(table *schema.Table, a attribute) (schema.Column, *pgvalue.Type, error) {
	c, t, err := d.tx.describeColumn(a.Name, a.Type)
	if err != nil {
		return c, nil, err
	}
	t = d.tx.giveForm(table, &c, t)
	c.NotNull, c.Generated = a.Required, a.Generated
	if a.Generated {
		c.Source = a.Default
	}
	c.Default, err = d.translateDefault(a, t)
	if err != nil {
		return c, nil, err
	}
	c.Collation = ""
	if err := d.describeCase(&c, a, t); err != nil {
		return c, nil, err
	}
	if a.Loose != "" || d.bytewise && t.Kind == pgvalue.Text {
		t = &pgvalue.Type{Kind: pgvalue.Opaque}
	}
	return c, t, nil
}

// translateDefault returns "" where nodes get no default.
func (d *describer) translateDefault(a attribute, t *pgvalue.Type) (string, error) {
	if a.Generated {
		return "", nil
	}
	sql, ok := translate.Default(a.Default, t, d.utc)
	if translate.IsConstant(a.Default) {
		v, err := d.constant(enclosed(a.Default) + "::" + a.Type)
		if err != nil {
			return "", err
		}
		sql, ok = translate.Constant(v, t)
	}
	if !ok {
		return "", nil
	}
	return sql, nil
}

// describeCase says which letters' case the column ignores, by trying them. It depends on
// the locale: in C only ASCII has case, and in Turkish I is not the capital of i.
func (d *describer) describeCase(c *schema.Column, a attribute, t *pgvalue.Type) error {
	collated := a.Loose != "" && (t.Kind == pgvalue.Text || t.Kind == pgvalue.Padded)
	if !collated && t.Kind != pgvalue.Caseless {
		return nil
	}
	ignores := func(upper, lower string) (bool, error) {
		test := "lower(" + literal(upper) + ") = lower(" + literal(lower) + ")" // as citext compares
		if collated {
			test = literal(upper) + " = " + literal(lower) + " COLLATE " + a.Loose
		}
		equal, err := d.constant(test)
		return flag(equal), err
	}
	const ascii = "abcdefghijklmnopqrstuvwxyz"
	nocase, err := ignores(strings.ToUpper(ascii), ascii)
	if !nocase {
		return err
	}
	c.Collation = "NOCASE"
	c.Caseless, err = ignores(value.CasedLetters())
	return err
}

// references returns the table's foreign keys, and once each, those of its
// partitions. One that some partition lacks is Undeclared: rules may follow it,
// and nothing may count on it. So is one that is NOT VALID, which keeps its actions,
// and one that is NOT ENFORCED, which has none.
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
			if alike(o.Reference) && slices.Equal(o.From, k.From) && sameActions &&
				o.Deferred == k.Deferred && !o.Undeclared {
				for _, leaf := range o.Leaves {
					bound[leaf] = true
				}
			}
		}
		if !k.Enforced || !k.Own && len(bound) < len(r.Leaves) {
			k.Reference = schema.Reference{Columns: k.Columns, Table: k.Table, To: k.To, Undeclared: true}
		}
		found = append(found, k.Reference)
	}
	return found
}

func translateIndex(index *index, t *schema.Table, types translate.Columns) (ok bool) {
	if index.Where != "" {
		index.Where, ok = translate.Expression(index.Where, types)
		if !ok {
			return false
		}
	}
	for i := range index.Terms {
		term := &index.Terms[i]
		if term.Column == "" {
			term.Expression, ok = translate.IndexTerm(term.Expression, types)
			if !ok {
				return false
			}
		} else if !index.CaseSensitive {
			term.Collation = t.Columns[t.Column(term.Column)].Collation
		}
	}
	return true
}
