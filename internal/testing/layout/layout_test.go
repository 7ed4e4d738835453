package layout

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/satchel/satchel/"

func TestImportsGoOneWay(t *testing.T) {
	databases := []string{"sqlite", "pgx", "postgres"}
	hubOnly := []string{module + "hub", "internal/headoffice/apply", "internal/headoffice/distribute", "internal/headoffice/ledger", "internal/headoffice/routing", "internal/headoffice/plan",
		"internal/headoffice/rules", "hubdb", "yaml", "pgx", "postgres", "minio", "mailbox/s3", "prometheus"}
	for name, barred := range map[string][]string{
		"client":                         hubOnly,
		"txfile":                         {module, "sqlite", "pgx"},
		"sequence":                       {module},
		"rejects":                        append([]string{module + "hub"}, databases...),
		"internal/model/merge":           databases,
		"internal/model/protocol":        databases,
		"internal/db/engine":             databases,
		"internal/line/comms":            append([]string{"sqlite"}, hubOnly...),
		"internal/headoffice/apply":      {"hubdb", "pgx", "postgres", module + "hub"},
		"internal/headoffice/distribute": {"hubdb", "pgx", "postgres", module + "hub"},
		"internal/headoffice/routing":    {"hubdb", "pgx", "postgres", "internal/headoffice/ledger"},
		"hub":                            {"internal/ops/console", "prometheus", module + "cmd"},
	} {
		listed, err := exec.Command("go", "list", "-f", `{{join .Deps "\n"}}`, module+name).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, listed)
		}
		for dependency := range strings.FieldsSeq(string(listed)) {
			if slices.ContainsFunc(barred, func(part string) bool { return strings.Contains(dependency, part) }) {
				t.Errorf("%s depends on %s", name, dependency)
			}
		}
	}
}

func TestTopLevel(t *testing.T) {
	allowed := strings.Fields("CHANGELOG.md README.md client cmd docs go.mod go.sum hub internal rejects sequence testdata txfile")
	// What the README's own commands leave is no part of the project.
	allowed = append(allowed, "satchel", "satchel.exe", "satchel-demo", "dist")
	entries, err := os.ReadDir("../../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && !slices.Contains(allowed, name) {
			t.Errorf("%s does not belong at the top level", name)
		}
	}
}
