package hubdb

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// passLeases moves the AUTOINCREMENT of the table %[1]s up to the counter %[2]s.
const passLeases = `INSERT INTO sqlite_sequence (name, seq) SELECT %[1]s, 0
  WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = %[1]s);
UPDATE sqlite_sequence SET seq = max(seq, coalesce((SELECT n - 1 FROM satchel_counters WHERE name = %[2]s), 0))
  WHERE name = %[1]s`

// installJournalTriggers has each of the application's migrations end with the generators above all leases.
func (tx *transaction) installJournalTriggers(c engine.Capture) error {
	if err := tx.dropAll("trigger", sqlite.JournalPrefix+"*"); err != nil {
		return err
	}
	var statements []string
	for _, captured := range c.Tables {
		if t := captured.Table; captured.Leased && t.Generator {
			counter := engine.LeaseCounter(t.ID)
			statements = append(statements, fmt.Sprintf(passLeases, sqlite.Literal(t.Name), sqlite.Literal(counter)))
		}
	}
	tables, err := tx.texts("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
	if err != nil {
		return err
	}
	if statements == nil {
		return nil
	}
	var triggers []sqlite.Trigger
	for _, table := range tables {
		if schema.IsJournal(table) {
			triggers = append(triggers, sqlite.JournalTriggers(table, strings.Join(statements, ";\n"))...)
		}
	}
	return tx.script(mapped(triggers, func(t sqlite.Trigger) string { return t.SQL })...)
}
