//go:build satchel_extension

// Capture triggers log printf() with no arguments, which SQLite answers with NULL and so no application
// calls. Here it answers with a mark: a negative number that is the same throughout one transaction, and
// another in the next. See loggedTotal in package nodedb.
//
// A commit shows in the data version of a database that it has written to. So marking takes no hook, and
// no object in any schema.

#include "internal.h"

struct marker {
	sqlite3_int64 mark;
	// witness names a database that the marked transaction writes to, or is NULL. version is its data version.
	char *witness;
	unsigned version;
};

static int is_writing(sqlite3 *db, const char *name) { return host->txn_state(db, name) == SQLITE_TXN_WRITE; }

static unsigned data_version(sqlite3 *db, const char *name) {
	unsigned version = 0;
	host->file_control(db, name, SQLITE_FCNTL_DATA_VERSION, &version);
	return version;
}

// find_witness returns the name of a database that the transaction writes to, or NULL on a failure.
static char *find_witness(sqlite3 *db) {
	if (is_writing(db, "main")) return host->mprintf("main");
	char *witness = NULL;
	sqlite3_stmt *list = NULL;
	if (host->prepare_v2(db, "PRAGMA database_list", -1, &list, NULL) != SQLITE_OK) return NULL;
	while (!witness && host->step(list) == SQLITE_ROW) {
		const char *name = (const char *)host->column_text(list, 1);
		int is_attached = host->column_int(list, 0) >= 2;
		if (name && is_attached && is_writing(db, name)) witness = host->mprintf("%s", name);
	}
	host->finalize(list);
	return witness;
}

static void renew_mark(struct marker *m) {
	sqlite3_uint64 bits;
	host->randomness(sizeof bits, &bits);
	m->mark = ~(sqlite3_int64)(bits >> 1);
}

static void give_mark(sqlite3_context *context, int count, sqlite3_value **args) {
	struct marker *m = host->user_data(context);
	sqlite3 *db = host->context_db_handle(context);
	if (m->witness && (!is_writing(db, m->witness) || data_version(db, m->witness) != m->version)) {
		host->free(m->witness);
		m->witness = NULL;
		renew_mark(m);
	}
	// While there is no witness the mark stays, so commits may travel together, and none is cut.
	if (!m->witness) {
		m->witness = find_witness(db);
		m->version = m->witness ? data_version(db, m->witness) : 0;
	}
	host->result_int64(context, m->mark);
}

static void free_marker(void *marker) {
	host->free(((struct marker *)marker)->witness);
	host->free(marker);
}

// expire_statements has SQLite compile the connection's statements again, as any change of a setting does.
// Those from before the load would go on calling the built-in function.
static void expire_statements(sqlite3 *db) {
	int enabled = 1;
	host->db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, -1, &enabled);
	host->db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, !enabled, NULL);
	host->db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, enabled, NULL);
}

int register_marks(sqlite3 *db) {
	struct marker *m = host->malloc(sizeof *m);
	if (!m) return SQLITE_NOMEM;
	*m = (struct marker){0};
	renew_mark(m);
	int code = host->create_function_v2(db, "printf", 0, SQLITE_UTF8 | SQLITE_INNOCUOUS, m, give_mark, NULL, NULL,
		free_marker);
	expire_statements(db);
	return code;
}
