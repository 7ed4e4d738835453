package distribute

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

const (
	// maxNotices bounds the bytes of results in one file. The rest follow in the next.
	maxNotices = 24 << 20
	// A node's copy of a reject has this many bytes of values, and all copies in one
	// file maxRejectBytes. The hub's own is whole.
	maxChanges     = 1 << 20
	maxRejectBytes = 4 << 20
	// Once the notices of rejects in one file take maxRejectNotices, the rest go without their texts.
	maxRejectNotices = 8 << 20
	// maxTriggerKeys bounds the new keys in one file of rows that triggers inserted. A key cannot wait
	// for the next file, so the node is not told of the rest. The hub still follows them.
	maxTriggerKeys = 50_000
	// noticeBytes is what a notice takes beside its texts.
	noticeBytes = 64
)

// queueCalls turns the requests in the snapshot into notices, so that each
// travels with the changes that were committed with it.
func (cy *cycle) queueCalls() error {
	called := map[int64]bool{}
	for _, request := range cy.calls {
		node, err := cy.ledger.Nodes().ByName(request.Node)
		if err != nil {
			return err
		}
		call, err := cy.ledger.Requests().MarkCalled(request)
		if err != nil {
			return err
		}
		why := ""
		if known, ok := cy.Plan.Node.Requests[request.Name]; !ok {
			why = "the rules have no such request with `at: node`"
		} else if node == nil || node.State == ledger.Revoked {
			why = "there is no such node"
		} else if _, err := protocol.BindArgs(request.Args, known.Args, request.Node); err != nil {
			why = err.Error()
		} else if len(request.Args) > protocol.MaxResult {
			why = "its arguments are over 8 MiB"
		}
		if why != "" {
			err = cy.ledger.Requests().SaveResult(request.Node, protocol.Result{ID: call, Result: why})
		} else {
			called[node.ID] = true
			sent := &protocol.Call{ID: call, Name: request.Name, Args: request.Args, Receipt: cy.state.Receipt(request, call, cy.record.Number)}
			notice := ledger.Notice{Notice: protocol.Notice{Call: sent}}
			err = steps.Run(func() error { return cy.ledger.Notices().Add(node, notice) }, func() error { return cy.ledger.Nodes().Save(node) })
		}
		if err != nil {
			return err
		}
	}
	for _, r := range cy.recipients {
		if called[r.Node] {
			r.RequireFile()
		}
	}
	return nil
}

// notices returns the news that a recipient has not been sent.
func (cy *cycle) notices(node *ledger.Node, r *recipient) (told []protocol.Notice, err error) {
	if err := cy.ledger.Notices().MarkSent(node.ID, node.Name, cy.record.Number); err != nil {
		return nil, err
	}
	// An incarnation hears of the transactions that it shares with the one that sent them.
	sharer := depend.Writer{Incarnation: uint64(r.ID), Tx: r.Txs, Parted: node.ForkPoints[uint64(r.ID)]}
	var ids []int64
	size, triggerKeys, had := 0, 0, map[int64]bool{}
	after := r.LastNoticeSent
	r.LastNoticeSent = node.LastNotice
	err = cy.ledger.Notices().After(node.ID, after, func(n ledger.Notice) {
		switch {
		case n.RejectID != 0:
			ids = append(ids, n.RejectID)
			return
		case n.About != nil && !sharer.Saw(*n.About):
			return
		case n.ByTrigger && triggerKeys == maxTriggerKeys:
			return
		case n.Renumbered != nil:
			if n.ByTrigger {
				triggerKeys++
			}
			n.Renumbered.Until = cmp.Or(n.Renumbered.Until, n.Cycle)
		case size > maxNotices:
			r.LastNoticeSent = min(r.LastNoticeSent, n.ID-1)
			return
		case n.Result != nil:
			size += noticeBytes + 2*len(n.Result.Result)
		case n.Call != nil:
			size += noticeBytes + 2*len(n.Call.Args)
			had[n.Call.ID] = n.ID <= node.AckedNotice
		}
		told = append(told, n.Notice)
	})
	if err != nil {
		return nil, err
	}
	filter := rejects.Filter{IDs: ids}
	if r.NeedsRefresh {
		filter = rejects.Filter{Node: node.Name, Closed: true}
		told, err = cy.withoutAnswered(node, told, had)
		if err != nil {
			return nil, err
		}
	} else if len(ids) == 0 {
		return told, nil
	}
	found, err := cy.ledger.Rejects().Select(filter)
	budget, room := maxRejectBytes, maxRejectNotices
	for i := 0; err == nil && i < len(found); i++ {
		reject := found[i]
		if !node.IsOfHolder(reject.Writer.Incarnation) {
			continue // it is the work of whoever had the name before
		}
		notice := &protocol.Reject{
			ID: reject.ID, State: string(reject.State), Kind: string(reject.Kind), Label: reject.Label, Message: reject.Message,
			AtNode: reject.Site == rejects.AtNode,
		}
		if !reject.Apart && sharer.Saw(depend.Mark{Incarnation: reject.Writer.Incarnation, Tx: reject.Writer.Tx}) {
			notice.Tx, notice.Until = reject.Writer.Tx, reject.Until
		}
		if part := reject.Part; part != nil {
			notice.Part = &protocol.Span{First: part.First, Last: part.Last}
		}
		if reject.State == rejects.Split { // its changes are in the tables, or in its parts
			notice.Changes = "[]"
		} else if room > 0 {
			notice.Changes, err = changesJSON(cy.Plan.Node, cy.ledger.Rejects().Changes(reject.ID), min(budget, maxChanges))
			room -= len(protocol.Encode(notice))
		} else {
			notice.Label, notice.Message, notice.Changes = "", "", fmt.Sprintf(`[{"more":%d}]`, reject.Changes)
		}
		budget, told = max(budget-len(notice.Changes), 1024), append(told, protocol.Notice{Reject: notice})
	}
	return told, err
}

