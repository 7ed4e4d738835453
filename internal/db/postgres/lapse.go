package postgres

import (
	"encoding/json"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
)

// captureState is what Install recorded, and the lapses noted since.
type captureState struct {
	// recorded has the state of each table as Install left it, by the name of its trigger function.
	recorded map[string]tableState
	// lapses names the trigger functions that could not log a change.
	lapses []string
}

// readCaptureState returns an empty state before the first Install.
func (tx *transaction) readCaptureState() (captureState, error) {
	s := captureState{recorded: map[string]tableState{}}
	installed, err := tx.exists(stateTable)
	if err != nil {
		return captureState{}, err
	}
	if !installed {
		return s, nil
	}
	err = tx.session.eachRow("SELECT name, state FROM "+tx.db.ownName(stateTable), func(row []any) error {
		var recorded tableState
		if err := json.Unmarshal([]byte(asText(row[1])), &recorded); err != nil {
			return err
		}
		s.recorded[asText(row[0])] = recorded
		return nil
	})
	if err != nil {
		return captureState{}, err
	}
	s.lapses, err = tx.session.texts("SELECT DISTINCT name FROM " + tx.db.ownName(lapsesTable))
	if err != nil {
		return captureState{}, err
	}
	return s, nil
}

// hasLapsed reports whether a table's changes may have gone unnoticed since Install.
func (s captureState) hasLapsed(tracked trackedTable, actual *tableState) bool {
	recorded, ok := s.recorded[tracked.function]
	if !ok || actual.mayHaveLapsedSince(&recorded) || slices.Contains(s.lapses, tracked.function) {
		return true
	}
	if tracked.captured == nil {
		return false
	}
	// A write that cannot be logged may not have committed yet, and so its lapse may not show.
	isMissing := func(column string) bool { return !actual.hasColumn(column) }
	return slices.ContainsFunc(tracked.table.Names(tracked.captured.Columns), isMissing)
}

// eachTracked gives each table of c to visit, with what Install recorded and the table's actual state.
func (tx *transaction) eachTracked(c engine.Capture, visit func(trackedTable, captureState, *tableState)) error {
	installed, err := tx.readCaptureState()
	if err != nil {
		return err
	}
	for _, tracked := range trackedTables(c) {
		actual, err := tx.findTableState(tracked)
		if err != nil {
			return err
		}
		visit(tracked, installed, &actual)
	}
	return nil
}

func (tx *transaction) Lapsed(c engine.Capture) (names []string, err error) {
	err = tx.eachTracked(c, func(tracked trackedTable, installed captureState, actual *tableState) {
		name := tracked.table.FullName()
		if installed.hasLapsed(tracked, actual) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	})
	return names, err
}

// NeedsReinstall finds capture that is not as Install would now make it: an earlier
// release installed it, or a table now needs triggers for each row or no longer
// does, or its key comes from another sequence.
func (tx *transaction) NeedsReinstall(c engine.Capture) (bool, error) {
	changes, err := tx.captureChanges(c)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(changes, func(ch captureChange) bool { return ch.outdated }), nil
}
