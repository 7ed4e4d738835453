package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// survey sets a refresh against the node's rows, with no pending work on top.
type survey struct {
	*postComms
	// relabelled is the node's schema, table by table, with the ids of the refresh.
	relabelled *schema.Node
	sent       map[schema.Row]bool
	found      *spool.Changes
	// added marks the rows that the hub wants even if they do not differ, and compared counts the rows so far.
	added    protocol.Marks
	compared int
}

// reportSurvivors sends each row that the refresh lacks or changes as an Insert, and each that it
// adds as a Delete, all under the node's own ids.
func (p *postComms) reportSurvivors(d *download, relabelled *schema.Node) error {
	s := &survey{postComms: p, relabelled: relabelled, sent: map[schema.Row]bool{}, found: spool.NewChanges()}
	defer s.found.Close()
	s.added = d.control.Added
	if err := p.changes(d, s.compare); err != nil {
		return err
	}
	for _, t := range p.schema.Tables {
		if err := s.addUnsent(t.ID); err != nil {
			return err
		}
	}
	if s.found.Len() == 0 {
		return nil
	}
	p.applied.Urgent = true
	return p.db.Append(p.schema, p.state.Cycle.Number, func(add func(txfile.Change) error) error {
		if err := add(protocol.Report{Survivors: true}.Change()); err != nil {
			return err
		}
		return txfile.Each(s.found.Read, add)
	})
}

func (s *survey) compare(theirs txfile.Change) error {
	wanted := s.added.Has(s.compared)
	s.compared++
	at := slices.IndexFunc(s.relabelled.Tables, func(t *schema.Table) bool { return t.ID == theirs.Table })
	if at < 0 || len(theirs.Key) != len(s.relabelled.Tables[at].Key) {
		return nil
	}
	own, relabelled := s.schema.Tables[at], s.relabelled.Tables[at]
	t, err := s.tables.table(own.ID)
	if err != nil {
		return err
	}
	s.sent[t.Row(theirs.Key)] = true
	// The hub's row as the node would hold it. A column that the hub lacks is NULL.
	hubs := txfile.Change{Op: txfile.Delete, Table: own.ID, Key: theirs.Key, Columns: t.fields}
	for _, id := range t.fields {
		var v any
		if sent := slices.Index(theirs.Columns, relabelled.Columns[own.ColumnByID(id)].ID); sent >= 0 {
			v = theirs.New[sent]
		}
		hubs.Old = append(hubs.Old, v)
	}
	mine, there, err := s.tables.whole(t, theirs.Key)
	switch {
	case err != nil:
		return err
	case !there:
		return s.add(t, hubs)
	}
	if !wanted && slices.EqualFunc(mine.New, hubs.Old, value.Same) {
		return nil
	}
	return s.add(t, mine)
}

func (s *survey) addUnsent(id txfile.TableID) error {
	t, err := s.tables.table(id)
	if err != nil {
		return err
	}
	return s.tables.scan(t, true, func(row []any) error {
		mine := t.insertOf(row)
		if s.sent[t.Row(mine.Key)] {
			return nil
		}
		return s.add(t, mine)
	})
}

// add keeps a difference, unless that comes of changes which the node has set aside.
func (s *survey) add(t *table, c txfile.Change) error {
	if s.state.Refused != nil {
		aside, err := s.db.IsSetAside(t.Row(c.Key))
		if err != nil {
			return err
		}
		if aside {
			return nil
		}
	}
	return s.found.Write(c)
}
