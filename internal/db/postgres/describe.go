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

// isUTC tests, in SQL, whether the session's time zone is UTC all year.
const isUTC = `(SELECT bool_and(extract(timezone FROM now() + months * interval '1 month') = 0)
	FROM generate_series(0, 11) months)`

func (tx *transaction) Describe() (*schema.Database, error) {
	tx.db.types.Clear()
	var relations []relation
	if err := tx.session.queryJSON(&relations, relationsSQL); err != nil {
		return nil, err
	}
	server, err := tx.session.row("SELECT " + isUTC + ", current_setting('server_encoding') = 'SQL_ASCII'")
	if err != nil {
		return nil, err
	}
	d := describer{tx: tx, constants: map[string]any{}, utc: asBool(server[0]), bytewise: asBool(server[1])}
	described := &schema.Database{Dialect: sqltext.Postgres}
	onSearchPath := map[string]translate.Columns{}
	for _, r := range relations {
		if r.Query != "" {
			continue
		}
		t, types, err := d.table(r)
		if err != nil {
			return nil, err
		}
		described.Tables = append(described.Tables, t)
		if !t.Qualified {
			onSearchPath[t.Name] = types
		}
	}
	addViews(described, relations, onSearchPath)
	described.Readers, err = tx.session.texts(readersSQL)
	return described, err
}

// addViews adds the user's views to a schema, each translated for nodes or with the reason why it is not.
func addViews(described *schema.Database, relations []relation, tables map[string]translate.Columns) {
	for _, r := range relations {
		isView := r.Query != "" || r.Materialized
		if !isView || r.Extension != "" {
			continue
		}
		sql, err := translateView(r, tables)
		if err != nil {
			name := (&schema.Table{Name: r.Name, Namespace: r.Namespace, Qualified: r.Qualified}).FullName()
			untranslated := schema.UntranslatedView{Name: name, Why: err.Error()}
			described.Untranslated = append(described.Untranslated, untranslated)
			continue
		}
		described.Views = append(described.Views, schema.View{Name: r.Name, SQL: sql})
	}
}

// readersSQL lists the other roles that can log in and read all the user's tables, and write to none.
const readersSQL = `
SELECT rolname::text FROM pg_roles r, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND ` + isUserRelation + ` AND rolcanlogin AND NOT pg_has_role(r.oid, current_user, 'USAGE')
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
	err := d.tx.session.tryAndUndo(func() error {
		row, err := d.tx.session.row("SELECT " + sql)
		if err != nil {
			return err
		}
		v = row[0]
		return nil
	})
	if err != nil && !isBadInput(err) {
		return nil, err
	}
	d.constants[sql] = v
	return v, nil
}

// table describes a table. It also returns the types by which expressions over the table are translated.
func (d *describer) table(r relation) (*schema.Table, translate.Columns, error) {
	t := &schema.Table{
		Name: r.Name, Namespace: r.Namespace, Qualified: r.Qualified, Unusable: r.Unusable, Extension: r.Extension,
	}
	types, err := d.addColumns(t, r)
	if err != nil {
		return nil, nil, err
	}
	translateGenerated(t, r, types)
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
		if translated, ok := translateIndex(index, t, types); ok {
			t.Indexes = append(t.Indexes, translated)
		}
	}
	return t, types, nil
}

// addColumns gives a table its Columns and Filled, and returns the columns' types.
func (d *describer) addColumns(t *schema.Table, r relation) (translate.Columns, error) {
	types := translate.Columns{}
	byTriggers := setBeforeWrite(r)
	for i, a := range r.Columns {
		c, typ, err := d.column(t, a)
		if err != nil {
			return nil, err
		}
		c.ID = txfile.ColumnID(i)
		types[a.Name] = typ
		// A node leaves NULL where it lacks the default, and the hub then gives it.
		byDefault := a.Defaulted && !a.Generated && c.Default == ""
		if (byDefault || byTriggers[a.Name]) && !slices.Contains(r.Key, a.Name) {
			t.Filled = append(t.Filled, a.Name)
			c.NotNull = c.NotNull && !byDefault
		}
		t.Columns = append(t.Columns, c)
	}
	return types, nil
}

// translateGenerated gives the generated columns outside the key their expressions, where nodes can compute them.
func translateGenerated(t *schema.Table, r relation, types translate.Columns) {
	for i, a := range r.Columns {
		if !a.Generated || slices.Contains(r.Key, a.Name) {
			continue
		}
		if sql, ok := translate.Generated(a.Default, types, types[a.Name]); ok {
			t.Columns[i].Expression = sql
			t.Columns[i].Stored = true
		}
	}
}

// column describes a column. It also returns the type by which expressions over the column are translated.
func (d *describer) column(table *schema.Table, a attribute) (schema.Column, *pgvalue.Type, error) {
	c, t, err := d.tx.describeColumn(a.Name, a.Type)
	if err != nil {
		return c, nil, err
	}
	t = d.tx.assignForm(table, &c, t)
	c.NotNull = a.Required
	c.Generated = a.Generated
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
	if a.LooseCollation != "" || d.bytewise && t.Kind == pgvalue.Text {
		t = &pgvalue.Type{Kind: pgvalue.Opaque} // no expression over it means the same at nodes
	}
	return c, t, nil
}

// translateDefault returns a column's default in SQLite's dialect, or "" where nodes get none.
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
	collated := a.LooseCollation != "" && (t.Kind == pgvalue.Text || t.Kind == pgvalue.Padded)
	if !collated && t.Kind != pgvalue.Caseless {
		return nil
	}
	ignores := func(upper, lower string) (bool, error) {
		test := "lower(" + literal(upper) + ") = lower(" + literal(lower) + ")" // as citext compares
		if collated {
			test = literal(upper) + " = " + literal(lower) + " COLLATE " + a.LooseCollation
		}
		equal, err := d.constant(test)
		return asBool(equal), err
	}
	const ascii = "abcdefghijklmnopqrstuvwxyz"
	nocase, err := ignores(strings.ToUpper(ascii), ascii)
	if err != nil {
		return err
	}
	if !nocase {
		return nil
	}
	c.Collation = "NOCASE"
	c.Caseless, err = ignores(value.CasedLetters())
	return err
}
