package office

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file has a branch tell the hub above of its nodes.

const (
	sentSummaryMemo = "sent summary"
	// summaryRate is how many bytes of summaries a branch sends in a minute. A smaller summary goes at once.
	summaryRate = 4 << 10
	// maxUnanswered is how many bytes of summaries a branch queues while nothing comes from above.
	maxUnanswered = 64 << 10
)

// sentSummary describes the last summary that a branch has queued.
type sentSummary struct {
	// Digest covers the summary without its time, and the branch's Chain.
	Digest []byte    `json:"Digest"`
	At     time.Time `json:"At"`
	Size   int       `json:"Size"`
	// Unanswered counts the bytes of all that were queued since the cycle Above came down.
	Unanswered int          `json:"Unanswered"`
	Above      txfile.Cycle `json:"Above"`
}

// isDueAfter reports whether a summary is to be sent, given the last one that was.
func (s sentSummary) isDueAfter(last sentSummary) bool {
	age := s.At.Sub(last.At).Abs()
	if s.Unanswered-s.Size > maxUnanswered || age < time.Duration(last.Size/summaryRate)*time.Minute {
		return false
	}
	return !slices.Equal(s.Digest, last.Digest) || age >= protocol.SummaryPeriod
}

// reportSummary queues a branch's summary for the hub above, if one is due. The caller holds the lock exclusively.
func (pl *pipeline) reportSummary(ctx context.Context, p *plan.Plan) error {
	if p.Depth == 0 {
		return nil
	}
	now := pl.options.Now()
	var summary protocol.Summary
	var sent, last sentSummary
	err := pl.store.read(ctx, func(v *view) (err error) {
		last, err = readMemo[sentSummary](v, sentSummaryMemo)
		if err != nil {
			return err
		}
		summary, err = v.summarise(p, now)
		if err != nil {
			return err
		}
		sent, err = v.describeSummary(summary, last, now)
		return err
	})
	if err != nil || !sent.isDueAfter(last) {
		return err
	}
	summary.At = now.Unix()
	memo, err := json.Marshal(sent)
	if err != nil {
		return err
	}
	return pl.store.writeUnlocked(ctx, engine.ReadWrite, func(v *view) error {
		if err := v.ledger.ReportAbove(protocol.Report{Summary: &summary}, v.state.Cycle); err != nil {
			return err
		}
		return v.ledger.Memos().Set(sentSummaryMemo, string(memo))
	})
}

// describeSummary returns the record of a summary, if that is sent now.
func (v *view) describeSummary(s protocol.Summary, last sentSummary, now time.Time) (sentSummary, error) {
	branch := engine.BranchOf(v.ledger.Tx)
	chain, err := branch.Chain()
	if err != nil {
		return sentSummary{}, err
	}
	above, err := branch.CycleAbove()
	if err != nil {
		return sentSummary{}, err
	}
	encoded := protocol.Encode(s)
	digest := sha256.Sum256(slices.Concat([]byte(chain), encoded))
	sent := sentSummary{Digest: digest[:], At: now, Size: len(encoded), Unanswered: len(encoded), Above: above}
	if above == last.Above {
		sent.Unanswered += last.Unanswered
	}
	return sent, nil
}

// summarise returns a branch's summary, without its time.
func (v *view) summarise(p *plan.Plan, now time.Time) (s protocol.Summary, err error) {
	for _, t := range p.Tables {
		if !t.Narrowed {
			s.Whole = append(s.Whole, t.ID)
		}
	}
	low, err := v.tablesLowAtBranch(p)
	if err != nil {
		return s, err
	}
	s.LowKeys = len(low) > 0
	nodes, err := v.ledger.Nodes().All()
	if err != nil {
		return s, err
	}
	described, err := describeNodes(v, nodes, now)
	if err != nil {
		return s, err
	}
	for _, n := range described {
		if n.State == ledger.Revoked {
			continue
		}
		s.Nodes = append(s.Nodes, summariseNode(n))
		if n.Branch != nil {
			s.Nodes = append(s.Nodes, n.Branch.summariseNodes(s.Whole)...)
			s.Omitted += n.Branch.Omitted
		}
	}
	s.Trim()
	return s, nil
}

func summariseNode(n NodeStatus) protocol.NodeSummary {
	s := protocol.NodeSummary{
		Path: n.Name, State: summariseState(n.State), Open: n.Open, Held: n.Held,
		LowKeys: n.Branch != nil && n.Branch.LowKeys,
	}
	switch {
	case n.LastContact.IsZero():
		s.SilentSince = n.Added.Unix()
		s.NeverCalled = true
	case n.quiet:
		s.SilentSince = n.LastContact.Unix()
	}
	if len(n.Stalls) > 0 {
		s.Stall = n.Stalls[0].Cause
	}
	if n.Behind {
		s.Release = n.Release
	}
	return s
}

func summariseState(state string) string {
	if state == ledger.Active {
		return ""
	}
	return state
}

// summariseNodes returns the nodes below a further branch, for a summary that has those Whole tables.
func (b *BranchStatus) summariseNodes(whole []txfile.TableID) (nodes []protocol.NodeSummary) {
	narrows := slices.ContainsFunc(whole, func(table txfile.TableID) bool { return !slices.Contains(b.whole, table) })
	for _, n := range b.Nodes {
		s := protocol.NodeSummary{
			Path: n.Name, State: summariseState(n.State), NeverCalled: n.LastContact.IsZero(), Open: n.Open,
			Held: n.Held, Stall: n.Stall, Release: n.Release, LowKeys: n.LowKeys, Narrowed: n.narrowed || narrows,
		}
		if n.Late {
			s.SilentSince = n.silentSince.Unix()
		}
		nodes = append(nodes, s)
	}
	return nodes
}

// isQuiet reports whether the hub above is to be told of a node's silence.
func isQuiet(contact Replica, now time.Time) bool {
	silence := now.Sub(contact.LastContact)
	return contact.Late || contact.Interval == 0 && silence > minLateSilence || silence > protocol.SummaryPeriod
}

// tablesLowAtBranch returns the labels of the tables of whose keys a branch is running out.
func (v *view) tablesLowAtBranch(p *plan.Plan) (labels []string, err error) {
	leases := v.ledger.Leases()
	for _, t := range p.Tables {
		if t.Bits == 0 || !leases.AtBranch() {
			continue
		}
		keys, err := leases.BranchTable(p, t)
		if err != nil {
			return nil, err
		}
		stock, err := leases.Stock(t.ID)
		if err != nil {
			return nil, err
		}
		if stock.Low(keys) {
			labels = append(labels, t.Label)
		}
	}
	return labels, nil
}
