package office_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// story is what happens to a hub and its nodes, and how that must end.
type story struct {
	name string
	// schema and rules replace those of its group. In SQL, {key} is an integer key that
	// the database chooses. triggers are further SQL for SQLite and for PostgreSQL.
	schema, rules string
	triggers      [2]string
	// only limits it to one engine.
	only fleettest.Engine
	// Each step is "cycle", "month", "sync NODE", "hq: SQL", or "NODE: SQL" for a
	// transaction with foreign keys on and "NODE off: SQL" for one without. The nodes are
	// a and b. At the end they sync, in that order, until all has settled.
	steps []string
	// rejects are as Fleet.Expect takes them, and why is a part of the first one's message.
	rejects []string
	why     string
	// rows are what query gives at the hub.
	query string
	rows  []string
	// then goes on from there.
	then func(f *fleettest.Fleet)
}

// tell runs stories on both engines.
func tell(t *testing.T, schema, rules string, stories []story) {
	t.Parallel()
	for _, s := range stories {
		if s.schema == "" {
			s.schema = schema
		}
		if s.rules == "" {
			s.rules = rules
		}
		t.Run(s.name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				if s.only == "" || s.only == engine {
					s.run(t, engine)
				}
			})
		})
	}
}

func (s story) run(t *testing.T, engine fleettest.Engine) {
	schema := strings.ReplaceAll(s.schema, "{key}", onEngine(engine, "INTEGER PRIMARY KEY", "serial PRIMARY KEY"))
	if triggers := onEngine(engine, s.triggers[0], s.triggers[1]); triggers != "" {
		schema += ";\n" + triggers
	}
	f := fleettest.New(t, engine, schema, s.rules)
	f.Add("a")
	if slices.ContainsFunc(s.steps, func(step string) bool { return step[0] == 'b' }) {
		f.Add("b")
	}
	play(f, s.steps...)
	inTurn(f, f.Names...)
	if found := f.Expect(s.rejects...); s.why != "" && !strings.Contains(found[0].Message, s.why) {
		t.Errorf("the reject says %q, want %q", found[0].Message, s.why)
	}
	f.HQ.Expect(s.query, s.rows...)
	if s.then != nil {
		s.then(f)
	}
}

func play(f *fleettest.Fleet, steps ...string) {
	f.T.Helper()
	for _, step := range steps {
		who, sql, _ := strings.Cut(step, ": ")
		switch first, second, _ := strings.Cut(who, " "); {
		case first == "cycle":
			f.Cycle()
		case first == "month":
			f.Idle(35 * 24 * time.Hour)
			f.Cycle()
		case first == "sync":
			f.Sync(second)
		case first == "hq":
			f.HQ.Write(sql)
		case second == "off":
			f.Node(first).Script("PRAGMA foreign_keys = OFF; BEGIN; INSERT INTO satchel_begin VALUES (NULL); " +
				sql + "; COMMIT")
		default:
			f.Node(first).Write("INSERT INTO satchel_begin VALUES (NULL)", sql)
		}
	}
}

// trigger returns, for both engines, a trigger for each row that runs some statements.
func trigger(name, event, statements string) [2]string {
	return [2]string{
		"CREATE TRIGGER " + name + " " + event + " BEGIN " + statements + "; END",
		"CREATE FUNCTION " + name + "() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + statements +
			"; RETURN coalesce(new, old); END $$;" +
			"CREATE TRIGGER " + name + " " + event + " FOR EACH ROW EXECUTE FUNCTION " + name + "()",
	}
}

func rows(lines ...string) []string { return lines }

var (
	aConflict = []string{"a open conflict"}
	bConflict = []string{"b open conflict"}
	aDenied   = []string{"a open denied"}
)
