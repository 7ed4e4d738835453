package nodedb

import (
	"errors"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// triggerFilter implements store.TriggerFilter in two ways. Temporary triggers make sent tables
// ignore what the node's own triggers write to them. And where a write must not be stopped, the
// node's triggers are replaced by copies that obey filterSwitches.
type triggerFilter struct {
	d *DB
	// skipped has, by table name, an error for each trigger that Satchel's SQLite cannot run,
	// and that so does not fire.
	skipped map[string][]error
	// switched has the numbers of the triggers that can be turned off, by the folded name of their table.
	switched map[string][]int64
	// triggered has the sent tables on which the node has triggers.
	triggered map[txfile.TableID]bool
	// removal is the script that removes the filter.
	removal strings.Builder
}

// Skipped returns, by table name, an error for each trigger that Satchel cannot run.
func (f *triggerFilter) Skipped() map[string][]error { return f.skipped }

// Triggered reports whether the node has triggers on a sent table.
func (f *triggerFilter) Triggered(t *schema.Table) bool { return f.triggered[t.ID] }

// Remove removes the filter, and puts the node's triggers back as they were.
func (f *triggerFilter) Remove() error {
	script := f.removal.String()
	f.removal.Reset()
	if script == "" {
		return nil
	}
	return f.d.conn.Script(script)
}

// Write runs a statement that writes one row of a sent table. The node's triggers
// may refuse it.
func (f *triggerFilter) Write(write func() error) error {
	f.d.switches.allowRow = true
	err := write()
	f.d.switches.allowRow = false
	if isDataRefusal(err) && !f.d.conn.InTransaction() {
		// The transaction is rolled back, so the refusal gets no Cause: the caller must not retry the write later.
		return &engine.Refusal{Detail: err.Error()}
	}
	return err
}

// Replay is Write for a change that takes back or repeats the application's own work, which no
// trigger may stop. The triggers run without their RAISE, and one that fails even so does not fire
// for this change. If one rolls back the whole transaction, start again with quiet set.
func (f *triggerFilter) Replay(t *schema.Table, quiet bool, write func() error) error {
	triggers := f.switched[value.Fold(t.Name)]
	if len(triggers) == 0 {
		return f.Write(write)
	}
	defer func() { *f.d.switches = filterSwitches{} }()
	if quiet {
		return f.tryWrite(everyTrigger, true, write)
	}
	if err := f.tryWrite(noTrigger, true, write); !f.wasStoppedByTrigger(err) {
		return err
	}
	if err := f.tryWrite(everyTrigger, false, write); err != nil {
		return err // no trigger is to blame
	}
	// Turn off one trigger at a time, and failing that, all.
	for _, trigger := range triggers {
		if err := f.tryWrite(trigger, true, write); !f.wasStoppedByTrigger(err) {
			return err
		}
	}
	return f.tryWrite(everyTrigger, true, write)
}

// Notify is Replay for a statement on satchel_rejects, satchel_requests or satchel_renumbered.
func (f *triggerFilter) Notify(table string, quiet bool, write func() error) error {
	return f.Replay(&schema.Table{Name: table}, quiet, func() error {
		f.d.switches.allowRow = false // it writes no sent row
		return write()
	})
}

// wasStoppedByTrigger reports whether a trigger may have stopped a write, and left the transaction open.
func (f *triggerFilter) wasStoppedByTrigger(err error) bool {
	return (isRefusal(err) || errors.Is(err, engine.ErrNoRowChanged)) && f.d.conn.InTransaction()
}

// tryWrite writes with a trigger turned off, and leaves no trace unless it succeeds and keep is set.
func (f *triggerFilter) tryWrite(disabled int64, keep bool, write func() error) error {
	if err := f.d.conn.Savepoint(); err != nil {
		return err
	}
	*f.d.switches = filterSwitches{ignoreRaise: true, disabled: disabled}
	err := f.Write(write)
	if err == nil && keep {
		return f.d.conn.Release()
	}
	if err != nil && !f.d.conn.InTransaction() {
		return err
	}
	if undoErr := f.d.conn.Undo(); undoErr != nil {
		return undoErr
	}
	return err
}
