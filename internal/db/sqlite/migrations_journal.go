package sqlite

// JournalPrefix starts the names of JournalTriggers.
const JournalPrefix = "satchel_keys_"

// JournalTriggers returns the triggers that run some statements after each write to the journal
// of a migration tool. A migration that rebuilds a table sets its AUTOINCREMENT back to its highest
// key, and the application may insert before Satchel next looks.
func JournalTriggers(journal, statements string) (triggers []Trigger) {
	for _, event := range []string{"insert", "update", "delete"} {
		name := JournalPrefix + journal + "_" + event
		sql := CreateTrigger(Quote(name), "AFTER "+event, journal, "", statements)
		triggers = append(triggers, Trigger{Name: name, Table: journal, SQL: sql})
	}
	return triggers
}
