package node

import (
	"context"
	"errors"
	"io"
	"math"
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
	oldest, err := n.db.OldestFile()
	if err != nil {
		return false, err
	}
	if oldest == 0 {
		oldest = n.state.Last.Number + 1
	}
	// A hub restored from too old a backup asks for files that are gone.
	if follows && d.Ack.Number+1 < oldest {
		return true, nil
	}
	for _, named := range []txfile.Position{d.Ack, d.control.Partial} {
		if named.Number < oldest {
			continue
		}
		same, err := n.db.HasFile(named)
		if err != nil {
			return false, err
		}
		if !same {
			return true, nil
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
	kept, err := n.db.Files(0)
	for i := 0; err == nil && i < len(kept); i++ {
		err = n.reseal(kept[i].Position.Number, oldKey)
	}
	if errors.Is(err, txfile.ErrDamaged) || err == nil && len(kept) == 0 {
		// What is pending can still be packed again from the log.
		s.Last, s.Packed = txfile.Position{}, s.Verdicts
		err = n.db.DropAllFiles()
	}
	if err != nil {
		return err
	}
	// Until new blocks come, use the keys that the other copy reaches last.
	if err := n.db.KeepHighestKeys(); err != nil {
		return err
	}
	for _, u := range s.Keys {
		u.Had = 0 // the keys that it has skipped do not count as used
	}
	return n.pointCounters()
}

// reseal makes a kept file the next of the new chain, whose numbers are never
// above the old ones.
func (n *Node) reseal(number uint64, oldKey txfile.Key) error {
	s := n.state
	header, body, err := txfile.Open(&storedFile{files: n.db, number: number}, func(txfile.Address) (txfile.Key, error) { return oldKey, nil })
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
		func() error { return n.db.DropFile(number) },
	)
	s.Last = header.Position
	if err == nil {
		_, err = n.storeParts(header.Position, &file, 0, math.MaxInt64)
	}
	return err
}
