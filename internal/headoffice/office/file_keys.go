package office

import (
	"context"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// FileKeys opens transaction files.
type FileKeys struct {
	// For returns the key of a file, or txfile.ErrForeign. Pass it to txfile.Open.
	For func(txfile.Address) (txfile.Key, error)
	// Schema names the tables and columns of the files.
	Schema *schema.NodeSchema
}

// FileKeys returns the keys of the files of all the hub's nodes, in both directions.
func (h *Hub) FileKeys(ctx context.Context) (keys FileKeys, err error) {
	err = h.store.read(ctx, func(v *view) error {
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
