package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/schema"
)

// review is one pass over the open survivors. Each has one open reject for as long as the hub
// lacks something of it, which nothing else explains: neither what has been written since the
// restore, nor work of a node that has come back as a reject.
type review struct {
	session *Session
	catalog *catalog
	ledger  *ledger.Ledger

	// incarnations has those of each node's incarnations.
	incarnations map[int64][]*ledger.Incarnation
	// rejected has what such rejects write.
	rejected map[schema.Row]rejectedRow
	// requests has those of the rejects that hold a request.
	requests []*ledger.Reject
	// nodes is by name.
	nodes     map[string]*ledger.Node
	hubSchema *schema.Database
	// renumbered counts, by their values, the rows of the table in hand that work which came
	// again has put under new keys.
	renumbered map[string]int
	// originals counts in the same way the survivors that may be those rows, under their old keys.
	originals map[string]int
	// missing has the values of the survivors of the table in hand that the hub lacks altogether.
	missing map[string]bool
	// reapplied has the rejects in rejected, by the number of their transaction.
	reapplied map[uint64][]*ledger.Reject
	// afterCopies is from Ledger.CyclesAfterCopies.
	afterCopies map[uint64]uint64
}

// Review makes and closes the rejects of survivors. Its caller holds the hub's lock alone.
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
		r.renumbered, r.originals, r.missing = map[string]int{}, map[string]int{}, map[string]bool{}
		if err := r.eachSurvivor(name, false, r.noteValues); err != nil {
			return err
		}
		if err := r.eachSurvivor(name, true, r.updateReject); err != nil {
			return err
		}
	}
	if err := s.ledger.Survivors().EndReview(); err != nil {
		return err
	}
	return s.Finish()
}

func (s *Session) beginReview() (*review, error) {
	if err := s.begin(engine.ReadWrite); err != nil {
		return nil, err
	}
	r := &review{
		session:      s,
		catalog:      s.catalog,
		ledger:       s.ledger,
		incarnations: map[int64][]*ledger.Incarnation{},
		rejected:     map[schema.Row]rejectedRow{},
		renumbered:   map[string]int{},
		originals:    map[string]int{},
		reapplied:    map[uint64][]*ledger.Reject{},
	}
	return r, r.load()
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
	r.nodes = map[string]*ledger.Node{}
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
	return r.loadRejected()
}
