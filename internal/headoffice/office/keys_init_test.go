package office_test

import (
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestTheGeneratedRulesKeepPlainInsertsApart(t *testing.T) {
	t.Parallel()
	const other = "CREATE TABLE other (id BIGSERIAL PRIMARY KEY, sale INT REFERENCES sale)"
	for name, c := range map[string]struct {
		engine          fleettest.Engine
		columns, script string
		narrow          bool
	}{
		"rowid": {fleettest.SQLite, "id INTEGER PRIMARY KEY", "", false},
		"Prisma on SQLite": {fleettest.SQLite, "id " + wideSerial[fleettest.SQLite],
			"CREATE TABLE _prisma_migrations (id TEXT PRIMARY KEY)", true},
		"bigserial":            {fleettest.Postgres, "id BIGSERIAL PRIMARY KEY", "", false},
		"serial":               {fleettest.Postgres, "id SERIAL PRIMARY KEY", "", true},
		"a narrow foreign key": {fleettest.Postgres, "id BIGSERIAL PRIMARY KEY", other, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newSalesFleet(t, c.engine, c.columns, "")
			if c.script != "" {
				f.HQ.Write(c.script)
			}
			_, err := office.Init(t.Context(), f.HQ.Address, f.Config(), f.Options, office.InitOptions{All: true})
			f.Must(err)
			text, err := os.ReadFile(f.Config())
			f.Must(err)
			if narrow := strings.Contains(string(text), "bits: 32"); narrow != c.narrow {
				t.Errorf("the keys have 32 bits: %v, in\n%s", narrow, text)
			}
			_, rules, _ := strings.Cut(string(text), "\ndefaults:")
			if warnings := f.Setup("defaults:" + rules).Warnings; strings.Contains(strings.Join(warnings, ""), "64") {
				t.Errorf("setup warns %q", warnings)
			}
			f.Add("a")
			f.Add("b")
			f.trade(3)
			f.expectSales()
		})
	}
}
