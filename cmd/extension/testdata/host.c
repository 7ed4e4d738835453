// A program that loads the extension, as an application in C does. It reads a command a line, and answers each
// with one line. N is a digit that names a connection. Usage: host LIBRARY
//
//   N SQL              runs SQL, and prints its values or its error
//   open N URI         opens a connection; load N loads the extension; close N closes it
//   start N SQL        runs SQL on a thread; finish prints the outcome of the oldest such thread
//   interrupt N        calls sqlite3_interrupt
//   keep N SQL         compiles a statement; step steps it; reset resets it
//   hook N             sets a commit hook; commits prints how often that has run
//   everywhere         has each new connection load the extension, and get shout() and the collation backwards
//   single             configures SQLite for one thread
//   copy PATH          loads the extension into another copy of SQLite
//   fork COMMAND;;…    runs commands in a child, and prints their answers
//   signals            starts a storm of signals, whose handler needs a large stack
//   fault              dereferences NULL, and recovers in a handler from before the load
//   time COUNT COMMAND prints the nanoseconds that the command takes that many times
//   cpu                prints the nanoseconds of CPU time so far
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../satchel.h"

static const char *library;
static sqlite3 *connections[10];
static sqlite3_stmt *kept;
static int commits;
static sigjmp_buf recovery;

static struct task {
	pthread_t thread;
	sqlite3 *db;
	char *sql, *answer;
} tasks[16];
static int started, finished;

static char *outcome(const char *error) { return error ? sqlite3_mprintf("error: %s", error) : sqlite3_mprintf("ok"); }

static int add_row(void *answer, int count, char **values, char **names) {
	for (int i = 0; i < count; i++) {
		sqlite3_str_appendf(answer, "%s%s", sqlite3_str_length(answer) ? "|" : "", values[i] ? values[i] : "NULL");
	}
	return 0;
}

static char *run_sql(sqlite3 *db, const char *sql) {
	sqlite3_str *values = sqlite3_str_new(NULL);
	char *error = NULL;
	sqlite3_exec(db, sql, add_row, values, &error);
	char *answer = sqlite3_str_finish(values);
	return error || !answer ? outcome(error) : answer;
}

static void *run_task(void *task) {
	struct task *t = task;
	t->answer = run_sql(t->db, t->sql);
	return NULL;
}

static int count_commit(void *unused) {
	commits++;
	return 0;
}

static void shout(sqlite3_context *context, int count, sqlite3_value **args) {
	sqlite3_result_text(context, sqlite3_mprintf("%s!", sqlite3_value_text(args[0])), -1, sqlite3_free);
}

static int backwards(void *unused, int left_size, const void *left, int right_size, const void *right) {
	int order = memcmp(right, left, left_size < right_size ? left_size : right_size);
	return order ? order : right_size - left_size;
}

static int extend(sqlite3 *db, char **error, const void *api) {
	sqlite3_create_collation(db, "backwards", SQLITE_UTF8, NULL, backwards);
	return sqlite3_create_function(db, "shout", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, shout, NULL, NULL);
}

static char *load_into_copy(const char *path) {
	void *copy = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
	if (!copy) return outcome(dlerror());
#define COPY(function) ((__typeof__(&function))dlsym(copy, #function))
	sqlite3 *db;
	char *error = NULL;
	COPY(sqlite3_open)(":memory:", &db);
	COPY(sqlite3_enable_load_extension)(db, 1);
	COPY(sqlite3_load_extension)(db, library, NULL, &error);
	return outcome(error);
}

static void fill_stack(int signal) {
	volatile char room[32 << 10];
	for (size_t i = 0; i < sizeof room; i += 8) room[i] = 0x55;
}

static void recover(int signal) { siglongjmp(recovery, 1); }

static char *run(char *line);

static char *run_in_child(char *commands) {
	int ends[2];
	if (pipe(ends) != 0) return outcome("no pipe");
	if (fork() == 0) {
		alarm(20); // a child that hangs must not outlive its test
		for (char *next; commands; commands = next) {
			if ((next = strstr(commands, ";;"))) *next = 0, next += 2;
			dprintf(ends[1], "%s;;", run(commands));
		}
		exit(0);
	}
	close(ends[1]);
	int status;
	wait(&status);
	char answers[4096] = "";
	int answered = status == 0 && read(ends[0], answers, sizeof answers - 1) > 0;
	close(ends[0]);
	return answered ? sqlite3_mprintf("%s", answers) : outcome("the child has failed");
}

