package node

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/merge"
	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/spool"
	"github.com/satchel/satchel/internal/sqlite/nodedb"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// survey sets a refresh against the node's rows, with no pending work on top.
type survey struct {
	*postComms
	// relabelled is the node's schema, table by table, with the ids of the refresh.
	relabelled *schema.Node
	sent       map[schema.Row]bool
	found      *spool.Changes
	// added has the updates of sums in the pending work that the refresh includes.
	added map[schema.Row][]txfile.Change
}

// reportSurvivors sends each row that the refresh lacks or changes as an Insert, and each that it
// adds as a Delete, all under the node's own ids.
func (p *postComms) reportSurvivors(d *download, relabelled *schema.Node) error {
	s := &survey{postComms: p, relabelled: relabelled, sent: map[schema.Row]bool{}, found: spool.NewChanges()}
	defer s.found.Close()
	if err := s.findAdded(d); err != nil {
		return err
	}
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
	if added := s.added[t.Row(theirs.Key)]; added != nil {
		mine = withSums(own, mine, added)
	}
	if slices.EqualFunc(mine.New, hubs.Old, value.Same) {
		return nil
	}
	return s.add(t, mine)
}

func (s *survey) findAdded(d *download) error {
	pending, err := s.pending()
	if err != nil {
		return err
	}
	rejected := map[uint64]bool{}
	for _, notice := range d.control.Notices {
		if notice.Reject != nil {
			rejected[notice.Reject.Tx] = true
		}
	}
	s.added = map[schema.Row][]txfile.Change{}
	note := func(c txfile.Change) error {
		t := s.schema.Table(c.Table)
		if t == nil || c.Op != txfile.Update || len(c.Key) != len(t.Key) {
			return nil
		}
		if slices.ContainsFunc(c.Columns, func(id txfile.ColumnID) bool { return isSum(t, id) }) {
			s.added[t.Row(c.Key)] = append(s.added[t.Row(c.Key)], c)
		}
		return nil
	}
	for _, tx := range pending {
		if tx.Number > d.Txs || rejected[tx.Number] {
			continue
		}
		if err := s.db.Changes(tx, false, note); err != nil && !errors.Is(err, nodedb.ErrLogDamaged) {
			return err
		}
	}
	return nil
}

func isSum(t *schema.Table, id txfile.ColumnID) bool {
	column := t.ColumnByID(id)
	return column >= 0 && t.Columns[column].Merge == merge.Add
}

// withSums returns the Update of a whole row by what some changes add to it. Without it, the hub
// would put all of a sum's difference down to those changes.
func withSums(t *schema.Table, row txfile.Change, added []txfile.Change) txfile.Change {
	row.Op, row.Old, row.New = txfile.Update, row.New, slices.Clone(row.New)
	for _, c := range added {
		for i, id := range c.Columns {
			at := slices.Index(row.Columns, id)
			if at < 0 || !isSum(t, id) {
				continue
			}
			values := merge.Values{Base: c.Old[i], Hub: row.New[at], Incoming: c.New[i]}
			if sum, err := values.Decide(merge.Add, nil); err == nil {
				row.New[at] = sum
			}
		}
	}
	return row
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
		aside, err := s.conn.Row("SELECT 1 FROM satchel_refused WHERE tbl = ? AND key = ?", t.ID, t.Row(c.Key).Key.Bytes())
		if aside != nil || err != nil {
			return err
		}
	}
	return s.found.Write(c)
}
