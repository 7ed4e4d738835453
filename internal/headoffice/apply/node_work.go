package apply

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/steps"
)

// ErrClaimed says that another process is applying the node's work.
var ErrClaimed = errors.New("another process has this node")

// nodeWork is a Session's dealings with one node.
type nodeWork struct {
	session *Session
	catalog *catalog
	ledger  *ledger.Ledger

	node         *ledger.Node
	incarnations []*ledger.Incarnation
	// savedNotices and savedTxs tell whether another process has been at the node.
	savedNotices int64
	savedTxs     uint64
	// stored is the node as it was loaded, until it has been written.
	stored string
	// claimedAt is the value of Commits when the node was last claimed.
	claimedAt int
	// needsFile is set once all its incarnations are owed a file.
	needsFile bool
	results   resultsBudget
	// policy is that of the job in hand, and saveJob stores how far that has got.
	policy  *Caution
	saveJob func() error
	// upload is the file that the job applies, if any.
	upload *Upload

	authority   *routing.Authority
	renumbering *renumber.Map
	rejectIndex *depend.Index
	// verdicts has the Until of each reject that the transactions in hand may have been
	// written on top of, by its mark without that.
	verdicts map[depend.Mark]uint64
	// salvaged has, in the same way, the count of changes of each that was copied from an old hub.
	salvaged map[depend.Mark]int
	// dueSplit is a reject that must be split before any later work is applied.
	dueSplit *ledger.Reject
	// untouched has rows that are locked, and of which there is no news.
	untouched map[schema.Row]bool
}

// newWork returns the work on a node that is neither claimed nor authorised, and so serves only for reading.
func (s *Session) newWork(node *ledger.Node) *nodeWork {
	return &nodeWork{session: s, catalog: s.catalog, ledger: s.ledger, node: node}
}

// openNode starts on a node, in a transaction. It returns nil if there is no such node.
func (s *Session) openNode(name string) (*nodeWork, error) {
	return s.openNodeIn(engine.ReadWrite, name)
}

func (s *Session) openNodeIn(mode engine.Mode, name string) (*nodeWork, error) {
	if err := s.begin(mode); err != nil {
		return nil, err
	}
	id, err := s.ledger.Nodes().IDOf(name)
	if id == 0 {
		return nil, err
	}
	w := s.newWork(&ledger.Node{ID: id})
	w.authority = s.router.Authority(id)
	return w, w.claim(true)
}

// claim takes the node for the open transaction. Unless it is to load the node's
// records, it checks that they are as they were last saved.
func (w *nodeWork) claim(load bool) error {
	if ours, err := w.ledger.Tx.Claim(w.node.ID); err != nil {
		return err
	} else if !ours {
		return ErrClaimed
	}
	node, incarnations, err := w.ledger.Nodes().WithIncarnations(w.node.ID)
	if err != nil {
		return err
	}
	if load {
		w.node, w.incarnations, w.savedNotices, w.savedTxs = node, incarnations, node.LastNotice, totalTxs(incarnations)
		w.stored = node.Encoded()
	} else if node.LastNotice != w.savedNotices || totalTxs(incarnations) != w.savedTxs {
		return ErrClaimed
	}
	w.claimedAt, w.untouched = w.session.Commits, nil
	return nil
}

func totalTxs(incarnations []*ledger.Incarnation) (total uint64) {
	for _, i := range incarnations {
		total += i.Txs + i.Up.Number
	}
	return total
}

// commit stores how far the job has got, and ends the open transaction.
func (w *nodeWork) commit() error { return steps.Run(w.saveJob, w.session.Commit) }

// resume goes on with the node in a transaction of that mode.
func (w *nodeWork) resume(mode engine.Mode) error {
	if w.ledger.Tx != nil && w.session.mode != mode {
		if err := w.commit(); err != nil {
			return err
		}
	}
	open := w.ledger.Tx != nil && w.session.mode == mode && w.claimedAt == w.session.Commits
	if err := w.session.begin(mode); err != nil || open {
		return err
	}
	return w.claim(false)
}

// save stores the node and its incarnations.
func (w *nodeWork) save() error {
	for _, i := range w.incarnations {
		if w.needsFile {
			i.RequireFile()
		}
		if err := w.ledger.Incarnations().Save(i); err != nil {
			return err
		}
	}
	w.savedNotices, w.savedTxs = w.node.LastNotice, totalTxs(w.incarnations)
	if w.stored == w.node.Encoded() {
		return nil
	}
	w.stored = "" // a rollback may take this write back
	return w.ledger.Nodes().Save(w.node)
}

// notifyAbout queues a notice about one of the node's transactions.
func (w *nodeWork) notifyAbout(about depend.Writer, n protocol.Notice) error {
	return w.notify(about, ledger.Notice{Notice: n})
}

func (w *nodeWork) notify(about depend.Writer, n ledger.Notice) error {
	w.needsFile = true
	w.results.add(n.Notice)
	n.About = &depend.Mark{Incarnation: about.Incarnation, Tx: about.Tx}
	return w.ledger.Notices().Add(w.node, n)
}

// loadNewKeys loads the new keys that transactions written after a cycle may need.
func (w *nodeWork) loadNewKeys(base uint64) error {
	w.renumbering, w.rejectIndex = renumber.NewMap(w.catalog.shape), depend.NewIndex(w.catalog.shape)
	w.verdicts, w.salvaged = map[depend.Mark]uint64{}, map[depend.Mark]int{}
	if w.node.LastNotice == 0 && !slices.ContainsFunc(w.incarnations, func(i *ledger.Incarnation) bool { return i.LostBefore != 0 }) {
		return nil // it has never had a reject or a new key
	}
	return w.ledger.NewKeys().After(w.node.ID, base, w.renumbering.Add)
}

// reload takes the node's records back to their last commit, in place.
func (w *nodeWork) reload() error {
	held := w.incarnations
	if err := w.claim(true); err != nil {
		return err
	}
	for _, i := range held {
		if at := slices.IndexFunc(w.incarnations, func(stored *ledger.Incarnation) bool { return stored.ID == i.ID }); at >= 0 {
			*i, w.incarnations[at] = *w.incarnations[at], i
		}
	}
	return nil
}

// ensureTransaction begins one if the last part had a commit of its own.
func (w *nodeWork) ensureTransaction() error {
	if w.ledger.Tx != nil {
		return nil
	}
	return w.resume(deferredMode)
}
