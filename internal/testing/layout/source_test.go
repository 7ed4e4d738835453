package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module = "github.com/satchel/satchel/"
	root   = "../../.."
)

// A source is a parsed Go file, with its path from the project's root.
type source struct {
	path   string
	syntax *ast.File
	fset   *token.FileSet
}

func parseSource(t *testing.T, path string, text []byte) source {
	t.Helper()
	fset := token.NewFileSet()
	syntax, err := parser.ParseFile(fset, path, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return source{path, syntax, fset}
}

// allSources returns the project's Go files for every system, tests included.
func allSources(t *testing.T) (all []source) {
	t.Helper()
	project := os.DirFS(root)
	err := fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == "testdata" {
			return fs.SkipDir
		}
		if path.Ext(name) != ".go" {
			return nil
		}
		text, err := fs.ReadFile(project, name)
		if err != nil {
			return err
		}
		all = append(all, parseSource(t, name, text))
		return nil
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("found no source: %v", err)
	}
	return all
}

// productSources returns the Go files that are neither tests nor their support.
func productSources(t *testing.T) []source {
	t.Helper()
	return slices.DeleteFunc(allSources(t), func(s source) bool {
		return strings.HasSuffix(s.path, "_test.go") || within(s.path, "internal/testing")
	})
}

// imports returns the project's packages as folders, and other packages by their import paths.
func (s source) imports() (paths []string) {
	for _, spec := range s.syntax.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		paths = append(paths, strings.TrimPrefix(imported, module))
	}
	return paths
}

func (s source) position(node ast.Node) token.Position { return s.fset.Position(node.Pos()) }

// within reports whether name is one of the folders, or lies below one.
func within(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return name == folder || strings.HasPrefix(name, folder+"/")
	})
}
