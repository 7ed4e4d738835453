package routing

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// Sink takes the outcome of a cycle's routing.
type Sink interface {
	// Send gives a change to the nodes. A node gets at most one for a row, or where
	// another row has taken its key, a Delete and then an Insert.
	Send(to *access.Audience, c txfile.Change) error
	// MarkArrival says that the row just sent to the nodes is not new: other nodes had it before.
	MarkArrival(to *access.Audience)
	// RecordLoss records that nodes no longer have these rights to a row, or to a
	// value of a list.
	RecordLoss(subject access.Subject, key value.Key, nodes *access.Audience, rights access.Rights)
	// RecordGain records what history does not, under an ArrivalSubject or a ReloadSubject.
	RecordGain(subject access.Subject, key value.Key, nodes *access.Audience)
	// RecordEdit records an edit of a row.
	RecordEdit(table txfile.TableID, key value.Key, e history.Edit)
}

// Distribute routes the net change since the last cycle, after the lists that
// may have changed are frozen. logged lists the tables with entries in the log.
// No work is spent on what only the nodes in refilledNodes gain or lose: they are filled
// anew. It costs what changed, plus what that moves.
func (r *Router) Distribute(logged []txfile.TableID, refilledNodes []engine.NodeID, sink Sink) error {
	moved := map[*link]*spool.Multimap{}
	defer func() {
		for _, t := range r.tables {
			t.log.close()
		}
		for _, values := range moved {
			values.Close()
		}
	}()
	for id, t := range r.tables {
		if err := r.prepareTable(t, slices.Contains(logged, id), sink); err != nil {
			return err
		}
	}
	refilled := r.sets.of(refilledNodes...)
	for _, t := range r.plan.Tables {
		p := &tablePass{router: r, table: r.tables[t.ID], sink: sink, refilled: refilled, moved: moved}
		if err := p.run(); err != nil {
			return err
		}
	}
	return nil
}

// prepareTable readies a table's log for Distribute. A table that is sent anew is routed without its log, and
// only its history is taken from there.
func (r *Router) prepareTable(t *routedTable, hasEntries bool, sink Sink) error {
	t.log.close()
	t.log.current = !hasEntries || t.plan.Reload
	if len(t.links) > 0 { // the past of any other table may depend on it
		if err := r.loadLog(t, 0); err != nil {
			return err
		}
	}
	if !t.plan.Reload {
		return nil
	}
	sink.RecordGain(access.ReloadSubject(t.plan.ID), value.Key{}, r.sets.everyone())
	if !hasEntries {
		return nil
	}
	return r.recordAllEdits(t, sink)
}

// Warnings names the tables in which Distribute met rows that share a key. The
// database allows that where it does not know the key, or where a part is NULL.
func (r *Router) Warnings() (warnings []error) {
	for _, planned := range r.plan.Tables {
		if t := r.tables[planned.ID]; t.duplicateKey != nil {
			const format = "several rows of %s have the key %s, and nodes hold at most one of them; " +
				"delete or change the duplicates, and then run `satchel hub verify --repair`"
			warnings = append(warnings, fmt.Errorf(format, t.plan.Label, value.ShowKey(t.duplicateKey)))
		}
	}
	return warnings
}
