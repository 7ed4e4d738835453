package office

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/witness"
)

// RestoreOptions adjust Restore.
type RestoreOptions struct {
	Options
	// Force goes ahead although a hub on another machine has taken over, or is at work.
	Force bool
}

// Restore puts a file that Backup wrote in the place of the hub's database, and begins a new
// epoch. The hub's applications must be stopped, and may start once it returns. A SQLite
// database may be missing or damaged; a PostgreSQL one must exist, and may be empty.
//
// A backup that is damaged, or another hub's, is refused before anything changes. So is a restore
// that would fence a hub on another machine. What is replaced is kept in a file, which Salvage reads.
// Open any Hub of that database anew.
func Restore(ctx context.Context, config, file string, options RestoreOptions) (Epoch, error) {
	h, err := configure(config, options.Options)
	if err != nil {
		return Epoch{}, err
	}
	backup, state, err := h.openBackup(ctx, file)
	if err != nil {
		return Epoch{}, fmt.Errorf("%s cannot be restored, and nothing has changed: %w", file, err)
	}
	defer backup.Close()
	r := &restoreRun{hub: h, file: file, backup: backup, state: state, force: options.Force}
	if err := r.replace(ctx); err != nil {
		return Epoch{}, err
	}
	epoch, err := r.begin(ctx, config)
	epoch.Kept = r.kept
	if err != nil {
		return epoch, fmt.Errorf("the backup is in place, but its epoch has not begun: %w; "+
			"remove the cause, and run `satchel hub promote`", err)
	}
	return epoch, nil
}

func (h *Hub) openBackup(ctx context.Context, file string) (backup engine.Backup, state *ledger.State, err error) {
	named, _ := os.Stat(file) // opening it reports a failure
	live, _ := os.Stat(h.rules.Database)
	if os.SameFile(named, live) {
		return nil, nil, errors.New("it is the hub's database itself; name a backup")
	}
	backup, err = connectToBackup(ctx, file, h.rules.Database, h.options)
	if err != nil {
		return nil, nil, err
	}
	state, err = ledger.DecodeState(backup.State())
	if err != nil {
		return nil, nil, errors.Join(err, backup.Close())
	}
	return backup, state, nil
}

// restoreRun is one run of Restore.
type restoreRun struct {
	hub    *Hub
	file   string
	backup engine.Backup
	force  bool
	// state is the hub's state in the backup.
	state *ledger.State
	// kept names the copy of the replaced database.
	kept string
	// used has the epochs, keys and ids that the replaced database had given out.
	used ledger.Used
	// accounts has the accounts and the audit log of the replaced database.
	accounts ledger.AccountsAndAudit
}

