//go:build satchel_extension

#ifdef _WIN32
#define SATCHEL_API __declspec(dllexport)
#endif

#include "internal.h"

const sqlite3_api_routines *host;

// adopt_host makes api the library's SQLite, and reports false if it already has another.
static int adopt_host(const sqlite3_api_routines *api) {
	const sqlite3_api_routines *present = NULL;
	if (!__atomic_compare_exchange_n(&host, &present, api, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
		return present == api;
	}
	keep_loaded(api); // a job may outlive its connection
	return 1;
}

static int is_loaded(sqlite3 *db) {
	sqlite3_stmt *probe = NULL;
	int loaded = host->prepare_v2(db, "SELECT satchel_status()", -1, &probe, NULL) == SQLITE_OK;
	host->finalize(probe);
	host->exec(db, "", NULL, NULL, NULL); // an error that is left behind would fail sqlite3_open
	return loaded;
}

SATCHEL_API int sqlite3_satchel_init(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
	// SQLite unloads a library when its connection closes or its entry point fails, and Go's threads never end.
	keep_loaded(&host);
	if (!api) return SQLITE_ERROR; // this SQLite was built without extensions
	if (api->libversion_number() < SATCHEL_OLDEST_SQLITE) {
		const int oldest = SATCHEL_OLDEST_SQLITE;
		*error = api->mprintf(FAILURE(SATCHEL_HOST, "Satchel needs SQLite 3.%d.%d or later, and this is %s"),
			oldest / 1000 % 1000, oldest % 1000, api->libversion());
		return SQLITE_ERROR;
	}
	if (!adopt_host(api)) {
		*error = api->mprintf(FAILURE(SATCHEL_HOST, "another copy of SQLite in this process has loaded Satchel; "
			"use only that one, since two copies cancel each other's locks"));
		return SQLITE_ERROR;
	}
	if (is_loaded(db)) return SQLITE_OK;
	// Marks that began in the middle of a transaction would cut it in two.
	if (host->txn_state(db, NULL) == SQLITE_TXN_WRITE) {
		*error = api->mprintf(FAILURE(SATCHEL_IN_TRANSACTION, "commit or roll back before loading Satchel"));
		return SQLITE_ERROR;
	}
	int code = register_marks(db);
	return code == SQLITE_OK ? register_calls(db) : code;
}

// sqlite3_extension_init is the entry point that SQLite finds whatever the file is called.
SATCHEL_API int sqlite3_extension_init(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
	return sqlite3_satchel_init(db, error, api);
}
