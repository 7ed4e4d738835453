package postgres

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// triggerSource is the function that one of the user's triggers runs.
type triggerSource struct {
	Language, Source string
	// Arguments has the trigger's arguments, each followed by \000.
	Arguments string
}

// beforeTriggersSQL gives the triggerSource of each trigger, of the pg_class c and its partitions, that
// can change a row before its constraints are checked. In tgtype, 3 is BEFORE and FOR EACH ROW, and 20 is
// INSERT or UPDATE.
var beforeTriggersSQL = `CASE WHEN relhastriggers OR relhassubclass THEN (
	SELECT jsonb_agg(DISTINCT jsonb_build_object(
		'Language', lanname, 'Source', prosrc, 'Arguments', encode(tgargs, 'escape')))
	FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid JOIN pg_language ON pg_language.oid = prolang
	WHERE tgrelid IN ` + withDescendants("c.oid") + ` AND NOT tgisinternal AND tgname NOT LIKE ` + ownPattern + `
		AND tgtype & 3 = 3 AND tgtype & 20 <> 0) END`

// setBeforeWrite returns the columns to which the user's triggers or rules may give
// other values than a statement did. It errs towards more.
func setBeforeWrite(r relation) map[string]bool {
	set := map[string]bool{}
	all := r.HasInsteadRule
	for _, trigger := range r.Triggers {
		names, known := trigger.assignedColumns()
		all = all || !known
		for _, name := range names {
			set[name] = true
		}
	}
	for _, a := range r.Columns {
		set[a.Name] = set[a.Name] || all
	}
	return set
}

// setsOnlyArguments are the functions, of PostgreSQL and its contrib, that set no column but
// those which their arguments name.
var setsOnlyArguments = []string{
	"suppress_redundant_updates_trigger",
	"moddatetime", "insert_username", "autoinc", "lo_manage",
}

// assignedColumns returns the columns that the trigger may set, if its source shows them.
func (t triggerSource) assignedColumns() (names []string, known bool) {
	switch {
	case t.Language == "plpgsql":
		return assignedFields(sqltext.WithoutSpace(sqltext.Postgres.Tokens(t.Source)))
	case strings.HasPrefix(t.Source, "tsvector_update_trigger_"): // it only reads the others
		first, _, _ := strings.Cut(t.Arguments, `\000`)
		return []string{first}, true
	}
	return strings.Split(t.Arguments, `\000`), slices.Contains(setsOnlyArguments, t.Source)
}

// assignedFields returns the fields of NEW that PL/pgSQL assigns. They are not known
// if it assigns NEW as a whole, or may return another row.
func assignedFields(tokens []sqltext.Token) (names []string, known bool) {
	at := func(i int) sqltext.Token {
		if i < 0 || i >= len(tokens) {
			return sqltext.Token{}
		}
		return tokens[i]
	}
	inTargets := false // after INTO, FOR or the like, up to the end of their list
	for i, token := range tokens {
		switch {
		case token.Is("INTO", "FOR", "FOREACH", "CALL", "DIAGNOSTICS"):
			inTargets = !at(i-1).Is("INSERT", "MERGE")
		case token.Is(";", "FROM", "IN", "USING"):
			inTargets = false
		case token.Is("RETURN") && !returnsOwnRow(tokens[i+1:]):
			return nil, false
		}
		if !strings.EqualFold(token.Name(), "new") || token.Kind == sqltext.String {
			continue
		}
		startsStatement := at(i-1).Is(";", "BEGIN", "THEN", "ELSE", "LOOP")
		if !inTargets && !startsStatement {
			continue
		}
		if !at(i + 1).Is(".") {
			return nil, false
		}
		// A CASE expression has THEN and ELSE too.
		if inTargets || at(i+3).Is(":", ":=", "=", "[", ".") {
			names = append(names, fieldName(at(i+2)))
		}
	}
	return names, true
}

// returnsOwnRow reports whether what follows RETURN is NEW, OLD or NULL, or a choice among them.
func returnsOwnRow(tokens []sqltext.Token) bool {
	for _, token := range tokens {
		if token.Is(";") {
			break
		}
		if !token.Is("NEW", "OLD", "NULL", "COALESCE", "(", ",", ")") {
			return false
		}
	}
	return true
}

// fieldName returns the name that a token stands for, folded unless it is quoted.
func fieldName(token sqltext.Token) string {
	if token.Kind == sqltext.Quoted {
		return token.Name()
	}
	return value.Fold(token.Text)
}
