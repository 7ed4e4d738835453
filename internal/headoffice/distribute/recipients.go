package distribute

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// recipient is an incarnation, and what this cycle has for it.
type recipient struct {
	*ledger.Incarnation
	pieces  []*piece
	inline  int64
	digests map[txfile.TableID]protocol.Digests
	// added is for its refresh after a restore.
	added protocol.Marks
	// untold is set if some notices did not fit in its file.
	untold bool
}

// Seeds are new nodes whose databases are written on the spot.
type Seeds struct {
	Incarnations []*ledger.Incarnation
	// Fill writes one's database: what its first file would hold.
	Fill func(header txfile.Header, control protocol.Down, rows func(each func(txfile.Change) error) error) error
	// Wait returns once all that Fill has begun is written.
	Wait func() error
	// Raised has, by node, the rising blocks that its database must be given once the cycle has
	// committed. They are above the keys that it was filled with, and so cannot be leased before.
	Raised map[string][]protocol.Raised
}

func (s *Seeds) nodes() (ids []int64) {
	if s != nil {
		for _, i := range s.Incarnations {
			ids = append(ids, i.Node)
		}
	}
	return ids
}

// address finds the incarnations that this cycle concerns, without reading the others.
func (cy *cycle) address() (err error) {
	cy.calls, err = cy.ledger.Requests().List(true)
	if err != nil {
		return err
	}
	due, err := cy.ledger.Incarnations().Due()
	if err != nil {
		return err
	}
	everyone := cy.Plan.Fresh || len(cy.crowded) > 0
	var nodes []int64
	for _, p := range cy.outbox.pieces {
		everyone, nodes = everyone || p.audience.Except, append(nodes, p.audience.Nodes...)
	}
	for _, call := range cy.calls {
		if node, err := cy.ledger.Nodes().ByName(call.Node); err != nil {
			return err
		} else if node != nil {
			nodes = append(nodes, node.ID)
		}
	}
	for _, i := range due {
		if i.NeedsFile {
			nodes = append(nodes, i.Node)
		}
	}
	var incarnations []*ledger.Incarnation
	slices.Sort(nodes)
	if everyone {
		incarnations, err = cy.ledger.Incarnations().All()
	} else {
		incarnations, err = cy.ledger.Incarnations().OfNodes(slices.Compact(nodes)...)
	}
	attached := map[int64][]*recipient{}
	for _, i := range incarnations {
		if i.Dormant {
			continue
		}
		r := &recipient{Incarnation: i}
		cy.recipients = append(cy.recipients, r)
		if !i.Detached() {
			attached[i.Node] = append(attached[i.Node], r)
		}
	}
	for _, p := range cy.outbox.pieces {
		if p.audience.Except {
			p.recipients = slices.DeleteFunc(slices.Clone(cy.recipients), func(r *recipient) bool { return r.Detached() || !p.audience.Has(r.Node) })
			continue
		}
		for _, node := range p.audience.Nodes {
			p.recipients = append(p.recipients, attached[node]...)
		}
	}
	return err
}

func (r *recipient) needsSubset() bool {
	return r.Refreshing() || !r.Detached() && (r.NeedsDigests || len(r.Next.Reloads) > 0)
}

// readSubsets does the work that takes all of a node's rows.
func (cy *cycle) readSubsets() error {
	nodes := cy.Seeds.nodes()
	for _, r := range cy.recipients {
		if r.needsSubset() {
			nodes = append(nodes, r.Node)
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	subsets, err := cy.router.Subsets(nodes)
	for _, r := range cy.recipients {
		if err == nil && r.needsSubset() {
			err = cy.readSubset(subsets, r)
		}
	}
	if err != nil || cy.Seeds == nil {
		return err
	}
	for _, i := range cy.Seeds.Incarnations {
		header := txfile.Header{Address: i.Address(cy.state.Hub), Version: txfile.Version, Position: cy.record.Position}
		control := protocol.Down{Retain: cy.Retain, Schema: cy.Plan.Node, Leases: i.Next.Leases, Release: protocol.Release()}
		control.Epoch = cy.state.Epoch()
		rows := &piece{}
		cy.seeds = append(cy.seeds, &recipient{Incarnation: i, pieces: []*piece{rows}})
		err := cy.Seeds.Fill(header, control, func(each func(txfile.Change) error) error {
			return cy.speller.eachRow(subsets, i.Node, func(_ *plan.Table, _ value.Key, c txfile.Change) error {
				rows.top.note(cy.outbox.rising, &c)
				return each(c)
			})
		})
		if err != nil {
			return err
		}
	}
	return cy.Seeds.Wait()
}

func (cy *cycle) readSubset(subsets *routing.Subsets, r *recipient) error {
	covers := map[txfile.TableID]func(value.Key) bool{}
	for _, reload := range r.Next.Reloads {
		covers[reload.Table] = reload.Covers()
	}
	digesters := map[txfile.TableID]*protocol.Digester{}
	if r.NeedsDigests {
		for _, t := range cy.Plan.Tables {
			digesters[t.ID] = &protocol.Digester{}
		}
	}
	added, err := cy.addedSinceLoss(r)
	if err != nil {
		return err
	}
	own := cy.outbox.newPiece(nil)
	own.recipients = []*recipient{r}
	place := 0
	err = subsets.Each(r.Node, func(t *plan.Table, key value.Key, c txfile.Change) error {
		if added[schema.Row{Table: t.ID, Key: key}] {
			r.added = r.added.With(place)
		}
		place++
		key, c = cy.speller.row(key, c)
		if r.NeedsDigests {
			digesters[t.ID].Add(key, c.Key, c.New)
		}
		if covered := covers[t.ID]; r.NeedsRefresh || covered != nil && covered(key) {
			own.top.note(cy.outbox.rising, &c)
			return own.encoder.Write(c)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.digests = map[txfile.TableID]protocol.Digests{}
	for table, d := range digesters {
		r.digests[table] = d.Digests(0)
	}
	return own.encoder.Flush()
}
