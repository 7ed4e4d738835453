package node

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/internal/system/spool"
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

// fork starts a new incarnation, with a new chain of files. All that the node
// has kept goes again, and the hub tells the new from the old by their digests.
// What is settled goes too: the hub may be, or may yet be, restored to before it.
func (n *Node) fork(ctx context.Context) error {
	n.Warn(errors.New("this database has been restored from a backup, or a copy of it is in use; " +
		"its own work is kept, and the hub will refresh it"))
	return n.update(ctx, "node fork", func() error {
		s := n.state
		return n.startChain(s.Address.Incarnation>>32<<32|txfile.Incarnation(rand.Uint32()), s.key())
	})
}

// startChain makes the node that incarnation, and seals its kept files anew with that key.
func (n *Node) startChain(incarnation txfile.Incarnation, key txfile.Key) error {
	s := n.state
	oldKey := s.key()
	s.Address.Incarnation, s.Key = incarnation, key[:]
	s.Last, s.Said, s.Acked = txfile.Position{}, "", 0
	s.Announced = "" // the hub keeps a release for each incarnation
	kept, err := n.conn.Rows("SELECT number FROM satchel_files ORDER BY number")
	for i := 0; err == nil && i < len(kept); i++ {
		err = n.reseal(kept[i][0].(int64), oldKey)
	}
	if errors.Is(err, txfile.ErrDamaged) || err == nil && len(kept) == 0 {
		// What is pending can still be packed again from the log.
		s.Last, s.Packed = txfile.Position{}, s.Verdicts
		err = n.conn.Script("DELETE FROM satchel_files; DELETE FROM satchel_file_parts")
	}
	if err != nil {
		return err
	}
	// Until new blocks come, use the keys that the other copy reaches last.
	err = n.conn.Script(`DELETE FROM satchel_blocks WHERE stop < (SELECT max(stop) FROM satchel_blocks b WHERE b.tbl = satchel_blocks.tbl);
		UPDATE satchel_blocks SET next = next + (stop - next) / 2`)
	if err != nil {
		return err
	}
	for _, u := range s.Keys {
		u.Had = 0 // the keys that it has skipped do not count as used
	}
	return n.pointCounters()
}

// reseal makes a kept file the next of the new chain, whose numbers are never
// above the old ones.
func (n *Node) reseal(number int64, oldKey txfile.Key) error {
	s := n.state
	header, body, err := txfile.Open(&storedFile{node: n, number: number}, func(txfile.Address) (txfile.Key, error) { return oldKey, nil })
	if err != nil {
		return err
	}
	header.Address, header.Previous = s.Address, s.Last
	header.Position = txfile.Position{Number: s.Last.Number + 1, ID: rand.Uint32()}
	up := protocol.Up{Settled: s.Verdicts, Epoch: s.Epoch}
	if header.Position.Number == 1 { // a restored hub gets these files without having asked
		up.Account = &protocol.Account{}
		up.Account.Rejected, err = n.rejected()
		if err != nil {
			return err
		}
	}
	header.Control = protocol.Encode(up)
	var file spool.Spool
	defer file.Close()
	sealer, err := txfile.Seal(&file, s.key(), header)
	if err != nil {
		return err
	}
	err = steps.Run(
		func() error {
			_, err := io.Copy(sealer, body)
			return err
		},
		sealer.Close,
		func() error { return n.exec("DELETE FROM satchel_files WHERE number = ?", number) },
		func() error {
			return n.exec("DELETE FROM satchel_file_parts WHERE part >= ? AND part < ?", number<<partBits, (number+1)<<partBits)
		},
	)
	s.Last = header.Position
	if err == nil {
		_, err = n.storeParts(header.Position, &file, 0, 1<<partBits)
	}
	return err
}
