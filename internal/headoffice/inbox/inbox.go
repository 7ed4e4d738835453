// Package inbox collects the files that nodes have left, and has them applied.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/value"
)

// ErrSkipped says that some files could not be applied, for a reason that lies
// with the hub. They wait in the mailbox, and all others have been applied.
var ErrSkipped = errors.New("its node's work waits, and other nodes go on")

// filesPerWriter is the fewest that are worth a connection of their own.
const filesPerWriter = 8

// Result is what Apply did, and why it left the rest.
type Result struct {
	ledger.Tally
	apply.Findings
	// Stalls is complete unless Apply failed with another error than ErrSkipped.
	Stalls []ledger.Stall
}

// Apply applies the files in the mailboxes, and removes those that are done with. A file
// that cannot be used is a warning, and stops no other. So is work that waits for a lock.
// before has the Stalls of the last call, whose files are not read again without need.
func Apply(ctx context.Context, c apply.Config, boxes []mailbox.Mailbox, before []ledger.Stall,
	warn func(error),
) (total Result, err error) {
	files, err := collect(ctx, boxes, cmp.Or(c.MaxTransaction, defaultMaxTransaction), warn)
	if err != nil {
		return total, err
	}
	slow := recall(files, before)
	var mutex sync.Mutex
	var skipped []error
	runAll := func(shares [][]*file) (again []*file, err error) {
		var group errgroup.Group
		for _, share := range shares {
			r := &run{ctx: ctx, session: apply.NewSession(ctx, c), files: share, slow: slow, beside: len(shares) > 1}
			r.warn = func(err error) {
				mutex.Lock()
				defer mutex.Unlock()
				warn(err)
			}
			work := func() error {
				err := r.all()
				mutex.Lock()
				defer mutex.Unlock()
				total.Add(r.session.Tally)
				total.Merge(r.session.Findings)
				met := func(e *apply.StalledError) bool { return errors.Is(e, engine.ErrLocked) }
				if r.beside && (errors.Is(err, engine.ErrTransient) || err == nil && slices.ContainsFunc(r.stalled, met)) {
					again = append(again, share...) // nodes that share rows may have met
					return nil
				}
				for _, stalled := range r.stalled {
					stall := ledger.Stall{Node: stalled.Node, Reason: ledger.StallFault, Cause: stalled.Error()}
					switch {
					case errors.Is(stalled, engine.ErrTrigger): // the cycle is not to be tried again for it
						skipped = append(skipped, errors.New(stall.Cause))
					case met(stalled):
						stall.Reason = ledger.StallLocked
						warn(stalled)
					default:
						skipped = append(skipped, stalled)
					}
					total.Stalls = append(total.Stalls, stall)
				}
				return err
			}
			if !r.beside {
				return nil, work()
			}
			group.Go(work)
		}
		err = group.Wait()
		return again, err
	}
	again, err := runAll(share(files, min(c.DB.Writers(), len(files)/filesPerWriter)))
	if err == nil && len(again) > 0 {
		_, err = runAll([][]*file{again})
	}
	unread := slices.IndexFunc(files, func(f *file) bool { return f.stall != nil && f.stall.Reason == ledger.StallFault })
	if unread >= 0 {
		skipped = append(skipped, errors.New(files[unread].stall.Cause))
	}
	total.Stalls = append(stallsOf(files, total.Stalls), damagedStalls(files, before, c.Now().Add(-c.Retain))...)
	if err == nil && len(skipped) > 0 {
		err = fmt.Errorf("%w; %w", errors.Join(skipped...), ErrSkipped)
	}
	return total, err
}

// share cuts the files into about that many runs, each of whole nodes.
func share(files []*file, runs int) (shares [][]*file) {
	for ; len(files) > 0; runs-- {
		end := max(len(files)/max(runs, 1), 1)
		for end < len(files) && files[end].from.Node == files[end-1].from.Node {
			end++
		}
		shares, files = append(shares, files[:end]), files[end:]
	}
	return shares
}

// collect lists the uploads in the order of their chains, each note after its files.
func collect(ctx context.Context, boxes []mailbox.Mailbox, maxTransaction int64, warn func(error)) (files []*file, err error) {
	var strays []string
	for _, box := range boxes {
		entries, err := box.List(ctx, mailbox.UpFolder)
		if err != nil {
			return nil, fmt.Errorf("list the mailbox: %w", err)
		}
		for _, entry := range entries {
			if from, position, ok := mailbox.Parse(entry.Name); ok {
				files = append(files, &file{box: box, Entry: entry, from: from, position: position, maxTransaction: maxTransaction})
			} else if strings.Contains(strings.ToLower(entry.Name), ".sat") {
				strays = append(strays, entry.Name)
			}
		}
	}
	if len(strays) > 0 {
		warn(fmt.Errorf("%s is not named as Satchel names its files, and is not read; remove it, and its node sends it again",
			value.Printable(strays[0])))
	}
	turn := func(f *file) uint64 { return cmp.Or(f.position.Number, math.MaxUint64) }
	slices.SortStableFunc(files, func(a, b *file) int {
		return cmp.Or(strings.Compare(a.from.Node, b.from.Node), cmp.Compare(a.from.Incarnation, b.from.Incarnation), cmp.Compare(turn(a), turn(b)))
	})
	for i, f := range files {
		f.last = i+1 == len(files) || files[i+1].from != f.from || files[i+1].position.Number == 0
	}
	return files, nil
}
