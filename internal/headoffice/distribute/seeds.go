package distribute

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Seed is what the first file of a new node would hold. The node gets no such file: its database is written
// on the spot, from the cycle's snapshot.
type Seed struct {
	Header  txfile.Header
	Control protocol.Down

	incarnation  *ledger.Incarnation
	distribution *Distribution
	subsets      *routing.Subsets
	// highest has the highest keys that EachRow has given.
	highest highestKeys
	// risingBlocks is set by Commit.
	risingBlocks []protocol.RisingBlock
}

// Seeds returns a seed for each new node that Begin was given. Their rows must be read before Commit.
func (d *Distribution) Seeds() []*Seed { return d.seeds }

// EachRow gives every row of the node's subset, as an insert. Only one seed can be read at a time.
func (s *Seed) EachRow(each func(txfile.Change) error) error {
	d := s.distribution
	return s.subsets.Each(s.incarnation.Node, func(_ *plan.Table, key value.Key, c txfile.Change) error {
		_, c = d.converter.convertRow(key, c)
		s.highest.note(d.outbox.risingTables, &c)
		if err := d.copier.add(c); err != nil {
			return err
		}
		return each(c)
	})
}

// RisingBlocks returns, by node name, the blocks that the new nodes' databases must be given after Commit. The blocks
// lie above the keys of the seeds' rows, and so cannot be leased before those rows are read.
func (d *Distribution) RisingBlocks() map[string][]protocol.RisingBlock {
	blocks := map[string][]protocol.RisingBlock{}
	for _, s := range d.seeds {
		blocks[s.incarnation.Name] = s.risingBlocks
	}
	return blocks
}

func newSeeds(newNodes []*ledger.Incarnation) (seeds []*Seed) {
	for _, i := range newNodes {
		seeds = append(seeds, &Seed{incarnation: i})
	}
	return seeds
}

func (d *Distribution) seedNodes() (ids []engine.NodeID) {
	for _, s := range d.seeds {
		ids = append(ids, s.incarnation.Node)
	}
	return ids
}

// prepareSeeds readies the seeds to be read.
func (d *Distribution) prepareSeeds(subsets *routing.Subsets) error {
	for _, s := range d.seeds {
		s.distribution = d
		s.subsets = subsets
		s.Header = txfile.Header{
			Address:  s.incarnation.Address(d.state.Hub),
			Version:  txfile.Version,
			Position: d.record.Position,
		}
		s.Control = protocol.Down{
			Retain:  d.config.Retain,
			Schema:  d.plan.Node,
			Leases:  s.incarnation.Next.Leases,
			Release: protocol.Release(),
			Epoch:   d.state.Epoch(),
		}
		if err := d.addBranchSeed(s); err != nil {
			return err
		}
	}
	return nil
}

// addBranchSeed gives a seed what its node needs to become a branch, or to replace a lost one.
func (d *Distribution) addBranchSeed(s *Seed) error {
	node, err := d.ledger.Nodes().ByName(s.incarnation.Name)
	if err != nil {
		return err
	}
	s.Control.Terms = d.plan.Terms
	s.Control.BranchSecret = d.state.BranchSecret(node)
	if len(node.RebuiltFrom) > 0 {
		s.Control.Relayed, err = d.ledger.Relayed().ListFor(node.Name)
	}
	return err
}

// saveSeeds records that the new nodes have this cycle.
func (d *Distribution) saveSeeds() error {
	for _, s := range d.seeds {
		i := s.incarnation
		s.risingBlocks = i.Next.RisingBlocks
		i.RecordEpoch(d.state.Epoch())
		i.Seed(d.record.Position, d.plan.Node.Version, d.config.Retain)
		i.SentTerms = d.plan.TermsDigest
		if err := d.ledger.Incarnations().Save(i); err != nil {
			return err
		}
	}
	return nil
}
