// Command peer runs SQLite's session extension, from the system's libsqlite3.
// It stands in testdata, and declares the few functions that it calls, so that
// nothing else needs that library or its headers.
//
// It reads a job as JSON, records each script as a changeset, undoes them all,
// times applying the changesets in one durable transaction, and prints a report.
package main

/*
#cgo LDFLAGS: -l:libsqlite3.so.0 -l:libzstd.so.1
#include <stdlib.h>

const char *sqlite3_libversion(void);
const char *sqlite3_errmsg(void *db);
int sqlite3_open(const char *path, void **db);
int sqlite3_exec(void *db, const char *sql, void *callback, void *context, char **message);
int sqlite3_total_changes(void *db);
int sqlite3session_create(void *db, const char *schema, void **session);
int sqlite3session_attach(void *session, const char *table);
int sqlite3session_changeset(void *session, int *size, void **data);
void sqlite3session_delete(void *session);
int sqlite3changeset_apply(void *db, int size, void *data, void *filter, void *conflict, void *context);
size_t ZSTD_compressBound(size_t size);
size_t ZSTD_compress(void *to, size_t room, const void *from, size_t size, int level);
unsigned ZSTD_isError(size_t code);
int onConflict(void *context, int kind, void *change);
*/
import "C"

import (
	"encoding/json"
	"log"
	"os"
	"time"
	"unsafe"
)

type job struct {
	Database string
	Scripts  []string
	Compress bool
}

type report struct {
	Version    string
	Apply      time.Duration
	Changes    int
	Compressed int
}

type changeset struct {
	data unsafe.Pointer
	size C.int
}

type database struct{ handle unsafe.Pointer }

func main() {
	log.SetFlags(0)
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		log.Fatal(err)
	}
	db := new(database)
	db.check(C.sqlite3_open(C.CString(j.Database), &db.handle))
	db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -262144")

	r := report{Version: C.GoString(C.sqlite3_libversion())}
	changesets := make([]changeset, len(j.Scripts))
	db.exec("BEGIN")
	for i, script := range j.Scripts {
		changesets[i] = db.record(script)
		if j.Compress {
			r.Compressed += changesets[i].compressed()
		}
	}
	db.exec("ROLLBACK")

	before := C.sqlite3_total_changes(db.handle)
	start := time.Now()
	db.exec("BEGIN")
	for _, c := range changesets {
		db.check(C.sqlite3changeset_apply(db.handle, c.size, c.data, nil, C.onConflict, nil))
	}
	db.exec("COMMIT")
	r.Apply = time.Since(start)
	r.Changes = int(C.sqlite3_total_changes(db.handle) - before)
	if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
		log.Fatal(err)
	}
}

//export onConflict
func onConflict(context unsafe.Pointer, kind C.int, change unsafe.Pointer) C.int {
	const abort = 2
	return abort
}

func (db *database) check(code C.int) {
	if code != 0 {
		log.Fatalf("SQLite error %d: %s", code, C.GoString(C.sqlite3_errmsg(db.handle)))
	}
}

func (db *database) exec(script string) {
	text := C.CString(script)
	defer C.free(unsafe.Pointer(text))
	db.check(C.sqlite3_exec(db.handle, text, nil, nil, nil))
}

var mainSchema = C.CString("main")

func (db *database) record(script string) (c changeset) {
	var session unsafe.Pointer
	db.check(C.sqlite3session_create(db.handle, mainSchema, &session))
	defer C.sqlite3session_delete(session)
	db.check(C.sqlite3session_attach(session, nil))
	db.exec(script)
	db.check(C.sqlite3session_changeset(session, &c.size, &c.data))
	return c
}

// compressed returns the changeset's size under zstd -19.
func (c changeset) compressed() int {
	room := C.ZSTD_compressBound(C.size_t(c.size))
	to := C.malloc(room)
	defer C.free(to)
	size := C.ZSTD_compress(to, room, c.data, C.size_t(c.size), 19)
	if C.ZSTD_isError(size) != 0 {
		log.Fatal("zstd failed")
	}
	return int(size)
}
