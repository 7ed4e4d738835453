package hubdb

import (
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// action is what a statement of a script does, as far as capture cares.
type action int

const (
	otherAction action = iota
	skip               // it would begin or end the transaction, or turn on cascades
	rollback           // it would roll the transaction back
	vacuum             // it cannot run in a transaction
	createTable
	dropTable
	renameTable
	renameColumn
	addColumn
	dropColumn
	// addTriggerOrUnique adds a unique index or a trigger, after which Satchel's triggers must be made again.
	addTriggerOrUnique
)

// step is what a statement does, and to what.
type step struct {
	action            action
	table, column, to string
}

// tokenReader is the rest of a statement.
type tokenReader []sqltext.Token

// take passes over these words, if they come next.
func (w *tokenReader) take(expected ...string) bool {
	for i, word := range expected {
		if i >= len(*w) || !(*w)[i].Is(word) {
			return false
		}
	}
	*w = (*w)[len(expected):]
	return true
}

// name takes a name, and drops the schema main before it.
func (w *tokenReader) name() string {
	if len(*w) == 0 {
		return ""
	}
	name := (*w)[0].Name()
	*w = (*w)[1:]
	if !w.take(".") {
		return name
	}
	if sqlite.SameName(name, "main") {
		return w.name()
	}
	return name + "." + w.name()
}

// readStep leaves mistakes for SQLite to find.
func readStep(statement string) step {
	w := tokenReader(sqltext.WithoutSpace(sqltext.SQLite.Tokens(statement)))
	switch {
	case w.take("BEGIN"), w.take("COMMIT"), w.take("END"):
		return step{action: skip}
	case w.take("VACUUM"):
		return step{action: vacuum}
	case w.take("PRAGMA"):
		if sqlite.SameName(w.name(), "foreign_keys") {
			return step{action: skip}
		}
	case w.take("ROLLBACK"):
		w.take("TRANSACTION")
		if !w.take("TO") {
			return step{action: rollback}
		}
	case w.take("CREATE", "TABLE"):
		w.take("IF", "NOT", "EXISTS")
		return step{action: createTable, table: w.name()}
	case w.take("DROP", "TABLE"):
		w.take("IF", "EXISTS")
		return step{action: dropTable, table: w.name()}
	case w.take("CREATE", "UNIQUE"), w.take("CREATE", "TRIGGER"):
		for len(w) > 0 && !w.take("ON") {
			w = w[1:]
		}
		return step{action: addTriggerOrUnique, table: w.name()}
	case w.take("ALTER", "TABLE"):
		return readAlter(w)
	}
	return step{}
}

func readAlter(w tokenReader) step {
	s := step{table: w.name()}
	switch {
	case w.take("RENAME", "TO"):
		s.action, s.to = renameTable, w.name()
		return s
	case w.take("ADD", "CONSTRAINT"), w.take("ADD", "CHECK"), w.take("DROP", "CONSTRAINT"):
	case w.take("RENAME"):
		s.action = renameColumn
	case w.take("ADD"):
		s.action = addColumn
	case w.take("DROP"):
		s.action = dropColumn
	}
	w.take("COLUMN")
	s.column = w.name()
	if w.take("TO") {
		s.to = w.name()
	}
	return s
}
