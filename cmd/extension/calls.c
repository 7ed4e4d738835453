//go:build satchel_extension

#include <stdlib.h>

#include "_cgo_export.h"
#include "internal.h"

struct function {
	const char *name;
	int least_args, most_args;
	// opens is set if the function opens the database, on a connection of Satchel's own.
	int opens;
	// most_state is the highest sqlite3_txn_state in which the host's connection is not in that one's way.
	int most_state;
};

#define PREFIX "satchel_"

static const struct function functions[] = {
	{PREFIX "join", 1, 2, 1, SQLITE_TXN_NONE},
	{PREFIX "sync", 0, 1, 1, SQLITE_TXN_NONE},
	{PREFIX "watch", 0, 1, 1, SQLITE_TXN_NONE},
	{PREFIX "status", 0, 0, 1, SQLITE_TXN_READ},
	{PREFIX "stop", 0, 1, 0, SQLITE_TXN_WRITE},
	{PREFIX "events", 0, 2, 0, SQLITE_TXN_WRITE},
};

// binding is the user data of one function on one connection.
struct binding {
	const struct function *function;
	struct connection *connection;
};

// has_mutexes reports whether the host's SQLite can be used from several threads. Only then does it
// grant a connection the mutex that it asks for.
static int has_mutexes(void) {
	sqlite3 *probe = NULL;
	host->open_v2(":memory:", &probe, SQLITE_OPEN_READWRITE | SQLITE_OPEN_FULLMUTEX, NULL);
	int found = probe && host->db_mutex(probe);
	host->close(probe);
	return found;
}

static int uses_default_vfs(sqlite3 *db) {
	sqlite3_vfs *vfs = NULL;
	host->file_control(db, "main", SQLITE_FCNTL_VFS_POINTER, &vfs);
	return vfs == host->vfs_find(NULL);
}

static int locks_exclusively(sqlite3 *db) {
	sqlite3_stmt *pragma = NULL;
	if (host->prepare_v2(db, "PRAGMA main.locking_mode", -1, &pragma, NULL) != SQLITE_OK) return 0;
	const char *mode = host->step(pragma) == SQLITE_ROW ? (const char *)host->column_text(pragma, 0) : NULL;
	int exclusive = mode && strcmp(mode, "exclusive") == 0;
	host->finalize(pragma);
	return exclusive;
}

// find_obstacle returns why a function cannot run on the connection now, or NULL.
static const char *find_obstacle(const struct function *f, struct connection *c) {
	if (is_forked()) {
		return FAILURE(SATCHEL_FORKED, "this process was forked after Satchel was loaded; "
			"load it only after the fork, or sync from the parent");
	}
	if (!c->session && !has_mutexes()) {
		return FAILURE(SATCHEL_HOST, "this SQLite is built or configured for a single thread");
	}
	if (!f->opens) return NULL;
	const char *path = host->db_filename(c->db, "main");
	if (!path || !*path) return FAILURE(SATCHEL_NO_FILE, "a node is a file, and this database is temporary");
	if (host->db_readonly(c->db, "main") == 1) return FAILURE(SATCHEL_READ_ONLY, "open the database for writing");
	if (host->txn_state(c->db, NULL) > f->most_state) {
		return FAILURE(SATCHEL_IN_TRANSACTION, "commit or roll back first, and finish or reset any SELECT");
	}
	if (!uses_default_vfs(c->db)) {
		return FAILURE(SATCHEL_HOST, "Satchel uses the default VFS, and this connection has another");
	}
	if (locks_exclusively(c->db)) {
		return FAILURE(SATCHEL_BUSY, "with PRAGMA locking_mode = EXCLUSIVE, this connection keeps Satchel's out");
	}
	return NULL;
}

int satchel_is_interrupted(struct call *call) {
	release_signals(call->connection); // the handler of Ctrl-C may be what interrupts
	hold_signals(call->connection);
	// The parser checks for an interrupt at white space. sqlite3_is_interrupted needs SQLite 3.41.
	sqlite3_stmt *nothing = NULL;
	return host->prepare_v2(call->connection->db, " ", -1, &nothing, NULL) == SQLITE_INTERRUPT;
}

static void answer(sqlite3_context *context, int count, sqlite3_value **args) {
	const struct binding *b = host->user_data(context);
	struct connection *c = b->connection;
	const char *obstacle = find_obstacle(b->function, c);
	if (obstacle) {
		host->result_error(context, obstacle, -1);
		return;
	}
	struct call call = {.connection = c, .function = b->function->name + strlen(PREFIX)};
	for (int i = 0; i < count; i++) call.args[i] = (const char *)host->value_text(args[i]);

	guard_forks();
	hold_signals(c);
	if (!c->session) c->session = satchelOpenSession((char *)host->db_filename(c->db, "main"));
	satchelAnswer(c->session, &call);
	release_signals(c);

	if (call.error) {
		host->result_error(context, call.error, -1);
		free(call.error);
	} else if (call.json) {
		host->result_text(context, call.json, -1, free);
	} else {
		host->result_int64(context, call.number);
	}
}

// release_connection ends the session once its last function has gone, as all do when the connection closes.
static void release_connection(struct connection *c) {
	if (--c->functions > 0) return;
	if (c->session && !is_forked()) {
		hold_signals(c);
		satchelCloseSession(c->session);
		release_signals(c);
	}
	host->free(c);
}

static void free_binding(void *binding) {
	release_connection(((struct binding *)binding)->connection);
	host->free(binding);
}

static int register_function(struct connection *c, const struct function *f, int args) {
	struct binding *b = host->malloc(sizeof *b);
	if (!b) return SQLITE_NOMEM;
	*b = (struct binding){f, c};
	c->functions++;
	// No trigger or view may call these: the schema comes from the hub, and they take URLs and paths.
	return host->create_function_v2(c->db, f->name, args, SQLITE_UTF8 | SQLITE_DIRECTONLY, b, answer, NULL, NULL,
		free_binding);
}

int register_calls(sqlite3 *db) {
	struct connection *c = host->malloc(sizeof *c);
	if (!c) return SQLITE_NOMEM;
	*c = (struct connection){.db = db, .functions = 1};
	int code = SQLITE_OK;
	for (const struct function *f = functions; f < functions + sizeof functions / sizeof *f; f++) {
		for (int args = f->least_args; args <= f->most_args && code == SQLITE_OK; args++) {
			code = register_function(c, f, args);
		}
	}
	release_connection(c);
	return code;
}
