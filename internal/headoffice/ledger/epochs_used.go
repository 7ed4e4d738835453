package ledger

import (
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Used is what is known to have been given out in histories that the hub has lost.
type Used struct {
	// Epoch is the latest epoch.
	Epoch protocol.Epoch `json:"Epoch,omitzero"`
	// Number is the highest number that any epoch has had.
	Number uint16 `json:"Number,omitempty"`
	// Table is the highest id of a table.
	Table txfile.TableID `json:"Table,omitempty"`
	// Columns has the highest id of a column, by table.
	Columns map[txfile.TableID]txfile.ColumnID `json:"Columns,omitempty"`
	// Keys has, by table, a key above all that were used.
	Keys map[string]int64 `json:"Keys,omitempty"`
	// Reject is the highest id of a reject.
	Reject int64 `json:"Reject,omitempty"`
	// Reused has the keys that may have been given out twice.
	Reused ReusedKeys `json:"Reused,omitempty"`
	// Partings are the partings of the history that was replaced.
	Partings []Parting `json:"Branches,omitempty"`
}

// AddEpoch counts an epoch as used.
func (u *Used) AddEpoch(e protocol.Epoch) {
	u.Epoch = u.Epoch.Later(e)
	u.Number = max(u.Number, e.Number())
}

// AddPlan takes in the ids of a plan's tables and columns.
func (u *Used) AddPlan(p *plan.Plan) {
	columns := map[txfile.TableID]txfile.ColumnID{}
	for _, t := range p.Tables {
		columns[t.ID] = max(t.LastColumn, u.Columns[t.ID])
	}
	u.Table = max(u.Table, p.LastTable)
	u.Columns = columns
}

// AddCounters takes in the keys and the rejects of a hub that is about to be replaced.
// Finding a generator's next key uses one up.
func (u *Used) AddCounters(l Ledger, p *plan.Plan) (err error) {
	u.Reject, err = l.Counters().Get(rejectCounter)
	if err != nil {
		return err
	}
	u.Keys = map[string]int64{}
	for _, t := range p.Tables {
		if !givesKeys(t) || l.Leases().AtBranch() {
			continue
		}
		u.Keys[t.Label], err = l.Leases().skip(t, 0, 1)
		if err != nil {
			return err
		}
	}
	return nil
}
