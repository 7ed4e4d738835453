package office

import (
	"context"

	"github.com/satchel/satchel/internal/ops/dump"
	"github.com/satchel/satchel/txfile"
)

// FileKeys opens transaction files: pass its For to txfile.Open.
type FileKeys = dump.Keys

// FileKeys returns what opens the files of all the hub's nodes, both ways.
func (h *Hub) FileKeys(ctx context.Context) (keys FileKeys, err error) {
	err = h.read(ctx, func(v *view) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		keys = FileKeys{Schema: p.Node, For: func(a txfile.Address) (txfile.Key, error) {
			if a.Hub != v.state.Hub {
				return txfile.Key{}, txfile.ErrForeign
			}
			return v.state.Key(a.Node, a.Incarnation), nil
		}}
		return nil
	})
	return keys, err
}
