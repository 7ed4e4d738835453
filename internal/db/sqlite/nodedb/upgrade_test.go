package nodedb

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// downgrade takes away all that format 1 lacked.
func (n *testNode) downgrade() {
	for _, table := range regexp.MustCompile(`CREATE TABLE (\w+)`).FindAllStringSubmatch(tablesOfFormat2, -1) {
		n.write("DROP TABLE " + table[1])
	}
	for _, drop := range rows(n.t, n.app, `SELECT 'DROP ' || type || ' ' || name FROM sqlite_master
		WHERE name GLOB 'satchel_*_choice' OR name GLOB 'satchel_*_note_delete' OR name GLOB 'satchel_guard_*'`) {
		n.write(drop)
	}
}

func TestTriggersOfVersion1AreRenewedWithoutALapse(t *testing.T) {
	n := newTestNode(t, people)
	n.seed(twoPeople)
	n.downgrade()
	n.write("PRAGMA foreign_keys = ON; DELETE FROM p WHERE id = 1")
	check(t, n.transact(func() error { return n.Upgrade(2, n.s, 0) }))
	equal(t, n.lapsed(), false)
	logged := n.changes(n.cut()[0], false)
	equal(t, len(logged), 2)
	equal(t, logged[0].Deliberate, false) // those triggers cannot tell

	n.installCapture()
	n.write("INSERT INTO p (x) VALUES (0)")
	equal(t, n.changes(n.cut()[0], false)[0].KeyChosen, true)
}

func TestAnUndoRecordOfFormat1LearnsItsTransactions(t *testing.T) {
	n := newTestNode(t, people)
	for _, id := range []int{7, 8} {
		n.write(fmt.Sprintf("INSERT INTO p (id) VALUES (%d); UPDATE p SET x = 1", id))
		tx := n.cut()[0]
		check(t, n.SetTxState(tx.Number, store.TxRedone))
		for i, c := range n.changes(tx, false) {
			check(t, n.PushUndo(0, 10*id+i, c))
		}
	}
	n.downgrade()
	check(t, n.transact(func() error { return n.Upgrade(2, n.s, 0) }))
	var got []string
	check(t, n.PopUndo(func(tx txfile.TxNumber, _ int, c txfile.Change) error {
		got = append(got, fmt.Sprint(tx, " ", c.Op, " ", c.Key))
		return nil
	}))
	equal(t, got, []string{"2 update [8]", "2 insert [8]", "1 update [7]", "1 insert [7]"})
}
