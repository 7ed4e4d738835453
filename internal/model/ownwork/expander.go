package ownwork

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// ErrMismatch says that a node's transactions are not those that the hub's file refers to.
var ErrMismatch = errors.New("the hub refers to transactions that this database no longer has as it sent them")

// Spool keeps changes outside memory. A P says where one change is.
type Spool[P any] interface {
	Put(c txfile.Change) (P, error)
	Get(at P) (txfile.Change, error)
}

// Expander turns a reference back into the changes that it stands for. It takes the node's own changes by
// AddOwn, then the file's changes by Amend, and then gives the result by Each.
type Expander[P any] struct {
	reference *protocol.OwnWork
	spool     Spool[P]
	// rows has the rows in the order of their first writes, and numbers has their places there by name.
	rows    []spooledRow[P]
	numbers map[string]int
	digest  uint32
	scratch []byte
}

// spooledRow has the changes that add up to one change of the hub's.
type spooledRow[P any] struct {
	changes []P
	op      txfile.Op
}

// NewExpander returns an Expander that keeps the changes in an empty spool.
func NewExpander[P any](reference *protocol.OwnWork, spool Spool[P]) *Expander[P] {
	return &Expander[P]{reference: reference, spool: spool, numbers: map[string]int{}}
}

// AddOwn takes the next change of the transactions that the reference names.
func (e *Expander[P]) AddOwn(c txfile.Change) error {
	if !isWrite(&c) {
		return nil
	}
	writes := Writes(e.scratch[:0]).With(&c)
	e.digest = writes.addTo(e.digest)
	e.scratch = appendName(writes[:0], &c)
	number, known := e.numbers[string(e.scratch)]
	if !known {
		number = len(e.rows)
		e.numbers[string(e.scratch)] = number
		e.rows = append(e.rows, spooledRow[P]{})
	}
	if e.reference.Except.Has(number) {
		return nil
	}
	if !known || c.Op == txfile.Insert {
		e.rows[number] = spooledRow[P]{op: c.Op}
	}
	return e.put(&e.rows[number], c)
}

func (e *Expander[P]) put(row *spooledRow[P], c txfile.Change) error {
	at, err := e.spool.Put(txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key, Columns: c.Columns, New: c.New})
	if err != nil {
		return err
	}
	row.changes = append(row.changes, at)
	return nil
}

// IsAmendment reports whether a change in the file only amends a row that Each gives.
func (e *Expander[P]) IsAmendment(c txfile.Change) bool { return e.amendedRow(&c) != nil }

func (e *Expander[P]) amendedRow(c *txfile.Change) *spooledRow[P] {
	if e.reference.Amendments == 0 || !isWrite(c) {
		return nil
	}
	e.scratch = appendName(e.scratch[:0], c)
	number, known := e.numbers[string(e.scratch)]
	if !known || e.reference.Except.Has(number) {
		return nil
	}
	return &e.rows[number]
}

// Amend takes a change in the file, and passes over it unless it is an amendment.
func (e *Expander[P]) Amend(c txfile.Change) error {
	row := e.amendedRow(&c)
	if row == nil {
		return nil
	}
	row.op = c.Op
	return e.put(row, c)
}

// Each gives the changes that the hub left out, in the order in which the node first wrote their rows.
// With ErrMismatch, it has given none.
func (e *Expander[P]) Each(each func(txfile.Change) error) error {
	if e.digest != e.reference.Digest {
		return ErrMismatch
	}
	for _, row := range e.rows {
		if len(row.changes) == 0 {
			continue
		}
		c, err := e.addUp(row)
		if err != nil {
			return err
		}
		if err := each(c); err != nil {
			return err
		}
	}
	return nil
}

// addUp returns the one change that gives each column the last value that the row's changes have for it.
func (e *Expander[P]) addUp(row spooledRow[P]) (txfile.Change, error) {
	sum, err := e.spool.Get(row.changes[0])
	if err != nil {
		return txfile.Change{}, err
	}
	sum.Op = row.op
	for _, at := range row.changes[1:] {
		later, err := e.spool.Get(at)
		if err != nil {
			return txfile.Change{}, err
		}
		for i, id := range later.Columns {
			if place := slices.Index(sum.Columns, id); place >= 0 {
				sum.New[place] = later.New[i]
			} else {
				sum.Columns = append(slices.Clip(sum.Columns), id) // changes may share their Columns
				sum.New = append(sum.New, later.New[i])
			}
		}
	}
	return sum, nil
}
