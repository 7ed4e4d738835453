package hub

import (
	"context"

	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// RejectsInBrief returns the open and held rejects, oldest first, but only counts the survivors
// that change or delete a row which the hub has. One lost statement can make thousands of those,
// and one order settles them all.
func (h *Hub) RejectsInBrief(ctx context.Context) (listed []rejects.Reject, counted int, err error) {
	err = h.read(ctx, func(v *view) error {
		stored, err := v.rejects(rejects.Filter{})
		listed = []rejects.Reject{}
		for _, r := range stored {
			if !r.Survivor || r.Restores == txfile.Insert {
				listed = append(listed, r.Reject)
			}
		}
		counted = len(stored) - len(listed)
		return err
	})
	return listed, counted, err
}
