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
	"github.com/satchel/satchel/txfile"
)

// ErrClaimed says that another process is applying the node's work.
var ErrClaimed = errors.New("another process has this node")

// nodeWork is what a Session holds while it does one job for one node: the node's records, and
// what the node's next transaction is judged against.
type nodeWork struct {
	session *Session
	catalog *catalog
	ledger  *ledger.Ledger

	node         *ledger.Node
	incarnations []*ledger.Incarnation
	saved        savedNode
	// claimedAt is the value of Session.Commits when the node was last claimed.
	claimedAt int
	// needsFile is set once the next cycle must write a file for each of the node's incarnations.
	needsFile bool
	results   resultsBudget

	// caution is the current job's, and saveJob stores how far that job has got.
	caution *Caution
	saveJob func() error
	// upload is the file that the job applies, if any.
	upload *Upload

	authority   *routing.Authority
	renumbering *renumber.Map
	// rejectIndex has the changes of the rejects that the job's transactions may build on.
	rejectIndex *depend.Index
	// rejectUntil has the Until of each of those rejects, by the reject's mark with no Until.
	rejectUntil map[depend.Mark]txfile.Cycle
	// salvaged has, by the same marks, the number of changes of each reject that was copied from an old hub.
	salvaged map[depend.Mark]int
	// dueSplit is a reject that must be split before any later work is applied.
	dueSplit *ledger.Reject
	// untouched has rows that are locked, and of which there is no news.
	untouched map[schema.Row]bool
	locked    lockedRows
	// metLock is set once lockAhead has met an application's lock. It then reads no more.
	metLock bool
}

// savedNode is what the ledger had of a node when this session last loaded or saved it.
type savedNode struct {
	// lastNotice and progress change when any process works on the node.
	lastNotice int64
	progress   uint64
	// record is the node's stored form as it was loaded, or "" once the node has been written.
	record string
}

// progressOf returns a number that rises with each transaction and each file that is taken from a node.
func progressOf(incarnations []*ledger.Incarnation) (total uint64) {
	for _, i := range incarnations {
		total += uint64(i.Txs) + i.Up.Number
	}
	return total
}

// newWork returns the work on a node that is neither claimed nor authorised, and so serves only for reading.
func (s *Session) newWork(node *ledger.Node) *nodeWork {
	return &nodeWork{session: s, catalog: s.catalog, ledger: s.ledger, node: node}
}

// openNode claims and loads a node, in a database transaction that it begins if need be.
// It returns nil if there is no such node.
func (s *Session) openNode(name string) (*nodeWork, error) {
	return s.openNodeIn(engine.ReadWrite, name)
}

// openNodeIn is openNode in a database transaction of that mode.
func (s *Session) openNodeIn(mode engine.Mode, name string) (*nodeWork, error) {
	if err := s.begin(mode); err != nil {
		return nil, err
	}
	id, err := s.ledger.Nodes().IDOf(name)
	if err != nil || id == 0 {
		return nil, err
	}
	w := s.newWork(&ledger.Node{ID: id})
	w.authority = s.router.Authority(id)
	if err := w.claimAndLoad(); err != nil {
		return nil, err
	}
	return w, nil
}

// claim takes the node for the open database transaction, and returns its records as they are stored.
func (w *nodeWork) claim() (*ledger.Node, []*ledger.Incarnation, error) {
	claimed, err := w.ledger.Tx.Claim(w.node.ID)
	if err != nil {
		return nil, nil, err
	}
	if !claimed {
		return nil, nil, ErrClaimed
	}
	return w.ledger.Nodes().WithIncarnations(w.node.ID)
}

// claimAndLoad claims the node, and replaces the records in memory with the stored ones.
func (w *nodeWork) claimAndLoad() error {
	node, incarnations, err := w.claim()
	if err != nil {
		return err
	}
	w.node, w.incarnations = node, incarnations
	w.saved = savedNode{lastNotice: node.LastNotice, progress: progressOf(incarnations), record: node.Encoded()}
	w.noteClaimed()
	return nil
}

// claimAgain claims the node after a commit. It returns ErrClaimed if another process has worked on it meanwhile.
func (w *nodeWork) claimAgain() error {
	node, incarnations, err := w.claim()
	if err != nil {
		return err
	}
	if node.LastNotice != w.saved.lastNotice || progressOf(incarnations) != w.saved.progress {
		return ErrClaimed
	}
	w.noteClaimed()
	return nil
}

