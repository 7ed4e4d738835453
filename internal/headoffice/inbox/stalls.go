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

// Files that wait stay in the mailbox, where every cycle finds them again. These limits bound
// what such files, and one node's other files, cost a cycle.
const (
	// maxLeft is how many of a node's files are tried and left, before the rest are not tried.
	maxLeft = 200
	// maxNodeTime is how long a node's files may take before no further file is begun.
	maxNodeTime = time.Minute
)

// stalledNodes has the nodes with files that wait. Of such a node's file only the header is
// read, until the file proves to be the next. It is safe for concurrent use.
type stalledNodes struct{ names sync.Map }

func (s *stalledNodes) add(node string) { s.names.Store(node, nil) }

func (s *stalledNodes) has(node string) bool {
	_, found := s.names.Load(node)
	return found
}

// recallStalls marks the files that an earlier cycle could not use, and returns the nodes whose work that cycle left.
func recallStalls(files []*file, lastStalls []ledger.Stall) *stalledNodes {
	nodes := &stalledNodes{}
	byFile := map[ledger.UnusableFile]*ledger.Stall{}
	for i, stall := range lastStalls {
		nodes.add(stall.Node)
		byFile[stall.File] = &lastStalls[i]
	}
	for _, f := range files {
		f.earlierStall = byFile[f.identity()]
		if f.earlierStall != nil {
			nodes.add(f.from.Node)
		}
	}
	return nodes
}

// nodeBudget is what one node's files have cost a worker.
type nodeBudget struct {
	timeUsed time.Duration
	// left has the files that were tried, and stay in the mailbox.
	left []*file
}

// forget takes back the outcome of a file that is to be tried again.
func (b *nodeBudget) forget(f *file) {
	f.stall = nil
	b.left = slices.DeleteFunc(b.left, func(other *file) bool { return other == f })
}

// skips reports whether a file is not worth trying, after the files that were left. A chain's last file
// and its note are tried even in a blocked chain, since they say best how far the node has got.
func (b *nodeBudget) skips(f *file) bool {
	blocks := func(other *file) bool { return other.from == f.from && other.blocksChain }
	return len(b.left) >= maxLeft || !f.endsChain && slices.ContainsFunc(b.left, blocks)
}

// unreadableStall returns the stall of a file that cannot be read. If the fault lies in the file,
// the stall identifies the file, so that later cycles need not read it again.
func unreadableStall(f *file, node string, err error) ledger.Stall {
	stall := ledger.Stall{Node: node, Reason: ledger.StallFault, Cause: fmt.Sprintf("%s: %v", f.shownName(), err)}
	switch {
	case errors.Is(err, txfile.ErrNewer):
		stall.Reason = ledger.StallNewer
		stall.File = f.identity()
	case errors.Is(err, protocol.ErrOverLimit):
		stall.Reason = ledger.StallSetAside
		stall.File = f.identity()
		stall.Cause = fmt.Sprintf("%s is set aside, as %v", f.shownName(), err)
	}
	return stall
}

// waitingStall returns the stall of a file whose turn has not come.
func waitingStall(node string, err error) ledger.Stall {
	if wait, ok := errors.AsType[*apply.WaitError](err); ok {
		return ledger.Stall{Node: node, Reason: wait.Reason, Cause: wait.Cause}
	}
	return ledger.Stall{Node: node, Reason: ledger.StallPaused}
}

// mergeStalls adds the files' stalls to the stalls of whole nodes. It keeps each stall that identifies its file,
// and of the others the first for each node and reason. A file that waits behind another file in the mailbox
// is not reported as missing its predecessor.
func mergeStalls(files []*file, ofNodes []ledger.Stall) []ledger.Stall {
	type nodeReason struct {
		node   string
		reason ledger.StallReason
	}
	byNode := func(a, b ledger.Stall) int { return strings.Compare(a.Node, b.Node) }
	stalls := slices.SortedFunc(slices.Values(ofNodes), byNode)
	reported := map[nodeReason]bool{}
	for _, stall := range ofNodes {
		reported[nodeReason{stall.Node, stall.Reason}] = true
	}
	stalledChains := map[txfile.Address]bool{}
	for _, f := range files {
		if f.stall == nil {
			continue
		}
		key := nodeReason{f.stall.Node, f.stall.Reason}
		isRepeat := f.stall.File.Name == "" && reported[key]
		isExplained := key.reason == ledger.StallMissing && stalledChains[f.from]
		if !isRepeat && !isExplained {
			stalls = append(stalls, *f.stall)
			reported[key] = true
		}
		if key.reason != ledger.StallStranded {
			stalledChains[f.from] = true
		}
	}
	return stalls
}