static char *run_timed(char *line) {
	char *command;
	long count = strtol(line, &command, 10);
	struct timespec from, to;
	clock_gettime(CLOCK_MONOTONIC, &from);
	while (count-- > 0) {
		char *answer = run(command + 1);
		if (strncmp(answer, "error", 5) == 0) return answer;
		sqlite3_free(answer);
	}
	clock_gettime(CLOCK_MONOTONIC, &to);
	return sqlite3_mprintf("%lld", (to.tv_sec - from.tv_sec) * 1000000000LL + to.tv_nsec - from.tv_nsec);
}

static char *run(char *line) {
	char *rest = strchr(line, ' ') ? strchr(line, ' ') + 1 : "";
	if (*line >= '0' && *line <= '9') return run_sql(connections[*line - '0'], rest);
	sqlite3 **db = &connections[*rest >= '0' && *rest <= '9' ? *rest - '0' : 0];
	char *error = NULL;
#define IS(word) (strncmp(line, word, strlen(word)) == 0)
	if (IS("open")) {
		int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI;
		if (sqlite3_open_v2(rest + 2, db, flags, NULL) != SQLITE_OK) return outcome(sqlite3_errmsg(*db));
		sqlite3_busy_timeout(*db, 60000);
		sqlite3_enable_load_extension(*db, 1);
	} else if (IS("load")) {
		sqlite3_load_extension(*db, library, NULL, &error);
	} else if (IS("close")) {
		sqlite3_close_v2(*db);
	} else if (IS("start")) {
		struct task *t = &tasks[started++];
		*t = (struct task){.db = *db, .sql = strdup(rest + 2)};
		pthread_create(&t->thread, NULL, run_task, t);
	} else if (IS("finish")) {
		pthread_join(tasks[finished].thread, NULL);
		return tasks[finished++].answer;
	} else if (IS("interrupt")) {
		sqlite3_interrupt(*db);
	} else if (IS("keep")) {
		sqlite3_prepare_v2(*db, rest + 2, -1, &kept, NULL);
	} else if (IS("step")) {
		if (sqlite3_step(kept) < SQLITE_ROW) return outcome(sqlite3_errmsg(sqlite3_db_handle(kept)));
	} else if (IS("reset")) {
		sqlite3_reset(kept);
	} else if (IS("hook")) {
		sqlite3_commit_hook(*db, count_commit, NULL);
	} else if (IS("commits")) {
		return sqlite3_mprintf("%d", commits);
	} else if (IS("everywhere")) {
		sqlite3_auto_extension((void (*)(void))extend);
		sqlite3_auto_extension((void (*)(void))dlsym(dlopen(library, RTLD_NOW), "sqlite3_satchel_init"));
	} else if (IS("single")) {
		sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
	} else if (IS("copy")) {
		return load_into_copy(rest);
	} else if (IS("fork")) {
		return run_in_child(rest);
	} else if (IS("signals")) {
		sigaction(SIGALRM, &(struct sigaction){.sa_handler = fill_stack, .sa_flags = SA_RESTART}, NULL);
		setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
	} else if (IS("fault")) {
		if (!sigsetjmp(recovery, 1)) *(volatile int *)NULL = 1;
	} else if (IS("cpu")) {
		return sqlite3_mprintf("%lld", clock() * (1000000000LL / CLOCKS_PER_SEC));
	} else if (IS("time")) {
		return run_timed(rest);
	} else {
		error = "no such command";
	}
	return outcome(error);
}

int main(int count, char **args) {
	library = args[1];
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_RESETHAND}, NULL);
	char *line = NULL;
	for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
		line[strcspn(line, "\n")] = 0;
		char *answer = run(line);
		for (char *c = answer; (c = strchr(c, '\n'));) *c = ' ';
		puts(answer);
		fflush(stdout);
	}
	return 0;
}
