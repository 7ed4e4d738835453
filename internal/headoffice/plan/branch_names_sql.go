package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// sqlScope has the tables that some SQL names.
type sqlScope struct {
	tables []*schema.Table
	// byName has those tables by their folded names and aliases.
	byName  map[string]*schema.Table
	aliases nameSet
}

// renameSQL renames the tables and columns in some SQL. about is the table whose row the SQL is about, or nil.
func (r *renamer) renameSQL(sql *string, line int, about *schema.Table) {
	tokens := schema.NodeDialect.Tokens(*sql)
	solid := solidTokens(tokens)
	scope := r.scopeOf(solid, about)
	var qualifier *schema.Table
	for i := 1; i < len(solid)-1; i++ {
		before, token, after := solid[i-1], solid[i], solid[i+1]
		if !isName(*token) || token.Is(expressionKeywords...) || before.Is("AS", "COLLATE") {
			continue
		}
		name := token.Name()
		switch {
		case after.Is("."):
			qualifier = scope.byName[value.Fold(name)]
			if !scope.aliases.has(name) {
				r.renameTable(&name, line)
			}
		case precedesTable(before) && r.earlier(name) != nil && !scope.hasColumn(name, before):
			r.renameTable(&name, line)
		case after.Is("("): // it names a function
		case before.Is(".") && qualifier != nil:
			r.renameColumn(qualifier, &name, line)
		default:
			r.renameBareColumn(scope, &name, line)
		}
		if name != token.Name() {
			*token = sqltext.NameToken(name)
		}
	}
	*sql = sqltext.Join(tokens)
}

// precedesTable reports whether the name of a table may follow a token.
func precedesTable(t *sqltext.Token) bool {
	return t.Is("FROM", "JOIN", "INTO", "UPDATE", "IN", "ON", ",")
}

// hasColumn reports whether a name that could be a table's is a column's, where either may follow the token before.
func (s sqlScope) hasColumn(name string, before *sqltext.Token) bool {
	has := func(t *schema.Table) bool { return t.Column(name) >= 0 }
	return before.Is("ON", ",") && slices.ContainsFunc(s.tables, has)
}

// scopeOf finds the tables that tokens name. Those from above are as the earlier schema has them.
func (r *renamer) scopeOf(solid []*sqltext.Token, about *schema.Table) sqlScope {
	scope := sqlScope{byName: map[string]*schema.Table{}, aliases: nameSet{}}
	if about != nil {
		scope.tables = append(scope.tables, about)
		scope.byName[value.Fold(about.Name)] = about
	}
	for i := 1; i < len(solid)-1; i++ {
		t := r.earlier(solid[i].Name())
		if t == nil && r.db != nil {
			t = r.db.Table(solid[i].Name())
		}
		if t == nil || !isName(*solid[i]) || !precedesTable(solid[i-1]) {
			continue
		}
		scope.tables = append(scope.tables, t)
		scope.byName[value.Fold(solid[i].Name())] = t
		alias := solid[i+1]
		if alias.Is("AS") {
			alias = solid[i+2]
		}
		if isName(*alias) { // a keyword that is taken for an alias qualifies nothing
			scope.byName[value.Fold(alias.Name())] = t
			scope.aliases.add(alias.Name())
		}
	}
	return scope
}

// renameBareColumn renames a column whose table is not named beside it, if the tables in scope leave no doubt.
func (r *renamer) renameBareColumn(scope sqlScope, name *string, line int) {
	owners := slices.DeleteFunc(slices.Clone(scope.tables), func(t *schema.Table) bool { return t.Column(*name) < 0 })
	newNames := slices.Compact(collect(owners, func(t *schema.Table) string { return r.newName(t, *name) }))
	switch {
	case len(newNames) == 1:
		r.renameColumn(owners[0], name, line)
	case len(newNames) > 1 && r.unclear != nil:
		r.unclear(line, *name)
	}
}
