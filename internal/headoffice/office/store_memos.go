package office

import (
	"context"
	"encoding/json"

	"github.com/satchel/satchel/internal/db/engine"
)

// EditMemo changes a text that the hub's processes share, such as which alerts have been sent.
// A memo starts empty. edit runs again if another process has changed the memo meanwhile.
// EditMemo waits for no cycle, and writes only if the text changes.
func (h *Hub) EditMemo(ctx context.Context, name string, edit func(memo string) (string, error)) error {
	return h.store.editMemo(ctx, name, edit)
}

// editMemo implements Hub.EditMemo.
func (s *store) editMemo(ctx context.Context, name string, edit func(memo string) (string, error)) error {
	for {
		var old string
		err := s.read(ctx, func(v *view) (err error) {
			old, err = v.ledger.Memos().Get(name)
			return err
		})
		if err != nil {
			return err
		}
		text, err := edit(old)
		if err != nil || text == old {
			return err
		}
		swapped := false
		err = s.writeUnlocked(ctx, engine.ReadWrite, func(v *view) (err error) {
			swapped, err = v.ledger.Memos().Swap(name, old, text)
			return err
		})
		if err != nil || swapped {
			return err
		}
	}
}

// setMemo replaces a memo with the JSON of a value.
func (s *store) setMemo(ctx context.Context, name string, content any) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return s.editMemo(ctx, name, func(string) (string, error) { return string(text), nil })
}

// readMemo decodes a memo that holds JSON. An empty memo gives the zero value.
func readMemo[T any](v *view, name string) (content T, err error) {
	memo, err := v.ledger.Memos().Get(name)
	if err != nil || memo == "" {
		return content, err
	}
	err = json.Unmarshal([]byte(memo), &content)
	return content, err
}
