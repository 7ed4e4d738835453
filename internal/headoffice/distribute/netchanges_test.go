package distribute

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// copyOfTable is what a node has of a table with three columns.
type copyOfTable struct {
	rows map[int64][3]any
	// cascaded has the keys of the rows that the hub has said are deleted.
	cascaded map[int64]bool
}

func (c copyOfTable) apply(t *testing.T, change txfile.Change) {
	key := change.Key[0].(int64)
	row, there := c.rows[key]
	switch {
	case change.Op == txfile.Delete:
		delete(c.rows, key)
		if protocol.RemovalOf(change) == protocol.Deleted {
			c.cascaded[key] = true
		}
		return
	case change.Op == txfile.Update && !there:
		t.Fatalf("row %d is updated, and is not there", key)
	}
	for n, column := range change.Columns {
		row[column] = change.New[n]
	}
	c.rows[key] = row
}

func randomChange(random *rand.Rand, key int64, there bool) txfile.Change {
	c := txfile.Change{Op: txfile.Insert, Table: 1, Key: []any{key}}
	if there {
		switch random.IntN(6) {
		case 0:
			return protocol.Left.Change(1, c.Key)
		case 1:
			return protocol.Deleted.Change(1, c.Key)
		}
		c.Op = txfile.Update
	}
	always := txfile.ColumnID(random.IntN(3))
	for column := range txfile.ColumnID(3) {
		if !there || column == always || random.IntN(3) == 0 {
			c.Columns = append(c.Columns, column)
			c.New = append(c.New, random.Int64N(1000))
		}
	}
	return c
}

func TestNetChangesLeadFromEveryCycleToTheLast(t *testing.T) {
	const cycles, keys = 12, 4
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		// nodes[n] stands at cycle n, and hubs[n] has followed every change since.
		var nodes, hubs []copyOfTable
		rows := map[int64][3]any{}
		var stream []byte
		for cycle := range txfile.Cycle(cycles) {
			nodes = append(nodes, copyOfTable{maps.Clone(rows), map[int64]bool{}})
			hubs = append(hubs, copyOfTable{maps.Clone(rows), map[int64]bool{}})
			rows = hubs[0].rows
			net := newNetChanges()
			err := new(merger).addBody(net, 0, bytes.NewReader(stream))
			for _, key := range random.Perm(keys)[:1+random.IntN(keys)] {
				_, there := rows[int64(key)]
				c := randomChange(random, int64(key), there)
				for _, hub := range hubs {
					hub.apply(t, c)
				}
				err = errors.Join(err, net.add(cycle+1, c))
			}
			var encodeErr error
			stream, encodeErr = net.encode()
			if err != nil || encodeErr != nil {
				t.Fatal(err, encodeErr)
			}
			if count := len(net.inOrder()); count > 4*keys {
				t.Fatalf("seed %d: %d changes stay of %d rows", seed, count, keys)
			}
		}
		for at, node := range nodes {
			applyAfter(t, node, txfile.Cycle(at), stream)
			if !reflect.DeepEqual(node, hubs[at]) {
				t.Fatalf("seed %d: from cycle %d a node gets to %v, want %v", seed, at, node, hubs[at])
			}
		}
	}
}

func applyAfter(t *testing.T, node copyOfTable, applied txfile.Cycle, stream []byte) {
	var cycle txfile.Cycle
	err := txfile.Each(txfile.Read(bytes.NewReader(stream)), func(c txfile.Change) error {
		if c.Op == txfile.Begin {
			cycle = c.Tx.Base
		} else if cycle > applied {
			node.apply(t, c)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestANewKeyIsNotMerged(t *testing.T) {
	if err := newNetChanges().add(1, protocol.Rekeyed.Change(1, []any{int64(1)})); !errors.Is(err, errUnmergeable) {
		t.Errorf("got %v", err)
	}
}

func TestACycleThatDeletesStartsAFile(t *testing.T) {
	piece := func(cycle uint64, deletes bool) *ledger.DeferredPiece {
		return &ledger.DeferredPiece{Position: txfile.Position{Number: cycle}, HasDeletes: deletes}
	}
	pieces := []*ledger.DeferredPiece{piece(1, false), piece(1, true), piece(2, false), piece(3, false), piece(3, true)}
	if first, second := piecesForOneFile(pieces), piecesForOneFile(pieces[3:]); first != 3 || second != 2 {
		t.Errorf("the files have %d and %d pieces, want 3 and 2", first, second)
	}
}
