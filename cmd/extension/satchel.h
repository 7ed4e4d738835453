/* Satchel as an extension of SQLite. It is used through SQL functions: see docs/embedding.md.
 *
 * Load the library with sqlite3_load_extension. Or link to it, and have every new connection load it:
 *
 *     sqlite3_auto_extension((void (*)(void))sqlite3_satchel_init);
 */
#ifndef SATCHEL_H
#define SATCHEL_H

#include <sqlite3.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef SATCHEL_API
#define SATCHEL_API
#endif

/* The entry point, which only SQLite calls. */
SATCHEL_API int sqlite3_satchel_init(sqlite3 *db, char **error, const sqlite3_api_routines *api);

/* The oldest SQLite that can load the library, as sqlite3_libversion_number spells it. */
#define SATCHEL_OLDEST_SQLITE 3035005

/* The text of an error is "satchel: CODE: message". Messages may change, and codes do not. */
#define SATCHEL_OFFLINE "offline"               /* The hub or folder cannot be reached. */
#define SATCHEL_PAUSED "paused"                 /* The hub has paused the node. */
#define SATCHEL_UNADMITTED "unadmitted"         /* A restored hub has yet to admit the node. */
#define SATCHEL_REVOKED "revoked"               /* The hub no longer takes the node's key. */
#define SATCHEL_TICKET "ticket"                 /* The ticket is mistyped, used or expired. */
#define SATCHEL_SCHEMA "schema"                 /* The node's schema does not fit the hub's. */
#define SATCHEL_TIMEOUT "timeout"               /* The hub has not answered in the time allowed. */
#define SATCHEL_CANCELED "canceled"             /* The call was stopped or interrupted. */
#define SATCHEL_BUSY "busy"                     /* Another connection keeps the database locked. */
#define SATCHEL_NOT_NODE "not_node"             /* The database has not joined, or not to the end. */
#define SATCHEL_MISUSE "misuse"                 /* An argument or option is wrong. */
#define SATCHEL_IN_TRANSACTION "in_transaction" /* The connection has a transaction open. */
#define SATCHEL_READ_ONLY "read_only"           /* The connection cannot write. */
#define SATCHEL_NO_FILE "no_file"               /* The database is in memory, or temporary. */
#define SATCHEL_FORKED "forked"                 /* The library was loaded before this process was forked. */
#define SATCHEL_HOST "host"                     /* Satchel cannot run on this SQLite, or with its settings. */
#define SATCHEL_INTERNAL "internal"             /* A fault in Satchel. */
#define SATCHEL_FAILED "failed"                 /* Anything else, such as a full disk. */

/* Reports whether the text of an error, as from sqlite3_errmsg, has that code. */
static inline int satchel_error_is(const char *error, const char *code) {
	const char *found = error ? strstr(error, "satchel: ") : NULL;
	if (!found) return 0;
	found += strlen("satchel: ");
	return strncmp(found, code, strlen(code)) == 0 && found[strlen(code)] == ':';
}

#ifdef __cplusplus
}
#endif

#endif
