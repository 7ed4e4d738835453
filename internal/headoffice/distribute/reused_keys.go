package distribute

import (
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// maxInsertedRuns bounds keyUse.inserted. The last run takes in all further keys.
const maxInsertedRuns = 16

// keyUse is what one cycle does with the keys of a table in which the hub's applications may use a key again.
type keyUse struct {
	// highestEnded is the highest key of a row that has ended, if hasEnded is set.
	highestEnded int64
	hasEnded     bool
	// inserted has the keys of the rows that the hub's own SQL has inserted.
	inserted []ledger.KeyRun
}

// newKeyUses returns a keyUse for each table whose keys are numbers that come from no generator.
func newKeyUses(p *plan.Plan) map[txfile.TableID]*keyUse {
	uses := map[txfile.TableID]*keyUse{}
	for _, t := range p.Tables {
		if t.Query == nil && !t.Generator && history.GeneratesKeys(t.Table) {
			uses[t.ID] = &keyUse{}
		}
	}
	return uses
}

func (u *keyUse) add(key value.Key, e history.Edit) {
	isByHub := e.Writer.Node == 0 || history.HasFlag(e.Writer.Stamp, history.BySQL)
	if !e.Ends() && (e.Kind != history.Inserted || !isByHub) {
		return
	}
	number, isNumber := key.Value().(int64)
	switch {
	case !isNumber:
	case !e.Ends():
		u.addInserted(number)
	case !u.hasEnded || number > u.highestEnded:
		u.highestEnded, u.hasEnded = number, true
	}
}

func (u *keyUse) addInserted(key int64) {
	if count := len(u.inserted); count > 0 {
		last := &u.inserted[count-1]
		if key == last.Last+1 || count == maxInsertedRuns {
			last.First, last.Last = min(last.First, key), max(last.Last, key)
			return
		}
	}
	u.inserted = append(u.inserted, ledger.KeyRun{First: key, Last: key})
}

// recordReusedKeys adds to the state the keys that this cycle may have given to a second row.
func (d *Distribution) recordReusedKeys() {
	for table, use := range d.outbox.keyUses {
		if use.hasEnded {
			d.state.RecordEndedKey(table, use.highestEnded)
		}
		for _, run := range use.inserted {
			run.Table, run.From, run.To = table, d.cycle(), d.cycle()
			d.state.RecordInsertedKeys(run)
		}
	}
}
