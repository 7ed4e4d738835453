package distribute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// ErrUndelivered says that the mailbox refused some files, and took the others.
var ErrUndelivered = errors.New("those files wait at the hub, and all others were delivered")

// sweepEvery is how often the mailbox is searched for segments that a restored
// hub no longer knows.
const sweepEvery = 24 * time.Hour

func isSweepDue(state *ledger.State, now time.Time) bool {
	return now.Sub(time.UnixMilli(state.Swept)).Abs() > sweepEvery
}

// Deliver puts the new files into the mailbox, and puts again the files that a node which has called still lacks.
// It removes the files that are needed no more. With ErrUndelivered it returns a stall for each node that lacks some.
func Deliver(ctx context.Context, c Config, box mailbox.Mailbox) ([]ledger.Stall, error) {
	tx, err := c.DB.Begin(ctx, engine.Read)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	w := newMailboxWriter(ctx, tx, box)
	done, err := deliver(w, c.Now)
	if err != nil {
		return nil, err
	}
	tx.Rollback()
	if done.changesLedger {
		if err := done.save(ctx, c.DB); err != nil {
			return nil, err
		}
	}
	stalls, refusal := refusalStalls(w.refusedFiles)
	if refusal != nil {
		return stalls, fmt.Errorf("deliver to the mailbox: %w; %w", refusal, ErrUndelivered)
	}
	return nil, nil
}

// delivery is what Deliver has done to the mailbox, and must record in the ledger.
type delivery struct {
	state *ledger.State
	// garbage names the files that were removed.
	garbage []string
	// redelivered has the incarnations that lacked files.
	redelivered []*ledger.Incarnation
	// refused has the files that the mailbox did not take.
	refused map[ledger.WaitingFile]error
	// nodes names the nodes that may have got files.
	nodes []string
	// changesLedger is false if there is nothing to record.
	changesLedger bool
}

// deliver does all that Deliver does to the mailbox.
func deliver(w *mailboxWriter, now func() time.Time) (*delivery, error) {
	// The garbage goes first, to make room.
	garbage, hasGarbage, err := w.ledger.Files().Garbage()
	if err != nil {
		return nil, err
	}
	newFiles, err := w.ledger.Files().Undelivered()
	if err != nil {
		return nil, err
	}
	newFiles = withoutPaused(newFiles)
	unneeded, replaced := splitReplaced(garbage, newFiles)
	removeErr := w.removeAll(unneeded)
	if w.isFatal(removeErr) {
		return nil, fmt.Errorf("tidy the mailbox: %w", removeErr)
	}
	redelivered, err := putWaitingFiles(w, newFiles)
	if err != nil {
		return nil, fmt.Errorf("deliver to the mailbox: %w", err)
	}
	if err := cmp.Or(removeErr, w.removeAll(replaced)); err != nil {
		return nil, fmt.Errorf("tidy the mailbox: %w", err)
	}
	state, err := w.ledger.Meta().State()
	if err != nil {
		return nil, err
	}
	sweeps := isSweepDue(state, now())
	if sweeps {
		state.Swept = now().UnixMilli()
		if err := w.removeUnknownSegments(); err != nil {
			return nil, err
		}
	}
	deliveredAny := slices.ContainsFunc(newFiles, func(f ledger.WaitingFile) bool { return w.refusedFiles[f] == nil })
	return &delivery{
		state:         state,
		garbage:       garbage,
		redelivered:   redelivered,
		refused:       w.refusedFiles,
		nodes:         namesOf(newFiles, redelivered),
		changesLedger: deliveredAny || len(redelivered) > 0 || hasGarbage || sweeps,
	}, nil
}

