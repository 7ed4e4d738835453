package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
)

// keepBeforeRefresh finds the writes that left no sign of a lapse, if a refresh is about
// to overwrite them without comparing. It costs less than that refresh does.
func (p *postComms) keepBeforeRefresh(chain []*download) error {
	repairs := func(r protocol.Reload) bool { return r.Compare == protocol.Repair }
	overwrites := func(d *download) bool { return d.control.Refresh && !slices.ContainsFunc(d.control.Reloads, repairs) }
	if !slices.ContainsFunc(chain, overwrites) {
		return nil
	}
	verified, err := p.db.Verified()
	if err != nil || !verified.Checksums {
		return err
	}
	last, err := p.db.LastTx()
	if err != nil {
		return err
	}
	if err := p.keepUnlogged(nil); err != nil {
		return err
	}
	newest, err := p.db.LastTx()
	p.applied.Urgent = p.applied.Urgent || newest > last
	return err
}
