package layout

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mayImport has the groups of packages under internal, each with the other groups that its code may import.
var mayImport = map[string][]string{
	"system":     {},
	"model":      {},
	"db":         {"model", "system"},
	"line":       {"model", "system"},
	"site":       {"model", "system", "db", "line"},
	"headoffice": {"model", "system", "db", "line"},
	"ops":        {"model", "system", "db", "line", "site", "headoffice"},
	"testing":    {"model", "system", "db", "line", "site", "headoffice", "ops"},
}

// crossings has the imports that go against mayImport, by the package that makes them.
var crossings = map[string][]string{
	// A node's engine implements the boundary that the site states.
	"internal/db/sqlite/nodedb": {"internal/site/store"},
	// The hub makes a new node's database with the site's own code.
	"internal/headoffice/extract": {"internal/site/node", "internal/site/driver"},
	// The rules name schedules, and the hub runs hooks on them.
	"internal/headoffice/rules":  {"internal/ops/schedule"},
	"internal/headoffice/office": {"internal/ops/schedule", "internal/ops/hook"},
}

func TestTheTree(t *testing.T) {
	top := strings.Fields("CHANGELOG.md README.md client cmd docs go.mod go.sum hub internal rejects sequence " +
		"testdata txfile")
	leftByTheReadme := []string{"satchel", "satchel.exe", "satchel-demo", "dist"}
	for folder, allowed := range map[string][]string{
		".":        slices.Concat(top, leftByTheReadme),
		"internal": slices.Collect(maps.Keys(mayImport)),
	} {
		entries, err := os.ReadDir(path.Join(root, folder))
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			if name := entry.Name(); !strings.HasPrefix(name, ".") && !slices.Contains(allowed, name) {
				t.Errorf("%s does not belong in %s", name, folder)
			}
		}
	}
}

// groupOf returns the group of a package under internal, and "" for any other package.
func groupOf(pkg string) string {
	rest, internal := strings.CutPrefix(pkg, "internal/")
	if !internal {
		return ""
	}
	group, _, _ := strings.Cut(rest, "/")
	return group
}

func TestGroupsImportOneWay(t *testing.T) {
	for _, s := range productSources(t) {
		pkg := path.Dir(s.path)
		for _, imported := range s.imports() {
			from, to := groupOf(pkg), groupOf(imported)
			allowed := from == "" && to != "testing" || to == "" || to == from || slices.Contains(mayImport[from], to)
			if !allowed && !slices.Contains(crossings[pkg], imported) {
				t.Errorf("%s imports %s", s.path, imported)
			}
		}
	}
}

func TestPackagesDependOnNoMoreThanTheyNeed(t *testing.T) {
	databases := []string{"sqlite", "pgx", "postgres"}
	hubOnly := []string{"internal/headoffice", "hubdb", "yaml", "pgx", "postgres", "minio", "mailbox/s3", "prometheus"}
	imports := map[string][]string{}
	for _, s := range productSources(t) {
		pkg := path.Dir(s.path)
		imports[pkg] = append(imports[pkg], s.imports()...)
	}
	for pkg, barred := range map[string][]string{
		"client":                         hubOnly,
		"hub":                            {"internal/ops/console", "prometheus"},
		"txfile":                         {"internal/", "sqlite", "pgx"},
		"sequence":                       {"internal/", "txfile"},
		"rejects":                        databases,
		"internal/db/engine":             databases,
		"internal/site/store":            databases,
		"internal/line/comms":            slices.Concat(databases, hubOnly),
		"internal/headoffice/ledger":     {"headoffice/routing", "hubdb", "postgres"},
		"internal/headoffice/routing":    {"headoffice/ledger", "hubdb", "postgres"},
		"internal/headoffice/apply":      {"headoffice/office", "hubdb", "postgres"},
		"internal/headoffice/distribute": {"headoffice/office", "internal/site", "hubdb", "postgres"},
	} {
		if len(imports[pkg]) == 0 {
			t.Errorf("there is no package %s", pkg)
		}
		for dependency := range dependenciesOf(pkg, imports) {
			if slices.ContainsFunc(barred, func(part string) bool { return strings.Contains(dependency, part) }) {
				t.Errorf("%s depends on %s", pkg, dependency)
			}
		}
	}
}

// dependenciesOf returns what a package imports, directly or through other packages of the project.
func dependenciesOf(pkg string, imports map[string][]string) map[string]bool {
	found := map[string]bool{}
	for queue := slices.Clone(imports[pkg]); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !found[next] {
			found[next] = true
			queue = append(queue, imports[next]...)
		}
	}
	return found
}

func TestOnlyEnginesKnowADialect(t *testing.T) {
	engines := []string{"internal/db/sqlite", "internal/db/postgres", "github.com/jackc", "github.com/mattn/go-sqlite3"}
	// These choose an engine, or give a SQLite database to an application.
	choosers := []string{
		"internal/db", "internal/site/driver", "internal/headoffice/office/engines.go",
		"client", "hub", "internal/ops/demo",
	}
	// A node's schema is SQLite's text on every hub, so the model of schemas reads that dialect.
	readers := []string{"internal/db", "internal/model/schema"}
	for _, s := range productSources(t) {
		for _, imported := range s.imports() {
			if within(imported, engines...) && !within(s.path, choosers...) {
				t.Errorf("%s imports %s", s.path, imported)
			}
		}
		for node := range ast.Preorder(s.syntax) {
			if namesADialect(node) && !within(s.path, readers...) {
				t.Errorf("%s names a dialect", s.position(node))
			}
		}
	}
}

func namesADialect(node ast.Node) bool {
	selector, ok := node.(*ast.SelectorExpr)
	return ok && slices.Contains([]string{"sqltext.SQLite", "sqltext.Postgres"}, types.ExprString(selector))
}

func TestSQLStandsOnlyInEnginesAndTheLedger(t *testing.T) {
	statement := regexp.MustCompile(`^.\s*(SELECT|INSERT INTO|UPDATE|DELETE FROM|CREATE|DROP|ALTER|PRAGMA) `)
	// The demo plays an application, and the client opens the application's connections.
	writers := []string{"internal/db", "internal/headoffice/ledger", "internal/ops/demo", "client"}
	for _, s := range productSources(t) {
		for node := range ast.Preorder(s.syntax) {
			text, ok := node.(*ast.BasicLit)
			if ok && text.Kind == token.STRING && statement.MatchString(text.Value) && !within(s.path, writers...) {
				t.Errorf("%s holds SQL", s.position(node))
			}
		}
	}
}
