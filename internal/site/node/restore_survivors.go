package node

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// survivorSearch sets a refresh against the node's rows, with no pending work on top.
type survivorSearch struct {
	node   *Node
	writer *writer
	// relabelled is the node's schema, table by table, with the ids of the refresh.
	relabelled *schema.NodeSchema
	// sent has the rows of the refresh, under the node's ids.
	sent map[schema.Row]bool
	// kept describes the rows that count as sent, though the refresh leaves them out.
	kept  map[txfile.TableID]protocol.Kept
	found *spool.Changes
	// remainder is nil unless a survey has settled the other rows. It then stands for the refresh.
	remainder *remainder
	// wanted marks, by their places in the refresh, the rows that the hub wants even if they do not differ.
	wanted protocol.Bitmap
	// compared counts the rows of the refresh so far.
	compared int
}

// reportSurvivors sends each row that the refresh lacks or changes as an Insert, and each row that the
// refresh adds as a Delete, all under the node's own ids. The node's rows are from lostEpoch.
func (p *postComms) reportSurvivors(d *download, relabelled *schema.NodeSchema, lostEpoch protocol.Epoch) error {
	s := &survivorSearch{
		node:       p.node,
		writer:     p.writer,
		relabelled: relabelled,
		sent:       map[schema.Row]bool{},
		kept:       d.control.Kept,
		found:      spool.NewChanges(),
		remainder:  p.remainderOf(d),
	}
	defer s.found.Close()
	if err := s.compareAll(d); err != nil {
		return err
	}
	for _, t := range p.node.schema.Tables {
		if err := s.addUnsent(t.ID); err != nil {
			return err
		}
	}
	if s.found.Len() == 0 {
		return nil
	}
	p.applied.Urgent = true
	return p.node.queueSpooledReport(protocol.Report{Survivors: true, SurvivorsOf: lostEpoch}, s.found)
}

func (s *survivorSearch) compareAll(d *download) error {
	if s.remainder == nil {
		s.wanted = d.control.Added
		return s.node.inbox.eachChange(d, s.compare)
	}
	s.wanted = s.remainder.wanted
	return txfile.Each(s.remainder.changes.Read, s.compare)
}

// compare sets one row of the refresh against the node's row.
func (s *survivorSearch) compare(theirs txfile.Change) error {
	wanted := s.wanted.Has(s.compared)
	s.compared++
	at := slices.IndexFunc(s.relabelled.Tables, func(t *schema.Table) bool { return t.ID == theirs.Table })
	if at < 0 || len(theirs.Key) != len(s.relabelled.Tables[at].Key) {
		return nil
	}
	own, relabelled := s.node.schema.Tables[at], s.relabelled.Tables[at]
	t, err := s.writer.table(own.ID)
	if err != nil {
		return err
	}
	s.sent[t.Row(theirs.Key)] = true
	// The deletion has the hub's row as the node would hold it. A column that the hub lacks is NULL.
	deletion := txfile.Change{Op: txfile.Delete, Table: own.ID, Key: theirs.Key, Columns: t.fields}
	for _, id := range t.fields {
		var v any
		if sent := slices.Index(theirs.Columns, relabelled.Columns[own.ColumnByID(id)].ID); sent >= 0 {
			v = theirs.New[sent]
		}
		deletion.Old = append(deletion.Old, v)
	}
	mine, there, err := s.writer.readWhole(t, theirs.Key)
	if err != nil {
		return err
	}
	if !there {
		return s.add(t, deletion)
	}
	isSame := slices.EqualFunc(mine.Key, theirs.Key, value.Same) && slices.EqualFunc(mine.New, deletion.Old, value.Same)
	if isSame && !wanted {
		return nil
	}
	return s.add(t, mine)
}

// addUnsent keeps the rows of a table that the refresh lacks.
func (s *survivorSearch) addUnsent(id txfile.TableID) error {
	t, err := s.writer.table(id)
	if err != nil {
		return err
	}
	addIfUnsent := func(row []any) error {
		mine := t.insertOf(row)
		if row := t.Row(mine.Key); s.sent[row] || s.kept[id].Covers(row.Key) {
			return nil
		}
		return s.add(t, mine)
	}
	if s.remainder == nil {
		return s.writer.scanRows(t, addIfUnsent)
	}
	columns := slices.Concat(t.Key, columnIndexes(t.Table, t.fields))
	unsettled := engine.Selection{Table: t.Table, Columns: columns, By: t.Key, Values: s.remainder.unsent.keys[id]}
	return s.node.db.Select(unsettled, addIfUnsent)
}

// add keeps a difference, unless that comes of changes which the node has set aside.
func (s *survivorSearch) add(t *localTable, c txfile.Change) error {
	if s.node.state.Refused != nil {
		aside, err := s.node.db.IsSetAside(t.Row(c.Key))
		if err != nil {
			return err
		}
		if aside {
			return nil
		}
	}
	return s.found.Write(c)
}
