package apply

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

// digestsOf makes a transaction's digest of each word. The word's first letter names the transaction's run, and its
// second the transaction within that run.
func digestsOf(words string) (digests []ledger.Digest) {
	for word := range strings.FieldsSeq(words) {
		digests = append(digests, ledger.Digest{Tags: uint32(word[0])<<16 | uint32(word[1]), Changes: 1})
	}
	return digests
}

// intakeOfCopy returns the intake of a node's second incarnation, after the first has sent some transactions.
func intakeOfCopy(sent []ledger.Digest) *intake {
	original := &ledger.Incarnation{ID: 1, Txs: txfile.TxNumber(len(sent))}
	copied := &ledger.Incarnation{ID: 2}
	w := &nodeWork{
		session:      &Session{State: &ledger.State{}},
		node:         &ledger.Node{},
		incarnations: []*ledger.Incarnation{original, copied},
	}
	in := newIntake(w, copied, &Upload{})
	in.digestCache[original.ID] = storedDigests{first: 1, digests: sent}
	return in
}

func TestACopysTransactionsAreDuplicatesDoubtfulOrNew(t *testing.T) {
	for _, row := range []struct{ name, original, copied, want string }{
		{"the same work", "a1 b1", "a1 b1", "duplicate duplicate"},
		{"more work", "a1", "a1 b1", "duplicate new"},
		{"other work", "a1 b1 c1", "a1 x1 y1", "duplicate new new"},
		{"equal work after they have parted", "a1 b1 c1", "a1 x1 c1", "duplicate new new"},
		{"a run that starts alike", "a1 b1 c1 d1", "a1 b2 x1", "duplicate doubt new"},
		{"a run that the copy cuts finer", "a1 b1 c1", "a2 a3 b1 x1", "doubt doubt doubt new"},
		{"a run that the copy cuts coarser", "a1 a2 b1 c1 d1", "a3 b1 c1 x1", "doubt doubt doubt new"},
	} {
		in := intakeOfCopy(digestsOf(row.original))
		var verdicts []string
		for at, digest := range digestsOf(row.copied) {
			tx := &Transaction{Tx: txfile.Tx{Digest: digest.Tags}, Number: txfile.TxNumber(at + 1), Count: 1}
			isDuplicate, doubt, err := in.compareWithCopies(tx)
			if err != nil {
				t.Fatal(err)
			}
			switch {
			case isDuplicate:
				verdicts = append(verdicts, "duplicate")
			case doubt != nil:
				verdicts = append(verdicts, "doubt")
			default:
				verdicts = append(verdicts, "new")
			}
			in.advancePast(tx)
		}
		if got := strings.Join(verdicts, " "); got != row.want {
			t.Errorf("%s: got %s, want %s", row.name, got, row.want)
		}
	}
}
