// What the files of the C half share.
#include <signal.h>
#include <sqlite3.h>
#include <stdint.h>

// With SQLITE_CORE, sqlite3ext.h gives the table of routines, and redefines no function.
#define SQLITE_CORE
#include <sqlite3ext.h>

#include "satchel.h"

#ifndef _WIN32
#pragma GCC visibility push(hidden)
#endif

// FAILURE spells an error as satchel.h describes it.
#define FAILURE(code, message) "satchel: " code ": " message

// host is the SQLite that has loaded the library.
extern const sqlite3_api_routines *host;

// connection is the state of one connection of the host. SQLite runs one of its functions at a time.
struct connection {
	sqlite3 *db;
	// functions counts the SQL functions that point here.
	int functions;
	// session is Go's handle, or 0 until the first call.
	uintptr_t session;
#ifndef _WIN32
	// signals is the thread's own mask, while the thread is in Go.
	sigset_t signals;
#endif
};

int register_marks(sqlite3 *db);
int register_calls(sqlite3 *db);

// keep_loaded keeps the library that holds an address in the process for good.
void keep_loaded(const void *address);
// is_forked reports whether this is a child of the process that loaded the library. It has no Go runtime.
int is_forked(void);
// guard_forks keeps a fork from leaving SQLite locked in the child by a thread of Go's.
void guard_forks(void);
// hold_signals keeps the host's handlers off this thread, until release_signals.
void hold_signals(struct connection *c);
void release_signals(struct connection *c);

#ifndef _WIN32
#pragma GCC visibility pop
#endif
