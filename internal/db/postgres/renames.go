package postgres

import (
	"github.com/satchel/satchel/internal/db/engine"
)

// Displaced and Renamed know a column by its number, which a rename leaves the same.
func (tx *transaction) Displaced(c engine.Capture) ([]engine.Rename, error) {
	return tx.renamedColumns(c, true)
}

func (tx *transaction) Renamed(c engine.Capture) ([]engine.Rename, error) {
	return tx.renamedColumns(c, false)
}

func (tx *transaction) renamedColumns(c engine.Capture, onlyDisplaced bool) (renames []engine.Rename, err error) {
	err = tx.eachTracked(c, func(tracked trackedTable, installed captureState, actual *tableState) {
		if tracked.captured == nil {
			return
		}
		recorded := installed.recorded[tracked.function]
		for _, was := range recorded.Columns {
			is := actual.currentColumn(&recorded, was)
			if is == nil || is.Name == was.Name {
				continue
			}
			if !onlyDisplaced || actual.hasColumn(was.Name) {
				renames = append(renames, engine.Rename{Table: tracked.table.FullName(), Column: was.Name, To: is.Name})
			}
		}
	})
	return renames, err
}
