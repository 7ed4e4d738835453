package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/client"
)

// strayFile is a file that will turn up again.
type strayFile struct {
	path    string
	content []byte
}

// harmFiles loses, delays, repeats, cuts or damages files that are on their way.
func (w *world) harmFiles() {
	for len(w.strayFiles) > 0 && w.chance(60) {
		at := w.rand.IntN(len(w.strayFiles))
		f := w.strayFiles[at]
		w.trace("%s turns up", filepath.Base(f.path))
		must(os.MkdirAll(filepath.Dir(f.path), 0o700))
		must(os.WriteFile(f.path, f.content, 0o600))
		w.strayFiles = slices.Delete(w.strayFiles, at, at+1)
	}
	var paths []string
	for _, pattern := range []string{"*/up/*.sat", "*/down/*/*.sat", "*/segments/*.seg", "*-inbox/*"} {
		paths = append(paths, get(filepath.Glob(w.path(pattern)))...)
	}
	// Names have random parts, which must not decide the order.
	stable := func(path string) string {
		parts := strings.Split(filepath.Base(path), ".")
		if len(parts) < 5 {
			return filepath.Dir(path)
		}
		return filepath.Dir(path) + parts[0] + parts[2]
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(stable(a), stable(b)) })
	for _, path := range paths {
		content, at := get(os.ReadFile(path)), w.rand.Float64()
		fate := pick(w, "lost", "late", "repeated", "cut", "damaged", "", "", "", "", "")
		if fate == "" || len(content) == 0 {
			continue
		}
		w.count("file: " + fate)
		w.trace("%s is %s", strings.TrimPrefix(path, w.path("")), fate)
		if fate == "late" || fate == "repeated" {
			w.strayFiles = append(w.strayFiles, strayFile{path, content})
		}
		switch offset := int(at * float64(len(content))); fate {
		case "lost", "late":
			must(os.Remove(path))
		case "cut":
			must(os.Truncate(path, int64(offset)))
		case "damaged":
			content[offset] ^= 0x10
			must(os.WriteFile(path, content, 0o600))
		}
	}
}

// image is a SQLite database at rest: the content of its files, by suffix.
type image map[string][]byte

func takeImage(path string) image {
	taken := image{}
	for _, suffix := range []string{"", "-wal"} {
		if content, err := os.ReadFile(path + suffix); !errors.Is(err, fs.ErrNotExist) {
			taken[suffix] = get(content, err)
		}
	}
	return taken
}

