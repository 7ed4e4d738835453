package fleettest

import "testing"

// Stalled returns a fleet whose one node, a, has work that waits behind reject 1.
func Stalled(t testing.TB) *Fleet {
	t.Helper()
	f := New(t, SQLite, "CREATE TABLE note (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO note VALUES (1, 0)",
		"tables: {note: {send: all, on_reject: pause}}")
	a := f.Add("a")
	f.HQ.Write("UPDATE note SET n = 1")
	a.Write("UPDATE note SET n = 2")
	f.Settle(1)
	a.Write("INSERT INTO note VALUES (2, 0)")
	f.Settle(1)
	return f
}
