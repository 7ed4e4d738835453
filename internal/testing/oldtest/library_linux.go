package oldtest

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#ifndef RTLD_DEEPBIND
#define RTLD_DEEPBIND 0
#endif

static void *library;

static void *open_database(const char *path) {
	void *db = NULL;
	library = dlopen("libsqlite3.so.0", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
	if (library) ((int (*)(const char *, void **))dlsym(library, "sqlite3_open"))(path, &db);
	return db;
}

static char *run(void *db, const char *sql) {
	char *error = NULL;
	((int (*)(void *, const char *, void *, void *, char **))dlsym(library, "sqlite3_exec"))(db, sql, 0, 0, &error);
	return error;
}

static void close_database(void *db) { ((int (*)(void *))dlsym(library, "sqlite3_close"))(db); }
*/
import "C"

import (
	"errors"
	"os"
	"testing"
	"unsafe"
)

// Library is a connection of the system's SQLite, which is a second copy of SQLite in the test's process.
type Library struct{ db unsafe.Pointer }

// OpenLibrary connects to a database until Close, or the end of the test. Without the system's
// SQLite it skips the test, or fails it if SATCHEL_TEST_ALL is set.
func OpenLibrary(t testing.TB, path string) *Library {
	t.Helper()
	text := C.CString(path)
	defer C.free(unsafe.Pointer(text))
	l := &Library{C.open_database(text)}
	if l.db == nil {
		const missing = "this test needs libsqlite3.so.0"
		if os.Getenv("SATCHEL_TEST_ALL") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	t.Cleanup(l.Close)
	return l
}

// Try runs a script until a statement fails.
func (l *Library) Try(script string) error {
	text := C.CString(script)
	defer C.free(unsafe.Pointer(text))
	if failure := C.run(l.db, text); failure != nil {
		return errors.New(C.GoString(failure))
	}
	return nil
}

// Close ends the connection.
func (l *Library) Close() {
	C.close_database(l.db)
	l.db = nil
}
