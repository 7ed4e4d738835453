package ledger

import (
	"encoding/binary"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// LossSet collects any number of losses. The zero value is empty.
type LossSet struct {
	// byRow has the number of each loss's class, under the number of its subject and its key's stored form.
	byRow    spool.Multimap
	subjects numbering[access.Subject]
	classes  numbering[lossClass]
}

// lossClass is what many losses have in common.
type lossClass struct {
	nodes  *access.Audience
	rights access.Rights
}

// numbering gives each distinct item a number.
type numbering[T comparable] struct {
	items   []T
	numbers map[T]uint64
}

// appendNumber adds the item's number to b.
func (n *numbering[T]) appendNumber(b []byte, item T) []byte {
	if n.numbers == nil {
		n.numbers = map[T]uint64{}
	}
	number, known := n.numbers[item]
	if !known {
		number = uint64(len(n.items))
		n.numbers[item] = number
		n.items = append(n.items, item)
	}
	return binary.AppendUvarint(b, number)
}

// readItem takes an item's number off the front of b.
func (n *numbering[T]) readItem(b []byte) (T, []byte) {
	number, size := binary.Uvarint(b)
	return n.items[number], b[size:]
}

func (s *LossSet) rowKey(subject access.Subject, key value.Key) []byte {
	return key.Append(s.subjects.appendNumber(make([]byte, 0, 16), subject))
}

// Add adds a loss.
func (s *LossSet) Add(loss Loss) {
	s.byRow.Add(s.rowKey(loss.Subject, loss.Key), s.classes.appendNumber(nil, lossClass{loss.Nodes, loss.Rights}))
}

// Has reports whether a node loses any access under a subject and a key.
func (s *LossSet) Has(subject access.Subject, key value.Key, node engine.NodeID) (found bool, err error) {
	err = s.byRow.Find(s.rowKey(subject, key), func(number []byte) error {
		class, _ := s.classes.readItem(number)
		found = found || class.nodes.Has(node)
		return nil
	})
	return found, err
}

// Close discards the losses.
func (s *LossSet) Close() { s.byRow.Close() }

// lossesAtOnce is how many losses SaveLossSet stores together.
const lossesAtOnce = 8 << 10

// SaveLossSet is SaveLosses for a LossSet. It stores the losses in the order of their index.
func (s AccessStore) SaveLossSet(cycle txfile.Cycle, set *LossSet) error {
	var losses []Loss
	err := set.byRow.Each(func(rowKey, number []byte) error {
		subject, stored := set.subjects.readItem(rowKey)
		key, _ := value.ReadKey(stored)
		class, _ := set.classes.readItem(number)
		losses = append(losses, Loss{Subject: subject, Key: key, Nodes: class.nodes, Rights: class.rights})
		if len(losses) < lossesAtOnce {
			return nil
		}
		full := losses
		losses = losses[:0]
		return s.SaveLosses(cycle, full)
	})
	if err != nil {
		return err
	}
	return s.SaveLosses(cycle, losses)
}
