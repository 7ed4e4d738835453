package fleettest

import (
	"os"
	"path/filepath"
)

// Branch adds a node in a folder of its own, and makes it a branch with those rules, which may be empty. It returns
// the fleet whose hub that branch is, and whose HQ is the branch's database. The two fleets share their clock.
func (f *Fleet) Branch(name, rules string, params ...string) *Fleet {
	f.T.Helper()
	b := &Fleet{T: f.T, Engine: SQLite, Dir: filepath.Join(f.Dir, name), Above: f, name: name}
	b.Options = f.Options
	b.Options.Warn = b.warn
	f.Must(os.Mkdir(b.Dir, 0o700))
	_, err := f.Hub.Nodes.Add(f.T.Context(), b.Dir, parseParams(params), name)
	f.Must(err)
	b.HQ = b.Node(name)
	f.T.Cleanup(b.closeHub)
	f.branches = append(f.branches, b)
	b.Setup(rules)
	return b
}

// SyncUp syncs a branch with the hub above.
func (f *Fleet) SyncUp() {
	f.T.Helper()
	f.Must(f.SyncVia(f.name, f.Above.Mailbox()))
}

// SettleTree carries all work from the nodes at any depth below this hub up to it, and its answers down again.
func (f *Fleet) SettleTree() {
	f.T.Helper()
	f.carryUp()
	f.carryDown()
}

func (f *Fleet) carryUp() {
	f.T.Helper()
	for _, b := range f.branches {
		b.carryUp()
		b.SyncUp()
	}
	f.Sync()
	f.Cycle()
}

func (f *Fleet) carryDown() {
	f.T.Helper()
	f.Sync()
	for _, b := range f.branches {
		b.SyncUp()
		b.Cycle()
		b.carryDown()
	}
}
