package ledger

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/sequence"
	"github.com/satchel/satchel/txfile"
)

// This file has what an Incarnation records of its node's requests for keys.

// RecordReserves records a branch's requests for keys. They stand until a cycle has answered them, and their counts
// until the branch asks again.
func (i *Incarnation) RecordReserves(requests []protocol.KeyRequest) {
	i.IsBranch = true
	if i.Renewals == nil {
		i.Renewals = map[txfile.TableID]sequence.Want{}
	}
	for _, r := range requests {
		i.Renewals[r.Table] = sequence.Want{Count: r.Count, Stop: r.Stop}
		i.SetAsked(r.Table, r.Count)
	}
	i.NeedsFile = true
}

// SetAsked stores a table's entry in Asked.
func (i *Incarnation) SetAsked(table txfile.TableID, count int64) {
	if count <= 0 {
		delete(i.Asked, table)
		return
	}
	if i.Asked == nil {
		i.Asked = map[txfile.TableID]int64{}
	}
	i.Asked[table] = count
}

// WantsByTable returns the requests for keys that the next cycle is to answer.
func (i *Incarnation) WantsByTable() map[txfile.TableID]sequence.Want {
	wants := map[txfile.TableID]sequence.Want{}
	for _, r := range i.Wants {
		wants[r.Table] = sequence.Want{Count: r.Count, Stop: r.Stop}
	}
	for table, renewal := range i.Renewals {
		want := wants[table]
		wants[table] = sequence.Want{Count: max(want.Count, renewal.Count), Stop: max(want.Stop, renewal.Stop)}
	}
	return wants
}
