package hubdb

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/testing/enginetest"
)

// hub is a database under test, with an application's connection to it.
type hub struct {
	*enginetest.Hub
	path string
	app  *sqlite.Conn
}

func create(t testing.TB) (path string, app *sqlite.Conn, db engine.DB) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "hub #%.db")
	must(t, os.WriteFile(path, nil, 0o600))
	app, err := sqlite.Open(path, nil)
	must(t, err)
	must(t, app.Script("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF"))
	db, err = Open(path, nil)
	must(t, err)
	t.Cleanup(func() {
		must(t, db.Close())
		must(t, app.Close())
	})
	return path, app, db
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHub(t *testing.T, schema string) *hub {
	t.Helper()
	path, app, db := create(t)
	h := &hub{&enginetest.Hub{T: t, DB: db}, path, app}
	h.App = func(sql string) {
		t.Helper()
		must(t, app.Script(sql))
	}
	h.App(schema)
	return h
}

// capture logs the key and the given columns of the table t.
func (h *hub) capture(columns ...int) engine.Captured {
	h.Helper()
	c := h.Captured(1, "t", columns...)
	h.Install(engine.Capture{Tables: []engine.Captured{c}})
	return c
}

func TestContract(t *testing.T) {
	enginetest.Run(t, func(t *testing.T) (engine.DB, func(string)) {
		h := newHub(t, "")
		return h.DB, h.App
	})
}
