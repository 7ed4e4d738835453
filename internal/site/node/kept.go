package node

import (
	"context"
	"errors"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// This file has the node's part in a refresh that leaves out the rows that the node has. See protocol.Kept.

// expectsRefresh reports whether the node knows that its next rows come as a refresh.
func (s *state) expectsRefresh() bool { return s.LostAt != 0 || s.Forked || s.Declined.Number != 0 }

// addRefreshNeeds says in a note what the node needs of a refresh: all rows if it has declined one, and otherwise
// those that differ from its outlines.
func (n *Node) addRefreshNeeds(up *protocol.Up) (err error) {
	up.Declined = n.state.Declined
	if n.state.expectsRefresh() && up.Declined.Number == 0 {
		up.Outlines, err = n.outlines()
	}
	return err
}

// outlines returns the outlines of as many tables as fit in a note. They come from the checksums, and so describe the
// node's last cycle, without its pending work.
func (n *Node) outlines() (map[txfile.TableID]protocol.Outline, error) {
	verified, err := n.db.Verified()
	if err != nil || !verified.Checksums {
		return nil, err
	}
	outlines := map[txfile.TableID]protocol.Outline{}
	room := protocol.MaxOutlineBytes
	for _, t := range n.schema.Tables {
		outline, err := n.outlineOf(t)
		if err != nil {
			return nil, err
		}
		if len(outline) <= room {
			outlines[t.ID] = outline
			room -= len(outline)
		}
	}
	return outlines, nil
}

func (n *Node) outlineOf(t *schema.Table) (protocol.Outline, error) {
	var outliner protocol.Outliner
	err := n.db.ScratchChecksums().EachStored(t, func(key []any, sums store.RowSums) error {
		outliner.AddChecksums(t.Row(key).Key, sums)
		return nil
	})
	return outliner.Outline(), err
}

// checkKept comes before a download is applied, with no pending work in the tables. If the node's rows are not those
// that the download leaves out, post-comms starts again, and declines it.
func (p *postComms) checkKept(d *download) error {
	for table, kept := range d.control.Kept {
		digester, err := p.digestKept(d, table)
		if err != nil {
			return err
		}
		if kept.DigestOf(digester) != kept.Digest {
			p.exclusions.declined = d.header.Position
			return errRestart
		}
	}
	return nil
}

// digestKept returns a digester that has taken at least the rows which a download leaves out of a table.
func (p *postComms) digestKept(d *download, table txfile.TableID) (*protocol.Digester, error) {
	if r := p.remainderOf(d); r != nil && r.settledKept[table] != nil {
		return p.digestSurveyed(table, *r.settledKept[table], r.unsent)
	}
	return p.digestTable(table)
}

// ErrDeclined is the warning of a node that does not apply a refresh.
var ErrDeclined = errors.New("the hub's refresh leaves out rows that this node does not have as the hub does; " +
	"the next syncs bring all rows")

// decline stores that the node will not apply a refresh. Its notes then ask for a refresh of all rows.
func (n *Node) decline(ctx context.Context, refresh txfile.Position) error {
	n.warn(ErrDeclined)
	return n.update(ctx, "node decline", func() error {
		n.state.Declined = refresh
		return nil
	})
}

// declines reports whether a download is a refresh that the node has declined, in this post-comms or before.
func (n *Node) declines(d *download, excluded *exclusions) bool {
	return d.header.Position == excluded.declined || d.header.Position == n.state.Declined
}
