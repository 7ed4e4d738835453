// Package filelocks makes this program's SQLite safe beside another copy of SQLite in the same process, such
// as the system's or modernc's. Importing it is all that it takes.
//
// SQLite's POSIX locks belong to the process. So two copies in one process do not see each other's locks, and
// when either closes a file, the other's locks on it end. The one that closes first then deletes the WAL to
// which the other goes on committing.
//
// On Linux this package has SQLite take open-file-description locks instead, which conflict with the POSIX locks
// of the same process too, and keeps a file open for as long as anybody has a lock on it. Windows' locks need no
// help, and the extension has no SQLite of its own. On other systems the package does nothing.
package filelocks
