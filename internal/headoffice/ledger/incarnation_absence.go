package ledger

import "github.com/satchel/satchel/txfile"

// Silence is what the hub has sent an incarnation since the node last called.
type Silence struct {
	// Files counts the files that were sent.
	Files int `json:"Files,omitempty"`
	// Ack and Txs are those of the last file's header.
	Ack txfile.Position `json:"Ack,omitzero"`
	Txs txfile.TxNumber `json:"Txs,omitempty"`
	// Absent is set once so many files have gone unanswered that cycles may pass the incarnation over.
	Absent bool `json:"Absent,omitempty"`
	// Served is the cycle up to which the files have all that is meant for the incarnation. What came later is in
	// the DeferredStore. Served is 0 if no cycle can have passed the incarnation over.
	Served txfile.Cycle `json:"Served,omitempty"`
	// OnDemand is set if the incarnation was last served for a call, and not by a cycle.
	OnDemand bool `json:"OnDemand,omitempty"`
	// Run describes the last files, as far as they could be merged.
	Run Run `json:"Run,omitzero"`
}

// Run is some consecutive waiting files that have little but rows.
type Run struct {
	// From is a cycle that lies after all earlier files, and not after any of these.
	From txfile.Cycle `json:"From"`
	// Size is the bytes of the files and their segments.
	Size int64 `json:"Size"`
	// TriedSize is the Size after the last try to merge the files, and Added counts the files that came since.
	TriedSize int64 `json:"TriedSize,omitempty"`
	Added     int   `json:"Added,omitempty"`
}

// RecordUnanswered counts a file. size includes its segments, and onlyRows says that its control part allows merging.
func (s *Silence) RecordUnanswered(h txfile.Header, size int64, onlyRows bool) {
	bringsVerdicts := h.Ack != s.Ack || h.Txs != s.Txs
	s.Files++
	s.Ack, s.Txs = h.Ack, h.Txs
	if !onlyRows || bringsVerdicts {
		s.Run = Run{}
		return
	}
	if s.Run.From == 0 {
		s.Run.From = h.Position.Cycle()
	}
	s.Run.Size += size
	s.Run.Added++
}

// MarkServed records that an incarnation lacks no file up to a cycle. It is absent from then on if it has left at
// least that many files unanswered, and can read merged files.
func (i *Incarnation) MarkServed(cycle txfile.Cycle, absentAfter int) {
	s := &i.Silence
	isInStep := !i.Dormant && !i.NeedsRefresh && i.RefusalID == 0
	s.Absent = s.Files >= absentAfter && i.Format > 1 && isInStep
	s.OnDemand = false
	s.Served = 0
	if s.Absent {
		s.Served = cycle
	}
}

// MarkServedOnDemand follows MarkServed if the node was served for a call. Such a node needs no turns.
func (i *Incarnation) MarkServedOnDemand() {
	i.Silence.OnDemand = true
	i.NeedsTurns = false
}

// EndSilence records a call. The node has probably fetched its files, so no later file is merged with those.
// lastDeferred is the last cycle that has passed any incarnation over.
func (i *Incarnation) EndSilence(lastDeferred txfile.Cycle) {
	before := i.Silence
	i.forgetUnanswered()
	if before.Served == 0 || before.Served >= lastDeferred {
		return
	}
	i.Silence.Served, i.Silence.OnDemand = before.Served, before.OnDemand
	i.NeedsTurns = !before.OnDemand
	i.RequireFile()
}

// forgetUnanswered has the incarnation do without whatever was deferred.
func (i *Incarnation) forgetUnanswered() { i.Silence = Silence{Ack: i.Silence.Ack, Txs: i.Silence.Txs} }

// SentThrough returns the cycle up to which the incarnation's files have all that is meant for it, given the hub's
// last cycle.
func (i *Incarnation) SentThrough(last txfile.Cycle) txfile.Cycle {
	if i.Silence.Served != 0 {
		return min(last, i.Silence.Served)
	}
	return last
}

// HasAllCycles reports whether the node has acknowledged its last file, and no cycle has passed it over.
func (i *Incarnation) HasAllCycles() bool { return i.Acked == i.LastSent && i.Silence.Served == 0 }
