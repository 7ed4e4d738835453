package sim

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/testing/pgtest"
)

func TestTreeOnSQLite(t *testing.T) {
	playAll(t, configs(t, "1-2"), func(c Config) Result { return RunTree(t.Context(), c) })
}

func TestTreeOnPostgres(t *testing.T) {
	pgtest.Start(t) // it skips the test if there is no server
	playAll(t, configs(t, "4"), func(c Config) (result Result) {
		t.Run(fmt.Sprint(c.Seed), func(t *testing.T) {
			c.Postgres = pgtest.Start(t)
			result = RunTree(t.Context(), c)
		})
		return result
	})
}
