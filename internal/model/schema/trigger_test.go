package schema

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/satchel/satchel/txfile"
)

// describe returns each write's op, table and columns.
func describe(writes ...Write) string {
	text := ""
	for _, w := range writes {
		text += fmt.Sprint(w.Op, " ", w.Table, " ", w.Columns, ";")
	}
	return text
}

func TestReadSQLiteTrigger(t *testing.T) {
	for head, c := range map[string]struct {
		event string
		after bool
	}{
		"x AFTER INSERT":         {"insert t [];", true},
		"x BEFORE DELETE":        {"delete t [];", false},
		`x AFTER UPDATE OF a, b`: {"update t [a b];", true},
		"after UPDATE":           {"update t [];", false}, // a trigger that is named "after"
	} {
		trigger, after := ReadSQLiteTrigger("t", "CREATE TRIGGER "+head+" ON t BEGIN DELETE FROM u; END")
		if describe(trigger.Event) != c.event || after != c.after || describe(trigger.Writes...) != "delete u [];" {
			t.Errorf("%s: got %+v, and after is %t", head, trigger, after)
		}
	}
}

func TestWhichWritesOverlap(t *testing.T) {
	update := Write{Namespace: "s", Table: "t", Op: txfile.Update, Columns: []string{"a", "b"}}
	for name, c := range map[string]struct {
		other Write
		want  bool
	}{
		"any column":        {Write{Table: "T", Op: txfile.Update}, true},
		"a common column":   {Write{Table: "t", Op: txfile.Update, Columns: []string{"c", "B"}}, true},
		"no common column":  {Write{Table: "t", Op: txfile.Update, Columns: []string{"c"}}, false},
		"another op":        {Write{Table: "t", Op: txfile.Insert}, false},
		"another table":     {Write{Table: "u", Op: txfile.Update}, false},
		"another namespace": {Write{Namespace: "r", Table: "t", Op: txfile.Update}, false},
	} {
		if update.Overlaps(c.other) != c.want || c.other.Overlaps(update) != c.want {
			t.Errorf("%s: want %t both ways", name, c.want)
		}
	}
}

func TestEffectsFollowTheActionsOfForeignKeys(t *testing.T) {
	for _, c := range []struct {
		onDelete   string
		undeclared bool
		want       string
	}{
		{"CASCADE", false, "delete child [];"},
		{"SET NULL", false, "update child [parent_id];"},
		{"RESTRICT", false, ""},
		{"", false, ""},
		{"CASCADE", true, ""},
	} {
		child := newTable("child", "id", "parent_id")
		child.References = []Reference{
			{Columns: []int{1}, Table: "parent", To: []string{"id"}, OnDelete: c.onDelete, Undeclared: c.undeclared},
		}
		triggers := Triggers{Links: Links([]*Table{child, newTable("parent", "id")})}
		effects := triggers.Follow(Effects{Writes: []Write{{Table: "parent", Op: txfile.Delete}}})
		if got := describe(effects.Writes[1:]...); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// Random triggers, also in rings, insert into each other's tables. An insert's effects must reach just the
// tables to which a path of triggers leads.
func TestEffectsReachWhatAPathOfTriggersLeadsTo(t *testing.T) {
	const tables = 6
	insert := func(table int) Write { return Write{Table: fmt.Sprint(table), Op: txfile.Insert} }
	rng := rand.New(rand.NewPCG(3, 3))
	for range 200 {
		var triggers Triggers
		var edges [][2]int
		for range rng.IntN(10) {
			from, to := rng.IntN(tables), rng.IntN(tables)
			edges = append(edges, [2]int{from, to})
			trigger := Trigger{Event: insert(from), Effects: Effects{Writes: []Write{insert(to)}}}
			triggers.All = append(triggers.All, trigger)
		}
		reached := reachedFromZero(edges)
		effects := triggers.EffectsOf(insert(0))
		for table := range tables {
			if got := effects.Reach(&Table{Name: fmt.Sprint(table)}); got != reached[table] {
				t.Fatalf("with triggers %v, reaching table %d is %t", edges, table, got)
			}
		}
	}
}

func reachedFromZero(edges [][2]int) map[int]bool {
	reached := map[int]bool{}
	for range edges { // no path is longer
		for _, edge := range edges {
			if edge[0] == 0 || reached[edge[0]] {
				reached[edge[1]] = true
			}
		}
	}
	return reached
}
