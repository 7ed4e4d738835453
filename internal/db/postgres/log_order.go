package postgres

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// loggedEntry is an entry, with the entryColumns by which it is put in order.
type loggedEntry struct {
	entry     engine.Entry
	seq, move int64
	// xact is the transaction, and was and became are the versions of the row before and after.
	// Only capture by row logs them.
	xact        int64
	was, became string
	sequence    sequencePosition
}

// sequencePosition is where the sequence of a table's key stood.
type sequencePosition struct {
	known    bool
	file, at int64
}

// setBackSince reports whether the sequence has been restarted or lowered.
func (p sequencePosition) setBackSince(earlier sequencePosition) bool {
	return p.known && earlier.known && (p.file != earlier.file || p.at < earlier.at)
}

// moveID names one change of key.
type moveID struct{ seq, number int64 }

func (l *loggedEntry) moveID() moveID {
	if l.xact != 0 { // two calls of a trigger may have logged it
		return moveID{number: l.move}
	}
	return moveID{l.seq, l.move}
}

// entrySorter takes entries by key, in the order in which they were logged, and
// gives them in the order in which they happened. Row locks make those the same
// between transactions. Within one, a trigger runs when its statement ends, and
// so after the triggers of any statement that ran inside it.
type entrySorter struct {
	table *schema.Table
	each  func(engine.Entry) error
	// run has the latest entries, which are of one key and transaction, and size is their bytes.
	run  []loggedEntry
	key  value.Key
	size int
	// deleted is the position of the sequence at that key's latest Delete.
	deleted sequencePosition
}

func (s *entrySorter) add(l loggedEntry) error {
	key := s.table.Identify(s.table.Key, l.entry.Row)
	if len(s.run) > 0 && (key != s.key || l.xact != s.run[0].xact || s.size > maxBytesHeld) {
		if err := s.flush(); err != nil {
			return err
		}
	}
	if key != s.key {
		s.deleted = sequencePosition{}
	}
	s.run = append(s.run, l)
	s.key = key
	s.size += value.Size(l.entry.Row)
	return nil
}

// flush gives the entries of the run, in order.
func (s *entrySorter) flush() error {
	run := s.run
	s.run = s.run[:0]
	s.size = 0
	if len(run) > 1 && run[0].xact != 0 {
		run = sortByVersions(run)
	} else {
		moveInsertsBeforeUpdates(run)
	}
	clearFalseMoves(run)
	for _, l := range run {
		if l.entry.Op == txfile.Delete {
			s.deleted = l.sequence
		} else if l.sequence.setBackSince(s.deleted) {
			l.entry.KeyChosen = true // an earlier statement may have drawn it
		}
		if err := s.each(l.entry); err != nil {
			return err
		}
	}
	return nil
}

// clearFalseMoves takes Moved off a Delete and its own Insert in the entries of one
// key: the row has only gone to another partition, or had its key respelled.
func clearFalseMoves(run []loggedEntry) {
	var seen map[moveID]int
	for i := range run {
		if !run[i].entry.Moved {
			continue
		}
		if seen == nil {
			seen = map[moveID]int{}
		}
		if other, ok := seen[run[i].moveID()]; ok {
			run[other].entry.Moved, run[i].entry.Moved = false, false
		}
		seen[run[i].moveID()] = i
	}
}

// sortByVersions puts a run in order by following each chain of a row's versions. The chain
// that was there already comes first, and the one that has not ended last.
func sortByVersions(run []loggedEntry) []loggedEntry {
	created := map[string]bool{}
	successors := map[string][]int{}
	for i, l := range run {
		created[l.became] = true
		successors[l.was] = append(successors[l.was], i)
	}
	var chains [][]loggedEntry
	used := make([]bool, len(run))
	for _, anywhere := range []bool{false, true} { // the second pass loses nothing if versions were reused
		for i, l := range run {
			startsChain := l.was == "" || !created[l.was]
			if !used[i] && (startsChain || anywhere) {
				chains = append(chains, followVersions(run, i, successors, used))
			}
		}
	}
	slices.SortStableFunc(chains, func(a, b []loggedEntry) int { return cmp.Compare(chainRank(a), chainRank(b)) })
	return slices.Concat(chains...)
}

// followVersions returns the chain of entries from run[i] on, and marks them as used.
// successors has, for each version, the places of the entries that start from it.
func followVersions(run []loggedEntry, i int, successors map[string][]int, used []bool) (chain []loggedEntry) {
	for {
		used[i] = true
		chain = append(chain, run[i])
		if run[i].became == "" {
			return chain
		}
		candidates := successors[run[i].became]
		next := slices.IndexFunc(candidates, func(j int) bool { return !used[j] })
		if next < 0 {
			return chain
		}
		i = candidates[next]
	}
}

// chainRank orders chains: that of a row which was there already, those that ended, and then one that has not.
func chainRank(chain []loggedEntry) int {
	switch {
	case chain[0].entry.Op != txfile.Insert:
		return 0
	case chain[len(chain)-1].entry.Op == txfile.Delete:
		return 1
	}
	return 2
}

// moveInsertsBeforeUpdates repairs what order it can without versions. An Insert cannot come
// straight after an Update, so a statement inside the insert made that update.
func moveInsertsBeforeUpdates(run []loggedEntry) {
	for i := range run {
		for ; i > 0 && run[i].entry.Op == txfile.Insert && run[i-1].entry.Op == txfile.Update; i-- {
			run[i], run[i-1] = run[i-1], run[i]
		}
	}
}
