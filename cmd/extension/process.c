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

void hold_signals(struct connection *c) { block_signals(&c->signals); }
void release_signals(struct connection *c) { pthread_sigmask(SIG_SETMASK, &c->signals, NULL); }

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
