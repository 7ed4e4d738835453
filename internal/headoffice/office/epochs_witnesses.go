package office

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/headoffice/witness"
	"github.com/satchel/satchel/internal/system/disk"
)

// witnesses reads and writes the hub's two witnesses: files that remember what a restore would take
// from the database. The local witness is of this database at this place, and shows when a backup
// has been put there. The shared witness is in the mailbox, which may outlive the machine.
type witnesses struct {
	options Options
	rules   *rules.File
	store   *store
	mailbox *ownMailbox
}

const (
	// sharedWitness is the name of that witness in the mailbox.
	sharedWitness = "witness/hub"
	// Nodes may be able to write to the mailbox, so only this much is read.
	maxWitnessBytes = 16 << 20
)

// localPath returns the path of the local witness, and the path of the file whose permissions it takes.
func (w *witnesses) localPath() (path, model string) {
	database := w.rules.Database
	if !isPostgres(database) {
		return database + "-satchel.witness", database
	}
	if parsed, err := url.Parse(database); err == nil {
		query := parsed.Query()
		database = parsed.Host + parsed.Path + query.Get("host") + query.Get("port") + query.Get("search_path")
	}
	sum := sha256.Sum256([]byte(database))
	return filepath.Join(filepath.Dir(w.rules.Path), fmt.Sprintf(".satchel-%x.witness", sum[:4])), w.rules.Path
}

// read returns the contents of the local witness and, with withShared, of the shared witness.
func (w *witnesses) read(ctx context.Context, withShared bool) (local, shared []byte) {
	local = w.readLocal()
	if withShared {
		shared = w.readShared(ctx)
	}
	return local, shared
}

// readLocal returns the content of the local witness, or nil. A witness may always be missing.
func (w *witnesses) readLocal() []byte {
	path, _ := w.localPath()
	content, _ := os.ReadFile(path)
	return content
}

// writeLocal overwrites the local witness in place, since every cycle does so. With flush, it syncs the file.
func (w *witnesses) writeLocal(content []byte, flush bool) (err error) {
	path, model := w.localPath()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = disk.Create(path, model)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.Write(content); err != nil {
		return err
	}
	if err := file.Truncate(int64(len(content))); err != nil {
		return err
	}
	if !flush {
		return nil
	}
	return file.Sync()
}

// readShared returns the content of the shared witness, or nil if the mailbox does not give it.
func (w *witnesses) readShared(ctx context.Context) []byte {
	ctx, cancel := context.WithTimeout(ctx, mailboxTimeout)
	defer cancel()
	box, err := w.mailbox.open(ctx)
	if err != nil {
		return nil
	}
	file, err := box.Get(ctx, sharedWitness, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxWitnessBytes))
	return content
}

// share merges a record into the shared witness.
func (w *witnesses) share(ctx context.Context, record witness.Record, state *ledger.State) error {
	shared := witness.Open(w.readShared(ctx), state)
	before := shared.Digest()
	shared.Merge(record.Shared())
	if shared.Digest() == before {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, mailboxTimeout)
	defer cancel()
	box, err := w.mailbox.open(ctx)
	if err != nil {
		return err
	}
	content := shared.Seal(state)
	return box.Put(ctx, sharedWitness, int64(len(content)), bytes.NewReader(content))
}

// isBehindWitness reports whether the database lacks what a local witness has seen of it.
func isBehindWitness(state *ledger.State, seen witness.Record) bool {
	return seen.Used.Epoch.After(state.Epoch()) || seen.Used.Epoch == state.Epoch() && seen.Cycle > state.Cycle
}

// errJustRestored says that a backup was put in place while a command waited for the hub's lock.
var errJustRestored = errors.New("the hub has just been restored; run the command again")

// checkNotBehind fails for a restored database whose epoch has not begun. The caller holds the lock.
func (w *witnesses) checkNotBehind(state *ledger.State) error {
	if !state.Fenced() && isBehindWitness(state, witness.Open(w.readLocal(), state)) {
		return errJustRestored
	}
	return nil
}

// recordCounters adds to the local witness the keys and ids that a database has used, before a restore replaces it.
// Any process may then begin the epoch. The caller holds the lock exclusively.
func (w *witnesses) recordCounters(state *ledger.State, used ledger.Used) {
	record := witness.Open(w.readLocal(), state)
	record.Used.Keys, record.Used.Reject = used.Keys, used.Reject
	_ = w.writeLocal(record.Seal(state), true) // without a witness, only the restore itself begins the epoch
}

// updateRecord brings a record up to date with the database.
func (v *view) updateRecord(record *witness.Record) error {
	registry, err := v.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil {
		return err
	}
	record.Cycle = v.state.Cycle
	record.Successor = v.state.Successor
	record.Used.Partings = v.state.Partings
	record.Used.Reused = v.state.Reused
	// The rest of the record is read again only if one of these has changed.
	inputs := fmt.Append(nil, v.state.Epoch(), v.state.Rules, v.state.Fingerprint, registry)
	source := fmt.Sprintf("%x", sha256.Sum224(inputs))
	if source == record.Source {
		return nil
	}
	p, err := v.plan()
	if err != nil {
		return err
	}
	var now witness.Record
	now.Ended, err = v.ledger.NodeKeys().Ended()
	if err != nil {
		return err
	}
	now.Retired, err = v.ledger.Accounts().RetiredIDs()
	if err != nil {
		return err
	}
	now.Used.AddEpoch(v.state.Epoch())
	record.Merge(now)
	record.Used.AddPlan(p)
	record.Paused, err = v.ledger.Nodes().PausedNames()
	if err != nil {
		return err
	}
	record.Source = source
	record.Origin, err = v.ledger.Tx.Origin()
	return err
}

// update records what has been committed. The caller holds the lock exclusively. A failure
// stops nothing, and is a warning only if it leaves something important unrecorded.
func (w *witnesses) update(ctx context.Context, decided ...ledger.Decision) {
	content := w.readLocal()
	var record witness.Record
	var state *ledger.State
	var before string
	err := w.store.transact(ctx, engine.Read, func(v *view) error {
		state = v.state
		record = witness.Open(content, v.state)
		if isBehindWitness(state, record) {
			return ErrFenced // the witness must keep what the database has lost
		}
		before = record.Digest()
		record.Merge(witness.Record{Decided: decided})
		return v.updateRecord(&record)
	})
	if err != nil {
		return
	}
	sealed := record.Seal(state)
	if bytes.Equal(sealed, content) {
		return
	}
	important := record.Digest() != before
	unwritten := w.writeLocal(sealed, important)
	if !important {
		return
	}
	// A mailbox that fails now gets the record from a later cycle.
	unshared := w.share(ctx, record, state)
	if unwritten != nil && unshared != nil {
		const harm = "if the hub is restored now, repeat the latest revocations, " +
			"as they are recorded only in its database"
		w.options.Warn(fmt.Errorf("%s: %w", harm, errors.Join(unwritten, unshared)))
	}
}

// remove deletes both witnesses of a hub that has been uninstalled.
func (w *witnesses) remove(ctx context.Context) {
	path, _ := w.localPath()
	_ = os.Remove(path) // another hub ignores a witness that stays
	if w.readShared(ctx) == nil {
		return
	}
	if box, err := w.mailbox.open(ctx); err == nil {
		_ = box.Remove(ctx, sharedWitness)
	}
}
