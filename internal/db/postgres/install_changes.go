package postgres

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
)

// captureChange is how a table's capture differs from what it should be.
type captureChange struct {
	tracked trackedTable
	actual  tableState

	// definition is the statement that makes the table's trigger function.
	definition string
	// triggers are those that the table should have.
	triggers []trigger
	// digest is the installDigest of those two.
	digest string

	// outdated is set if Install last ran other statements.
	outdated bool
	// lapsed is set if changes may have gone unlogged.
	lapsed bool
	// recreate is set unless the triggers that are there can stay.
	recreate bool
	// triggersOnly is set where only some triggers are wrong or missing, as on a new partition.
	// The function and the log stay.
	triggersOnly bool
	// present has each trigger that runs the function, by its id, with the sessions in which it
	// fires: as trigger.fires names them, or "" if in others.
	present map[string]string
}

// isDue reports whether anything has to change.
func (ch *captureChange) isDue() bool { return ch.outdated || ch.lapsed }

// altersLog reports whether a change that is due takes in the table's log.
func (ch *captureChange) altersLog() bool { return ch.tracked.captured != nil && !ch.triggersOnly }

func (ch *captureChange) wrapError(err error) error {
	return fmt.Errorf("install capture on %s: %w", ch.tracked.table.FullName(), err)
}

// installDigest stands for all the statements that install a table's capture.
func installDigest(definition string, triggers []trigger) string {
	return digest(captureVersion, definition, fmt.Sprint(triggers))
}

// captureChanges returns one change for each tracked table, even if c lists the table twice.
func (tx *transaction) captureChanges(c engine.Capture) ([]captureChange, error) {
	var changes []captureChange
	var installed captureState
	err := tx.eachTracked(c, func(tracked trackedTable, state captureState, actual *tableState) {
		installed = state
		isSame := func(ch captureChange) bool { return ch.tracked.function == tracked.function }
		if !slices.ContainsFunc(changes, isSame) {
			changes = append(changes, state.compare(tracked, actual))
		}
	})
	if err != nil {
		return nil, err
	}
	for i := range changes {
		ch := &changes[i]
		if ch.actual.OID == 0 {
			continue
		}
		if err := tx.completeChange(ch, installed); err != nil {
			return nil, ch.wrapError(err)
		}
	}
	return changes, nil
}

// compare returns as much of a table's change as its recorded and actual states show.
func (s captureState) compare(tracked trackedTable, actual *tableState) captureChange {
	recorded := s.recorded[tracked.function]
	lapsed := s.hasLapsed(tracked, actual)
	changesLevel := tracked.captured != nil && tracked.capturesPerRow(actual) != tracked.capturesPerRow(&recorded)
	return captureChange{
		tracked:  tracked,
		actual:   *actual,
		triggers: tracked.triggers(actual),
		lapsed:   lapsed,
		recreate: lapsed || changesLevel,
	}
}

// completeChange adds what depends on the text of the trigger function. The table must exist.
func (tx *transaction) completeChange(ch *captureChange, installed captureState) (err error) {
	ch.definition, err = tx.triggerFunction(ch.tracked, &ch.actual)
	if err != nil {
		return err
	}
	ch.digest = installDigest(ch.definition, ch.triggers)
	recorded := installed.recorded[ch.tracked.function]
	ch.outdated = recorded.Digest != "" && recorded.Digest != ch.digest
	ch.triggersOnly = ch.lapsed && installed.keepsFunction(ch)
	ch.recreate = ch.recreate && !ch.triggersOnly
	if !ch.isDue() || ch.recreate {
		return nil
	}
	ch.present, err = tx.presentTriggers(ch.tracked.function)
	return err
}

// keepsFunction reports whether the function that Install last made is still the right one, and has not failed.
func (s captureState) keepsFunction(ch *captureChange) bool {
	recorded := s.recorded[ch.tracked.function]
	sameText := recorded.Digest == installDigest(ch.definition, ch.tracked.triggers(&recorded))
	return sameText && recorded.OID == ch.actual.OID && !slices.Contains(s.lapses, ch.tracked.function)
}

// presentTriggers returns captureChange.present for the named function.
func (tx *transaction) presentTriggers(function string) (map[string]string, error) {
	const query = `SELECT format('%s ON %s.%I', tgname, relnamespace::regnamespace, relname),
			CASE tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END
		FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid WHERE tgfoid = to_regproc($1)`
	rows, err := tx.session.rows(query, tx.db.ownName(function))
	if err != nil {
		return nil, err
	}
	present := map[string]string{}
	for _, row := range rows {
		present[asText(row[0])] = asText(row[1])
	}
	return present, nil
}
