package schema

import (
	"slices"

	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/txfile"
)

// ReadSQLiteTrigger reads a CREATE TRIGGER statement as SQLite stores it, and reports
// whether the trigger runs after its event.
func ReadSQLiteTrigger(table, sql string) (t Trigger, after bool) {
	tokens := tokenList(sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql)))
	event := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("INSERT", "UPDATE", "DELETE") })
	on := slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("ON") })
	if event < 0 || on < event {
		return t, false
	}
	t.Event = Write{Table: table, Op: txfile.Update}
	switch {
	case tokens[event].Is("INSERT"):
		t.Event.Op = txfile.Insert
	case tokens[event].Is("DELETE"):
		t.Event.Op = txfile.Delete
	}
	for i := event + 2; i < on; i += 2 {
		t.Event.Columns = append(t.Event.Columns, tokens[i].Name())
	}
	t.Writes = ReadWrites(tokens[on:])
	const name = 2 // after CREATE TRIGGER
	return t, event-1 > name && tokens[event-1].Is("AFTER")
}

// ReadWrites returns the writes in some statements of either dialect. The tokens must hold no Space.
func ReadWrites(words []sqltext.Token) (writes []Write) {
	// inserted is the table of the latest INSERT, which an upsert goes on to update.
	var inserted Write
	for tokens := tokenList(words); len(tokens) > 0; {
		switch {
		case tokens.take("REPLACE", "INTO"), tokens.take("INSERT", "OR", "REPLACE", "INTO"),
			tokens.take("MERGE", "INTO"):
			table := tokens.takeTable()
			table.OneRow = tokens.givesOneRow()
			writes = append(writes, table.withOp(txfile.Insert), table.withOp(txfile.Update), table.replacedDelete())
		case tokens.take("INSERT"):
			tokens.takeConflictClause()
			if tokens.take("INTO") {
				inserted = tokens.takeTable()
				inserted.OneRow = tokens.givesOneRow()
				writes = append(writes, inserted.withOp(txfile.Insert))
			}
		case tokens.take("DO", "UPDATE", "SET"):
			update := inserted.withOp(txfile.Update)
			update.Columns = tokens.takeAssignments()
			writes = append(writes, update)
		case tokens.take("UPDATE"):
			writes = append(writes, tokens.takeUpdate()...)
		case tokens.take("DELETE", "FROM"), tokens.take("TRUNCATE", "TABLE"), tokens.take("TRUNCATE"):
			writes = append(writes, tokens.takeTable().withOp(txfile.Delete))
		default:
			tokens = tokens[1:]
		}
	}
	return writes
}

func (w Write) withOp(op txfile.Op) Write {
	w.Op = op
	return w
}

// replacedDelete returns the Delete with which a REPLACE makes way for the write.
func (w Write) replacedDelete() Write {
	return Write{Namespace: w.Namespace, Table: w.Table, Op: txfile.Delete, Replaces: true}
}

// tokenList is the tokens that are still to be read. The methods whose names start with take consume tokens.
type tokenList []sqltext.Token

// at returns the token at an index, or an empty token past the end.
func (l tokenList) at(i int) sqltext.Token {
	if i >= len(l) {
		return sqltext.Token{}
	}
	return l[i]
}

// take consumes these words if they come next, and reports whether they did.
func (l *tokenList) take(words ...string) bool {
	for i, word := range words {
		if !l.at(i).Is(word) {
			return false
		}
	}
	*l = (*l)[len(words):]
	return true
}

// takeName takes the next token, whatever it is, and returns it without quotes.
func (l *tokenList) takeName() string {
	name := l.at(0).Name()
	*l = (*l)[min(1, len(*l)):]
	return name
}

// takeConflictClause takes a clause such as OR IGNORE, and reports whether it was OR REPLACE.
func (l *tokenList) takeConflictClause() (replaces bool) {
	if !l.take("OR") {
		return false
	}
	return sameName(l.takeName(), "replace")
}

// takeTable takes a table's name, and an alias after AS.
func (l *tokenList) takeTable() Write {
	l.take("ONLY")
	w := Write{Table: l.takeName()}
	for l.take(".") {
		w.Namespace = w.Table
		w.Table = l.takeName()
	}
	if l.take("AS") {
		l.takeName()
	}
	return w
}

// takeUpdate takes what follows the word UPDATE, which may also have been that of FOR UPDATE.
func (l *tokenList) takeUpdate() []Write {
	replaces := l.takeConflictClause()
	rest := *l
	w := rest.takeTable().withOp(txfile.Update)
	if !rest.at(0).Is("SET") {
		rest.takeName() // an alias
	}
	if !rest.take("SET") {
		return nil
	}
	w.Columns = rest.takeAssignments()
	*l = rest
	if replaces {
		return []Write{w, w.replacedDelete()}
	}
	return []Write{w}
}

// pastBrackets returns what follows the brackets that come next, if any do.
func (l tokenList) pastBrackets() tokenList {
	depth := 0
	for i, token := range l {
		if token.Is("(", "[") {
			depth++
		} else if token.Is(")", "]") {
			depth--
		}
		if depth <= 0 && i == 0 {
			return l
		}
		if depth == 0 {
			return l[i+1:]
		}
	}
	return nil
}

// givesOneRow reports whether the rest of an INSERT, after its table, is one row of VALUES.
func (l tokenList) givesOneRow() bool {
	rest := l.pastBrackets() // the list of columns
	switch {
	case rest.take("DEFAULT", "VALUES"):
		return true
	case rest.take("VALUES"):
		return !rest.pastBrackets().at(0).Is(",")
	}
	return false
}

// takeAssignments takes the assignments after SET, and returns their columns.
func (l *tokenList) takeAssignments() (columns []string) {
	for more := true; more; more = l.take(",") {
		columns = append(columns, l.takeTargets()...)
		l.takeExpression()
	}
	return columns
}

// takeTargets takes the left side of an assignment: one column, or several in brackets.
func (l *tokenList) takeTargets() []string {
	several := l.take("(")
	columns := []string{l.takeName()}
	if several {
		for l.take(",") {
			columns = append(columns, l.takeName())
		}
	}
	l.take(")")
	return columns
}

// takeExpression takes the rest of an assignment.
func (l *tokenList) takeExpression() {
	for len(*l) > 0 && !l.at(0).Is(",", ")", ";", "WHERE", "FROM", "RETURNING", "ON") {
		if l.at(0).Is("(", "[") {
			*l = l.pastBrackets()
		} else if !l.take("DISTINCT", "FROM") {
			l.takeName()
		}
	}
}
