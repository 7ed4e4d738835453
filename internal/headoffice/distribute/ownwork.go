package distribute

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/ownwork"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file keeps a node's own work out of that node's file. Package ownwork says how.

const (
	// maxOwnWork bounds the bytes of writes that a cycle holds in memory. Any further work is sent back.
	maxOwnWork = 24 << 20
	// pieceCost is about what one more piece costs each of its recipients, in bytes of uncompressed values.
	pieceCost = 512
)

// author is an incarnation that has written rows since the last cycle.
type author struct {
	node        engine.NodeID
	incarnation txfile.Incarnation
	work        ownwork.Work
	// amendments is the piece that stands for the rows which are left out. It is nil until a row is.
	amendments *piece
}

func (a *author) is(r *recipient) bool {
	return r.incarnation.Node == a.node && r.incarnation.ID == a.incarnation
}

type authoredRun struct {
	author *author
	run    ownwork.Run
}

// ownWorkSink is a routing.Sink that sends a row which its author has already to the rest of its audience only.
type ownWorkSink struct {
	*outbox
	// runs has the recorded writes, of runsSize bytes, until the first Send makes index of them.
	runs     []authoredRun
	runsSize int
	index    *ownwork.Index
	authors  map[*ownwork.Work]*author
	// withoutAuthor has the pieces for all of an audience but one author.
	withoutAuthor map[*access.Audience]map[*author]*piece
	// deletedFor is the audience of the last change, if that was a Delete.
	deletedFor *access.Audience
	// fleetSize counts the nodes that were ever added.
	fleetSize int64
}

// newOwnWorkSink loads what nodes have written since the last cycle.
func newOwnWorkSink(l ledger.Ledger, o *outbox) (*ownWorkSink, error) {
	s := &ownWorkSink{
		outbox:        o,
		authors:       map[*ownwork.Work]*author{},
		withoutAuthor: map[*access.Audience]map[*author]*piece{},
	}
	var a *author
	err := l.OwnWork().Each(func(node engine.NodeID, incarnation txfile.Incarnation, run ownwork.Run) {
		if a == nil || a.node != node || a.incarnation != incarnation {
			a = &author{node: node, incarnation: incarnation}
			s.authors[&a.work] = a
		}
		if s.runsSize+len(run.Writes) <= maxOwnWork {
			s.runsSize += len(run.Writes)
			s.runs = append(s.runs, authoredRun{a, run})
		}
	})
	if err != nil {
		return nil, err
	}
	if len(s.runs) == 0 {
		return s, nil
	}
	s.fleetSize, err = l.Counters().Get(ledger.NodeCounter)
	return s, err
}

func (s *ownWorkSink) makeIndex() {
	s.index = ownwork.NewIndex(s.runsSize)
	for _, r := range s.runs {
		s.index.Add(&r.author.work, r.run)
	}
	s.runs = nil
}

// Send implements routing.Sink.
func (s *ownWorkSink) Send(to *access.Audience, c txfile.Change) error {
	// An Insert that follows a Delete may take the deleted row's key, and must then stay behind the Delete.
	followsDelete := s.deletedFor == to
	s.deletedFor = nil
	if c.Op == txfile.Delete {
		s.deletedFor = to
	}
	if s.index == nil {
		s.makeIndex()
	}
	row := s.index.Find(&c)
	if row == nil || followsDelete {
		return s.outbox.Send(to, c)
	}
	a := s.authors[row.Work]
	if !s.paysToLeaveOut(a, to, c.Table) {
		return s.outbox.Send(to, c)
	}
	amendment, referred := s.index.Refer(row, &c)
	if !referred {
		return s.outbox.Send(to, c)
	}
	if err := s.sendToAuthor(a, &c, amendment); err != nil {
		return err
	}
	s.rows++
	return s.write(s.pieceWithout(a, to), c)
}

// paysToLeaveOut reports whether an author is in an audience, and has written enough to a table to be worth a piece
// for the audience's other nodes. Otherwise many authors would cut a wide audience's piece into as many small ones.
func (s *ownWorkSink) paysToLeaveOut(a *author, to *access.Audience, table txfile.TableID) bool {
	if s.withoutAuthor[to][a] != nil {
		return true
	}
	if !to.Has(a.node) {
		return false
	}
	nodes := int64(len(to.Nodes))
	if to.Except {
		nodes = s.fleetSize - nodes
	}
	// Of two nodes, neither gets more pieces than one for each writer.
	return int64(a.work.Weight(table)) >= (nodes-2)*pieceCost
}

// sendToAuthor notes a change that is left out of its author's file, and sends the amendment, which may be nil.
func (s *ownWorkSink) sendToAuthor(a *author, c, amendment *txfile.Change) error {
	if a.amendments == nil {
		a.amendments = s.newPiece(&access.Audience{Nodes: []engine.NodeID{a.node}})
		a.amendments.onlyFor = a
	}
	a.amendments.highest.note(s.risingTables, c)
	if amendment == nil {
		return nil
	}
	return s.write(a.amendments, *amendment)
}

// pieceWithout returns the piece for all of an audience but an author.
func (s *ownWorkSink) pieceWithout(a *author, to *access.Audience) *piece {
	if s.withoutAuthor[to] == nil {
		s.withoutAuthor[to] = map[*author]*piece{}
	}
	p := s.withoutAuthor[to][a]
	if p == nil {
		p = s.newPiece(to)
		p.notFor = a
		s.withoutAuthor[to][a] = p
	}
	return p
}

// MarkArrival implements routing.Sink.
func (s *ownWorkSink) MarkArrival(to *access.Audience) {
	s.outbox.MarkArrival(to)
	for a, p := range s.withoutAuthor[to] {
		p.hasOldRows = true
		a.amendments.hasOldRows = true
	}
}

// clearOwnWork drops the recorded writes. A node forgets its transactions with the verdicts that this cycle brings.
func (d *Distribution) clearOwnWork() error {
	if !d.hasOwnWork {
		return nil
	}
	return d.ledger.OwnWork().Clear()
}

// excludes reports whether a piece is not for a recipient, although the recipient's node is in its audience.
func (p *piece) excludes(r *recipient) bool {
	return p.notFor != nil && p.notFor.is(r) || p.onlyFor != nil && !p.onlyFor.is(r)
}

// ownWork returns the reference that a recipient's file needs, or nil if no row is left out of its pieces.
func (r *recipient) ownWork() *protocol.OwnWork {
	at := slices.IndexFunc(r.pieces, func(p *piece) bool { return p.onlyFor != nil })
	if at < 0 {
		return nil
	}
	return r.pieces[at].onlyFor.work.Reference()
}
