package nodedb

import "testing"

func TestFilterIgnoresWhatTriggersWriteToSentTables(t *testing.T) {
	n := newTestNode(t, people)
	n.seed(twoPeople + `; CREATE TABLE audit (what); ALTER TABLE c ADD COLUMN own;
		CREATE TRIGGER own AFTER INSERT ON c BEGIN
		  UPDATE OR ABORT p SET x = x + 1; DELETE FROM p WHERE id = 2; INSERT INTO p (id) VALUES (new.id);
		  INSERT INTO satchel_requests (name) VALUES ('again');
		  UPDATE c SET own = 'mine' WHERE id = new.id; INSERT INTO audit VALUES (new.id);
		END`)
	for _, id := range []int{6, 7} {
		check(t, n.transact(func() error {
			filter, err := n.FilterTriggers(n.s, id == 7)
			check(t, err)
			check(t, n.SuspendCapture(n.s.Named("c")))
			check(t, n.SuspendCapture(n.s.Named("p")))
			check(t, filter.Write(func() error { return n.exec("INSERT INTO c (id) VALUES (?)", id) }))
			check(t, filter.Write(func() error { return n.exec("UPDATE p SET x = ? WHERE id = 1", id) }))
			check(t, filter.Remove())
			return n.InstallCapture(n.s)
		}))
	}
	n.expect("SELECT * FROM p", "1,ann,7", "2,bob,2")
	n.expect("SELECT id, own FROM c JOIN audit ON id = what", "6,mine", "7,mine")
	equal(t, n.cutAndFormat(), nil)
	check(t, n.exec("INSERT INTO c (id) VALUES (8)"))
	n.expect("SELECT id, x FROM p", "1,8", "8,NULL")
}
