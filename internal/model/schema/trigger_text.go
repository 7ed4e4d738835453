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
			table := tokens.table()
			table.OneRow = tokens.givesOneRow()
			writes = append(writes, table.as(txfile.Insert), table.as(txfile.Update), table.replacedDelete())
		case tokens.take("INSERT"):
			tokens.conflictClause()
			if tokens.take("INTO") {
				inserted = tokens.table()
				inserted.OneRow = tokens.givesOneRow()
				writes = append(writes, inserted.as(txfile.Insert))
			}
		case tokens.take("DO", "UPDATE", "SET"):
			update := inserted.as(txfile.Update)
			update.Columns = tokens.assigned()
			writes = append(writes, update)
		case tokens.take("UPDATE"):
			writes = append(writes, tokens.update()...)
		case tokens.take("DELETE", "FROM"), tokens.take("TRUNCATE", "TABLE"), tokens.take("TRUNCATE"):
			writes = append(writes, tokens.table().as(txfile.Delete))
		default:
			tokens = tokens[1:]
		}
	}
	return writes
}

func (w Write) as(op txfile.Op) Write {
	w.Op = op
	return w
}

// replacedDelete returns the Delete with which a REPLACE makes way for the write.
func (w Write) replacedDelete() Write {
	return Write{Namespace: w.Namespace, Table: w.Table, Op: txfile.Delete, Replaces: true}
}

// tokenList is the rest of some statements.
type tokenList []sqltext.Token

// at returns a token, or past the end, one that is nothing.
func (l tokenList) at(i int) sqltext.Token {
	if i >= len(l) {
		return sqltext.Token{}
	}
	return l[i]
}

// take passes over these words, if they come next.
func (l *tokenList) take(words ...string) bool {
	for i, word := range words {
		if !l.at(i).Is(word) {
			return false
		}
	}
	*l = (*l)[len(words):]
	return true
}

// name takes the next token, whatever it is.
func (l *tokenList) name() string {
	name := l.at(0).Name()
	*l = (*l)[min(1, len(*l)):]
	return name
}

// conflictClause takes a clause such as OR IGNORE, and reports whether it was OR REPLACE.
func (l *tokenList) conflictClause() (replaces bool) {
	return l.take("OR") && sameName(l.name(), "replace")
}

// table takes a table's name, and an alias after AS.
func (l *tokenList) table() Write {
	l.take("ONLY")
	w := Write{Table: l.name()}
	for l.take(".") {
		w.Namespace, w.Table = w.Table, l.name()
	}
	if l.take("AS") {
		l.name()
	}
	return w
}

// update takes what follows the word UPDATE, which may also have been that of FOR UPDATE.
func (l *tokenList) update() []Write {
	replaces := l.conflictClause()
	rest := *l
	w := rest.table().as(txfile.Update)
	if !rest.at(0).Is("SET") {
		rest.name() // an alias
	}
	if !rest.take("SET") {
		return nil
	}
	w.Columns = rest.assigned()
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
	rest := l.pastBrackets()
	return rest.take("DEFAULT", "VALUES") || rest.take("VALUES") && !rest.pastBrackets().at(0).Is(",")
}

// assigned takes the assignments after SET, and returns their columns.
func (l *tokenList) assigned() (columns []string) {
	for more := true; more; more = l.take(",") {
		several := l.take("(")
		columns = append(columns, l.name())
		for several && l.take(",") {
			columns = append(columns, l.name())
		}
		l.take(")")
		l.expression()
	}
	return columns
}

// expression takes the rest of an assignment.
func (l *tokenList) expression() {
	for len(*l) > 0 && !l.at(0).Is(",", ")", ";", "WHERE", "FROM", "RETURNING", "ON") {
		if l.at(0).Is("(", "[") {
			*l = l.pastBrackets()
		} else if !l.take("DISTINCT", "FROM") {
			l.name()
		}
	}
}
