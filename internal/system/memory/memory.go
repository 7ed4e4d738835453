// Package memory keeps the copies of a huge value from adding up in a process.
package memory

import "runtime/debug"

// Huge is the size from which a copy of a value is worth more than the time to avoid it.
const Huge = 8 << 20

// MakeRoom comes before work that takes that many bytes. If they are Huge, it first gives Go's garbage back to the
// system: the collector would run only afterwards, and SQLite cannot use what Go has freed but kept.
func MakeRoom(size int) {
	if size >= Huge {
		debug.FreeOSMemory()
	}
}
