package distribute

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// The hub keeps a copy of each large value that nodes get, so that it can rebuild a node's patch against that value
// whatever has happened to the row since. A copy goes once it has differed from its row for `retain`.

const (
	// One cycle checks at most that many copies, and stops once it has read that many bytes.
	maxCheckedCopies = 20_000
	maxCheckedBytes  = 1 << 30
	// copyBytesPerCommit is about how much is written before the hub's applications may write again.
	copyBytesPerCommit = 8 << 20
	// copyOverhead is what the writing of a copy or a piece counts for, beside any content.
	copyOverhead = 4 << 10
)

// copier collects a cycle's changes to the copies until the snapshot may write.
type copier struct {
	ledger ledger.Ledger
	// added has a record for each copy to add: an Insert whose new value is the digest. An Update follows for
	// each of its pieces, unless the value is stored already, with the piece's digest and any content.
	added *spool.Changes
	// noted has the copies that add has dealt with, and split the values whose pieces are in added.
	noted map[copyName]bool
	split map[delta.Digest]bool
	// checked has the copies that were due and stay, and expired those that go.
	checked, expired []ledger.Copy
	// uncommitted counts the bytes that have been written since the last pause.
	uncommitted int
}

// copyName tells apart the copies of values that were sent.
type copyName struct {
	digest delta.Digest
	table  txfile.TableID
	column txfile.ColumnID
	key    string
}

func newCopier(l ledger.Ledger) *copier {
	return &copier{ledger: l, added: spool.NewChanges(), noted: map[copyName]bool{}, split: map[delta.Digest]bool{}}
}

func (k *copier) close() { k.added.Close() }

// add notes the large values of a change that goes to nodes, in the nodes' forms.
func (k *copier) add(c txfile.Change) error {
	for i, v := range c.New {
		if !delta.IsLarge(v) {
			continue
		}
		sent := ledger.Copy{Digest: delta.DigestOf(v), Table: c.Table, Column: c.Columns[i], Key: c.Key}
		name := copyName{sent.Digest, sent.Table, sent.Column, string(value.AppendRow(nil, c.Key))}
		if k.noted[name] {
			continue
		}
		k.noted[name] = true
		if err := k.addValue(sent, v); err != nil {
			return err
		}
	}
	return nil
}

func (k *copier) addValue(c ledger.Copy, v any) error {
	store := k.ledger.Copies()
	storedSize, err := store.Size(c.Digest)
	if err != nil {
		return err
	}
	isStored := storedSize == delta.Size(v)
	isCurrent, err := store.IsCurrent(c)
	if err != nil || isStored && isCurrent {
		return err
	}
	digest := slices.Clone(c.Digest[:]) // a part of c would keep c.Key in memory, and with that the whole row
	err = k.added.Write(txfile.Change{
		Op: txfile.Insert, Table: c.Table, Key: c.Key, Columns: []txfile.ColumnID{c.Column}, New: []any{digest},
	})
	if err != nil || isStored || k.split[c.Digest] {
		return err
	}
	k.split[c.Digest] = true
	for _, piece := range delta.Pieces(v) {
		has, err := store.HasPiece(piece.Digest)
		if err != nil {
			return err
		}
		if has {
			piece.Content = []byte{}
		}
		record := txfile.Change{Op: txfile.Update, Key: []any{slices.Clone(piece.Digest[:]), piece.Content}}
		if err := k.added.Write(record); err != nil {
			return err
		}
	}
	return k.added.Flush() // or the spool would keep the value in memory
}

// checkCopies compares the copies that are due with the hub's rows.
func (d *Distribution) checkCopies() error {
	k := d.copier
	due, err := d.ledger.Copies().Due(d.state.Horizon, maxCheckedCopies)
	if err != nil {
		return err
	}
	read := 0
	for _, c := range due {
		if c.Outdated {
			k.expired = append(k.expired, c)
			continue
		}
		if read > maxCheckedBytes {
			continue
		}
		v, err := d.valueInRow(c)
		if err != nil {
			return err
		}
		read += delta.Size(v)
		c.Outdated = delta.DigestOf(v) != c.Digest
		k.checked = append(k.checked, c)
	}
	return nil
}

// valueInRow returns what nodes would now be sent in the place of a copy, or nil if there is no such place.
func (d *Distribution) valueInRow(c ledger.Copy) (found any, err error) {
	t := d.plan.Table(c.Table)
	if t == nil || t.Field(c.Column) == nil || len(t.Key) != len(c.Key) {
		return nil, nil
	}
	key := make([]any, len(c.Key))
	for i, column := range t.Key {
		key[i], err = d.config.DB.Canonical(&t.Columns[column], c.Key[i])
		if err != nil {
			return nil, engine.IgnoreRefusal(err)
		}
	}
	selection := engine.Selection{Table: t.Table, By: t.Key, Values: [][]any{key}}
	if field := t.Field(c.Column); field.Column >= 0 {
		selection.Columns = []int{field.Column}
	} else {
		selection.Expressions = []string{field.Compute}
	}
	err = d.ledger.Tx.Select(selection, func(row []any) error {
		found = d.plan.AtNode(c.Table, c.Column, row[0])
		return nil
	})
	return found, err
}

// save stores the changes, in short commits. Those may stand without the cycle: a copy that is not needed expires,
// and one that lacks pieces is completed when its value is next sent.
func (k *copier) save(cycle txfile.Cycle) error {
	store := k.ledger.Copies()
	for _, c := range k.checked {
		c.Checked = cycle
		if err := store.Save(c); err != nil {
			return err
		}
		if err := k.pauseAfter(0); err != nil {
			return err
		}
	}
	renewed, err := k.saveAdded(cycle)
	if err != nil {
		return err
	}
	for _, c := range k.expired {
		if renewed[c.Digest] { // it is due again in the next cycle, unless this very copy was renewed
			continue
		}
		if err := k.drop(c); err != nil {
			return err
		}
	}
	return nil
}

// saveAdded stores the added copies and their pieces, and returns the digests of their values.
func (k *copier) saveAdded(cycle txfile.Cycle) (map[delta.Digest]bool, error) {
	store := k.ledger.Copies()
	saved := map[delta.Digest]bool{}
	var digest delta.Digest
	var place int
	err := txfile.Each(k.added.Read, func(c txfile.Change) error {
		if err := k.pauseAfter(value.Size(c.Key)); err != nil {
			return err
		}
		if c.Op == txfile.Update {
			place++
			piece := delta.Piece{Digest: delta.Digest(c.Key[0].([]byte)), Content: c.Key[1].([]byte)}
			return store.SavePiece(digest, place-1, piece)
		}
		digest = delta.Digest(c.New[0].([]byte))
		place = 0
		saved[digest] = true
		return store.Save(ledger.Copy{
			Digest: digest, Table: c.Table, Column: c.Columns[0], Key: c.Key, Sent: cycle, Checked: cycle,
		})
	})
	return saved, err
}

func (k *copier) drop(c ledger.Copy) error {
	size, err := k.ledger.Copies().Size(c.Digest)
	if err != nil {
		return err
	}
	if err := k.ledger.Copies().Drop(c); err != nil {
		return err
	}
	return k.pauseAfter(size)
}

// pauseAfter counts a write of that many bytes, and lets the work so far commit if it is enough.
func (k *copier) pauseAfter(size int) error {
	k.uncommitted += copyOverhead + size
	if k.uncommitted < copyBytesPerCommit {
		return nil
	}
	k.uncommitted = 0
	return k.ledger.Tx.Pause()
}
