package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// adoptPupils adopts a school's database whose pupil 2 is Ivy, while the hub's is Max. On
// both sides pupil 2 is in the choir. Lessons refer to pupils by the rules alone.
func adoptPupils(t *testing.T, engine fleettest.Engine) (*fleettest.Fleet, *fleettest.DB, rejects.Reject) {
	const tables = `CREATE TABLE pupil (id INTEGER PRIMARY KEY, name TEXT);
		CREATE TABLE club (pupil_id INTEGER REFERENCES pupil (id), name TEXT, PRIMARY KEY (pupil_id, name));
		CREATE TABLE lesson (id INTEGER PRIMARY KEY, pupil_id INTEGER, topic TEXT);
		CREATE TABLE mark (id INTEGER PRIMARY KEY, lesson_id INTEGER REFERENCES lesson (id), grade TEXT);
		INSERT INTO pupil VALUES (1, 'Ada');`
	f := fleettest.New(t, engine, tables+"INSERT INTO pupil VALUES (2, 'Max'); INSERT INTO club VALUES (2, 'choir')", `
tables:
  pupil: {send: all}
  club: {send: all}
  lesson: {send: {follow: pupil}, references: {pupil_id: pupil}}
  mark: {send: {follow: lesson}}`)
	a := existing(f, tables+`INSERT INTO pupil VALUES (2, 'Ivy'); INSERT INTO club VALUES (2, 'choir');
		INSERT INTO lesson VALUES (10, 1, 'scales'), (20, 2, 'chords'); INSERT INTO mark VALUES (200, 20, 'A');
		ALTER TABLE pupil ADD COLUMN locker TEXT; UPDATE pupil SET locker = 'of ' || name;
		ALTER TABLE mark ADD COLUMN scan TEXT; UPDATE mark SET scan = 'the scan';
		CREATE TABLE fee (pupil_id INTEGER REFERENCES pupil (id), paid INTEGER); INSERT INTO fee VALUES (2, 40);
		CREATE TRIGGER kept BEFORE DELETE ON lesson BEGIN SELECT RAISE(ABORT, 'lessons stay'); END`)
	f.Must(invite(t, f, "a", true)())
	f.Settle(1)
	f.HQ.Expect("SELECT topic FROM lesson", "scales")
	a.Expect("SELECT topic FROM lesson", "scales")
	return f, a, f.Expect("a open conflict", "a held conflict", "a held conflict", "a held conflict")[0]
}

func TestAdoptedRowsFollowTheRowThatTheyMeant(t *testing.T) {
	for name, c := range map[string]struct {
		correction    rejects.Correction
		pupil, pupils string
	}{
		"another row":          {withNewKeys, "Ivy", "Ada\nIvy\nMax"},
		"another, by hand":     {typedSet("pupil.id=50"), "Ivy", "Ada\nIvy\nMax"},
		"the same, the node's": {preferNode, "Ivy", "Ada\nIvy"},
		"the same, the hub's":  {preferHub, "Max", "Ada\nMax"},
	} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f, a, differs := adoptPupils(t, engine)
				// Work from now on means the row that the node shows.
				a.Write("INSERT INTO lesson VALUES (30, 2, 'later')")
				f.Settle(1)
				f.HQ.Expect("SELECT pupil_id FROM lesson WHERE id = 30", "2")

				mustRetry(f, differs, c.correction)
				f.Settle(1)
				f.Expect()
				f.HQ.Expect("SELECT name FROM pupil ORDER BY 1", c.pupils)
				f.HQ.Expect("SELECT 'Ada' UNION SELECT pupil.name FROM club JOIN pupil ON id = pupil_id ORDER BY 1",
					c.pupils)
				a.Expect(`SELECT name, locker, paid, grade, scan FROM pupil JOIN fee ON fee.pupil_id = pupil.id
					JOIN lesson ON lesson.pupil_id = pupil.id JOIN mark ON lesson_id = lesson.id`,
					c.pupil+"|of Ivy|40|A|the scan")
				a.Expect("SELECT count(locker) FROM pupil", "2")
			})
		})
	}
}

func TestDiscardingAnAdoptedRowAttachesNothing(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, _, differs := adoptPupils(t, engine)
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{differs.ID}},
			office.Order{Discard: true})
		f.Must(err)
		f.Settle(1)
		f.Expect("a open conflict", "a held conflict", "a open conflict")
		f.HQ.Expect("SELECT topic FROM lesson", "scales")
	})
}

func TestAnAdoptedRowThatDiffersIsNeverReleasedUnasked(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, hives, hiveRules)
		existing(f, hives+"; UPDATE hive SET queen = 'mine' WHERE id = 1; UPDATE visit SET note = 'mine'")
		f.Must(invite(t, f, "a", true)())
		f.Settle(1)
		mustRetry(f, f.Expect("a open conflict", "a held conflict")[0], withNewKeys)
		mustRetry(f, f.Expect("a open conflict")[0], withNewKeys)
		f.HQ.Expect("SELECT queen, note FROM visit JOIN hive ON hive.id = hive_id ORDER BY 1", "mine|mine", "red|calm")
	})
}
