package hub

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/satchel/satchel/internal/apply"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/mailbox"
)

// unreadableMemo has, by node, why the last cycle left a file of a later Satchel.
const unreadableMemo = "unreadable"

// applyUploads is inbox.Apply, and records for Status which nodes' files need a later Satchel.
func (h *Hub) applyUploads(ctx context.Context, c apply.Config, boxes []mailbox.Mailbox) (ledger.Tally, error) {
	reasons := map[string]string{}
	tally, err := inbox.Apply(ctx, c, boxes, func(warning error) {
		if newer, ok := errors.AsType[*inbox.NewerError](warning); ok {
			reasons[newer.Node] = newer.Error()
		}
		h.options.Warn(warning)
	})
	if err != nil {
		return tally, err
	}
	return tally, h.EditMemo(ctx, unreadableMemo, func(string) (string, error) {
		if len(reasons) == 0 {
			return "", nil
		}
		text, err := json.Marshal(reasons)
		return string(text), err
	})
}

// unreadable returns what applyUploads last recorded.
func (v *view) unreadable() (reasons map[string]string, err error) {
	memo, err := v.Memo(unreadableMemo)
	if err != nil || memo == "" {
		return nil, err
	}
	err = json.Unmarshal([]byte(memo), &reasons)
	return reasons, err
}
