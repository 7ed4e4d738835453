package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
)

// Displaced goes by the numbers of columns.
func (tx *transaction) Displaced(c engine.Capture) ([]engine.Rename, error) {
	return tx.renamed(c, true)
}

func (tx *transaction) Renamed(c engine.Capture) ([]engine.Rename, error) {
	return tx.renamed(c, false)
}

func (tx *transaction) renamed(c engine.Capture, onlyDisplaced bool) (renames []engine.Rename, err error) {
	err = tx.review(c, func(p post, installed state, found *survey) {
		if p.captured == nil {
			return
		}
		recorded := installed.surveys[p.function]
		for _, was := range recorded.Columns {
			is := found.column(&recorded, was)
			taken := slices.ContainsFunc(found.Columns, func(c surveyed) bool { return c.Name == was.Name })
			if is != nil && is.Name != was.Name && (taken || !onlyDisplaced) {
				renames = append(renames, engine.Rename{Table: p.table.FullName(), Column: was.Name, To: is.Name})
			}
		}
	})
	return renames, err
}
