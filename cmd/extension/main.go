// Command extension is Satchel as a loadable extension of SQLite. Build it with the script `build`
// in this folder, which alone sets the tag satchel_extension.
//
// The library has no SQLite of its own, since two copies in one process cancel each other's locks.
//
//   - load.c is the entry point, and checks the host;
//   - forward.c passes the driver's calls to the host's SQLite;
//   - marks.c marks the connection's commits;
//   - calls.c has the SQL functions, which go through bridge.go to package extension;
//   - process.c deals with signals, forks and unloading.
//
// Loading and marking are in C alone, so they cost no call into Go, and work after a fork.
package main

func main() {}
