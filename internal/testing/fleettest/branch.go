package fleettest

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/office"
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

// Rebuild deletes a branch's database and all that its hub half kept, and sets a new one up in its place. The nodes
// below are yet to be admitted.
func (f *Fleet) Rebuild(rules string) {
	f.T.Helper()
	f.closeHub()
	lost, err := filepath.Glob(f.HQ.Address + "*")
	f.Must(err)
	for _, path := range append(lost, f.Mailbox()) {
		f.Must(os.RemoveAll(path))
	}
	above := f.Above.Hub.Nodes
	f.Must(above.Revoke(f.T.Context(), f.name))
	_, err = above.AddEach(f.T.Context(), f.Dir, []office.NewNode{{Name: f.name, Rebuild: true}})
	f.Must(err)
	f.Setup(rules)
}

// AdmitAll has the nodes call, and admits them.
func (f *Fleet) AdmitAll() {
	f.T.Helper()
	f.Sync()
	names := slices.Clone(f.Names)
	for _, b := range f.branches {
		b.SyncUp()
		names = append(names, b.name)
	}
	f.Cycle()
	for _, name := range names {
		f.Must(f.Hub.Nodes.Admit(f.T.Context(), name, office.AdmitOptions{}))
	}
}
