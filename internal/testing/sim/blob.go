package sim

/*
#include <stdlib.h>

// The driver has no incremental blob I/O, so these come straight from the SQLite that it links in.
extern int sqlite3_open(const char *path, void **db);
extern int sqlite3_close(void *db);
extern int sqlite3_blob_open(void *db, const char *schema, const char *table, const char *column, long long row,
	int writable, void **blob);
extern int sqlite3_blob_write(void *blob, const void *content, int size, int offset);
extern int sqlite3_blob_close(void *blob);

static int write_blob(const char *path, const char *table, long long row, const void *content, int size) {
	void *db = 0, *blob = 0;
	int failed = sqlite3_open(path, &db) || sqlite3_blob_open(db, "main", table, "bytes", row, 1, &blob) ||
		sqlite3_blob_write(blob, content, size, 0);
	failed |= sqlite3_blob_close(blob);
	sqlite3_close(db);
	return failed;
}
*/
import "C"

import "unsafe"

// writeBlob overwrites the start of a row's column bytes in place, which fires no trigger. It reports whether
// SQLite allowed that.
func writeBlob(path, table string, rowid int, content string) bool {
	cPath, cTable, cContent := C.CString(path), C.CString(table), unsafe.Pointer(C.CString(content))
	defer C.free(unsafe.Pointer(cPath))
	defer C.free(unsafe.Pointer(cTable))
	defer C.free(cContent)
	return C.write_blob(cPath, cTable, C.longlong(rowid), cContent, C.int(len(content))) == 0
}