func (w *nodeWork) noteClaimed() {
	w.claimedAt = w.session.Commits
	// The locks ended with the last database transaction.
	w.untouched = nil
	w.locked = lockedRows{window: w.locked.window / 2}
}

// commit stores how far the job has got, and commits the open database transaction.
func (w *nodeWork) commit() error {
	if err := w.saveJob(); err != nil {
		return err
	}
	return w.session.Commit()
}

// resume makes sure that a database transaction of that mode is open, and has claimed the node.
func (w *nodeWork) resume(mode engine.Mode) error {
	if w.ledger.Tx != nil && w.session.mode != mode {
		if err := w.commit(); err != nil {
			return err
		}
	}
	if w.ledger.Tx != nil && w.claimedAt == w.session.Commits {
		return nil
	}
	if err := w.session.begin(mode); err != nil {
		return err
	}
	return w.claimAgain()
}

// ensureTransaction begins a database transaction if the last piece of work had a commit of its own.
func (w *nodeWork) ensureTransaction() error {
	if w.ledger.Tx != nil {
		return nil
	}
	return w.resume(deferredMode)
}

// restart goes on from the last commit, in a database transaction like those of ownCommit.
// It takes the node's records back to that commit. Pointers to its incarnations stay valid.
func (w *nodeWork) restart() error {
	w.session.Close()
	if err := w.session.begin(deferredMode); err != nil {
		return err
	}
	inUse := w.incarnations
	if err := w.claimAndLoad(); err != nil {
		return err
	}
	for _, i := range inUse {
		at := slices.IndexFunc(w.incarnations, func(stored *ledger.Incarnation) bool { return stored.ID == i.ID })
		if at >= 0 {
			*i = *w.incarnations[at]
			w.incarnations[at] = i
		}
	}
	return nil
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
	w.saved.lastNotice = w.node.LastNotice
	w.saved.progress = progressOf(w.incarnations)
	if w.saved.record == w.node.Encoded() {
		return nil
	}
	w.saved.record = "" // a rollback may take this write back, so every later save writes too
	return w.ledger.Nodes().Save(w.node)
}

// checkpoint is how much a nodeWork had in memory of what a rollback in the database does not take back.
type checkpoint struct{ madeRows, newKeys int }

func (w *nodeWork) checkpoint() checkpoint {
	return checkpoint{madeRows: w.authority.Mark(), newKeys: w.renumbering.Len()}
}

// rewind forgets the rows that were made, and the keys that were given, since a checkpoint.
func (w *nodeWork) rewind(to checkpoint) {
	w.authority.Rewind(to.madeRows)
	w.renumbering.Truncate(to.newKeys)
}

// notifyAbout queues a notice to the node about one of its transactions.
func (w *nodeWork) notifyAbout(about *Transaction, n protocol.Notice) error {
	return w.notify(about, ledger.Notice{Notice: n})
}

// notify is notifyAbout for a notice that has fields for the ledger too.
func (w *nodeWork) notify(about *Transaction, n ledger.Notice) error {
	w.needsFile = true
	w.results.add(n.Notice)
	n.About = &depend.Mark{Incarnation: about.writer.Incarnation, Tx: about.writer.Tx}
	n.For = about.Origin
	return w.ledger.Notices().Add(w.node, n)
}

// loadNewKeys loads the renumbered keys that transactions with that base, or a later one, may need.
// It also empties the index of rejects, for indexReject to fill.
func (w *nodeWork) loadNewKeys(base txfile.Cycle) error {
	w.renumbering = renumber.NewMap(w.catalog.dependencies)
	w.rejectIndex = depend.NewIndex(w.catalog.dependencies)
	w.rejectUntil = map[depend.Mark]txfile.Cycle{}
	w.salvaged = map[depend.Mark]int{}
	lostWork := func(i *ledger.Incarnation) bool { return i.LostBefore != 0 }
	if w.node.LastNotice == 0 && !slices.ContainsFunc(w.incarnations, lostWork) {
		return nil // the node has never had a reject or a new key
	}
	return w.ledger.NewKeys().After(w.node.ID, base, w.renumbering.Add)
}
