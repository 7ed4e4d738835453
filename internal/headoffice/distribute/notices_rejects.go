package distribute

import (
	"encoding/json"
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A node gets a copy of each of its rejects, for its application to show. These limits cut the copies.
// The hub's own reject is always whole.
const (
	// maxCopyBytes bounds the values in one copy.
	maxCopyBytes = 1 << 20
	// maxAllCopiesBytes bounds the values of all copies in one file, but each copy may have minCopyBytes.
	maxAllCopiesBytes = 4 << 20
	minCopyBytes      = 1024
	// Once the notices of rejects in one file take maxRejectNoticeBytes, the rest go without their texts.
	maxRejectNoticeBytes = 8 << 20
)

// rejectNotices returns a notice for each of a node's rejects that the filter selects. history is that of
// the incarnation which gets the notices.
func (d *Distribution) rejectNotices(node *ledger.Node, history depend.Writer, filter rejects.Filter,
) ([]protocol.Notice, error) {
	found, err := d.ledger.Rejects().Select(filter)
	if err != nil {
		return nil, err
	}
	var notices []protocol.Notice
	valueBytesLeft := maxAllCopiesBytes
	noticeBytesLeft := maxRejectNoticeBytes
	for _, reject := range found {
		if !node.IsOfHolder(reject.Writer.Incarnation) {
			continue // the reject is the work of whoever had the name before
		}
		notice := describeReject(reject, history)
		switch {
		case reject.State == rejects.Split: // its changes are in the tables, or in its parts
			notice.Changes = "[]"
		case noticeBytesLeft > 0:
			changes := d.ledger.Rejects().Changes(reject)
			notice.Changes, err = changesJSON(d.plan.Node, changes, min(valueBytesLeft, maxCopyBytes))
			if err != nil {
				return nil, err
			}
			noticeBytesLeft -= len(protocol.Encode(notice))
		default:
			notice.Label = ""
			notice.Message = ""
			notice.Changes = fmt.Sprintf(`[{"more":%d}]`, reject.Changes)
		}
		valueBytesLeft = max(valueBytesLeft-len(notice.Changes), minCopyBytes)
		notices = append(notices, protocol.Notice{Reject: notice})
	}
	return notices, nil
}

// describeReject returns a reject's notice without its changes. The notice names the rejected transaction
// only to an incarnation whose history has that transaction.
func describeReject(reject *ledger.Reject, history depend.Writer) *protocol.Reject {
	notice := &protocol.Reject{
		ID:      reject.ID,
		State:   string(reject.State),
		Kind:    string(reject.Kind),
		Label:   reject.Label,
		Message: reject.Message,
		AtNode:  reject.Site == rejects.AtNode,
	}
	transaction := depend.Mark{Incarnation: reject.Writer.Incarnation, Tx: reject.Writer.Tx}
	if !reject.Apart && history.Saw(transaction) {
		notice.Tx = reject.Writer.Tx
		notice.Until = reject.Until
	}
	if part := reject.Part; part != nil {
		notice.Part = &protocol.Span{First: part.First, Last: part.Last}
	}
	return notice
}

// changesJSON writes a node's own changes for its application, with the node's names for tables and columns.
// Past the budget of bytes, the list ends with {"more": N}.
func changesJSON(s *schema.NodeSchema, changes ledger.Changes, budget int) (string, error) {
	items := []map[string]any{}
	more := 0
	err := txfile.Each(changes, func(c txfile.Change) error {
		if budget >= 0 {
			budget -= 8 + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New)
		}
		if budget < 0 {
			more++
			return nil
		}
		items = append(items, changeJSON(s.Table(c.Table), s.InForms(c)))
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

// changeJSON returns one change as a JSON object. t may be nil. A table or column that is gone is named #NUMBER.
func changeJSON(t *schema.Table, c txfile.Change) map[string]any {
	if c.Op == txfile.Request && len(c.Key) == 1 && len(c.New) == 2 {
		return map[string]any{
			"op":   "request",
			"id":   value.JSON(c.Key[0]),
			"name": value.JSON(c.New[0]),
			"args": value.JSON(c.New[1]),
		}
	}
	if t == nil || len(t.Key) != len(c.Key) {
		t = &schema.Table{Name: fmt.Sprint("#", c.Table)}
	}
	item := map[string]any{"op": c.Op.String(), "table": t.Name, "key": keyJSON(t, c.Key)}
	if c.Old != nil {
		item["old"] = valuesJSON(t, c.Columns, c.Old)
	}
	if c.New != nil {
		item["new"] = valuesJSON(t, c.Columns, c.New)
	}
	return item
}

func keyJSON(t *schema.Table, key []any) map[string]any {
	named := map[string]any{}
	for i, v := range key {
		if i < len(t.Key) {
			named[t.Columns[t.Key[i]].Name] = value.JSON(v)
		} else {
			named[fmt.Sprint("#", i)] = value.JSON(v)
		}
	}
	return named
}

func valuesJSON(t *schema.Table, columns []txfile.ColumnID, values []any) map[string]any {
	named := map[string]any{}
	for i, id := range columns {
		name := fmt.Sprint("#", id)
		if column := t.ColumnByID(id); column >= 0 {
			name = t.Columns[column].Name
		}
		named[name] = value.JSON(values[i])
	}
	return named
}
