package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// strayFile is a file that will turn up again.
type strayFile struct {
	path    string
	content []byte
}

// harmFiles loses, delays, repeats, cuts or damages files that are on their way.
func (w *world) harmFiles() {
	for len(w.strayFiles) > 0 && w.dice.chance(60) {
		at := w.dice.IntN(len(w.strayFiles))
		f := w.strayFiles[at]
		w.trace("%s turns up", filepath.Base(f.path))
		must(os.MkdirAll(filepath.Dir(f.path), 0o700))
		must(os.WriteFile(f.path, f.content, 0o600))
		w.strayFiles = slices.Delete(w.strayFiles, at, at+1)
	}
	var paths []string
	for _, pattern := range []string{"*/up/*.sat", "*/down/*/*.sat", "*/segments/*.seg", "*-inbox/*", "*-thin/*"} {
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
		content := get(os.ReadFile(path))
		at := w.dice.Float64()
		fate := pick(w.dice, "lost", "late", "repeated", "cut", "damaged", "", "", "", "", "")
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
	must(os.RemoveAll(path + "-wal"))
	must(os.RemoveAll(path + "-shm"))
	for suffix, content := range i {
		must(os.WriteFile(path+suffix, content, 0o600))
	}
}

// restoreNode takes a node's backup, or puts it back.
func (w *world) restoreNode() {
	s := pick(w.dice, w.sites[0], pick(w.dice, w.sites...))
	if s.backup == nil || w.dice.chance(20) {
		w.backUpSite(s)
		return
	}
	w.restoreSite(s)
}

func (w *world) backUpSite(s *site) {
	w.trace("%s is backed up", s.file)
	s.backup = takeImage(w.path(s.file))
	s.backupMarks = s.marks
}

func (w *world) restoreSite(s *site) {
	w.count("node restored")
	w.trace("%s is restored", s.file)
	s.close()
	s.backup.put(w.path(s.file))
	w.openSite(s)
	lost := s.marks
	s.marks = s.backupMarks
	w.model.forked |= nodeSet(s.name)
	clear(s.own)
	for _, other := range w.sites {
		lost = lost.minus(other.marks)
	}
	for mark := range lost.all() {
		w.model.txs[mark].mayBeLost = true
	}
}

func (w *world) copyNode() {
	from := pick(w.dice, w.sites...)
	if len(w.sites) > len(nodeNames)+1 {
		return
	}
	s := &site{name: from.name, marks: from.marks, own: map[identity]string{}}
	s.file = fmt.Sprintf("%s-copy%d.db", from.name, len(w.sites))
	w.trace("%s is copied to %s", from.file, s.file)
	takeImage(w.path(from.file)).put(w.path(s.file))
	w.sites = append(w.sites, s)
	w.model.forked |= nodeSet(s.name)
	w.openSite(s)
}

const day = 24 * 60 * 60

// jumpClock sets the clocks of the hub or of the nodes far ahead or back, which must change no verdict.
func (w *world) jumpClock() {
	days := pick(w.dice, 40, 400, -40)
	clock := &w.clock
	whose := "hub's"
	if w.dice.chance(50) {
		clock = &w.nodeClock
		whose = "nodes'"
	}
	w.trace("the %s clock jumps by %d days", whose, days)
	clock.Add(int64(days) * day)
}

// exceedRetain lets more than `retain` pass, in cycles that distribute.
func (w *world) exceedRetain() {
	w.trace("36 days pass")
	for range 18 {
		w.pass(2 * day)
		w.cycle(office.CycleOptions{Only: office.Distribute}, nil)
	}
	w.hubBackup = nil
	w.model.era++
}

// hubLapse drops the capture of one of the hub's tables, and writes.
func (w *world) hubLapse() {
	first := pick(w.dice, w.model.schema...)
	second := pick(w.dice, w.model.schema...)
	table := pick(w.dice, "opening", "assignment", first.name, second.name)
	w.trace("the hub's capture of %s is dropped", table)
	for _, name := range w.captureTriggers(table) {
		if w.config.Postgres == "" {
			w.office.exec(fmt.Sprintf("DROP TRIGGER %q", name))
		} else {
			w.office.exec(fmt.Sprintf("DROP TRIGGER %q ON %s", name, table))
		}
	}
	w.model.era++
	w.model.lapsedIn[table] = w.model.era
	w.officeWrites()
}

const sqliteCapture = `SELECT name AS text FROM sqlite_master
	WHERE type = 'trigger' AND tbl_name = $1 AND name LIKE 'satchel%'`

// captures reports whether one of the hub's tables has Satchel's triggers.
func (w *world) captures(t *table) bool { return len(w.captureTriggers(t.name)) > 0 }

// captureTriggers returns the names of Satchel's triggers on one of the hub's tables.
func (w *world) captureTriggers(table string) []string {
	if w.config.Postgres == "" {
		return w.office.texts(sqliteCapture, table)
	}
	return w.office.texts(`SELECT tgname::text AS text FROM pg_trigger
		WHERE tgrelid = $1::text::regclass AND tgname LIKE 'satchel%'`, table)
}
