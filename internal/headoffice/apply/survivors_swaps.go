package apply

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Survivors that have exchanged unique values block each other in any order. So they are brought
// back in one transaction, which first gives each row a spare value, as their application once did.

// swap is one try at bringing back some survivors together.
type swap struct {
	session *Session
	ledger  *ledger.Ledger
	order   Order
	nodes   map[string]*nodeWork
	// wanted has the values that the rejects write.
	wanted map[cellValue]bool
}

// cellValue is a value in a column. It ignores case, since a unique index may.
type cellValue struct {
	table  txfile.TableID
	column txfile.ColumnID
	value  value.Key
}

func cellValueOf(c txfile.Change, at int, v any) cellValue {
	if text, isText := v.(string); isText {
		v = strings.ToLower(text)
	}
	return cellValue{c.Table, c.Columns[at], value.Kind{Affinity: value.None}.Key(v)}
}

// ApplyExchanged applies together those of an order's survivors that have failed for each other's unique
// values, and returns their new outcomes. It leaves the other survivors as they are.
func (s *Session) ApplyExchanged(outcomes []Outcome, order Order) ([]Outcome, error) {
	blocked := slices.Sorted(maps.Keys(blockedByAnotherRow(outcomes)))
	if len(blocked) < 2 || order.Correction.Particular() {
		return nil, nil
	}
	if err := s.begin(deferredMode); err != nil {
		return nil, err
	}
	updates, err := s.ledger.Rejects().Select(rejects.Filter{IDs: blocked})
	if err != nil {
		return nil, err
	}
	updates = slices.DeleteFunc(updates, func(r *ledger.Reject) bool { return r.Restores != txfile.Update })
	// Each try leaves out the rejects that failed in the try before.
	for len(updates) > 1 {
		try := &swap{
			session: s, ledger: s.ledger, order: order, nodes: map[string]*nodeWork{}, wanted: map[cellValue]bool{},
		}
		passed, err := try.apply(updates)
		if err != nil {
			return nil, err
		}
		if len(passed) == len(updates) {
			return try.closeRejects(passed)
		}
		updates = passed
	}
	return nil, nil
}

// apply tries the rejects, and returns those that pass. Unless all pass, it leaves no trace.
func (s *swap) apply(updates []*ledger.Reject) (passed []*ledger.Reject, err error) {
	for _, r := range updates {
		if err := s.prepare(r); err != nil {
			return nil, err
		}
	}
	if err := s.ledger.Tx.Savepoint(); err != nil {
		return nil, err
	}
	for _, r := range updates {
		if err := s.moveAside(r); err != nil {
			return nil, err
		}
	}
	for _, r := range updates {
		err := s.retry(r)
		switch f := asFailure(err); {
		case err == nil:
			passed = append(passed, r)
		case f == nil:
			return nil, err
		case f.rolledBackAll:
			s.session.Close()
			return nil, nil
		}
	}
	if len(passed) < len(updates) {
		return passed, s.ledger.Tx.Undo()
	}
	return passed, s.ledger.Tx.Release()
}

// retry attempts one reject step by step, with the order's correction.
func (s *swap) retry(r *ledger.Reject) error {
	w := s.nodes[r.Node]
	tx := w.transactionOf(r)
	tx.correction = s.order.Correction
	tx.approved = approvals(r, s.order.Correction)
	return w.attemptAll([]*Transaction{tx}, true, false)
}

// prepare opens a reject's node, and records the values that the reject wants.
func (s *swap) prepare(r *ledger.Reject) error {
	if err := s.openNode(r.Node); err != nil {
		return err
	}
	return txfile.Each(s.nodes[r.Node].transactionOf(r).changes, func(c txfile.Change) error {
		for i, v := range c.New {
			s.wanted[cellValueOf(c, i, v)] = true
		}
		return nil
	})
}

func (s *swap) openNode(name string) error {
	if s.nodes[name] != nil {
		return nil
	}
	w, err := s.session.openNodeIn(deferredMode, name)
	if err != nil {
		return err
	}
	s.nodes[name] = w
	return w.loadNewKeys(s.session.State.Cycle)
}

