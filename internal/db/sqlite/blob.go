package sqlite

/*
#include <stdlib.h>

// The driver has no incremental blob I/O, so these come straight from the SQLite that it links in.
extern int sqlite3_blob_open(void *db, const char *schema, const char *table, const char *column, long long row,
	int writable, void **blob);
extern int sqlite3_blob_bytes(void *blob);
extern int sqlite3_blob_read(void *blob, void *content, int size, int offset);
extern int sqlite3_blob_write(void *blob, const void *content, int size, int offset);
extern int sqlite3_blob_close(void *blob);

static int open_blob(void *db, const char *table, const char *column, long long row, int writable, void **blob) {
	return sqlite3_blob_open(db, "main", table, column, row, writable, blob);
}
*/
import "C"

import (
	"cmp"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/system/memory"
)

// Cell is one column of one row of a table that has rowids.
type Cell struct {
	Table, Column string
	RowID         int64
}

// ReadBlob returns the blob in a cell. Unlike a query, it takes no memory for a second copy.
func (c *Conn) ReadBlob(cell Cell) (content []byte, err error) {
	err = c.withBlob(cell, 0, func(blob unsafe.Pointer) C.int {
		size := C.sqlite3_blob_bytes(blob)
		memory.MakeRoom(int(size))
		content = make([]byte, size)
		return C.sqlite3_blob_read(blob, unsafe.Pointer(unsafe.SliceData(content)), size, 0)
	})
	return content, err
}

// FillBlob writes parts, one after another, into the zeroblob in a cell. It copies none of them, and fires no trigger.
func (c *Conn) FillBlob(cell Cell, parts [][]byte) error {
	return c.withBlob(cell, 1, func(blob unsafe.Pointer) C.int {
		var offset C.int
		for _, part := range parts {
			code := C.sqlite3_blob_write(blob, unsafe.Pointer(unsafe.SliceData(part)), C.int(len(part)), offset)
			if code != 0 {
				return code
			}
			offset += C.int(len(part))
		}
		return 0
	})
}

// withBlob opens the blob in a cell for use, which returns a result code of SQLite's.
func (c *Conn) withBlob(cell Cell, writable C.int, use func(blob unsafe.Pointer) C.int) error {
	table, column := C.CString(cell.Table), C.CString(cell.Column)
	defer C.free(unsafe.Pointer(table))
	defer C.free(unsafe.Pointer(column))
	db := reflect.ValueOf(c.raw).Elem().FieldByName("db").UnsafePointer() // the driver does not export its handle
	var blob unsafe.Pointer
	code := C.open_blob(db, table, column, C.longlong(cell.RowID), writable, &blob)
	if code == 0 {
		code = use(blob)
		code = cmp.Or(code, C.sqlite3_blob_close(blob))
	}
	if code == 0 {
		return nil
	}
	failure := sqlite3.Error{Code: sqlite3.ErrNo(code & 0xff), ExtendedCode: sqlite3.ErrNoExtended(code)}
	return classify(fmt.Errorf("%s.%s of row %d: %w", cell.Table, cell.Column, cell.RowID, failure))
}
