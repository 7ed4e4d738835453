package routing_test

import (
	"slices"
	"strings"
	"testing"
)

// Node 1 has region 1, and node 2 region 2. Farms 10 and 20 share address 7. Farm 30 is closed.
const (
	usualRows = `
INSERT INTO duty VALUES (1, 1), (2, 2);
INSERT INTO farm VALUES (10, 1, 7, 0, 0), (20, 2, 7, 0, 0), (30, 1, 8, 1, 0);
INSERT INTO visit VALUES (100, 10, NULL, NULL, 0), (200, 20, NULL, NULL, 0);
INSERT INTO address VALUES (7, NULL, 0), (8, NULL, 0);
`
	usualRules = `
  farm:
    send:
      - {list: duties, by: region, where: closed = 0}
      - {list: auditors, accept: none}
  visit: {send: {follow: farm, by: farm}}
  address: {send: {referenced_by: farm, by: address}}
`
)

func TestDistributeSendsWhatChangedAndWhatThatMoves(t *testing.T) {
	for _, c := range []struct{ name, sql, want string }{
		{
			"an update goes to the holders, with only its columns",
			"UPDATE farm SET note = 1 WHERE id = 10",
			"1: update farm 10 [note]",
		},
		{"a row that nobody holds goes nowhere", "UPDATE farm SET note = 1 WHERE id = 30", ""},
		{"NULL leads to nobody", "INSERT INTO farm VALUES (40, NULL, 8, 0, 0)", ""},
		{
			"a row that came and went is not sent",
			"INSERT INTO farm VALUES (40, 1, 8, 0, 0); DELETE FROM farm WHERE id = 40",
			"",
		},
		{
			"a new row brings the row that it refers to",
			"INSERT INTO farm VALUES (40, 2, 8, 0, 0)",
			"2: arrive address 8, 2: insert farm 40",
		},
		{
			"a row that moves takes its followers, and an address that is held already is not sent again",
			"UPDATE farm SET region = 2 WHERE id = 10",
			"1: leave address 7, 1: leave farm 10, 1: leave visit 100, 2: arrive farm 10, 2: arrive visit 100",
		},
		{
			"a row that moves and comes back stays where it was",
			"UPDATE farm SET region = 2 WHERE id = 10; UPDATE farm SET region = 1 WHERE id = 10",
			"1: update farm 10 [region]",
		},
		{
			"a row that comes to pass its where arrives",
			"UPDATE farm SET closed = 0 WHERE id = 30",
			"1: arrive address 8, 1: arrive farm 30",
		},
		{
			"a deleted row's followers only leave",
			"DELETE FROM farm WHERE id = 20",
			"2: delete farm 20, 2: leave address 7, 2: leave visit 200",
		},
		{
			"a change of key is a removal and an insert",
			"UPDATE visit SET id = 101 WHERE id = 100",
			"1: insert visit 101, 1: rekey visit 100",
		},
		{
			"a row that takes another's key replaces it",
			"UPDATE visit SET id = 101 WHERE id = 100; INSERT INTO visit VALUES (100, 10, NULL, NULL, 0)",
			"1: insert visit 100, 1: insert visit 101, 1: rekey visit 100",
		},
		{
			"a list gains a pair",
			"INSERT INTO duty VALUES (3, 2)",
			"3: arrive address 7, 3: arrive farm 20, 3: arrive visit 200",
		},
		{
			"a list and a row change so that the row stays",
			"UPDATE duty SET region = 3 WHERE node = 1; UPDATE farm SET region = 3 WHERE id = 10",
			"1: update farm 10 [region]",
		},
		{
			"a second rule keeps the rows that the first has stopped giving",
			"DELETE FROM duty WHERE node = 1; INSERT INTO auditor VALUES (1)",
			"1: arrive address 8, 1: arrive farm 20, 1: arrive farm 30, 1: arrive visit 200",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newTestHub(t, usualRows, usualRules)
			h.cycle()
			h.exec(c.sql)
			var sent []string
			for _, d := range h.cycle().deliveries {
				sent = append(sent, d.String())
			}
			slices.Sort(sent)
			if got := strings.Join(sent, ", "); got != c.want {
				t.Errorf("%s\n sent %s\n want %s", c.sql, got, c.want)
			}
			if again := h.cycle().deliveries; len(again) > 0 {
				t.Errorf("the next cycle sent %v", again)
			}
		})
	}
}
