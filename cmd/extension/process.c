//go:build satchel_extension

#define _GNU_SOURCE

#include "internal.h"

#ifdef _WIN32

#include <windows.h>

void keep_loaded(const void *address) {
	HMODULE module;
	GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, address, &module);
}

int is_forked(void) { return 0; }
void hold_signals(struct connection *c) {}
void release_signals(struct connection *c) {}
void guard_forks(void) {}

#else

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

void keep_loaded(const void *address) {
	Dl_info library;
	if (dladdr(address, &library) && !dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE)) {
		dlerror(); // the address is in the program itself
	}
}

// A handler that the host has installed without SA_ONSTACK would overrun the small stack of a goroutine. So
// a thread blocks signals while it runs Go, except for those that the thread itself raises by a fault.
static void block_signals(sigset_t *before) {
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGSYS};
	sigset_t blocked;
	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, before);
}

// Go's threads unblock SIGCHLD whatever they inherit, so its handler is moved to their stack for signals.
// Go itself does that only for a handler from before the load.
static void move_child_handler(void) {
	struct sigaction action;
	sigaction(SIGCHLD, NULL, &action);
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || action.sa_flags & SA_ONSTACK) return;
	action.sa_flags |= SA_ONSTACK;
	sigaction(SIGCHLD, &action, NULL);
}

void hold_signals(struct connection *c) {
	move_child_handler();
	block_signals(&c->signals);
}

void release_signals(struct connection *c) { pthread_sigmask(SIG_SETMASK, &c->signals, NULL); }

// A child would wait for ever for a global mutex of SQLite that one of Go's threads held at the fork.
// So the forking thread holds them all. It never waits for one, since their order is SQLite's secret.
enum { FIRST_MUTEX = SQLITE_MUTEX_STATIC_MAIN, LAST_MUTEX = SQLITE_MUTEX_STATIC_VFS1, MUTEX_TRIES = 20000 };

// next_mutex is the first that this thread does not hold.
static __thread int next_mutex = FIRST_MUTEX;

static int is_applications(int mutex) { return mutex >= SQLITE_MUTEX_STATIC_APP1 && mutex <= SQLITE_MUTEX_STATIC_APP3; }

static void leave_mutexes(void) {
	while (next_mutex > FIRST_MUTEX) {
		if (!is_applications(--next_mutex)) host->mutex_leave(host->mutex_alloc(next_mutex));
	}
}

static void enter_mutexes(void) {
	for (int tries = 0; next_mutex <= LAST_MUTEX && tries < MUTEX_TRIES;) {
		if (is_applications(next_mutex) || host->mutex_try(host->mutex_alloc(next_mutex)) == SQLITE_OK) {
			next_mutex++;
			continue;
		}
		leave_mutexes();
		tries++;
		usleep(50);
	}
}

static void register_fork_handlers(void) { pthread_atfork(enter_mutexes, leave_mutexes, leave_mutexes); }

void guard_forks(void) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, register_fork_handlers);
}

static pid_t loading_process;
static sigset_t loading_signals;

int is_forked(void) { return getpid() != loading_process; }

// Go's threads inherit the mask under which its runtime starts, which is between these two constructors.
__attribute__((constructor(101))) static void before_runtime(void) {
	loading_process = getpid();
	block_signals(&loading_signals);
}

__attribute__((constructor)) static void after_runtime(void) { pthread_sigmask(SIG_SETMASK, &loading_signals, NULL); }

#endif
