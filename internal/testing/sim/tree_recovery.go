package sim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// This file loses the tree's hubs, and recovers them as the manual says.

func (t *tree) restoreTop() { t.restoreHubOf(t.top) }

func (t *tree) restoreBranch() {
	branches := t.hubs()[1:]
	t.restoreHubOf(branches[int(t.config.Seed)%len(branches)])
}

// restoreHubOf takes a hub's backup, or puts it back.
func (t *tree) restoreHubOf(m *member) {
	if m.hubBackup == "" || t.dice.chance(20) {
		t.trace("%s is backed up", m.name)
		m.hubBackup = t.path(fmt.Sprint("backup", t.step))
		m.backupMarks = m.marks
		must(m.hub.Backup(t.ctx, m.hubBackup))
		return
	}
	t.count("restored: " + m.name)
	t.trace("%s is restored", m.name)
	m.close()
	get(office.Restore(t.ctx, t.configOf(m), m.hubBackup, office.RestoreOptions{Options: t.hubOptions()}))
	t.open(m)
	t.loseWork(m, m.backupMarks)
	t.recovered = true
}

// rebuildBranch loses a branch with all its files, makes it anew from above, and admits its nodes.
func (t *tree) rebuildBranch() {
	m := pick(t.dice, t.hubs()[1:]...)
	t.count("rebuilt: " + m.name)
	t.trace("%s is lost, and rebuilt", m.name)
	m.close()
	lost := get(filepath.Glob(t.path(m.file + "*")))
	for _, path := range append(lost, t.mailboxOf(m), filepath.Dir(t.configOf(m))) {
		must(os.RemoveAll(path))
	}
	t.loseWork(m, marks{})
	t.recovered = true
	// The backups are of a fleet with the lost branch's key, which would have to be replaced again.
	m.hubBackup = ""
	m.above.hubBackup = ""
	t.plainCycle(m.above)
	must(m.above.hub.Nodes.Revoke(t.ctx, m.name))
	t.install(m, true)

	below := t.those(func(other *member) bool { return other.above == m })
	for _, node := range below {
		node.downUntil = 0
		t.plainSync(node)
	}
	if _, err := m.hub.Cycle(t.ctx, office.CycleOptions{}); errors.Is(err, office.ErrFenced) {
		t.trace("%s is fenced, and promoted", m.name)
		get(m.hub.Promote(t.ctx, office.PromoteOptions{Force: true}))
	} else {
		must(err)
	}
	t.plainCycle(m)
	admitted := map[string]bool{}
	for _, node := range below {
		if !admitted[node.name] {
			must(m.hub.Nodes.Admit(t.ctx, node.name, office.AdmitOptions{Params: node.params()}))
		}
		admitted[node.name] = true
	}
}
