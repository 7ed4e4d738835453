package sim

import (
	"slices"
	"strconv"
	"strings"
)

// checkTables checks what is true of a member's tables after every commit.
func (t *tree) checkTables(m *member) {
	const pieces = "SELECT 'transaction ' || mark AS text FROM entry GROUP BY mark HAVING count(*) <> 2"
	if found := m.app.texts(pieces); found != nil {
		fail("no pieces: %s holds one end of %s", m.file, found)
	}
	const accounts = `SELECT a.*, (SELECT coalesce(sum(amount), 0) FROM entry WHERE account = a.id) AS due
		FROM account a`
	for _, r := range m.app.rows(accounts) {
		if r["owed"] != r["due"] {
			fail("exactly once: at %s, %s owes %d, and its entries say %d", m.file, r["name"], r["owed"], r["due"])
		}
		if _, has := r["secret"]; has && m != t.top || !slices.Contains(m.regions, r.int("region")) {
			fail("need to know: %s holds %s", m.file, r)
		}
	}
	const orphans = `SELECT name AS text FROM sale WHERE account NOT IN (SELECT id FROM account)
		UNION SELECT name FROM line WHERE sale NOT IN (SELECT id FROM sale)`
	if found := m.app.texts(orphans); found != nil {
		fail("convergence: %s holds %s without a parent", m.file, found)
	}
}

// checkMember follows each command at a member.
func (t *tree) checkMember(m *member) {
	t.checkTables(m)
	if m.isHub {
		t.rejectsAt(m)
	}
	if m == t.top {
		t.checkAudit()
	}
}

// checkFinal fails the run if a node takes a transaction for accepted for good, and the top does not have it.
func (t *tree) checkFinal(m *member) {
	doubtful := m.marks.minus(t.top.app.entries())
	if doubtful.empty() || t.top.forked {
		return
	}
	labels := m.app.texts("SELECT label AS text FROM satchel_provisional UNION SELECT label FROM satchel_rejects")
	for _, tx := range get(m.node.Pending(t.ctx)) {
		labels = append(labels, tx.Label)
	}
	if final := doubtful.minus(tokensIn(strings.Join(labels, ""))); !final.empty() && !m.forked {
		fail("%s shows %s as accepted for good, which the top has not applied", m.file, final)
	}
}

// checkAudit fails the run unless the top has applied each transaction at most once, and just as it was written:
// whole, over the values that it saw, and to the rows that it meant.
func (t *tree) checkAudit() {
	var applied marks
	var edits []string
	for _, line := range t.top.app.texts("SELECT text FROM audit ORDER BY id") {
		word, number, _ := strings.Cut(line, " ")
		switch word {
		case "begin":
		case "end":
			tx := t.txs[get(strconv.Atoi(number))]
			if applied.has(tx.mark) {
				fail("exactly once: the top has applied %s twice", tx)
			}
			applied = applied.with(tx.mark)
			t.checkEdits(tx, edits)
			edits = nil
		default:
			edits = append(edits, line)
		}
	}
	if entries := t.top.app.entries(); edits != nil || applied != entries {
		fail("no pieces: the top has the entries %s, and an audit of %s and of %q", entries, applied, edits)
	}
	const misbooked = `SELECT name AS text FROM account a
		WHERE booked <> (SELECT count(*) FROM entry WHERE account = a.id)`
	if found := t.top.app.texts(misbooked); found != nil {
		fail("exactly once: the top's trigger has miscounted the entries of %s", found)
	}
}

// checkEdits compares what the top has made of a transaction with what it wrote. A cascade may also delete a row that
// the writer had deleted before, by work that the top has not applied.
func (t *tree) checkEdits(tx *treeTx, audited []string) {
	for mark := range tx.saw.all() {
		audited = slices.DeleteFunc(audited, func(edit string) bool {
			return strings.HasPrefix(edit, "delete l") && slices.Contains(t.txs[mark].edits, edit) &&
				!slices.Contains(tx.edits, edit)
		})
	}
	slices.Sort(audited)
	if !tx.overruled && !slices.Equal(audited, slices.Sorted(slices.Values(tx.edits))) {
		fail("no silent overwrite: the top has applied %s as %q, and it was %q", tx, audited, tx.edits)
	}
}
