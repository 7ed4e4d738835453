// A node in C. Usage: example LIBRARY DB join TICKET | LIBRARY DB run SQL... | LIBRARY DB sync

#include <stdio.h>
#include <string.h>

#include "satchel.h"

static int print_row(void *unused, int count, char **values, char **names) {
	(void)unused, (void)count, (void)names;
	return puts(values[0]) < 0;
}

static int run(sqlite3 *db, const char *command, char **args, char **error) {
	if (strcmp(command, "join") == 0) {
		char *sql = sqlite3_mprintf("SELECT satchel_join(%Q) ->> 'node'", args[0]);
		int code = sqlite3_exec(db, sql, print_row, NULL, error);
		sqlite3_free(sql);
		return code;
	}
	if (strcmp(command, "run") == 0) {
		int code = SQLITE_OK;
		for (; *args && code == SQLITE_OK; args++) {
			code = sqlite3_exec(db, *args, NULL, NULL, error); // Each commit reaches the hub as a transaction of its own.
		}
		return code;
	}
	return sqlite3_exec(db, "SELECT satchel_sync('{\"wait\": true}') ->> 'rejects'", print_row, NULL, error);
}

int main(int count, char **args) {
	sqlite3 *db = NULL;
	char *error = NULL;
	if (count < 4 || sqlite3_open(args[2], &db) != SQLITE_OK) return 2;
	sqlite3_busy_timeout(db, 60000);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_FKEY, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 1, NULL);

	int code = sqlite3_load_extension(db, args[1], NULL, &error);
	if (code == SQLITE_OK) code = run(db, args[3], args + 4, &error);
	if (satchel_error_is(error, SATCHEL_OFFLINE)) {
		code = sqlite3_exec(db, "SELECT 'offline, pending: ' || (satchel_status() ->> 'pending')", print_row, NULL, NULL);
	} else if (error) {
		fprintf(stderr, "%s\n", error);
	}
	sqlite3_free(error);
	sqlite3_close(db);
	return code != SQLITE_OK;
}
