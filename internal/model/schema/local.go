package schema

import (
	"encoding/json"
	"regexp"

	"github.com/satchel/satchel/txfile"
)

// Local is a table that every site has, and whose rows stay where they were written.
type Local struct {
	Table *Table `json:"Table"`
	// Journal is set if the table lists the migrations that have run.
	Journal *Journal `json:"Journal,omitempty"`
}

// Journal has the migrations that the hub had run when a schema was installed.
type Journal struct {
	// Columns names the columns that have values in Rows. The first Identity of them tell one
	// migration from another, at any site.
	Columns  []string `json:"Columns"`
	Identity int      `json:"Identity"`
	// Rows has values as value.JSON writes them.
	Rows [][]json.RawMessage `json:"Rows,omitempty"`
}

// LocalByID returns the local table with that id, or nil.
func (n *NodeSchema) LocalByID(id txfile.TableID) *Local {
	for i := range n.Local {
		if n.Local[i].Table.ID == id {
			return &n.Local[i]
		}
	}
	return nil
}

var journalName = regexp.MustCompile(`(?i)(^|_)migrations?(_history)?$|^(alembic_version|flyway_schema_history|` +
	`doctrine_migration_versions|databasechangelog|goose_db_version|sequelizemeta|__efmigrationshistory)$`)

// IsJournal reports whether a table has the name of one in which a migration tool notes what it has done.
func IsJournal(table string) bool { return journalName.MatchString(table) }
