package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestEveryCommitIsMarked(t *testing.T) {
	// In the commands, @ is the node's path, and # inserts a visit. Connections 1 and 2 start with the extension.
	for name, c := range map[string]struct{ commands, want string }{
		"autocommit":       {"1 # #\n1 #", "1 1 1"},
		"transactions":     {"1 BEGIN; # # COMMIT; BEGIN; # END", "2 1"},
		"two connections":  {"1 #\n2 BEGIN; # # COMMIT\n1 #", "1 2 1"},
		"other programs":   {"open 3 @\n3 #\n1 #\n3 BEGIN; # # COMMIT\n1 #", "1 1 2 1"},
		"rollbacks":        {"1 # BEGIN; # ROLLBACK; # BEGIN; SAVEPOINT s; # ROLLBACK TO s; # # COMMIT", "1 1 2"},
		"savepoints":       {"1 SAVEPOINT s; # SAVEPOINT t; # RELEASE t; # RELEASE s; #", "3 1"},
		"a change of DDL":  {"1 BEGIN; # CREATE TABLE own (x); CREATE TEMP TABLE t (x); # COMMIT; VACUUM; #", "2 1"},
		"pragmas":          {"1 PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF; # #", "1 1"},
		"rollback journal": {"1 PRAGMA journal_mode = DELETE; # BEGIN; # # COMMIT; #", "1 2 1"},
		"an open read":     {"keep 1 SELECT * FROM item\nstep\n1 # #\nreset", "1 1"},
		"a second load":    {"1 BEGIN; #\nload 1\n1 # COMMIT; #", "2 1"},
		"an old statement": {"open 3 @\nkeep 3 #\nstep\nreset\nload 3\nstep\nreset\nstep\nreset", "1 1 1"},
		"a commit that fails": {
			"1 PRAGMA foreign_keys = ON; BEGIN; PRAGMA defer_foreign_keys = ON\n" +
				"1 INSERT INTO line VALUES (7, 7, 1, 1)\n!1 COMMIT\n1 INSERT INTO visit VALUES (7, 11, ''); COMMIT; #",
			"2 1",
		},
		"an attached node": {
			"open 3 @-own\nload 3\n3 CREATE TABLE t (x); ATTACH '@' AS node; # # BEGIN; #\n" +
				"open 4 @-own\n4 INSERT INTO t VALUES (1)\n3 INSERT INTO t VALUES (2); # COMMIT\n" +
				"3 BEGIN; INSERT INTO t VALUES (3); # # # COMMIT; #", "1 1 2 3 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, h := shop(t)
			spell := strings.NewReplacer("@", f.Node("a").Address, "#", visit).Replace
			for command := range strings.SplitSeq("open 2 @\nload 2\n"+c.commands, "\n") {
				if failing, fails := strings.CutPrefix(command, "!"); fails {
					h.expect(spell(failing), "error")
				} else {
					h.do(spell(command))
				}
			}
			expectPending(f, c.want)
		})
	}
}

func TestMarksLeaveTheApplicationAlone(t *testing.T) {
	f, h := shop(t)
	h.do("hook 1", "open 2 "+f.Node("a").Address)
	const write = " INSERT INTO visit VALUES (%d, 11, 'x'); SELECT changes(), total_changes(), printf('%%d', 7)"
	if with, without := h.do("1"+fmt.Sprintf(write, 5)), h.do("2"+fmt.Sprintf(write, 6)); with != without {
		t.Fatalf("with the extension it is %s, and without %s", with, without)
	}
	h.do("1 " + visit + visit)
	h.expect("commits", "3")
	expectPending(f, "1 1 1 1")
}

func TestMarksOutlastAMigration(t *testing.T) {
	f, h := shop(t)
	h.do("1 " + visit)
	var wider strings.Builder // a wider table has the log made anew
	for i := range 12 {
		fmt.Fprintf(&wider, "ALTER TABLE shop ADD COLUMN c%d TEXT;", i)
	}
	f.Migrate(wider.String(), fleettest.ShopRules)
	for range 2 {
		f.Cycle()
		h.do("1 SELECT satchel_sync()")
	}
	h.do("1 " + visit + visit + "UPDATE shop SET c11 = 'x' WHERE id = 11")
	expectPending(f, "1 1 1")
}
