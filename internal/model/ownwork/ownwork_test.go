package ownwork

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

type memorySpool []txfile.Change

func (s *memorySpool) Put(c txfile.Change) (int, error) {
	*s = append(*s, c)
	return len(*s) - 1, nil
}

func (s *memorySpool) Get(at int) (txfile.Change, error) {
	c := (*s)[at]
	c.New = slices.Clone(c.New)
	return c, nil
}

// change returns a change to a row of table 1, whose values are for the columns from 1 on.
func change(op txfile.Op, key any, values ...any) txfile.Change {
	c := txfile.Change{Op: op, Table: 1, Key: []any{key}, New: values}
	for i := range values {
		c.Columns = append(c.Columns, txfile.ColumnID(i+1))
	}
	return c
}

func runOf(changes []txfile.Change) Run {
	run := Run{First: 1, Last: 1}
	for _, c := range changes {
		run.Writes = run.Writes.With(&c)
	}
	return run
}

// compress returns what the hub sends in place of its changes, to a node that has written own.
func compress(own, hubs []txfile.Change) (reference *protocol.OwnWork, sent []txfile.Change) {
	index := NewIndex(0)
	var work Work
	index.Add(&work, runOf(own))
	for _, c := range hubs {
		var amendment *txfile.Change
		referred := false
		if row := index.Find(&c); row != nil {
			amendment, referred = index.Refer(row, &c)
		}
		switch {
		case !referred:
			sent = append(sent, c)
		case amendment != nil:
			sent = append(sent, *amendment)
		}
	}
	return work.Reference(), sent
}

func expand(reference *protocol.OwnWork, own, sent []txfile.Change) (all []txfile.Change, err error) {
	expander := NewExpander[int](reference, &memorySpool{})
	for _, c := range own {
		err = errors.Join(err, expander.AddOwn(c))
	}
	for _, c := range sent {
		err = errors.Join(err, expander.Amend(c))
	}
	err = errors.Join(err, expander.Each(func(c txfile.Change) error {
		all = append(all, c)
		return nil
	}))
	return append(all, slices.DeleteFunc(slices.Clone(sent), expander.IsAmendment)...), err
}

// describe spells changes exactly, but in no order of rows or columns.
func describe(changes []txfile.Change) (lines []string) {
	for _, c := range changes {
		var cells []string
		for i, v := range c.New {
			cells = append(cells, fmt.Sprintf("%d=%T:%#v", c.Columns[i], v, v))
		}
		slices.Sort(cells)
		lines = append(lines, fmt.Sprintf("%v %d %T:%v %v", c.Op, c.Table, c.Key[0], c.Key[0], cells))
	}
	slices.Sort(lines)
	return lines
}

func TestOnlyWhatDiffersIsSent(t *testing.T) {
	type changes = []txfile.Change
	insert := change(txfile.Insert, "k", "a", "b")
	update := change(txfile.Update, "k", "c")
	corrected := change(txfile.Insert, "k", "x", "b")
	saved := change(txfile.Update, "k", "a", "b")
	patched := saved
	patched.Patched = true
	for name, c := range map[string]struct{ own, hubs, sent changes }{
		"an insert":            {changes{insert}, changes{insert}, nil},
		"an updated insert":    {changes{insert, update}, changes{change(txfile.Insert, "k", "c", "b")}, nil},
		"a row of another key": {changes{change(txfile.Insert, "K", "a", "b")}, changes{insert}, changes{insert}},
		"a column not sent":    {changes{insert, update}, changes{update}, changes{update}},
		"a column changed":     {changes{insert}, changes{corrected}, changes{change(txfile.Insert, "k", "x")}},
		"a row saved again":    {changes{insert}, changes{saved}, changes{change(txfile.Update, "k")}},
		"a patch":              {changes{saved}, changes{patched}, changes{patched}},
	} {
		if _, sent := compress(c.own, c.hubs); !slices.Equal(describe(sent), describe(c.sent)) {
			t.Errorf("%s: the hub sends %q, want %q", name, describe(sent), describe(c.sent))
		}
	}
}

// lookalikes are values that a careless comparison would confuse.
var lookalikes = []any{
	nil, int64(0), 0.0, math.Copysign(0, -1), "", []byte{}, "0", []byte("0"),
	strings.Repeat("x", 40) + "a", strings.Repeat("x", 40) + "b",
}

func randomChange(random *rand.Rand, key any) txfile.Change {
	ops := []txfile.Op{txfile.Insert, txfile.Update, txfile.Update, txfile.Delete}
	c := txfile.Change{Op: ops[random.IntN(len(ops))], Table: 1, Key: []any{key}}
	first := random.IntN(len(lookalikes) - 1)
	for _, id := range random.Perm(3)[:random.IntN(4)] {
		c.Columns = append(c.Columns, txfile.ColumnID(id))
		c.New = append(c.New, lookalikes[first+random.IntN(2)])
	}
	return c
}

func TestTheNodeGetsExactlyTheHubsChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys := []any{int64(1), 1.0, "1", nil}
	leftOut, amended := 0, 0
	for range 4000 {
		var own, hubs []txfile.Change
		for range random.IntN(8) {
			own = append(own, randomChange(random, keys[random.IntN(len(keys))]))
		}
		for _, key := range keys {
			hubs = append(hubs, randomChange(random, key))
		}
		reference, sent := compress(own, hubs)
		leftOut += len(hubs) - len(sent)
		amended += reference.Amendments
		got, err := expand(reference, own, sent)
		if err != nil || !slices.Equal(describe(got), describe(hubs)) {
			t.Fatalf("after %q, the node gets %q, %v; want %q", describe(own), describe(got), err, describe(hubs))
		}
	}
	if leftOut < 20 || amended < 20 {
		t.Errorf("only %d rows were left out, and %d amended", leftOut, amended)
	}
}

func TestOtherTransactionsAreAMismatch(t *testing.T) {
	own := []txfile.Change{change(txfile.Insert, "k", "a"), change(txfile.Insert, "l", "b")}
	reference, _ := compress(own, own)
	for _, log := range [][]txfile.Change{nil, own[:1], {own[1], own[0]}, {own[0], change(txfile.Insert, "l", "c")}} {
		if got, err := expand(reference, log, nil); len(got) > 0 || !errors.Is(err, ErrMismatch) {
			t.Errorf("from %q the node gets %q, %v", describe(log), describe(got), err)
		}
	}
}

func TestARowBelongsToTheLastWorkThatWroteIt(t *testing.T) {
	index := NewIndex(0)
	var first, second Work
	index.Add(&first, runOf([]txfile.Change{change(txfile.Update, "k", "a", "b")}))
	c := change(txfile.Update, "k", "c")
	index.Add(&second, runOf([]txfile.Change{c}))
	row := index.Find(&c)
	if amendment, referred := index.Refer(row, &c); row.Work != &second || amendment != nil || !referred {
		t.Errorf("the second work's row has the amendment %v, and is referred to: %t", amendment, referred)
	}
	if !first.Reference().Except.Has(0) || index.Find(&c) != nil {
		t.Error("the row is referred to twice")
	}
}
