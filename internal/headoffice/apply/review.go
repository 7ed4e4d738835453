package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// review is one pass over the open survivors. A survivor has one open reject for as long as the hub
// lacks something of it that nothing else explains: neither what has been written since the
// restore, nor a node's work that has come back as a reject.
//
// review_compare.go reads the hub's side, review_missing.go works out what the hub lacks, and review_reject.go
// makes the rejects.
type review struct {
	session *Session
	catalog *catalog
	ledger  *ledger.Ledger

	// nodes has the nodes by name.
	nodes map[string]*ledger.Node
	// incarnations has the incarnations of each node.
	incarnations map[engine.NodeID][]*ledger.Incarnation
	hubSchema    *schema.Database
	// afterCopies is the result of ledger.CycleStore.AfterCopies.
	afterCopies map[txfile.Cycle]txfile.Cycle

	// onceApplied has the rejects whose work a lost hub had applied, by the number of their transaction.
	onceApplied map[txfile.TxNumber][]*ledger.Reject
	// rejectedWrites has the changes of those rejects, by row.
	rejectedWrites map[schema.Row]rejectedWrites
	// rejectedRequests has those of the rejects that hold a request.
	rejectedRequests []*ledger.Reject

	// twins is for the table under review.
	twins twins
}

// Review makes and closes the rejects of survivors. The caller holds the hub's lock exclusively.
func (s *Session) Review() error {
	r, err := s.beginReview()
	if err != nil {
		return err
	}
	tables, err := s.ledger.Survivors().Tables(true)
	if err != nil {
		return err
	}
	for _, name := range tables {
		r.twins = newTwins()
		if err := r.eachSurvivor(name, r.countTwins); err != nil {
			return err
		}
		if err := r.eachRow(name, openSurvivors, r.updateReject); err != nil {
			return err
		}
	}
	if err := s.ledger.Survivors().EndReview(); err != nil {
		return err
	}
	return s.Finish()
}

// beginReview begins a transaction, and loads what a review needs for all tables.
func (s *Session) beginReview() (*review, error) {
	if err := s.begin(engine.ReadWrite); err != nil {
		return nil, err
	}
	r := &review{
		session:        s,
		catalog:        s.catalog,
		ledger:         s.ledger,
		nodes:          map[string]*ledger.Node{},
		incarnations:   map[engine.NodeID][]*ledger.Incarnation{},
		onceApplied:    map[txfile.TxNumber][]*ledger.Reject{},
		rejectedWrites: map[schema.Row]rejectedWrites{},
		twins:          newTwins(),
	}
	if err := r.load(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *review) load() error {
	incarnations, err := r.ledger.Incarnations().All()
	if err != nil {
		return err
	}
	for _, i := range incarnations {
		r.incarnations[i.Node] = append(r.incarnations[i.Node], i)
	}
	nodes, err := r.ledger.Nodes().All()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		r.nodes[n.Name] = n
	}
	r.hubSchema, err = r.ledger.Tx.Describe()
	if err != nil {
		return err
	}
	r.afterCopies, err = r.ledger.Cycles().AfterCopies(r.session.State)
	if err != nil {
		return err
	}
	return r.loadOnceApplied()
}
