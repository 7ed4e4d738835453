package inbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Files that wait stay in the mailbox, where every cycle finds them again. These bound
// what they, and one node's other files, cost a cycle.
const (
	// maxLeft is how many of a node's files are tried and left, before the rest are not tried.
	maxLeft = 200
	// nodeShare is how long a node's files may take before no further one is begun.
	nodeShare = time.Minute
)

// slowNodes has the nodes with files that wait. Of such a node's file only the header is
// read, until the file proves to be the next. It is safe for concurrent use.
type slowNodes struct{ names sync.Map }

func (s *slowNodes) add(node string) { s.names.Store(node, nil) }

func (s *slowNodes) has(node string) bool {
	_, found := s.names.Load(node)
	return found
}

// recall marks the files that an earlier cycle could not use, and returns the nodes whose work it left.
func recall(files []*file, before []ledger.Stall) *slowNodes {
	slow, byFile := &slowNodes{}, map[ledger.UnusableFile]*ledger.Stall{}
	for i, stall := range before {
		slow.add(stall.Node)
		byFile[stall.File] = &before[i]
	}
	for _, f := range files {
		f.unusable = byFile[f.identity()]
		if f.unusable != nil {
			slow.add(f.from.Node)
		}
	}
	return slow
}

// account is what one node's files have cost a run.
type account struct {
	took time.Duration
	// left has the files that were tried, and stay in the mailbox.
	left []*file
}

// forget takes back the outcome of a file that is to be tried again.
func (a *account) forget(f *file) {
	f.stall = nil
	a.left = slices.DeleteFunc(a.left, func(other *file) bool { return other == f })
}

// passesOver reports whether a file is not worth trying, after those that are left. A
// chain's last file and its note are, since they say best how far the node has got.
func (a *account) passesOver(f *file) bool {
	blocks := func(other *file) bool { return other.from == f.from && other.blocks }
	return len(a.left) >= maxLeft || !f.last && slices.ContainsFunc(a.left, blocks)
}

// identity is what tells the file from one that takes its place.
func (f *file) identity() ledger.UnusableFile {
	return ledger.UnusableFile{
		Name: f.Name, Size: f.Size, Modified: f.Modified.UnixNano(), Release: protocol.Release(), Limit: f.maxTransaction,
	}
}

// unusable returns the stall of a file that cannot be read.
func unusable(f *file, node, name string, err error) ledger.Stall {
	stall := ledger.Stall{Node: node, Reason: ledger.StallFault, Cause: fmt.Sprintf("%s: %v", name, err)}
	switch {
	case errors.Is(err, txfile.ErrNewer):
		stall.Reason, stall.File = ledger.StallNewer, f.identity()
	case errors.Is(err, protocol.ErrOverLimit):
		stall.Reason, stall.File = ledger.StallSetAside, f.identity()
		stall.Cause = fmt.Sprintf("%s is set aside, as %v", name, err)
	}
	return stall
}

// waiting returns the stall of a file whose turn has not come.
func waiting(node string, err error) ledger.Stall {
	if wait, ok := errors.AsType[*apply.WaitError](err); ok {
		return ledger.Stall{Node: node, Reason: wait.Reason, Cause: wait.Cause}
	}
	return ledger.Stall{Node: node, Reason: ledger.StallPaused}
}

// stallsOf returns a stall for each file that is at fault, and for each node the first
// of any other reason. A file that waits behind one that is here is not missing any.
func stallsOf(files []*file, stopped []ledger.Stall) []ledger.Stall {
	type key struct {
		node   string
		reason ledger.StallReason
	}
	stalls := slices.SortedFunc(slices.Values(stopped), func(a, b ledger.Stall) int { return strings.Compare(a.Node, b.Node) })
	told, explained := map[key]bool{}, map[txfile.Address]bool{}
	for _, stall := range stopped {
		told[key{stall.Node, stall.Reason}] = true
	}
	for _, f := range files {
		if f.stall == nil {
			continue
		}
		k := key{f.stall.Node, f.stall.Reason}
		repeats := f.stall.File.Name == "" && told[k] || k.reason == ledger.StallMissing && explained[f.from]
		if !repeats {
			stalls, told[k] = append(stalls, *f.stall), true
		}
		explained[f.from] = true
	}
	return stalls
}
