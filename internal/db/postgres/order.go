package postgres

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// logged is an entry. That of a row's trigger also has its transaction, and the
// versions of the row before and after.
type logged struct {
	engine.Entry
	seq, move   int64
	xact        int64
	was, became string
	sequence    position
}

// position is where the sequence of a table's key stood.
type position struct {
	known    bool
	file, at int64
}

// setBackSince reports whether the sequence has been restarted or lowered.
func (p position) setBackSince(earlier position) bool {
	return p.known && earlier.known && (p.file != earlier.file || p.at < earlier.at)
}

// move names one change of key.
type move struct{ seq, number int64 }

func (l *logged) moveOf() move {
	if l.xact != 0 { // two calls of a trigger may have logged it
		return move{number: l.move}
	}
	return move{l.seq, l.move}
}

// sorter takes entries by key, in the order in which they were logged, and
// gives them in the order in which they happened. Row locks make those the same
// between transactions. Within one, a trigger runs when its statement ends, and
// so after the triggers of any statement that ran inside it.
type sorter struct {
	table *schema.Table
	each  func(engine.Entry) error
	// run has the latest entries, which are of one key and transaction.
	run  []logged
	key  value.Key
	size int
	// deleted is the position of the sequence at that key's latest Delete.
	deleted position
}

func (s *sorter) add(l logged) error {
	key := s.table.Identify(s.table.Key, l.Row)
	if len(s.run) > 0 && (key != s.key || l.xact != s.run[0].xact || s.size > mostHeld) {
		if err := s.flush(); err != nil {
			return err
		}
	}
	if key != s.key {
		s.deleted = position{}
	}
	s.run, s.key, s.size = append(s.run, l), key, s.size+value.Size(l.Row)
	return nil
}

func (s *sorter) flush() error {
	run := s.run
	s.run, s.size = s.run[:0], 0
	if len(run) > 1 && run[0].xact != 0 {
		run = inOrder(run)
	} else {
		insertsFirst(run)
	}
	clearIdleMoves(run)
	for _, l := range run {
		if l.Op == txfile.Delete {
			s.deleted = l.sequence
		} else if l.sequence.setBackSince(s.deleted) {
			l.KeyChosen = true // an earlier statement may have drawn it
		}
		if err := s.each(l.Entry); err != nil {
			return err
		}
	}
	return nil
}

// clearIdleMoves takes Moved off a Delete and its own Insert in the entries of one
// key: the row has only gone to another partition, or had its key respelled.
func clearIdleMoves(run []logged) {
	var left map[move]int
	for i := range run {
		if !run[i].Moved {
			continue
		}
		if left == nil {
			left = map[move]int{}
		}
		if other, ok := left[run[i].moveOf()]; ok {
			run[other].Moved, run[i].Moved = false, false
		}
		left[run[i].moveOf()] = i
	}
}

// inOrder follows the versions of each life of a row. The life that was there
// already comes first, and the one that has not ended last.
func inOrder(run []logged) []logged {
	made, successors := map[string]bool{}, map[string][]int{}
	for i, l := range run {
		made[l.became] = true
		successors[l.was] = append(successors[l.was], i)
	}
	var lives [][]logged
	used := make([]bool, len(run))
	for _, anywhere := range []bool{false, true} { // the second pass loses nothing if versions were reused
		for i, l := range run {
			if used[i] || !anywhere && l.was != "" && made[l.was] {
				continue
			}
			life := []logged{l}
			for used[i] = true; l.became != ""; life = append(life, l) {
				next := slices.IndexFunc(successors[l.became], func(j int) bool { return !used[j] })
				if next < 0 {
					break
				}
				next = successors[l.became][next]
				l, used[next] = run[next], true
			}
			lives = append(lives, life)
		}
	}
	rank := func(life []logged) int {
		switch {
		case life[0].Op != txfile.Insert:
			return 0
		case life[len(life)-1].Op == txfile.Delete:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(lives, func(a, b []logged) int { return cmp.Compare(rank(a), rank(b)) })
	return slices.Concat(lives...)
}

// insertsFirst mends what it can without versions: an Insert cannot come
// straight after an Update, so a statement inside it made that update.
func insertsFirst(run []logged) {
	for i := range run {
		for ; i > 0 && run[i].Op == txfile.Insert && run[i-1].Op == txfile.Update; i-- {
			run[i], run[i-1] = run[i-1], run[i]
		}
	}
}
