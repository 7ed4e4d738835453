package pgtest

import (
	"os/exec"
	"testing"

	"github.com/satchel/satchel/internal/db/postgres/pgbin"
)

// Load restores an archive of pg_dump's into an empty database, as an operator would by hand.
func Load(t testing.TB, url, archive string) {
	t.Helper()
	program, err := pgbin.Find("pg_restore")
	if err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), program, "--no-owner", "--dbname="+url, archive).CombinedOutput()
	if err != nil {
		t.Fatalf("pg_restore: %v\n%s", err, output)
	}
}
