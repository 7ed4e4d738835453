package node

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/satchel/satchel/txfile"
)

// strange reports whether the hub's file speaks of a past that is not this
// database's. Then the database has been restored, or a copy of it is in use.
func (n *Node) strange(d *download, follows bool) (bool, error) {
	if d.control.Heard > n.state.Cycle.Number {
		return true, nil
	}
	oldest, err := n.conn.Int("SELECT coalesce(min(number), ?) FROM satchel_files", n.state.Last.Number+1)
	if err != nil {
		return false, err
	}
	// A hub restored from too old a backup asks for files that are gone.
	if follows && d.Ack.Number+1 < uint64(oldest) {
		return true, nil
	}
	for _, named := range []txfile.Position{d.Ack, d.control.Partial} {
		if named.Number < uint64(oldest) {
			continue
		}
		same, err := n.conn.Int("SELECT count(*) FROM satchel_files WHERE number = ? AND id = ?", named.Number, named.ID)
		if same == 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// fork starts a new incarnation. All that is pending goes again, in a new chain
// of files, and the hub tells the new from the old by their digests.
func (n *Node) fork(ctx context.Context) error {
	n.Warn(errors.New("this database has been restored from a backup, or a copy of it is in use; " +
		"its own work is kept, and the hub will refresh it"))
	return n.update(ctx, "node fork", func() error {
		s := n.state
		s.Address.Incarnation = s.Address.Incarnation>>32<<32 | txfile.Incarnation(rand.Uint32())
		s.Last, s.Said, s.Acked, s.Packed = txfile.Position{}, "", 0, s.Verdicts
		// Until new blocks come, use the keys that the other copy reaches last.
		return n.conn.Script(`DELETE FROM satchel_files; DELETE FROM satchel_file_parts;
			DELETE FROM satchel_blocks WHERE stop < (SELECT max(stop) FROM satchel_blocks b WHERE b.tbl = satchel_blocks.tbl);
			UPDATE satchel_blocks SET next = next + (stop - next) / 2`)
	})
}
