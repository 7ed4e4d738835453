package nodedb

import (
	"strings"
	"testing"
)

func TestHowAChangeCameAbout(t *testing.T) {
	const ddl = people + "CREATE TABLE n (id INTEGER PRIMARY KEY, p INTEGER REFERENCES p ON DELETE SET NULL)"
	const on = "PRAGMA foreign_keys = ON;"
	for _, test := range []struct{ sql, want string }{
		{
			"INSERT INTO p (x) VALUES (0), (0); INSERT INTO p (id) VALUES (9), (-1), (NULL)",
			"chosen chosen - - chosen",
		},
		{"DELETE FROM p WHERE id = 2; INSERT INTO p (x) VALUES (0)", "- chosen"},
		{"INSERT OR IGNORE INTO p (name) VALUES ('ann'); INSERT INTO p (id) VALUES (3)", "-"},
		{
			"INSERT OR IGNORE INTO p (id) VALUES (2); DELETE FROM p WHERE id = 2; INSERT INTO p (x) VALUES (0)",
			"- chosen",
		},
		{on + "DELETE FROM p WHERE id = 1", "- - -"},
		{on + "REPLACE INTO p VALUES (3, 'ann', 0)", "- - - -"},
		{on + "DELETE FROM c; UPDATE n SET p = NULL; DELETE FROM p WHERE id = 1", "deliberate deliberate -"},
		{on + "DELETE FROM p WHERE id = 2; DELETE FROM c", "- deliberate"},
	} {
		t.Run(test.sql, func(t *testing.T) {
			n := newTestNode(t, ddl)
			n.seed(twoPeople + "; INSERT INTO n VALUES (NULL, 1)")
			n.write(test.sql)
			var got []string
			for _, c := range n.changes(n.cut()[0], false) {
				switch {
				case c.KeyChosen:
					got = append(got, "chosen")
				case c.Deliberate:
					got = append(got, "deliberate")
				default:
					got = append(got, "-")
				}
			}
			equal(t, strings.Join(got, " "), test.want)
		})
	}
}

func TestAValueThatIsSetBackIsNotNetted(t *testing.T) {
	n := newTestNode(t, people)
	n.seed(twoPeople)
	n.write("UPDATE p SET x = 5 WHERE id = 2; REPLACE INTO p VALUES (2, 'bob', 2)")
	equal(t, n.cutAndFormat(), []string{"~p 2 x=2>5; ~p 2 x=5>2"})
}
