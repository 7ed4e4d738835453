package sim

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
)

// nodeMigratesFirst has a node run a migration and go on working, before the hub runs the same.
// Its work must wait, and then be judged like any other.
func (w *world) nodeMigratesFirst() {
	s := pick(w.dice, w.sites...)
	t := w.model.schema.migrating()
	if !w.undisturbed(s) || !w.model.marksLeft() {
		return
	}
	if drained := w.drain(s); !drained {
		return
	}
	old := w.model.state.columnName("words")
	script := fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO words_%d;", t, old, w.step)
	adds := w.dice.chance(60)
	rebuilds := w.dice.chance(50)
	if adds {
		script += fmt.Sprintf("ALTER TABLE %s ADD COLUMN extra%d %s;", t, w.step, extraKind.sql)
	}
	w.trace("%s migrates first: %s rebuilding %v", s.file, script, rebuilds)
	s.app.exec(script)
	if rebuilds {
		s.rebuild(t)
	}
	w.siteWriter(s, true).commit(true, func(wr *writer) { wr.useRelease(t) })
	w.expectWaiting(s)

	w.model.state = w.model.state.clone()
	w.renameColumn(t)
	if adds {
		w.addColumn(t)
	}
	w.model.migrated = true
	must(w.migrateOnce(script))
	w.cycle(office.CycleOptions{}, nil)
	w.sync(s, "mailbox", "", nil)
	w.count("node caught up")
}

var createdName = regexp.MustCompile(`^CREATE TABLE \S+`)

// rebuild makes a table anew as migration tools do, which drops its triggers.
func (s *site) rebuild(t *table) {
	create := s.app.texts("SELECT sql AS text FROM sqlite_master WHERE name = $1", t.name)[0]
	s.app.exec(fmt.Sprintf(`PRAGMA foreign_keys = OFF; PRAGMA legacy_alter_table = ON; BEGIN; %[2]s;
		INSERT INTO next SELECT * FROM %[1]s; DROP TABLE %[1]s; ALTER TABLE next RENAME TO %[1]s; COMMIT;
		PRAGMA legacy_alter_table = OFF`, t, createdName.ReplaceAllString(create, "CREATE TABLE next")))
}

// useRelease edits a row, also in the column that the step's migration has added, and inserts another.
func (wr *writer) useRelease(t *table) {
	added := row{}
	if column := fmt.Sprint("extra", wr.world.step); wr.app.columnNames(t)[column] != "" {
		added[column] = token(wr.tx.mark)
	}
	if h, found := wr.someRow(schema{t}, nil); found {
		wr.update(h, added.with(row{"note": h.text("note") + token(wr.tx.mark)}), nil)
	}
	if values := wr.newRow(t); values != nil {
		wr.add(t, values.with(added), false)
	}
}

func (w *world) expectWaiting(s *site) {
	done, err := s.node.Sync(w.ctx, client.SyncOptions{Via: w.path("mailbox")})
	if !errors.Is(err, client.ErrSchema) || done.Packed > 0 {
		fail("no pieces: %s is ahead of the hub, yet its sync packed %d and gave %v", s.file, done.Packed, err)
	}
	if status := get(s.node.Status(w.ctx)); status.Pending == 0 || status.Problem == "" {
		fail("nothing stalls unseen: %s is ahead of the hub, and its status is %+v", s.file, status)
	}
}

func (w *world) migrateOnce(script string) (err error) {
	w.atTheHub(nil, func(ctx context.Context) error {
		_, err = w.hub.Setup(ctx, office.SetupOptions{Migration: script})
		return err
	})
	w.checkHub()
	return err
}