// moveAside gives spare values to those columns of a reject's row whose values another reject wants.
func (s *swap) moveAside(r *ledger.Reject) error {
	w := s.nodes[r.Node]
	tx := w.transactionOf(r)
	if err := w.attributeWrites(stampOf([]*Transaction{tx})); err != nil {
		return err
	}
	return txfile.Each(tx.changes, func(c txfile.Change) error {
		t := w.catalog.tables[c.Table]
		key, err := w.catalog.canonicalKey(t, c.Key)
		if err != nil {
			return err
		}
		for i, id := range c.Columns {
			column := t.writableColumn(id)
			if column < 0 || c.Old[i] == nil || !s.wanted[cellValueOf(c, i, c.Old[i])] {
				continue
			}
			if err := s.writeSpare(t, key, column, c.Old[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeSpare gives a column the first spare value that the database accepts, if it accepts any.
func (s *swap) writeSpare(t *table, key []any, column int, present any) error {
	spares := sparesLike(present)
	// NULL is the best spare value, unless a foreign key's action would pass it on to other rows.
	passesOn := func(a action) bool { return slices.Contains(a.targets, column) }
	if !t.Columns[column].NotNull && !slices.ContainsFunc(t.actions, passesOn) {
		spares = slices.Insert(spares, 0, nil)
	}
	for _, spare := range spares {
		if err := s.ledger.Tx.Savepoint(); err != nil {
			return err
		}
		err := s.writeValue(t, key, column, spare)
		if err == nil {
			return s.ledger.Tx.Release()
		}
		if asFailure(wrapRefusal(err, t, key)) == nil {
			return err
		}
		if err := s.ledger.Tx.Undo(); err != nil {
			return err
		}
	}
	return nil
}

// writeValue sets one column of a row.
func (s *swap) writeValue(t *table, key []any, column int, v any) error {
	canonical, err := s.session.DB.Canonical(&t.Columns[column], v)
	if err != nil {
		return err
	}
	return s.ledger.Tx.Write([]engine.Write{{
		Op: txfile.Update, Table: t.Table.Table, Key: key, Columns: []int{column}, Values: []any{canonical},
	}})
}

// sparesLike returns values of the same form as v, which other rows are unlikely to have.
// The first are the least likely to be taken, and the last pass the narrowest checks.
func sparesLike(v any) (spares []any) {
	for _, reach := range []int64{1 << 30, 1 << 14, 1 << 8, 1 << 6, 1 << 4, 1 << 3, 1 << 2, 1 << 2} {
		offset := 1 + rand.Int64N(reach)
		switch v := v.(type) {
		case int64:
			spares = append(spares, v+offset, v-offset)
		case float64:
			spares = append(spares, v+float64(offset), v-float64(offset))
		case string:
			spares = append(spares, scramble(v, int(reach)))
		case []byte:
			spares = append(spares, []byte(scramble(string(v), int(reach))))
		}
	}
	return spares
}

// scramble replaces the letters and digits among the first count bytes of a text by random ones of their kind.
// The new letters are those of hexadecimal numbers, so that a UUID stays one.
func scramble(text string, count int) string {
	characters := []byte(text)
	for i, c := range characters[:min(count, len(characters))] {
		switch {
		case c >= '0' && c <= '9':
			characters[i] = '0' + rand.N[byte](10)
		case c >= 'a' && c <= 'z':
			characters[i] = 'a' + rand.N[byte](6)
		case c >= 'A' && c <= 'Z':
			characters[i] = 'A' + rand.N[byte](6)
		}
	}
	return string(characters)
}

// closeRejects records that the rejects are applied, and commits unless the order is a dry run.
func (s *swap) closeRejects(applied []*ledger.Reject) (outcomes []Outcome, err error) {
	event := rejects.Event{By: s.order.By, Note: s.order.Note}
	if !s.order.Correction.Empty() {
		event.Correction = &s.order.Correction
	}
	for _, r := range applied {
		if err := s.nodes[r.Node].closeReject(r, rejects.Applied, event); err != nil {
			return nil, err
		}
		outcomes = append(outcomes, Outcome{Reject: r.Reject, Action: "applied"})
	}
	for _, w := range s.nodes {
		if err := w.save(); err != nil {
			return nil, err
		}
	}
	if s.order.DryRun {
		return outcomes, nil
	}
	err = s.session.Commit()
	if errors.Is(err, errRolledBack) {
		return nil, nil // A deferred constraint has refused the commit, and the rejects stay as they were.
	}
	return outcomes, err
}