// namesOf returns the names of the nodes of some files and incarnations, each once.
func namesOf(files []ledger.WaitingFile, incarnations []*ledger.Incarnation) (names []string) {
	for _, f := range files {
		to, _, _ := mailbox.Parse(f.Name)
		names = append(names, to.Node)
	}
	for _, i := range incarnations {
		names = append(names, i.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// putWaitingFiles puts the files that are new, and all the files of the incarnations that lack some.
func putWaitingFiles(w *mailboxWriter, newFiles []ledger.WaitingFile) (lacking []*ledger.Incarnation, err error) {
	due, err := w.ledger.Incarnations().Due()
	if err != nil {
		return nil, err
	}
	lacking = slices.DeleteFunc(due, func(i *ledger.Incarnation) bool { return !i.NeedsRedelivery })
	wanted := slices.Clone(newFiles)
	for _, i := range lacking {
		waiting, err := w.reconcileFolder(i.Name, i.Node)
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, waiting...)
	}
	return lacking, w.putAll(wanted)
}

func withoutPaused(files []ledger.WaitingFile) []ledger.WaitingFile {
	return slices.DeleteFunc(files, func(f ledger.WaitingFile) bool { return f.Paused })
}

// save records the delivery. The commit is not synced: if it is lost, the delivery is only done again.
func (d *delivery) save(ctx context.Context, db engine.DB) error {
	tx, err := db.Begin(ctx, engine.ReadWrite|engine.NoSync)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	l := ledger.Ledger{Tx: tx}
	for _, i := range d.redelivered {
		i.FinishRedelivery()
		if err := l.Incarnations().Save(i); err != nil {
			return err
		}
	}
	if err := l.Files().MarkDelivered(); err != nil {
		return err
	}
	for f := range d.refused {
		if err := l.Files().MarkUndelivered(f); err != nil {
			return err
		}
	}
	if err := l.Deliveries().Add(d.nodes); err != nil {
		return err
	}
	if err := l.Files().ClearGarbage(d.garbage); err != nil {
		return err
	}
	if err := l.Meta().SaveState(d.state); err != nil {
		return err
	}
	return tx.Commit()
}

// refusalStalls returns a stall for each node with a file that was refused, and the first refusal by file name.
func refusalStalls(refused map[ledger.WaitingFile]error) (stalls []ledger.Stall, first error) {
	byName := func(a, b ledger.WaitingFile) int { return strings.Compare(a.Name, b.Name) }
	reported := map[engine.NodeID]bool{}
	for _, f := range slices.SortedFunc(maps.Keys(refused), byName) {
		if reported[f.Node] {
			continue
		}
		reported[f.Node] = true
		if first == nil {
			first = refused[f]
		}
		to, _, _ := mailbox.Parse(f.Name)
		cause := fmt.Sprintf("the mailbox does not take its file of cycle %d: %v", f.Cycle, withoutPath(refused[f]))
		stalls = append(stalls, ledger.Stall{Node: to.Node, Reason: ledger.StallUndelivered, Cause: cause})
	}
	return stalls, first
}

// withoutPath leaves out of an error the file's path, whose temporary name differs from one try to the next.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// RemoveGarbage takes from the mailbox what is needed no more, ahead of the next Deliver.
func RemoveGarbage(ctx context.Context, db engine.DB, box mailbox.Mailbox) error {
	tx, err := db.Begin(ctx, engine.Read)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	w := newMailboxWriter(ctx, tx, box)
	garbage, _, err := w.ledger.Files().Garbage()
	if err != nil {
		return err
	}
	return w.removeAll(garbage)
}

// Carry puts all that the named nodes have not acknowledged into a carried
// folder, or with no names, all that any node has not acknowledged.
func Carry(ctx context.Context, db engine.DB, box mailbox.Mailbox, names []string) error {
	tx, err := db.Begin(ctx, engine.Read)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	w := newMailboxWriter(ctx, tx, box)
	w.verifiesContent = true
	if err := carry(w, names); err != nil {
		return fmt.Errorf("deliver to the carried folder: %w", err)
	}
	return nil
}

func carry(w *mailboxWriter, names []string) error {
	nodes, err := w.ledger.Nodes().All()
	if err != nil {
		return err
	}
	var wanted []ledger.WaitingFile
	for _, node := range nodes {
		if len(names) > 0 && !slices.Contains(names, node.Name) {
			continue
		}
		waiting, err := w.reconcileFolder(node.Name, node.ID)
		if err != nil {
			return err
		}
		wanted = append(wanted, waiting...)
	}
	if err := w.removeUnknownSegments(); err != nil {
		return err
	}
	if err := w.putAll(wanted); err != nil {
		return err
	}
	_, refusal := refusalStalls(w.refusedFiles)
	return refusal
}
