package ledger

import "github.com/satchel/satchel/txfile"

// KeyFor returns the key of a file to or from a node of this hub, as txfile.Open asks for it.
func (s *State) KeyFor(address txfile.Address) (txfile.Key, error) {
	if address.Hub != s.Hub {
		return txfile.Key{}, txfile.ErrForeign
	}
	return s.Key(address.Node, address.Incarnation), nil
}
