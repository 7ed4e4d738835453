package postgres

import (
	"encoding/json"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
)

// state is what Install recorded, and the lapses noted since, by function.
type state struct {
	surveys map[string]survey
	lapses  []string
}

func (tx *transaction) installedState() (state, error) {
	s := state{surveys: map[string]survey{}}
	if there, err := tx.exists(stateTable); !there {
		return s, err
	}
	err := tx.each("SELECT name, state FROM "+tx.db.own(stateTable), func(row []any) error {
		var recorded survey
		err := json.Unmarshal([]byte(text(row[1])), &recorded)
		s.surveys[text(row[0])] = recorded
		return err
	})
	if err == nil {
		s.lapses, err = tx.list("SELECT DISTINCT name FROM " + tx.db.own(lapsesTable))
	}
	return s, err
}

func (s state) lapsed(p post, found *survey) bool {
	recorded, ok := s.surveys[p.function]
	if !ok || found.missed(&recorded) || slices.Contains(s.lapses, p.function) {
		return true
	}
	// A write that cannot be logged may not have committed yet.
	return p.captured != nil && slices.ContainsFunc(p.table.Names(p.captured.Columns), func(name string) bool {
		return !slices.ContainsFunc(found.Columns, func(c surveyed) bool { return c.Name == name })
	})
}

// review gives each post of c to judge, as it is now.
func (tx *transaction) review(c engine.Capture, judge func(p post, installed state, found *survey)) error {
	installed, err := tx.installedState()
	if err != nil {
		return err
	}
	for _, p := range posts(c) {
		found, err := tx.survey(qualified(p.table), p.function)
		if err != nil {
			return err
		}
		judge(p, installed, &found)
	}
	return nil
}

func (tx *transaction) Lapsed(c engine.Capture) (names []string, err error) {
	err = tx.review(c, func(p post, installed state, found *survey) {
		if name := p.table.FullName(); installed.lapsed(p, found) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	})
	return names, err
}

// Outranked finds capture that is not as Install would now make it: an earlier
// release installed it, or a table now needs triggers for each row or no longer
// does, or its key comes from another sequence.
func (tx *transaction) Outranked(c engine.Capture) (bool, error) {
	changes, err := tx.changes(c)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(changes, func(ch change) bool { return ch.outdated }), nil
}
