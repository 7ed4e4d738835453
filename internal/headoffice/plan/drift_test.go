package plan

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

func TestDriftReadsAListInTheHubsDialect(t *testing.T) {
	duty := func(columns ...string) *schema.Table {
		table := &schema.Table{Name: "duty"}
		for _, name := range columns {
			table.Columns = append(table.Columns, schema.Column{Name: name})
		}
		return table
	}
	// SQLite would take the brackets for the quotes of a name.
	list := &List{Query: Query{SQL: "SELECT vet, regions[slot + 1] FROM duty", Reads: []string{"duty"}}}
	p := &Plan{Lists: []*List{list}, Watched: []*schema.Table{duty("vet", "regions", "slot")}}
	err := Drift(p, &schema.Database{Dialect: sqltext.Postgres, Tables: []*schema.Table{duty("vet", "regions")}})
	if err == nil || !strings.Contains(err.Error(), "column duty.slot is gone") {
		t.Errorf("the drift is %v", err)
	}
}