// withoutAnswered drops the calls that a restored or copied node must not run again. A request
// that an application has deleted counts as answered, once the node has had its call.
func (cy *cycle) withoutAnswered(node *ledger.Node, notices []protocol.Notice, had map[int64]bool) ([]protocol.Notice, error) {
	var kept []protocol.Notice
	for _, n := range notices {
		if n.Call != nil {
			state, err := cy.ledger.Requests().CallState(node.Name, n.Call.ID)
			if err != nil {
				return nil, err
			}
			if state != protocol.Pending && (state != "" || had[n.Call.ID]) {
				continue
			}
		}
		kept = append(kept, n)
	}
	return kept, nil
}

// changesJSON writes a node's own changes for its application, by its own names.
// Past the budget of bytes, it ends with {"more": N}.
func changesJSON(s *schema.Node, changes ledger.Changes, budget int) (string, error) {
	items, more := []map[string]any{}, 0
	err := txfile.Each(changes, func(c txfile.Change) error {
		budget -= 8 + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New)
		if budget < 0 {
			more++
			budget = math.MinInt / 2
		} else {
			items = append(items, changeJSON(s.Table(c.Table), s.InForms(c)))
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	if more > 0 {
		items = append(items, map[string]any{"more": more})
	}
	text, err := json.Marshal(items)
	return string(text), err
}

func changeJSON(t *schema.Table, c txfile.Change) map[string]any {
	if c.Op == txfile.Request && len(c.Key) == 1 && len(c.New) == 2 {
		return map[string]any{"op": "request", "id": value.JSON(c.Key[0]), "name": value.JSON(c.New[0]), "args": value.JSON(c.New[1])}
	}
	if t == nil || len(t.Key) != len(c.Key) {
		t = &schema.Table{Name: fmt.Sprint("#", c.Table)}
	}
	item := map[string]any{"op": c.Op.String(), "table": t.Name}
	key := map[string]any{}
	for i, v := range c.Key {
		if i < len(t.Key) {
			key[t.Columns[t.Key[i]].Name] = value.JSON(v)
		} else {
			key[fmt.Sprint("#", i)] = value.JSON(v)
		}
	}
	item["key"] = key
	for side, values := range map[string][]any{"old": c.Old, "new": c.New} {
		if values == nil {
			continue
		}
		named := map[string]any{}
		for i, id := range c.Columns {
			name := fmt.Sprint("#", id)
			if column := t.ColumnByID(id); column >= 0 {
				name = t.Columns[column].Name
			}
			named[name] = value.JSON(values[i])
		}
		item[side] = named
	}
	return item
}
