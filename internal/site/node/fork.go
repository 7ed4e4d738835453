package node

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// ticketShift is where a ticket's id starts in an incarnation. The bits below it tell forks apart.
const ticketShift = 32

// errForked is the warning of a node whose hub speaks of another past.
var errForked = errors.New("this database has been restored from a backup, or a copy of it is in use; " +
	"its own work is kept, and the hub will refresh it")

// showsFork reports whether the hub's file speaks of a past that is not this database's. Then the
// database has been restored, or a copy of it is in use. endsChain is set for the last download that follows
// on from the node's cycle.
func (n *Node) showsFork(d *download, endsChain bool) (bool, error) {
	if d.control.WantsFork || d.control.Acknowledged > n.state.cycle() {
		return true, nil
	}
	oldest, err := n.db.OldestFile()
	if err != nil {
		return false, err
	}
	if oldest == 0 {
		oldest = n.state.LastFile.Number + 1
	}
	// A hub restored from too old a backup asks for files that are gone.
	if endsChain && d.header.Ack.Number+1 < oldest {
		return true, nil
	}
	for _, named := range []txfile.Position{d.header.Ack, d.control.Partial} {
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

// fork starts a new incarnation, with a new chain of files, and empties the inbox. All that the node
// has kept is sent again, and the hub tells new transactions from old ones by their digests.
// Those with a verdict go too: the hub may be, or may yet be, restored to before them.
// The user is warned of why.
func (n *Node) fork(ctx context.Context, why error) error {
	n.warn(why)
	err := n.update(ctx, "node fork", func() error {
		n.state.Forked = true
		ticket := n.state.Address.Incarnation >> ticketShift << ticketShift
		return n.startChain(ticket|txfile.Incarnation(rand.Uint32()), n.state.key())
	})
	if err != nil {
		return err
	}
	return n.inbox.removeUnneeded(nil)
}

// startChain makes the node that incarnation, and seals its kept files anew with that key.
func (n *Node) startChain(incarnation txfile.Incarnation, key txfile.Key) error {
	s := n.state
	oldKey := s.key()
	s.Address.Incarnation = incarnation
	s.Key = key[:]
	s.LastFile = txfile.Position{}
	s.LastHeader = ""
	s.Acked = 0
	s.Announced = "" // the hub keeps a release for each incarnation
	resealed, err := n.resealAll(oldKey)
	if err != nil {
		return err
	}
	if !resealed {
		// What is pending can still be packed again from the log.
		s.LastFile = txfile.Position{}
		s.Packed = s.Verdicts
		if err := n.db.DropAllFiles(); err != nil {
			return err
		}
	}
	// Until new blocks come, use the keys that the other copy reaches last.
	if err := n.db.KeepHighestKeys(); err != nil {
		return err
	}
	n.leases.resetUsage()
	return n.leases.pointCounters()
}

// resealAll moves the kept files to the new chain. It reports false if there are none, or one is damaged.
func (n *Node) resealAll(oldKey txfile.Key) (resealed bool, err error) {
	files, err := n.db.Files(0)
	if err != nil {
		return false, err
	}
	for _, file := range files {
		err := n.reseal(file.Position.Number, oldKey)
		if errors.Is(err, txfile.ErrDamaged) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	return len(files) > 0, nil
}

// reseal makes a kept file the next of the new chain, whose numbers are never above the old ones.
func (n *Node) reseal(number uint64, oldKey txfile.Key) error {
	keyFor := func(txfile.Address) (txfile.Key, error) { return oldKey, nil }
	header, body, err := txfile.Open(&storedFile{files: n.db, number: number}, keyFor)
	if err != nil {
		return err
	}
	header, err = n.resealedHeader(header)
	if err != nil {
		return err
	}
	var file spool.Spool
	defer file.Close()
	sealer, err := txfile.Seal(&file, n.state.key(), header)
	if err != nil {
		return err
	}
	if _, err := io.Copy(sealer, body); err != nil {
		return err
	}
	if err := sealer.Close(); err != nil {
		return err
	}
	if err := n.db.DropFile(number); err != nil {
		return err
	}
	n.state.LastFile = header.Position
	_, err = n.storeParts(header.Position, &file, 0, math.MaxInt64)
	return err
}

// resealedHeader returns the header of a kept file as the next of the new chain.
func (n *Node) resealedHeader(header txfile.Header) (txfile.Header, error) {
	s := n.state
	header.Address = s.Address
	header.Previous = s.LastFile
	header.Position = positionAfter(s.LastFile)
	up := protocol.Up{Decided: s.Verdicts, Epoch: s.Epoch}
	if header.Position.Number == 1 { // a restored hub gets these files without having asked
		rejected, err := n.pastRejects()
		if err != nil {
			return txfile.Header{}, err
		}
		up.Account = &protocol.Account{Rejected: rejected}
	}
	header.Control = protocol.Encode(up)
	return header, nil
}