// replace checks that the backup may replace the database, keeps a copy of the database, and replaces it.
func (r *restoreRun) replace(ctx context.Context) (err error) {
	r.hub.store.db, err = connect(ctx, r.hub.rules.Database, r.hub.options)
	if isLost(r.hub.rules.Database, err) {
		return r.replaceLost(ctx)
	}
	if err != nil {
		return err
	}
	defer r.hub.store.db.Close()
	release, err := r.hub.store.db.LockExclusive(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := r.check(ctx, r.presentState(ctx)); err != nil {
		return err
	}
	r.kept = r.keptName()
	if err := r.hub.store.db.Backup(ctx, r.kept); err != nil {
		return fmt.Errorf("keep a copy of the present database: %w; nothing has changed", err)
	}
	r.readReplaced(ctx)
	if err := r.backup.Replace(ctx); err != nil {
		return errors.Join(fmt.Errorf("put %s in place: %w; nothing has changed", r.file, err), os.Remove(r.kept))
	}
	return nil
}

// replaceLost is replace for a SQLite file that is missing, or that cannot be opened.
func (r *restoreRun) replaceLost(ctx context.Context) error {
	if err := r.check(ctx, nil); err != nil {
		return err
	}
	kept := r.keptName()
	for _, suffix := range []string{"-wal", "-shm", "-journal", ""} {
		err := os.Rename(r.hub.rules.Database+suffix, kept+suffix)
		if err == nil {
			r.kept = kept + suffix
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return r.backup.Replace(ctx)
}

// presentState returns the state of the database to be replaced, or nil if it has none that can be read.
func (r *restoreRun) presentState(ctx context.Context) *ledger.State {
	tx, err := r.hub.store.db.Begin(ctx, engine.Read)
	if err != nil {
		return nil
	}
	defer tx.Rollback()
	state, _ := ledger.Ledger{Tx: tx}.Meta().StoredState()
	return state
}

// check fails unless the backup may replace a database with that state, or with nil, one that is lost.
func (r *restoreRun) check(ctx context.Context, present *ledger.State) error {
	if err := r.checkSameHub(ctx, present); err != nil {
		return err
	}
	return r.checkNoRival(ctx, present)
}

// checkSameHub refuses the backup of another hub. If the present database is lost, the witnesses say
// which hub belongs here.
func (r *restoreRun) checkSameHub(ctx context.Context, present *ledger.State) error {
	refusal := fmt.Sprintf("%s is a backup of another hub, and nothing has changed; name one of this hub's", r.file)
	if present != nil {
		if !present.SameHub(r.state) {
			return errors.New(refusal)
		}
		return nil
	}
	where, _ := r.hub.witnesses.localPath()
	id, known := witness.ClaimedHub(r.hub.witnesses.readLocal())
	if !known {
		where = sharedWitness + " in the mailbox"
		id, known = witness.ClaimedHub(r.hub.witnesses.readShared(ctx))
	}
	if known && id != r.state.Hub {
		return fmt.Errorf("%s, or if that hub is to go here now, remove %s", refusal, where)
	}
	return nil
}

// keptName returns an unused path for the copy of the replaced database.
func (r *restoreRun) keptName() string {
	stem, extension := r.hub.rules.Database, ""
	if isPostgres(stem) {
		stem, extension = filepath.Join(filepath.Dir(r.hub.rules.Path), "hub"), ".dump"
	}
	stem += ".replaced-" + r.hub.options.Now().Format("20060102-150405")
	name := stem + extension
	for n := 2; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
}

// readReplaced takes what it can from a database that may be damaged in any way.
func (r *restoreRun) readReplaced(ctx context.Context) {
	r.hub.witnesses.update(ctx)
	tx, err := r.hub.store.db.Begin(ctx, engine.ReadWrite)
	if err != nil {
		return
	}
	defer tx.Rollback()
	l := ledger.Ledger{Tx: tx}
	state, err := l.Meta().State()
	if err != nil {
		return
	}
	r.used.AddEpoch(state.Epoch().Later(state.Successor))
	r.used.Partings = state.Partings
	if p, _ := l.Meta().Plan(); p != nil {
		_ = r.used.AddCounters(l, p) // an epoch leaves a wide gap in any case
		r.hub.witnesses.recordCounters(state, r.used)
	}
	r.accounts, _ = l.Accounts().Export() // failing that, the backup's accounts stand
}

// begin opens the restored database, and begins its epoch.
func (r *restoreRun) begin(ctx context.Context, config string) (Epoch, error) {
	h, err := Open(ctx, config, r.hub.options)
	if err != nil {
		return Epoch{}, err
	}
	defer h.Close()
	if err := h.importAccounts(ctx, r.accounts); err != nil {
		return Epoch{}, err
	}
	epoch, err := h.takeOver(ctx, r.used, r.state)
	if err != nil {
		return epoch, err
	}
	// Nodes keep what they have sent until the last backup has it, and the file is that now.
	backup := ledger.Backup{Cycle: epoch.Cycle, At: cmp.Or(epoch.CycleAt, h.options.Now())}
	return epoch, h.store.setMemo(ctx, ledger.BackupMemo, backup)
}

// importAccounts gives a restored hub the accounts and the audit log of the database that it has replaced.
func (h *Hub) importAccounts(ctx context.Context, replaced ledger.AccountsAndAudit) error {
	return withLock(ctx, h.store.db.LockExclusive, func() error {
		return h.store.transact(ctx, engine.ReadWrite, func(v *view) error {
			return v.ledger.Accounts().Import(replaced)
		})
	})
}
