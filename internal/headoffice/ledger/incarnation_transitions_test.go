package ledger

import (
	"testing"
	"time"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

func at(number uint64) txfile.Position {
	return txfile.Position{Number: number, ID: uint32(100 + number)}
}

// transition is a row of a table test. What after leaves out must be zero.
type transition struct {
	name   string
	before Incarnation
	change func(*Incarnation)
	after  Incarnation
}

func checkTransitions(t *testing.T, table []transition) {
	t.Helper()
	for _, row := range table {
		row.change(&row.before)
		if got, want := encode(row.before), encode(row.after); got != want {
			t.Errorf("%s:\n got %s\nwant %s", row.name, got, want)
		}
	}
}

func TestTransitionsOfUploads(t *testing.T) {
	keys := int64(7)
	wants := []protocol.KeyRequest{{Table: 1, Count: 5}}
	checkTransitions(t, []transition{
		{
			"a chain's first file sets the count", Incarnation{},
			func(i *Incarnation) { i.BeginFile(txfile.Header{Txs: 9}) }, Incarnation{InheritedTxs: 9, Txs: 9},
		},
		{
			"a file that is begun again does not", Incarnation{Partial: at(1), Txs: 3},
			func(i *Incarnation) { i.BeginFile(txfile.Header{}) }, Incarnation{Partial: at(1), Txs: 3},
		},
		{
			"a verdict never lowers the base", Incarnation{Base: 5},
			func(i *Incarnation) { i.RecordVerdict(at(2), 8, 4) },
			Incarnation{Base: 5, Txs: 8, Partial: at(2), NeedsFile: true},
		},
		{
			"a file ends", Incarnation{Up: at(1), Partial: at(2), Base: 5},
			func(i *Incarnation) { i.FinishFile(at(2), 6) }, Incarnation{Up: at(2), Base: 6, NeedsFile: true},
		},
		{
			"a note ends the wait for files that are gone", Incarnation{Up: at(2), AwaitedFile: 4},
			func(i *Incarnation) { i.MarkCaughtUp(6) },
			Incarnation{Up: at(2), AwaitedFile: 2, Base: 6, NeedsFile: true},
		},
		{
			"an ordinary note needs no answer", Incarnation{Up: at(2), KeysInHand: &keys},
			func(i *Incarnation) {
				i.MarkCaughtUp(6)
				i.RecordNeeds(3, nil, nil)
			}, Incarnation{Up: at(2), Base: 6, Schema: 3, KeysInHand: &keys},
		},
		{
			"a wish for keys needs an answer", Incarnation{},
			func(i *Incarnation) { i.RecordNeeds(3, wants, &keys) },
			Incarnation{Schema: 3, Wants: wants, KeysInHand: &keys, NeedsFile: true},
		},
		{
			"a known release waits for the next file", Incarnation{Release: "v2", Format: 2},
			func(i *Incarnation) {
				i.RecordRelease("v2")
				i.RecordFormat(2)
			},
			Incarnation{Release: "v2", Format: 2, Next: protocol.Down{Release: "v2"}},
		},
		{
			"an upgrade is answered", Incarnation{Format: 1},
			func(i *Incarnation) { i.RecordFormat(2) }, Incarnation{Format: 2, NeedsFile: true},
		},
	})
}

func TestTransitionsOfDownloads(t *testing.T) {
	withdrawn := []txfile.Position{at(4), at(5)}
	checkTransitions(t, []transition{
		{
			"a file is sent", Incarnation{NeedsFile: true, Tally: Tally{Files: 1}},
			func(i *Incarnation) { i.RecordFileSent(at(4), false) }, Incarnation{LastSent: at(4)},
		},
		{
			"an acknowledgement leaves a later file to look for", Incarnation{LastSent: at(7), Withdrawn: withdrawn},
			func(i *Incarnation) {
				i.Acknowledge(at(6))
				i.RequireRedelivery()
			}, Incarnation{LastSent: at(7), Acked: at(6), NeedsRedelivery: true},
		},
		{
			"files with leases are withdrawn", Incarnation{Acked: at(3), LastSent: at(5)},
			func(i *Incarnation) { i.Withdraw(withdrawn, true) },
			Incarnation{
				Acked: at(3), LastSent: at(3), Withdrawn: withdrawn, NeedsRefresh: true, NeedsFile: true,
				Next: protocol.Down{Skips: withdrawn, NewBlocks: true},
			},
		},
		{
			"a node goes on from a withdrawn file", Incarnation{Format: 2, Withdrawn: withdrawn},
			func(i *Incarnation) { i.AcknowledgeWithdrawn(at(4)) },
			Incarnation{Format: 2, Withdrawn: withdrawn, Acked: at(4)},
		},
		{
			"but not in format 1", Incarnation{Format: 1, Withdrawn: withdrawn},
			func(i *Incarnation) { i.AcknowledgeWithdrawn(at(4)) }, Incarnation{Format: 1, Withdrawn: withdrawn},
		},
		{"silence", Incarnation{NeedsRedelivery: true}, (*Incarnation).MakeDormant, Incarnation{Dormant: true}},
		{
			"a call after it", Incarnation{Dormant: true, LastSent: at(5), Withdrawn: withdrawn},
			func(i *Incarnation) { i.Rejoin(txfile.Header{Ack: at(3), Previous: at(8)}) },
			Incarnation{
				Acked: at(3), LastSent: at(3), Rejoined: true, AwaitedFile: 8, NeedsRefresh: true, NeedsFile: true,
				Next: protocol.Down{NewBlocks: true},
			},
		},
		{
			"a refresh repeats everything",
			Incarnation{LastNoticeSent: 3, SentSchema: 2, Retain: time.Hour, Release: "v2"},
			func(i *Incarnation) { i.BeginRefresh(9, time.Time{}) },
			Incarnation{Release: "v2", Next: protocol.Down{Refresh: true, Release: "v2"}},
		},
		{
			"and leaves nothing planned",
			Incarnation{NeedsRefresh: true, AwaitedFile: 2, NeedsDigests: true, Next: protocol.Down{Refresh: true}},
			func(i *Incarnation) { i.MarkNextSent(2, time.Hour) }, Incarnation{SentSchema: 2, Retain: time.Hour},
		},
		{
			"an ended key keeps its counts", Incarnation{Txs: 4, Check: &Check{}, Next: protocol.Down{Retry: true}},
			(*Incarnation).keepOnlyPositions, Incarnation{Txs: 4, Dormant: true},
		},
	})
}

func TestTransitionsOfComparisons(t *testing.T) {
	now := time.Unix(1e9, 0)
	buckets := func(numbers ...int) []protocol.Reload { return []protocol.Reload{{Table: 1, Of: 4, Buckets: numbers}} }
	counting := []protocol.Reload{{Table: 2, Compare: protocol.Count}}
	planned := func(scope []protocol.Reload) protocol.Down { return protocol.Down{Reloads: scope} }
	retry := protocol.Down{Reloads: buckets(1), Retry: true}
	checkTransitions(t, []transition{
		{
			"one starts", Incarnation{}, func(i *Incarnation) { i.BeginCheck(true, now) },
			Incarnation{Check: &Check{Repair: true, Started: now}, NeedsDigests: true, NeedsFile: true},
		},
		{
			"equal digests end it", Incarnation{Check: &Check{}},
			func(i *Incarnation) { i.RecordDifferences(nil, now) }, Incarnation{Check: &Check{Finished: now}},
		},
		{
			"others bring rows", Incarnation{Check: &Check{}},
			func(i *Incarnation) { i.RecordDifferences(counting, now) },
			Incarnation{Check: &Check{}, Next: planned(counting)},
		},
		{
			"unless rows are about to go", Incarnation{Check: &Check{}, Next: retry},
			func(i *Incarnation) { i.RecordDifferences(counting, now) },
			Incarnation{Check: &Check{}, Next: retry, NeedsDigests: true},
		},
		{
			"reloads add up", Incarnation{Next: planned(buckets(1, 3))},
			func(i *Incarnation) { i.PlanReload(buckets(0, 1)) }, Incarnation{Next: planned(buckets(0, 1, 3))},
		},
		{
			"a reload starts it again", Incarnation{Next: planned(counting)},
			func(i *Incarnation) { i.PlanReload(buckets(1)) },
			Incarnation{Next: planned(buckets(1)), NeedsDigests: true},
		},
		{
			"so does a retry", Incarnation{Next: planned(counting)},
			func(i *Incarnation) { i.PlanRetry(buckets(1)) },
			Incarnation{Next: retry, NeedsDigests: true, NeedsFile: true},
		},
		{
			"and the end of a refusal", Incarnation{Check: &Check{}, RefusalID: 3},
			func(i *Incarnation) { i.EndRefusal() }, Incarnation{Check: &Check{}, NeedsDigests: true},
		},
	})
}

func TestIsNext(t *testing.T) {
	second := txfile.Header{Position: at(2), Previous: at(1), Txs: 5}
	for _, row := range []struct {
		name string
		i    Incarnation
		file txfile.Header
		want bool
	}{
		{"in turn", Incarnation{Up: at(1), Txs: 5}, second, true},
		{"early", Incarnation{}, second, false},
		{"after another file", Incarnation{Up: txfile.Position{Number: 1}, Txs: 5}, second, false},
		{"with another count", Incarnation{Up: at(1), Txs: 4}, second, false},
		{"begun", Incarnation{Up: at(1), Partial: at(2), Txs: 7}, second, true},
		{"a copy's is begun", Incarnation{Up: at(1), Partial: txfile.Position{Number: 2}, Txs: 5}, second, false},
		{"a fork's first", Incarnation{}, txfile.Header{Position: at(1), Txs: 40}, true},
		{"with a count that would overflow", Incarnation{}, txfile.Header{Position: at(1), Txs: 1 << 63}, false},
	} {
		if got := row.i.IsNext(row.file); got != row.want {
			t.Errorf("%s: got %v", row.name, got)
		}
	}
}
