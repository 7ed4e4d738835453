package office_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestNewKeysReachHeldLaterAndPendingWork(t *testing.T) {
	corrections := map[string]office.Order{
		"renumber": {Correction: withNewKeys}, "set": {Correction: typedSet("visit:900.id=950")},
	}
	for name, order := range corrections {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
				a := f.Node("a")
				f.HQ.Write("INSERT INTO visit VALUES (900, 12, 'stranger')")
				a.Write("INSERT INTO visit VALUES (900, 11, 'mine')", "INSERT INTO line VALUES (901, 900, 1, 1)")
				a.Write("INSERT INTO line VALUES (902, 900, 1, 1)")
				f.Sync()
				f.Cycle()
				ordered(f, byID(1), office.Order{Correction: order.Correction, DryRun: true}, "1 applied", "2 released")
				ordered(f, byID(1), order, "1 applied", "2 released")
				a.Write("INSERT INTO line VALUES (903, 900, 1, 1)",
					"UPDATE visit SET note = 'still mine' WHERE id = 900")
				_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Only: office.Distribute})
				f.Must(err)
				f.Sync()
				const families = "SELECT line.id, note FROM line JOIN visit ON visit.id = visit_id " +
					"WHERE line.id BETWEEN 901 AND 904 ORDER BY 1"
				a.Expect(families, "901|still mine", "902|still mine", "903|still mine")
				a.Expect("SELECT name, old_id, note FROM satchel_renumbered JOIN visit ON id = new_id",
					"visit|900|still mine")
				a.Write("INSERT INTO line VALUES (904, 900, 1, 1)")
				allSettled(f)
				f.HQ.Expect(families, "901|still mine", "902|still mine", "903|still mine", "904|stranger")
			})
		})
	}
}

// The application lets SQLite choose every key. Each row names its family, so a
// child under a stranger shows.
func TestAnUnchangedApplicationRunsOnManyNodes(t *testing.T) {
	const schema = `
		CREATE TABLE job (id INTEGER PRIMARY KEY, family TEXT NOT NULL, edits INTEGER NOT NULL DEFAULT 0, after INTEGER
			REFERENCES job (id) ON DELETE CASCADE);
		CREATE TABLE part (id INTEGER PRIMARY KEY, job_id INTEGER NOT NULL REFERENCES job (id)
			ON DELETE CASCADE, family TEXT NOT NULL);
		CREATE TABLE extra (job_id INTEGER PRIMARY KEY REFERENCES job (id) ON DELETE CASCADE, family TEXT NOT NULL);
		CREATE TABLE tag (part INTEGER NOT NULL, word TEXT NOT NULL, family TEXT NOT NULL, PRIMARY KEY (part, word))`
	const rules = `tables:
  job: {send: all, ids: {renumber: true}}
  part: {send: {follow: job}, ids: {renumber: true}}
  extra: {send: {follow: job}}
  tag: {send: all, references: {part: part}}`
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := fleettest.New(t, engine, schema, rules)
				app := &jobApp{f: f, random: rand.New(rand.NewPCG(seed, 1)), families: map[string][]string{},
					want: map[string]*jobFamily{}}
				for _, name := range []string{"a", "b", "c", "d"} {
					f.Add(name)
				}
				for step := range 250 {
					app.step(step)
				}
				f.Settle(1)
				app.check()
			})
		})
	}
}

type jobFamily struct{ jobs, parts, edits int }

func (j *jobFamily) String() string { return fmt.Sprintf("%d|%d|%d|%[3]d", j.jobs, j.edits, j.parts) }

func countFamily(family string) string {
	return fmt.Sprintf(`SELECT count(*), sum(edits), (SELECT count(*) FROM part WHERE family = '%s'),
		(SELECT count(*) FROM tag WHERE family = '%[1]s') FROM job WHERE family = '%[1]s'`, family)
}

type jobApp struct {
	f        *fleettest.Fleet
	random   *rand.Rand
	families map[string][]string
	want     map[string]*jobFamily
}

func (app *jobApp) step(step int) {
	name := app.f.Names[app.random.IntN(len(app.f.Names))]
	db, own, family := app.f.Node(name), app.families[name], fmt.Sprint(name, step)
	choice := app.random.IntN(12)
	if len(own) > 0 && choice > 1 {
		family = own[len(own)-1-app.random.IntN(min(len(own), 3))]
	} else {
		choice = 0
	}
	root, want := fmt.Sprintf("FROM job WHERE family = '%s' AND after IS NULL", family), app.want[family]
	// Pending rows whose keys another node's rows have taken are away until their verdict.
	if want != nil && choice < 7 && db.Text(countFamily(family)) != want.String() {
		return
	}
	switch choice {
	case 0:
		db.Write("INSERT INTO job (family) VALUES ('"+family+"')", "INSERT INTO extra SELECT id, family "+root)
		app.families[name], app.want[family] = append(own, family), &jobFamily{jobs: 1}
	case 2, 3:
		db.Write("INSERT INTO part (job_id, family) SELECT id, family "+root,
			"INSERT INTO tag VALUES (last_insert_rowid(), 'w', '"+family+"')")
		want.parts++
	case 4:
		db.Write("INSERT INTO job (family, after) SELECT family, id " + root)
		want.jobs++
	case 5:
		db.Write("UPDATE job SET edits = edits + 1 WHERE id IN (SELECT id " + root + ")")
		want.edits++
	case 6: // SQLite will give these keys again
		db.Write("DELETE FROM tag WHERE family = '"+family+"'", "DELETE FROM job WHERE family = '"+family+"'")
		app.families[name] = slices.DeleteFunc(own, func(other string) bool { return other == family })
		delete(app.want, family)
	case 7, 8, 9:
		app.f.Sync(name)
	default:
		app.f.Cycle()
	}
}

func (app *jobApp) check() {
	f := app.f
	f.Expect()
	f.HQ.Expect(`SELECT c.family FROM part c LEFT JOIN job p ON p.id = job_id AND p.family = c.family WHERE p.id IS NULL
		UNION SELECT c.family FROM extra c LEFT JOIN job p ON p.id = job_id AND p.family = c.family WHERE p.id IS NULL
		UNION SELECT c.family FROM tag c LEFT JOIN part p ON p.id = part AND p.family = c.family WHERE p.id IS NULL
		UNION SELECT c.family FROM job c JOIN job p ON p.id = c.after WHERE p.family <> c.family`)
	f.HQ.Expect("SELECT count(*), count(DISTINCT family) FROM extra", fmt.Sprint(len(app.want), "|", len(app.want)))
	for family, want := range app.want {
		f.HQ.Expect(countFamily(family), want.String())
	}
	for _, name := range f.Names {
		for _, table := range []string{"job", "part", "extra", "tag"} {
			f.Same(name, table, "SELECT * FROM "+table)
		}
		f.Node(name).Expect("SELECT count(*) > 0 FROM satchel_renumbered", "1")
	}
}
