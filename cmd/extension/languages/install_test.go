package languages

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/exttest"
)

// An application is a folder outside the checkout, with what one language needs to use Satchel.
type application struct {
	t   *testing.T
	dir string
	// interpreter is the command that runs a source file, and example the one that runs the language's example.
	interpreter, example []string
}

const target = runtime.GOOS + "-" + runtime.GOARCH

// jdbcDriver is where Debian's libxerial-sqlite-jdbc-java puts the driver.
const jdbcDriver = "/usr/share/java/sqlite-jdbc.jar"

func installPython(t *testing.T) *application {
	a := &application{t: t, dir: t.TempDir()}
	python := a.find("python3", "-c", "import pip, sqlite3, typing; sqlite3.Connection.load_extension, typing.Self")
	wheel := a.run(python, a.source("python/build"), "1.2.3", target, exttest.Library(t), a.dir)
	a.run(python, "-m", "pip", "--quiet", "--disable-pip-version-check", "install", "--no-index", "--target=.", wheel)
	a.copy("python/example.py", "python/check.py")
	a.interpreter = []string{python}
	a.example = []string{python, "example.py"}
	return a
}

func installNode(t *testing.T) *application {
	a := &application{t: t, dir: t.TempDir()}
	node := a.find("node", "-e", "require('node:sqlite').DatabaseSync.prototype.location.name") // 22.16 or later
	npm := a.find("npm", "--version")
	tarball := a.run(a.source("node/build"), "1.2.3", target, exttest.Library(t), a.dir)
	a.write("package.json", `{"type": "module"}`)
	a.run(npm, "install", "--offline", "--no-audit", "--no-fund", tarball)
	a.copy("node/example.js", "node/check.js")
	a.interpreter = []string{node}
	a.example = []string{node, "example.js"}
	return a
}

func installJava(t *testing.T) *application {
	a := &application{t: t, dir: t.TempDir()}
	java := a.find("java", "-version")
	javac := a.find("javac", "-version")
	if _, err := os.Stat(jdbcDriver); err != nil {
		a.lack(jdbcDriver)
	}
	a.run(javac, "-Xlint:all", "-Werror", "-d", ".", a.source("java/Example.java"))
	a.linkLibrary()
	a.interpreter = []string{java, "-XX:TieredStopAtLevel=1", "-cp", jdbcDriver + ":."}
	a.example = slices.Concat(a.interpreter, []string{"Example", "./satchel.so"})
	return a
}

func installC(t *testing.T) *application {
	a := &application{t: t, dir: t.TempDir()}
	// Where a test cannot compile, as under Wine, this folder has the example and the library.
	if built := os.Getenv("SATCHEL_TEST_EXAMPLE"); built != "" {
		a.example = []string{filepath.Join(built, "example"), filepath.Join(built, "satchel")}
		return a
	}
	a.write("probe.c", "#include <sqlite3.h>\nint main(void) { return sqlite3_initialize(); }\n")
	cc := a.find("cc", "probe.c", "-lsqlite3")
	a.run(cc, "-Wall", "-Werror", "-I", a.source("."), "-o", "example", a.source("c/example.c"), "-lsqlite3")
	a.linkLibrary()
	a.interpreter = []string{"sh", "-c", cc + ` -Wall -Werror -o start "$0" -lsqlite3 && ./start "$1"`}
	a.example = []string{"./example", "./satchel.so"}
	return a
}

// find returns the first program of that name on PATH that succeeds with those arguments.
func (a *application) find(name string, arguments ...string) string {
	a.t.Helper()
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(folder, name)
		if a.command(append([]string{path}, arguments...)...).Run() == nil {
			return path
		}
	}
	a.lack("a " + name + " on PATH that can run " + strings.Join(arguments, " "))
	return ""
}

// lack skips the test, or fails it if SATCHEL_TEST_ALL is set.
func (a *application) lack(what string) {
	a.t.Helper()
	if os.Getenv("SATCHEL_TEST_ALL") != "" {
		a.t.Fatal("this test needs " + what)
	}
	a.t.Skip("this test needs " + what)
}

// source returns the whole path of a file under cmd/extension.
func (a *application) source(name string) string {
	path, err := filepath.Abs(filepath.Join("..", name))
	a.must(err)
	return path
}

func (a *application) copy(sources ...string) {
	for _, name := range sources {
		content, err := os.ReadFile(a.source(name))
		a.must(err)
		a.write(filepath.Base(name), string(content))
	}
}

func (a *application) write(name, content string) {
	a.must(os.WriteFile(filepath.Join(a.dir, name), []byte(content), 0o600))
}

func (a *application) linkLibrary() {
	a.must(os.Symlink(exttest.Library(a.t), filepath.Join(a.dir, "satchel.so")))
}

func (a *application) command(words ...string) *exec.Cmd {
	cmd := exec.CommandContext(a.t.Context(), words[0], words[1:]...)
	cmd.Dir = a.dir
	return cmd
}

// run runs a command in the application's folder, and returns what it printed. A failure ends the test.
func (a *application) run(words ...string) string {
	a.t.Helper()
	var complaints strings.Builder
	cmd := a.command(words...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		a.t.Fatalf("%s: %v\n%s%s", words, err, output, &complaints)
	}
	return strings.TrimSpace(string(output))
}

func (a *application) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}
