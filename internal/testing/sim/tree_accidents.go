package sim

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// cutLine stops a branch's syncs upward for a good part of the run.
func (t *tree) cutLine() {
	m := pick(t.dice, t.hubs()[1:]...)
	m.downUntil = min(t.step+10+t.dice.IntN(30), t.config.Steps)
	t.trace("the line of %s is down until step %d", m.name, m.downUntil)
	t.pass(day)
}

func (t *tree) refresh() {
	m := pick(t.dice, t.nodes()...)
	t.trace("refresh %s", m.name)
	t.at(m.above, t.someFault(), nil, func(ctx context.Context) error { return m.above.hub.Nodes.Refresh(ctx, m.name) })
}

// migrate adds or renames a column at the top.
func (t *tree) migrate() {
	t.migrations++
	t.top.hubBackup = "" // its restore would have to be followed by the migration again
	name := pick(t.dice, "account", "sale", "line")
	words := t.top.app.columnNames(&table{name: name})["words"]
	script := pick(t.dice,
		fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO words_%d", name, words, t.migrations),
		fmt.Sprintf("ALTER TABLE %s ADD COLUMN extra%d INTEGER NOT NULL DEFAULT 7", name, t.migrations))
	t.trace("migrate: %s", script)
	t.at(t.top, nil, nil, func(ctx context.Context) error {
		_, err := t.top.hub.Setup(ctx, office.SetupOptions{Migration: script})
		return err
	})
}

// callNode has the top call a node at any depth.
func (t *tree) callNode() {
	m := pick(t.dice, t.nodes()...)
	token := fmt.Sprint("call ", t.step)
	t.trace("the top makes %s to %s", token, m.path())
	t.tokens[get(t.top.hub.Nodes.Request(t.ctx, m.path(), "echo", map[string]any{"token": token}))] = token
}

// restoreTill takes the backup of a node that is no hub, or puts it back.
func (t *tree) restoreTill() {
	tills := t.tills()
	m := pick(t.dice, tills[int(t.config.Seed)%4], tills[int(t.config.Seed)%4], pick(t.dice, tills...))
	if m.backup == nil || t.dice.chance(20) {
		t.trace("%s is backed up", m.file)
		m.backup = takeImage(t.path(m.file))
		m.backupMarks = m.marks
		return
	}
	t.count("node restored")
	t.trace("%s is restored", m.file)
	m.close()
	m.backup.put(t.path(m.file))
	t.open(m)
	t.loseWork(m, m.backupMarks)
}

// loseWork notes that a member has only some of its own transactions left.
func (t *tree) loseWork(m *member, left marks) {
	for mark := range m.marks.minus(left).all() {
		t.txs[mark].mayBeLost = true
	}
	m.marks = left
	m.forked = true
}

func (t *tree) copyTill() {
	from := pick(t.dice, t.tills()...)
	from.forked = true
	m := &member{name: from.name, above: from.above, regions: from.regions, marks: from.marks, forked: true}
	m.file = fmt.Sprintf("%s-copy%d.db", from.name, t.step)
	t.trace("%s is copied to %s", from.file, m.file)
	takeImage(t.path(from.file)).put(t.path(m.file))
	t.open(m)
	t.members = append(t.members, m)
}