func (i image) put(path string) {
	must(errors.Join(os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm")))
	for suffix, content := range i {
		must(os.WriteFile(path+suffix, content, 0o600))
	}
}

// restoreNode takes a node's backup, or puts it back.
func (w *world) restoreNode() {
	s := pick(w, w.sites[0], pick(w, w.sites...))
	if s.backup == nil || w.chance(20) {
		w.trace("%s is backed up", s.file)
		s.backup, s.backupMarks = takeImage(w.path(s.file)), maps.Clone(s.marks)
		return
	}
	w.count("node restored")
	w.trace("%s is restored", s.file)
	s.close()
	s.backup.put(w.path(s.file))
	w.openSite(s)
	since := s.marks
	s.marks, w.forked[s.name] = maps.Clone(s.backupMarks), true
	for mark := range since {
		if !slices.ContainsFunc(w.sites, func(other *site) bool { return other.marks[mark] }) {
			w.txs[mark].forfeit = true
		}
	}
}

func (w *world) copyNode() {
	from := pick(w, w.sites...)
	if len(w.sites) > len(nodeNames)+1 {
		return
	}
	s := &site{name: from.name, file: fmt.Sprintf("%s%d.db", from.name, len(w.sites)), marks: maps.Clone(from.marks)}
	w.trace("%s is copied to %s", from.file, s.file)
	takeImage(w.path(from.file)).put(w.path(s.file))
	w.sites, w.forked[s.name] = append(w.sites, s), true
	w.openSite(s)
}

type hubBackup struct {
	image
	layout
	rejected map[int64]reject
}

// restoreHub takes the hub's backup, or puts it back.
func (w *world) restoreHub() {
	if w.Postgres != "" {
		return
	}
	if w.hubBackup == nil || w.chance(20) {
		w.trace("the hub is backed up")
		w.insist(func(ctx context.Context) error {
			return errors.Join(os.RemoveAll(w.path("backup.db")), w.hub.Backup(ctx, w.path("backup.db")))
		})
		w.hubBackup = &hubBackup{takeImage(w.path("backup.db")), w.layout, map[int64]reject{}}
		for id, r := range w.rejected {
			w.hubBackup.rejected[id] = *r
		}
		return
	}
	w.count("hub restored")
	w.trace("the hub is restored")
	for _, t := range w.txs[1:] {
		t.forfeit = t.forfeit || t.node == "" // the hub's own later writes are gone
	}
	w.closeHub()
	w.hubBackup.put(w.path("hub.db"))
	w.layout, w.hubRestored, w.cutOff, w.atHub, w.rejected = w.hubBackup.layout, true, true, tables{}, map[int64]*reject{}
	for id, r := range w.hubBackup.rejected {
		w.rejected[id] = &r
	}
	w.openHub()
	w.checkRejects()
}

// jump lets more than `retain` pass.
func (w *world) jump() {
	w.trace("31 days pass")
	w.clock.Add(31 * 24 * 60 * 60)
	w.hubBackup = nil
}

// nodeLapse has a node insert a visit that its log does not keep.
func (w *world) nodeLapse() {
	s := pick(w, w.sites...)
	wr := &writer{w, s.app, nil, s.app.tables(s.file)}
	account := wr.someAccount()
	if account == 0 {
		return
	}
	if wr.tx = w.begin(s.name); wr.tx == nil {
		return
	}
	wr.tx.unlogged, w.lapsed[s.name], s.marks[wr.tx.mark] = true, true, true
	w.sync(s, "", client.PreComms, nil)
	how := pick(w, "drops its triggers", "wipes its log")
	if how == "drops its triggers" {
		for _, name := range s.app.texts("SELECT name AS text FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'visit'") {
			s.app.exec(`DROP TRIGGER "` + name + `"`)
		}
	}
	wr.insertVisit(chosenKeys+100+wr.tx.mark, account)
	if how == "wipes its log" {
		s.app.exec("DELETE FROM satchel_log")
	}
	w.trace("%s %s, and loses track of %s", s.file, how, wr.tx)
	w.sync(s, "", client.PreComms, nil)
}

const dropGuard = "DROP TRIGGER IF EXISTS own_guard"

// refuse gives a node a trigger that refuses some of the hub's changes, or takes it away.
func (w *world) refuse() {
	s := pick(w, w.sites[0], pick(w, w.sites...))
	if s.app.exec(dropGuard); w.chance(30) {
		w.trace("%s refuses nothing", s.file)
		return
	}
	w.trace("%s refuses changes to the region or history of an account", s.file)
	w.lapsed[s.name] = true
	s.app.exec("CREATE TRIGGER own_guard BEFORE UPDATE OF region, history ON account BEGIN SELECT RAISE(ABORT, 'not here'); END")
}

// hubLapse drops the capture of one of the hub's tables, and writes.
func (w *world) hubLapse() {
	table := pick(w, "account", "visit", "line", "opening", "assignment")
	w.trace("the hub's triggers on %s are dropped", table)
	for _, drop := range w.hubTriggers(table) {
		w.office.exec(drop)
	}
	w.hubWrites()
}

// hubTriggers returns a statement to drop each trigger on a table.
func (w *world) hubTriggers(table string) []string {
	drops := `SELECT 'DROP TRIGGER "' || name || '"' AS text FROM sqlite_master WHERE type = 'trigger' AND tbl_name = '%s'`
	if w.Postgres != "" {
		drops = `SELECT 'DROP TRIGGER "' || tgname || '" ON %s' AS text FROM pg_trigger WHERE tgrelid = '%[1]s'::regclass AND NOT tgisinternal`
	}
	return w.office.texts(fmt.Sprintf(drops, table))
}
