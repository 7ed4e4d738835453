//go:build satchel_extension

// These are the functions of SQLite that the driver calls. Each jumps to the host's. They are hidden, so
// that nothing else in the process can take them for SQLite.

#include "internal.h"

#ifdef _WIN32
#define HIDDEN
#else
#define HIDDEN __attribute__((visibility("hidden")))
#endif

typedef void (*destructor)(void *);
typedef void (*sql_function)(sqlite3_context *, int, sqlite3_value **);

HIDDEN void *sqlite3_aggregate_context(sqlite3_context *a, int b) { return host->aggregate_context(a, b); }
HIDDEN int sqlite3_backup_finish(sqlite3_backup *a) { return host->backup_finish(a); }
HIDDEN sqlite3_backup *sqlite3_backup_init(sqlite3 *a, const char *b, sqlite3 *c, const char *d) {
	return host->backup_init(a, b, c, d);
}
HIDDEN int sqlite3_backup_pagecount(sqlite3_backup *a) { return host->backup_pagecount(a); }
HIDDEN int sqlite3_backup_remaining(sqlite3_backup *a) { return host->backup_remaining(a); }
HIDDEN int sqlite3_backup_step(sqlite3_backup *a, int b) { return host->backup_step(a, b); }
HIDDEN int sqlite3_bind_blob64(sqlite3_stmt *a, int b, const void *c, sqlite3_uint64 d, destructor e) {
	return host->bind_blob64(a, b, c, d, e);
}
HIDDEN int sqlite3_bind_double(sqlite3_stmt *a, int b, double c) { return host->bind_double(a, b, c); }
HIDDEN int sqlite3_bind_int(sqlite3_stmt *a, int b, int c) { return host->bind_int(a, b, c); }
HIDDEN int sqlite3_bind_int64(sqlite3_stmt *a, int b, sqlite3_int64 c) { return host->bind_int64(a, b, c); }
HIDDEN int sqlite3_bind_null(sqlite3_stmt *a, int b) { return host->bind_null(a, b); }
HIDDEN int sqlite3_bind_parameter_count(sqlite3_stmt *a) { return host->bind_parameter_count(a); }
HIDDEN int sqlite3_bind_parameter_index(sqlite3_stmt *a, const char *b) { return host->bind_parameter_index(a, b); }
HIDDEN int sqlite3_bind_text64(sqlite3_stmt *a, int b, const char *c, sqlite3_uint64 d, destructor e,
	unsigned char f) {
	return host->bind_text64(a, b, c, d, e, f);
}
HIDDEN int sqlite3_blob_bytes(sqlite3_blob *a) { return host->blob_bytes(a); }
HIDDEN int sqlite3_blob_close(sqlite3_blob *a) { return host->blob_close(a); }
HIDDEN int sqlite3_blob_open(sqlite3 *a, const char *b, const char *c, const char *d, sqlite3_int64 e, int f,
	sqlite3_blob **g) {
	return host->blob_open(a, b, c, d, e, f, g);
}
HIDDEN int sqlite3_blob_read(sqlite3_blob *a, void *b, int c, int d) { return host->blob_read(a, b, c, d); }
HIDDEN int sqlite3_blob_write(sqlite3_blob *a, const void *b, int c, int d) { return host->blob_write(a, b, c, d); }
HIDDEN int sqlite3_changes(sqlite3 *a) { return host->changes(a); }
HIDDEN int sqlite3_clear_bindings(sqlite3_stmt *a) { return host->clear_bindings(a); }
HIDDEN int sqlite3_close_v2(sqlite3 *a) { return host->close_v2(a); }
HIDDEN const void *sqlite3_column_blob(sqlite3_stmt *a, int b) { return host->column_blob(a, b); }
HIDDEN int sqlite3_column_bytes(sqlite3_stmt *a, int b) { return host->column_bytes(a, b); }
HIDDEN int sqlite3_column_count(sqlite3_stmt *a) { return host->column_count(a); }
// A host that is built with SQLITE_OMIT_DECLTYPE lacks this one.
HIDDEN const char *sqlite3_column_decltype(sqlite3_stmt *a, int b) {
	return host->column_decltype ? host->column_decltype(a, b) : NULL;
}
HIDDEN double sqlite3_column_double(sqlite3_stmt *a, int b) { return host->column_double(a, b); }
HIDDEN sqlite3_int64 sqlite3_column_int64(sqlite3_stmt *a, int b) { return host->column_int64(a, b); }
HIDDEN const char *sqlite3_column_name(sqlite3_stmt *a, int b) { return host->column_name(a, b); }
HIDDEN const unsigned char *sqlite3_column_text(sqlite3_stmt *a, int b) { return host->column_text(a, b); }
HIDDEN int sqlite3_column_type(sqlite3_stmt *a, int b) { return host->column_type(a, b); }
HIDDEN void *sqlite3_commit_hook(sqlite3 *a, int (*b)(void *), void *c) { return host->commit_hook(a, b, c); }
HIDDEN int sqlite3_create_collation(sqlite3 *a, const char *b, int c, void *d,
	int (*e)(void *, int, const void *, int, const void *)) {
	return host->create_collation(a, b, c, d, e);
}
HIDDEN int sqlite3_create_function(sqlite3 *a, const char *b, int c, int d, void *e, sql_function f, sql_function g,
	void (*h)(sqlite3_context *)) {
	return host->create_function(a, b, c, d, e, f, g, h);
}
HIDDEN sqlite3_filename sqlite3_db_filename(sqlite3 *a, const char *b) { return host->db_filename(a, b); }
HIDDEN sqlite3 *sqlite3_db_handle(sqlite3_stmt *a) { return host->db_handle(a); }
HIDDEN int sqlite3_errcode(sqlite3 *a) { return host->errcode(a); }
HIDDEN const char *sqlite3_errmsg(sqlite3 *a) { return host->errmsg(a); }
HIDDEN const char *sqlite3_errstr(int a) { return host->errstr(a); }
HIDDEN int sqlite3_exec(sqlite3 *a, const char *b, int (*c)(void *, int, char **, char **), void *d, char **e) {
	return host->exec(a, b, c, d, e);
}
HIDDEN int sqlite3_extended_errcode(sqlite3 *a) { return host->extended_errcode(a); }
HIDDEN int sqlite3_file_control(sqlite3 *a, const char *b, int c, void *d) { return host->file_control(a, b, c, d); }
HIDDEN int sqlite3_finalize(sqlite3_stmt *a) { return host->finalize(a); }
HIDDEN int sqlite3_get_autocommit(sqlite3 *a) { return host->get_autocommit(a); }
HIDDEN void sqlite3_interrupt(sqlite3 *a) { host->interruptx(a); }
HIDDEN sqlite3_int64 sqlite3_last_insert_rowid(sqlite3 *a) { return host->last_insert_rowid(a); }
HIDDEN const char *sqlite3_libversion(void) { return host->libversion(); }
HIDDEN int sqlite3_libversion_number(void) { return host->libversion_number(); }
HIDDEN int sqlite3_limit(sqlite3 *a, int b, int c) { return host->limit(a, b, c); }
HIDDEN int sqlite3_open_v2(const char *a, sqlite3 **b, int c, const char *d) { return host->open_v2(a, b, c, d); }
HIDDEN int sqlite3_prepare_v2(sqlite3 *a, const char *b, int c, sqlite3_stmt **d, const char **e) {
	return host->prepare_v2(a, b, c, d, e);
}
HIDDEN int sqlite3_reset(sqlite3_stmt *a) { return host->reset(a); }
HIDDEN void sqlite3_result_blob(sqlite3_context *a, const void *b, int c, destructor d) {
	host->result_blob(a, b, c, d);
}
HIDDEN void sqlite3_result_double(sqlite3_context *a, double b) { host->result_double(a, b); }
HIDDEN void sqlite3_result_error(sqlite3_context *a, const char *b, int c) { host->result_error(a, b, c); }
HIDDEN void sqlite3_result_error_toobig(sqlite3_context *a) { host->result_error_toobig(a); }
HIDDEN void sqlite3_result_int(sqlite3_context *a, int b) { host->result_int(a, b); }
HIDDEN void sqlite3_result_int64(sqlite3_context *a, sqlite3_int64 b) { host->result_int64(a, b); }
HIDDEN void sqlite3_result_null(sqlite3_context *a) { host->result_null(a); }
HIDDEN void sqlite3_result_text(sqlite3_context *a, const char *b, int c, destructor d) {
	host->result_text(a, b, c, d);
}
HIDDEN void sqlite3_result_zeroblob(sqlite3_context *a, int b) { host->result_zeroblob(a, b); }
HIDDEN void *sqlite3_rollback_hook(sqlite3 *a, destructor b, void *c) { return host->rollback_hook(a, b, c); }
HIDDEN int sqlite3_set_authorizer(sqlite3 *a,
	int (*b)(void *, int, const char *, const char *, const char *, const char *), void *c) {
	return host->set_authorizer(a, b, c);
}
HIDDEN const char *sqlite3_sourceid(void) { return host->sourceid(); }
HIDDEN int sqlite3_step(sqlite3_stmt *a) { return host->step(a); }
HIDDEN int sqlite3_stmt_readonly(sqlite3_stmt *a) { return host->stmt_readonly(a); }
HIDDEN int sqlite3_stmt_status(sqlite3_stmt *a, int b, int c) { return host->stmt_status(a, b, c); }
HIDDEN int sqlite3_system_errno(sqlite3 *a) { return host->system_errno(a); }
HIDDEN int sqlite3_threadsafe(void) { return host->xthreadsafe(); }
HIDDEN void *sqlite3_update_hook(sqlite3 *a, void (*b)(void *, int, char const *, char const *, sqlite3_int64),
	void *c) {
	return host->update_hook(a, b, c);
}
HIDDEN void *sqlite3_user_data(sqlite3_context *a) { return host->user_data(a); }
HIDDEN const void *sqlite3_value_blob(sqlite3_value *a) { return host->value_blob(a); }
HIDDEN int sqlite3_value_bytes(sqlite3_value *a) { return host->value_bytes(a); }
HIDDEN double sqlite3_value_double(sqlite3_value *a) { return host->value_double(a); }
HIDDEN sqlite3_int64 sqlite3_value_int64(sqlite3_value *a) { return host->value_int64(a); }
HIDDEN const unsigned char *sqlite3_value_text(sqlite3_value *a) { return host->value_text(a); }
HIDDEN int sqlite3_value_type(sqlite3_value *a) { return host->value_type(a); }
