package ledger

import (
	"errors"
	"fmt"
)

// Format is the version of the hub's tables, and of what they hold.
const Format = 2

// ErrOldFormat says that the hub's tables must be migrated before they are used.
var ErrOldFormat = errors.New("the hub's tables are those of an earlier Satchel; start Satchel again to migrate them")

// migrationStep is a part of the way from one format to the next. What it
// changes in the state is saved.
type migrationStep func(Ledger, *State) error

// Migrate takes the hub to the next format, if there is one, and returns the
// format that it then has. The caller holds the hub's lock alone.
func (l Ledger) Migrate() (format int, err error) {
	state, err := l.Meta().StoredState()
	if err != nil {
		return 0, err
	}
	if state.Format == Format {
		return Format, nil
	}
	state.Format++
	for _, step := range migrations[state.Format] {
		if err := step(l, state); err != nil {
			return 0, fmt.Errorf("migrate the hub to format %d: %w", state.Format, err)
		}
	}
	// With no fingerprint, capture is checked before it is next relied on, and its triggers are renewed.
	state.Fingerprint = ""
	return state.Format, l.Meta().SaveState(state)
}

// migrations has, for each format after the first, the steps that lead to it
// from the format before.
var migrations = map[int][]migrationStep{
	2: {
		addRegistryIndexes, addRevokedTable, convertEdits, reorderBlocks, repairNodeSchema,
		addSurvivorsTable, addCallDefault, addRevocations, addOperatorTables, addAbsenceTables, addOwnWorkTable,
		addSignaturesTable, addCopyTables, addRelayedTables,
	},
}
