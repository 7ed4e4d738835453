package protocol

import (
	"fmt"

	"github.com/satchel/satchel/txfile"
)

// Report is the body of a txfile.Report. One field is set.
type Report struct {
	// Out lists the pending transactions that are not in the node's tables, so
	// that what follows does not build on them.
	Out *[]txfile.TxNumber `json:"Out,omitempty"`
	// Refused tells of changes that the node set aside.
	Refused *Refused `json:"Refused,omitempty"`
	// RefusedCleared says that no changes are set aside any more.
	RefusedCleared bool `json:"Settled,omitempty"`
	// Lapsed says that changes may have gone unlogged.
	Lapsed bool `json:"Lapsed,omitempty"`
	// Differs answers Down.Digests with the buckets that differ.
	Differs *[]Reload `json:"Differs,omitempty"`
	// Compared answers the rows that the hub then sent for those buckets.
	Compared *Compared `json:"Compared,omitempty"`
	// Oversized says that the rest of the transaction lacks values that were too
	// large to send, and so must not be applied.
	Oversized bool `json:"Oversized,omitempty"`
	// Differences says that the rest of the transaction is no work of the
	// application's, but what the node had where it differed from the hub.
	Differences bool `json:"Differences,omitempty"`
	// Unlogged says that the rest of the transaction is what the application wrote
	// while capture had lapsed, logged or not. Its old values may come from UnknownValue.
	Unlogged *Unlogged `json:"Unlogged,omitempty"`
	// Joined stands for a logged transaction whose changes are sent among the Unlogged ones that follow, and
	// counts those changes. By that count and its digest, the hub recognises the transaction if a copy of the
	// node sends it again.
	Joined *int `json:"Joined,omitempty"`
	// Adopted says that the rest of the transaction is rows of an adopted database
	// that may or may not be the hub's rows of the same keys. Each is an Update of
	// all its columns, from the hub's values to the node's.
	Adopted bool `json:"Adopted,omitempty"`
	// Survivors says that the rest of the transaction is what a restored hub's refresh replaced: an
	// Insert for each row that it lacked or changed, and a Delete for each that it added. In place of
	// an Insert, an Update of the whole row brings its sums up to the work that the refresh included.
	Survivors bool `json:"Survivors,omitempty"`
	// SurvivorsOf goes with Survivors. It is the epoch from which the node had those rows.
	SurvivorsOf Epoch `json:"survivorsOf,omitzero"`
	// Running is the id of a Call. The changes that follow, up to the next Result, are its work.
	Running *int64 `json:"running,omitempty"`
	// Result is the outcome of a Call.
	Result *Result `json:"Result,omitempty"`
	// Reserves has a branch's requests for the keys that it leases on to its own nodes.
	Reserves []KeyRequest `json:"Reserves,omitempty"`
	// Summary describes the nodes below a branch.
	Summary *Summary `json:"Summary,omitempty"`
}

// Refused describes all that a node has set aside.
type Refused struct {
	Table   txfile.TableID `json:"Table"`
	Message string         `json:"Message"`
	Rows    int            `json:"Rows"`
	Scope   []Reload       `json:"Scope"`
	// Retried is set if a retry was refused too, and RetryIncomplete if it did not cover
	// all that had been set aside by then.
	Retried         bool `json:"Retried,omitempty"`
	RetryIncomplete bool `json:"Outgrown,omitempty"`
	// Since is the first cycle whose changes may be among those just set aside, if they came in a merged file.
	Since txfile.Cycle `json:"Since,omitempty" format1:"such a node gets no merged file"`
	// LacksBase is set if the cause is a patch against a value that the node lacks. A retry needs no operator.
	LacksBase bool `json:"LacksBase,omitempty"`
}

// Unlogged describes changes that capture missed.
type Unlogged struct {
	// Scope covers the changed rows, which the node cannot take back by itself.
	Scope []Reload `json:"Scope"`
	// Emptied is set if the changes only empty whole columns or tables, as when one was dropped and put back.
	Emptied bool `json:"Emptied,omitempty"`
	// Migrated is set if it was the application's own migration that ended capture. The changes are then judged
	// as one ordinary transaction.
	Migrated bool `json:"Migrated,omitempty"`
}

// Migrated reports whether the report is of unlogged changes after the application's own migration.
func (r Report) Migrated() bool { return r.Unlogged != nil && r.Unlogged.Migrated }

// Compared counts the rows that differed, and names the first few.
type Compared struct {
	Rows   int      `json:"Rows"`
	Sample []string `json:"Sample,omitempty"`
}

var reportColumns = []txfile.ColumnID{0}

// maxReportBuckets is the most that one report lists, so that the hub can read it.
const maxReportBuckets = 1 << 19

// limitScope returns a scope as it is, or, if it lists too many buckets, a scope of its whole tables.
func limitScope(scope []Reload) []Reload {
	buckets := 0
	whole := make([]Reload, len(scope))
	for i, reload := range scope {
		buckets += len(reload.Buckets)
		whole[i] = Reload{Table: reload.Table, Compare: reload.Compare}
	}
	if buckets > maxReportBuckets {
		return whole
	}
	return scope
}

// Change returns the record that carries the report.
func (r Report) Change() txfile.Change {
	switch {
	case r.Differs != nil:
		scope := limitScope(*r.Differs)
		r.Differs = &scope
	case r.Refused != nil:
		refused := *r.Refused
		refused.Scope = limitScope(refused.Scope)
		r.Refused = &refused
	case r.Unlogged != nil:
		unlogged := *r.Unlogged
		unlogged.Scope = limitScope(unlogged.Scope)
		r.Unlogged = &unlogged
	}
	return txfile.Change{Op: txfile.Report, Key: []any{int64(0)}, Columns: reportColumns, New: []any{string(Encode(r))}}
}

// ReadReport reverses Report.Change.
func ReadReport(c txfile.Change) (r Report, err error) {
	if len(c.New) != 1 {
		return r, fmt.Errorf("%w: a report has no body", txfile.ErrDamaged)
	}
	body, _ := c.New[0].(string)
	err = Decode([]byte(body), &r)
	return r, err
}
