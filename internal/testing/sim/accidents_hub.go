package sim

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/postgres/pgbin"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// This file loses the hub, and puts a backup in its place.

const backupFile = "backup"

// hubBackup is the model as of the backup in backupFile.
type hubBackup struct {
	state   *state
	rejects map[int64]reject
}

// restoreHub takes the hub's backup, or puts it back.
func (w *world) restoreHub() {
	if w.hubBackup == nil || w.dice.chance(20) {
		w.backUpHub()
		return
	}
	how := pick(w.dice, "by command", "by hand", "by hand, and promoted")
	w.count("hub restored " + how)
	w.trace("the hub is restored %s", how)
	w.expectSurvivors()
	for _, t := range w.model.txs {
		t.mayBeLost = t.mayBeLost || t.node == "" // the operator discards what survives of the hub's own writes
	}
	for _, s := range w.sites {
		clear(s.own)
	}
	w.closeHub()
	if how == "by command" {
		w.restoreByCommand()
	} else {
		w.swapHub()
	}
	for _, r := range w.model.sortedRejects() {
		if r.state == "applied" && !r.marks.empty() {
			w.model.lostRulings[r.marks] = r.ruling
		}
	}
	w.model.state = w.hubBackup.state
	w.model.rejects = map[int64]*reject{}
	for id, r := range w.hubBackup.rejects {
		w.model.rejects[id] = &r
	}
	w.model.era++
	w.model.restoredIn = w.model.era
	w.model.interrupted = true
	w.openHub()
	if how == "by hand, and promoted" {
		w.mayDistribute(nil, func(ctx context.Context) error {
			_, err := w.hub.Promote(ctx, office.PromoteOptions{})
			return err
		})
		w.noteDistribution(false)
	}
	w.checkHub()
}

func (w *world) backUpHub() {
	w.trace("the hub is backed up")
	w.updateClock() // a restore distributes the backup as it is
	w.runUntilDone(func(ctx context.Context) error {
		if err := os.RemoveAll(w.path(backupFile)); err != nil {
			return err
		}
		return w.hub.Backup(ctx, w.path(backupFile))
	})
	w.hubBackup = &hubBackup{w.model.state, map[int64]reject{}}
	for id, r := range w.model.rejects {
		w.hubBackup.rejects[id] = *r
	}
}

// restoreByCommand puts the backup in place as `hub restore` does. The hub must be closed.
func (w *world) restoreByCommand() {
	options := office.RestoreOptions{Options: w.hubOptions()}
	get(office.Restore(w.ctx, w.path("satchel.yaml"), w.path(backupFile), options))
}

// swapHub puts the backup in place without Satchel, as a standby that lags would be.
func (w *world) swapHub() {
	if w.config.Postgres == "" {
		takeImage(w.path(backupFile)).put(w.path("hub.db"))
		return
	}
	office := connect("pgx", w.config.Postgres)
	defer office.close()
	office.exec("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	program := get(pgbin.Find("pg_restore"))
	load := exec.CommandContext(w.ctx, program, "--no-owner", "--dbname="+w.config.Postgres, w.path(backupFile))
	if output, err := load.CombinedOutput(); err != nil {
		fail("pg_restore: %w\n%s", err, output)
	}
}

// survivor is a row that the office inserted after the backup, and that a site had when the hub was lost.
type survivor struct {
	site *site
	row  *record
}

// expectSurvivors notes the survivors at a run's first restore. At a later one it expects none, since nodes may have
// been refreshed in between.
func (w *world) expectSurvivors() {
	w.survivors = nil
	if w.model.restoredIn > 0 {
		return
	}
	for _, s := range w.sites {
		base := w.readSiteState(s).base
		for _, t := range w.model.schema.where((*table).listed) {
			for _, r := range w.model.state.subset(t, s.name) {
				had := base.byIdentity(t, r.ids[0])
				if base.holders(had).has(s.name) && had.key == r.key && w.hubBackup.state.byKey(t, r.key) == nil {
					w.survivors = append(w.survivors, survivor{s, r})
				}
			}
		}
	}
}

// noteSurvivor checks a new reject for a row that the hub has lost.
func (w *world) noteSurvivor(listed rejects.Reject) {
	w.count("reject: a survivor")
	if w.model.restoredIn == 0 {
		fail("reject %d is a survivor, though the hub was not restored", listed.ID)
	}
	if name, op := w.survivorRow(listed); op == "insert" {
		w.returned[name] = true
	}
}

// keySpelling turns a key as a reject shows it into the model's.
var keySpelling = strings.NewReplacer("'", "", "(", "", ")", "", ", ", "/")

// survivorRow returns the row and the operation of a survivor's reject, if that is of a generated table.
func (w *world) survivorRow(listed rejects.Reject) (name rowKey, op string) {
	c := get(w.hub.Rejects.Detail(w.ctx, listed.ID, 0, 1)).Shown[0]
	at := slices.IndexFunc(w.model.schema, func(t *table) bool { return t.name == c.Table })
	if at < 0 {
		return name, ""
	}
	return rowKey{w.model.schema[at], keySpelling.Replace(c.Key)}, c.Op
}

// missingSurvivor names a row that has been undone in silence, if there is one.
func (w *world) missingSurvivor() string {
	for _, s := range w.survivors {
		sound := slices.Contains(w.sites, s.site) && !(w.model.forked | w.model.lapsed).has(s.site.name)
		if sound && w.model.onlyInsertedByOffice(s.row) && !w.returned[rowKey{s.row.table, s.row.key}] {
			return fmt.Sprintf("nothing is lost: %s, which %s had, has not come back as a reject", s.row, s.site.file)
		}
	}
	return ""
}

// onlyInsertedByOffice reports whether the one change to a row, or to its key, is an insert at the hub.
func (m *model) onlyInsertedByOffice(r *record) bool {
	var writers []string
	for _, tx := range m.txs {
		for _, c := range flatten(tx.changes) {
			if c.table == r.table && (c.key == r.key || c.keyAfter() == r.key) {
				writers = append(writers, tx.node)
			}
		}
	}
	return slices.Equal(writers, []string{""})
}
