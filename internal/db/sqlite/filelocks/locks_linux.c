//go:build !satchel_extension

// SQLite counts the locks of all its connections to a file together, and may release through one descriptor
// what it took through another. So all connections here get the same descriptor, which owns the locks.

#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// vfs is version 3 of sqlite3_vfs, whose header only the driver has.
struct vfs {
	int version, file_size, max_path;
	void *next, *name, *data, *other_methods[13];
	int (*set_system_call)(struct vfs *, const char *name, void *call);
	void *(*get_system_call)(struct vfs *, const char *name);
};

struct vfs *sqlite3_vfs_find(const char *name);

// file is a database or its shared memory, as long as its descriptor is open.
struct file {
	struct file *next;
	dev_t device;
	ino_t inode;
	int descriptor, writable;
	// users counts SQLite's opens that it has not closed. At 0, the file waits for others' locks to end.
	int users;
	// guard is the descriptor of take_guard, or -1.
	int guard;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct file *files;

static struct file *find_descriptor(int descriptor) {
	struct file *f = files;
	while (f && f->descriptor != descriptor) f = f->next;
	return f;
}

// find_path returns the file to use for a path. One that is neither writable nor in use is passed over.
static struct file *find_path(const char *path, int writes) {
	struct stat s;
	if (stat(path, &s) != 0) return NULL;
	struct file *f = files;
	for (; f; f = f->next) {
		if (f->device == s.st_dev && f->inode == s.st_ino && (f->writable || f->users > 0 || !writes)) break;
	}
	return f;
}

static int has_suffix(const char *path, const char *suffix) {
	size_t length = strlen(path), tail = strlen(suffix);
	return length >= tail && strcmp(path + length - tail, suffix) == 0;
}

static int open_new(const char *path, int flags, int mode) {
	// A later connection may want to write through the descriptor of one that only reads.
	int descriptor = open(path, (flags & ~O_ACCMODE) | O_RDWR, mode);
	int writable = descriptor >= 0;
	if (!writable && (flags & O_ACCMODE) == O_RDONLY) descriptor = open(path, flags, mode);
	struct stat s;
	if (descriptor <= STDERR_FILENO || fstat(descriptor, &s) != 0 || !S_ISREG(s.st_mode)) return descriptor;
	struct file *f = malloc(sizeof *f);
	if (!f) {
		close(descriptor);
		errno = ENOMEM;
		return -1;
	}
	*f = (struct file){files, s.st_dev, s.st_ino, descriptor, writable, 1, -1};
	files = f;
	return descriptor;
}

static int open_again(struct file *f, const char *path, int writes) {
	if (faccessat(AT_FDCWD, path, writes ? R_OK | W_OK : R_OK, AT_EACCESS) != 0) return -1;
	if (writes && !f->writable) {
		errno = EACCES;
		return -1;
	}
	f->users++;
	return f->descriptor;
}

static int open_file(const char *path, int flags, int mode) {
	int never_locked = flags & O_EXCL || has_suffix(path, "-wal") || has_suffix(path, "-journal");
	if (never_locked) return open(path, flags, mode);
	int writes = (flags & O_ACCMODE) != O_RDONLY;
	pthread_mutex_lock(&mutex);
	struct file *f = find_path(path, writes);
	int descriptor = f ? open_again(f, path, writes) : open_new(path, flags, mode);
	pthread_mutex_unlock(&mutex);
	return descriptor;
}

static int is_locked(const struct file *f) {
	struct flock found = {.l_type = F_WRLCK};
	return fcntl(f->descriptor, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK;
}

// take_guard keeps everybody from locking the file until its guard is closed, and reports false if somebody
// has. The guard is opened anew: a child that is about to exec may share the file's own description, and
// would keep that locked. A file that cannot be written goes unguarded.
static int take_guard(struct file *f) {
	char path[32];
	snprintf(path, sizeof path, "/proc/self/fd/%d", f->descriptor);
	if (f->guard < 0) f->guard = open(path, O_RDWR | O_CLOEXEC);
	return f->guard < 0 || fcntl(f->guard, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 || errno != EAGAIN;
}

// may_close reports whether the file can be closed without ending a lock that matters.
static int may_close(struct file *f) {
	struct stat s;
	if (fstat(f->descriptor, &s) == 0 && s.st_nlink == 0) return 1;
	return !is_locked(f) && take_guard(f);
}

static void close_unused(void) {
	for (struct file **link = &files, *f; (f = *link);) {
		if (f->users > 0 || !may_close(f)) {
			link = &f->next;
			continue;
		}
		close(f->descriptor);
		if (f->guard >= 0) close(f->guard);
		*link = f->next;
		free(f);
	}
}

static int close_file(int descriptor) {
	pthread_mutex_lock(&mutex);
	struct file *f = find_descriptor(descriptor);
	int shared = f != NULL;
	if (shared && --f->users == 0) {
		fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
		close_unused();
	}
	pthread_mutex_unlock(&mutex);
	return shared ? 0 : close(descriptor);
}

static int control_file(int descriptor, int command, ...) {
	va_list args;
	va_start(args, command);
	void *argument = va_arg(args, void *);
	va_end(args);
	pthread_mutex_lock(&mutex);
	int shared = find_descriptor(descriptor) != NULL;
	pthread_mutex_unlock(&mutex);
	int replacement = command == F_SETLK ? F_OFD_SETLK
		: command == F_SETLKW ? F_OFD_SETLKW
		: command == F_GETLK ? F_OFD_GETLK
		: 0;
	if (!shared || !replacement) return fcntl(descriptor, command, argument);
	((struct flock *)argument)->l_pid = 0;
	return fcntl(descriptor, replacement, argument);
}

static int kernel_has_locks(void) {
	int descriptor = open("/", O_RDONLY | O_CLOEXEC);
	int has = fcntl(descriptor, F_OFD_GETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
	close(descriptor);
	return has;
}

void satchel_replace_locks(void) {
	struct vfs *v = sqlite3_vfs_find("unix");
	if (!v || v->version < 3 || !kernel_has_locks()) return;
	// Connections can share a descriptor only if they never seek.
	if (!v->get_system_call(v, "pread") && !v->get_system_call(v, "pread64")) return;
	v->set_system_call(v, "open", open_file);
	v->set_system_call(v, "close", close_file);
	v->set_system_call(v, "fcntl", control_file);
}
