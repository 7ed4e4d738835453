package inbox

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// file is an upload in a mailbox. The files of one incarnation form a chain, in the order of their positions.
// A note is a file without a position, in which a node only says how far it has got.
type file struct {
	box   mailbox.Mailbox
	entry mailbox.Entry
	// from and position come from the file's name, which is only a hint.
	from     txfile.Address
	position txfile.Position
	// endsChain is set for a note, and for the last other file of a chain.
	endsChain bool
	// maxTransaction is the limit under which the file is read.
	maxTransaction int64

	// earlierStall is why an earlier cycle could not use the file, if one could not.
	earlierStall *ledger.Stall
	// stall is why this cycle leaves the file in the mailbox.
	stall *ledger.Stall
	// blocksChain is set with stall if the rest of the file's chain must wait too.
	blocksChain bool
	// damage is set if the file is not whole.
	damage error
	// applied is set once the session has taken the file.
	applied bool
}

// shownName returns the file's name, safe to show.
func (f *file) shownName() string { return value.Printable(f.entry.Name) }

func (f *file) isNote() bool { return f.position.Number == 0 }

// isLeftByFault reports whether the file stays in the mailbox because the hub could not read it.
func (f *file) isLeftByFault() bool { return f.stall != nil && f.stall.Reason == ledger.StallFault }

// identity returns what tells the file from a file that takes its place.
func (f *file) identity() ledger.UnusableFile {
	return ledger.UnusableFile{
		Name:     f.entry.Name,
		Size:     f.entry.Size,
		Modified: f.entry.Modified.UnixNano(),
		Release:  protocol.Release(),
		Limit:    f.maxTransaction,
	}
}

// listFiles returns the uploads in the mailboxes, in the order in which they are to be applied.
func listFiles(ctx context.Context, boxes []mailbox.Mailbox, maxTransaction int64, warn func(error)) ([]*file, error) {
	var files []*file
	var misnamed []string
	for _, box := range boxes {
		entries, err := box.List(ctx, mailbox.UpFolder)
		if err != nil {
			return nil, fmt.Errorf("list the mailbox: %w", err)
		}
		for _, entry := range entries {
			from, position, ok := mailbox.Parse(entry.Name)
			switch {
			case ok:
				f := &file{box: box, entry: entry, from: from, position: position, maxTransaction: maxTransaction}
				files = append(files, f)
			case strings.Contains(strings.ToLower(entry.Name), ".sat"):
				misnamed = append(misnamed, entry.Name)
			}
		}
	}
	if len(misnamed) > 0 {
		warn(fmt.Errorf("%s is not named as Satchel names its files, and is not read; "+
			"remove it, and its node sends it again", value.Printable(misnamed[0])))
	}
	sortIntoChains(files)
	return files, nil
}

// sortIntoChains sorts files by node, incarnation and position, with each note after its chain. It sets endsChain.
func sortIntoChains(files []*file) {
	rank := func(f *file) uint64 {
		if f.isNote() {
			return math.MaxUint64
		}
		return f.position.Number
	}
	slices.SortStableFunc(files, func(a, b *file) int {
		return cmp.Or(
			strings.Compare(a.from.Node, b.from.Node),
			cmp.Compare(a.from.Incarnation, b.from.Incarnation),
			cmp.Compare(rank(a), rank(b)),
		)
	})
	for i, f := range files {
		f.endsChain = i+1 == len(files) || files[i+1].from != f.from || files[i+1].isNote()
	}
}
