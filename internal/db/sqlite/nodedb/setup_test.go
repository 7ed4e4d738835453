package nodedb

import "testing"

func TestUninstall(t *testing.T) {
	n := newTestNode(t, people)
	check(t, n.transact(n.Uninstall))
	n.write(twoPeople)
	n.expect("SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'", "c", "p")
}
