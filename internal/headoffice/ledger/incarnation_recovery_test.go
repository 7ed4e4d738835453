package ledger

import (
	"testing"
	"time"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

func TestTransitionsOfARecovery(t *testing.T) {
	restored := protocol.Down{Restored: true}
	parting := Parting{Shared: 5, MaybeShared: 5, Schema: 2}
	earlier := protocol.Names{Version: 2, Before: 3}
	shared := protocol.Names{Version: 2}
	forgotten := protocol.Names{Version: 3}
	lost := func(r Recovery) Incarnation {
		r.Parting = parting
		return Incarnation{LostBefore: untilRefresh, LostTo: 5, Recovery: r, Next: restored}
	}
	needingFile := func(i Incarnation) Incarnation {
		i.NeedsFile = true
		return i
	}
	account := func(names ...protocol.Names) func(*Incarnation) {
		return func(i *Incarnation) { i.TakeAccount(protocol.Account{Cycle: 8, Decided: 40, Names: names}, nil) }
	}
	checkTransitions(t, []transition{
		{
			"a known restore", Incarnation{},
			func(i *Incarnation) { i.RecordLoss(9, parting, false) },
			lost(Recovery{Cycle: 9}),
		},
		{
			"one that only the node knows of", Incarnation{Acked: at(3), Schema: 2},
			func(i *Incarnation) { i.RecordLoss(9, Parting{MaybeShared: 20, Unconfirmed: true}, true) },
			Incarnation{
				Acked: at(3), Schema: 2, LostBefore: untilRefresh, LostTo: 3, ClaimsRestore: true, Next: restored,
				Recovery: Recovery{Cycle: 9, Parting: Parting{Shared: 3, MaybeShared: 8, Schema: 2, Unconfirmed: true}},
			},
		},
		{
			"a further lost cycle needs a new account", lost(Recovery{Cycle: 9, Accounted: true}),
			func(i *Incarnation) { i.RecordLoss(11, Parting{Shared: 10}, false) }, lost(Recovery{Cycle: 11}),
		},
		{
			"a shared schema needs no names", lost(Recovery{Cycle: 9}), account(earlier, shared),
			needingFile(lost(Recovery{Cycle: 8, Verdicts: 40, Accounted: true, Names: []protocol.Names{earlier}})),
		},
		{"an account that nobody asked for", Incarnation{}, account(forgotten), Incarnation{}},
		{
			"the refresh ends it", lost(Recovery{Accounted: true, Names: []protocol.Names{forgotten}}),
			func(i *Incarnation) { i.endRecovery(12) },
			Incarnation{
				LostBefore: 12, LostTo: 5, Next: protocol.Down{Restored: true, ByNames: true},
				Recovery: Recovery{
					Parting: parting, Accounted: true, Names: []protocol.Names{forgotten}, AwaitsSurvivors: true,
				},
			},
		},
		{
			"a node's word about a reject outranks the witness's",
			Incarnation{Recalled: []protocol.PastReject{{First: 4, Last: 6}}},
			func(i *Incarnation) {
				i.RecallRejects([]protocol.PastReject{{First: 4, Last: 4, State: "discarded", Until: 7}})
			},
			Incarnation{Recalled: []protocol.PastReject{
				{First: 4, Last: 4, State: "discarded", Until: 7},
				{First: 5, Last: 6},
			}},
		},
	})
}

func TestNamesFor(t *testing.T) {
	i := Incarnation{LostBefore: 20}
	i.Recovery = Recovery{Parting: Parting{Schema: 2}, Names: []protocol.Names{{Version: 7, Before: 10}, {Version: 3}}}
	for _, row := range []struct {
		base, ack    txfile.Cycle
		schema, want uint32
	}{
		{base: 9, ack: 9, schema: 2, want: 7},
		{base: 10, ack: 10, schema: 2},
		{base: 15, ack: 15, schema: 3, want: 3},
		{base: 19, ack: 20, schema: 2, want: 3}, // written before the refresh, and packed after it
		{base: 20, ack: 20, schema: 3},
	} {
		var got uint32
		if names := i.NamesFor(row.base, txfile.Header{Ack: at(uint64(row.ack)), Schema: row.schema}); names != nil {
			got = names.Version
		}
		if got != row.want {
			t.Errorf("%+v: got the names of version %d", row, got)
		}
	}
}

func TestOnlyTheHubMakesEpochs(t *testing.T) {
	ours, theirs := &State{Secret: make([]byte, 32)}, &State{Secret: []byte("another hub's secret of 32 bytes")}
	epoch := protocol.NewEpoch(1, time.Now(), ours.proveEpoch)
	later := epoch
	later[0]++
	var first protocol.Epoch
	if ours.AuthenticEpoch(epoch) != epoch {
		t.Error("an epoch fails with its proof")
	}
	if theirs.AuthenticEpoch(epoch) != first || ours.AuthenticEpoch(later) != first {
		t.Error("an epoch passes without its proof")
	}
}
