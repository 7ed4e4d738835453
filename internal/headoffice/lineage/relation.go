package lineage

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/model/value"
)

// relation is the columns of a table, a view or a query.
type relation struct {
	columns []column
	// others is the origin of the columns whose names are not known, such as those of a function.
	others Origin
	// unordered is set where the places of the columns are not known.
	unordered bool
}

type column struct {
	name   string
	origin Origin
}

func sameName(a, b string) bool { return value.Fold(a) == value.Fold(b) }

// rowOrigin returns the origin of a whole row.
func (r relation) rowOrigin() Origin {
	origin := r.others
	for _, c := range r.columns {
		origin = cmp.Or(origin, c.origin)
	}
	return origin
}

// originOf returns the origin of the columns of that name, and whether there are any.
func (r relation) originOf(name string) (origin Origin, found bool) {
	for _, c := range r.columns {
		if sameName(c.name, name) {
			origin = cmp.Or(origin, c.origin)
			found = true
		}
	}
	return origin, found
}

// concat returns the columns of r, and then those of other.
func (r relation) concat(other relation) relation {
	return relation{
		columns:   slices.Concat(r.columns, other.columns),
		others:    cmp.Or(r.others, other.others),
		unordered: r.unordered || other.unordered,
	}
}

// originAt returns the origin of the column at an index.
func (r relation) originAt(i int) Origin {
	if r.unordered || i >= len(r.columns) {
		return r.rowOrigin()
	}
	return r.columns[i].origin
}

// renamed gives new names to the first columns.
func (r relation) renamed(names []string) relation {
	var first relation
	for i, name := range names {
		first.columns = append(first.columns, column{name, r.originAt(i)})
	}
	if !r.unordered {
		r.columns = r.columns[min(len(names), len(r.columns)):]
	}
	return first.concat(r)
}

// union returns the columns of a UNION of r and other.
func (r relation) union(other relation) relation {
	r.columns = slices.Clone(r.columns)
	for i := range r.columns {
		added := other.originAt(i)
		if r.unordered {
			added = other.rowOrigin()
		}
		r.columns[i].origin = cmp.Or(r.columns[i].origin, added)
	}
	if r.unordered {
		r.others = cmp.Or(r.others, other.rowOrigin())
	}
	return r
}

// scope is what the names in one part of a query can mean.
type scope struct {
	outer *scope
	// common has the tables of a WITH, by folded name.
	common map[string]relation
	// sources are the sources of a FROM clause, each under its alias.
	sources []source
	// inRules is set in the SQL that the rules hold, and not in the SQL of a view.
	inRules bool
}

// source is a table, view, subquery or function in a FROM clause.
type source struct {
	alias    string
	relation relation
}

// inner returns an empty scope within s.
func (s *scope) inner() *scope {
	return &scope{outer: s, common: map[string]relation{}, inRules: s.inRules}
}

// allColumns returns what * stands for.
func (s *scope) allColumns() (all relation) {
	for _, from := range s.sources {
		all = all.concat(from.relation)
	}
	return all
}

// commonTable returns the innermost table of a WITH that has this name.
func (s *scope) commonTable(name string) (relation, bool) {
	for ; s != nil; s = s.outer {
		if r, found := s.common[value.Fold(name)]; found {
			return r, true
		}
	}
	return relation{}, false
}

// source returns the columns of the innermost source that has this alias.
func (s *scope) source(alias string) (relation, bool) {
	for ; s != nil; s = s.outer {
		for _, from := range s.sources {
			if sameName(from.alias, alias) {
				return from.relation, true
			}
		}
	}
	return relation{}, false
}

// resolve returns the origin of a name in an expression. names has any qualifiers before it.
func (s *scope) resolve(names []string) Origin {
	name := names[len(names)-1]
	origin := s.lookUp(names[:len(names)-1], name)
	if s.inRules && sameName(origin.Column, name) {
		return Origin{} // the rules select the omitted column by its name, and so mean to send it
	}
	return origin
}

// lookUp returns the origin of the column, or else the whole row, that a name means.
func (s *scope) lookUp(qualifiers []string, name string) Origin {
	if len(qualifiers) > 0 {
		if from, known := s.source(qualifiers[len(qualifiers)-1]); known {
			if origin, found := from.originOf(name); found {
				return origin
			}
			return from.rowOrigin() // it is *, or a function of the row
		}
	}
	var unknown Origin
	for level := s; level != nil; level = level.outer {
		all := level.allColumns()
		if origin, found := all.originOf(name); found {
			return origin
		}
		unknown = cmp.Or(unknown, all.others)
	}
	row, _ := s.source(name)
	return cmp.Or(row.rowOrigin(), unknown)
}
