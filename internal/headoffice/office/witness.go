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
	"github.com/satchel/satchel/internal/headoffice/witness"
	"github.com/satchel/satchel/internal/system/disk"
)

// The hub keeps two witnesses. The local one is of this database at this place, and shows
// when a backup has been put there. The shared one is in the mailbox, which may outlive
// the machine.
const (
	sharedWitness = "witness/hub"
	// Nodes may be able to write to the mailbox, so only this much is read.
	maxWitnessBytes = 16 << 20
)

// localWitness returns the path of that file, and of one whose permissions it takes.
func (h *Hub) localWitness() (path, model string) {
	database := h.rules.Database
	if !isPostgres(database) {
		return database + "-satchel.witness", database
	}
	if parsed, err := url.Parse(database); err == nil {
		query := parsed.Query()
		database = parsed.Host + parsed.Path + query.Get("host") + query.Get("port") + query.Get("search_path")
	}
	sum := sha256.Sum256([]byte(database))
	return filepath.Join(filepath.Dir(h.rules.Path), fmt.Sprintf(".satchel-%x.witness", sum[:4])), h.rules.Path
}

// readLocalWitness returns the file's content, or none. A witness may always be missing.
func (h *Hub) readLocalWitness() []byte {
	path, _ := h.localWitness()
	content, _ := os.ReadFile(path)
	return content
}

// writeLocalWitness writes in place, since every cycle does it.
func (h *Hub) writeLocalWitness(content []byte, flush bool) error {
	path, model := h.localWitness()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = disk.Create(path, model)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	err = errors.Join(err, file.Truncate(int64(len(content))))
	if flush {
		err = errors.Join(err, file.Sync())
	}
	return errors.Join(err, file.Close())
}

// readSharedWitness returns the file's content, or none if the mailbox does not give it.
func (h *Hub) readSharedWitness(ctx context.Context) []byte {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	box, err := h.mailbox(ctx)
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

// shareWitness adds a record to the one in the mailbox.
func (h *Hub) shareWitness(ctx context.Context, record witness.Record, state *ledger.State) error {
	shared := witness.Open(h.readSharedWitness(ctx), state)
	before := shared.Digest()
	shared.Merge(record.Shared())
	if shared.Digest() == before {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	box, err := h.mailbox(ctx)
	if err != nil {
		return err
	}
	content := shared.Seal(state)
	return box.Put(ctx, sharedWitness, int64(len(content)), bytes.NewReader(content))
}

// origin returns the database's origin, or "" if its engine has none.
func (v *view) origin() (string, error) { return v.ledger.Tx.Origin() }

// behind reports whether the database lacks what a local witness has seen of it.
func behind(state *ledger.State, seen witness.Record) bool {
	return seen.Used.Epoch.After(state.Epoch()) || seen.Used.Epoch == state.Epoch() && seen.Cycle > state.Cycle
}

// testify brings a record up to date with the database.
func (v *view) testify(record *witness.Record) error {
	registry, err := v.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil {
		return err
	}
	record.Cycle, record.Successor, record.Used.Branches = v.state.Cycle, v.state.Successor, v.state.Branches
	source := fmt.Sprintf("%x", sha256.Sum224(fmt.Append(nil, v.state.Epoch(), v.state.Rules, v.state.Fingerprint, registry)))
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

// updateWitnesses records what has been committed. The caller holds the lock alone. A failure
// stops nothing, and is a warning only if it leaves something important unrecorded.
func (h *Hub) updateWitnesses(ctx context.Context, decided ...ledger.Decision) {
	content := h.readLocalWitness()
	var record witness.Record
	var state *ledger.State
	var before string
	err := h.transact(ctx, engine.Read, func(v *view) error {
		state, record = v.state, witness.Open(content, v.state)
		if behind(state, record) {
			return ErrFenced // the witness knows better
		}
		before = record.Digest()
		record.Merge(witness.Record{Decided: decided})
		return v.testify(&record)
	})
	if err != nil {
		return
	}
	sealed := record.Seal(state)
	if bytes.Equal(sealed, content) {
		return
	}
	important := record.Digest() != before
	unwritten := h.writeLocalWitness(sealed, important)
	if !important {
		return
	}
	// A mailbox that fails now gets the record from a later cycle.
	if unshared := h.shareWitness(ctx, record, state); unwritten != nil && unshared != nil {
		const harm = "if the hub is restored now, repeat the latest revocations, as they are recorded only in its database"
		h.options.Warn(fmt.Errorf("%s: %w", harm, errors.Join(unwritten, unshared)))
	}
}

// removeWitnesses forgets a hub that is no more.
func (h *Hub) removeWitnesses(ctx context.Context) {
	path, _ := h.localWitness()
	_ = os.Remove(path) // one that stays is ignored by another hub
	if h.readSharedWitness(ctx) == nil {
		return
	}
	if box, err := h.mailbox(ctx); err == nil {
		_ = box.Remove(ctx, sharedWitness)
	}
}
