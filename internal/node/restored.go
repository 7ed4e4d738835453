package node

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/spool"
	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// followRestore comes before a file is applied. A hub that has lost some of the node's cycles
// first says so, and later refreshes the node. That refresh would erase what may be the last
// copies of rows, so the node sends the hub those that differ.
func (p *postComms) followRestore(d *download) error {
	s, control := p.state, &d.control
	if !control.Refresh {
		if control.Restored {
			s.LostAt = cmp.Or(s.LostAt, s.Cycle.Number)
		}
		return nil
	}
	s.LostAt = 0
	if !control.Restored || control.Schema == nil || s.Adopt {
		return nil
	}
	from := p.schema
	if control.ByNames {
		from = withIDsOf(control.Schema, p.schema)
	}
	if err := p.reportSurvivors(d, from); err != nil {
		return err
	}
	return p.relabel(from, d.Position.Number)
}

// withIDsOf returns a copy of a schema in which tables and columns have the ids of their
// namesakes in another, or else ids that the other lacks.
func withIDsOf(other, s *schema.Node) *schema.Node {
	relabelled := *s
	relabelled.Tables, relabelled.Leased = nil, nil
	for at, old := range s.Tables {
		t := *old
		t.Columns = slices.Clone(t.Columns)
		namesake := other.Named(t.Name)
		if protocol.TableNamesOf(old).Fits(namesake) {
			t.ID = namesake.ID
			takeColumnIDs(&t, namesake)
		} else {
			t.ID = math.MaxInt32 - txfile.TableID(at)
		}
		relabelled.Tables = append(relabelled.Tables, &t)
		if slices.Contains(s.Leased, old.ID) {
			relabelled.Leased = append(relabelled.Leased, t.ID)
		}
	}
	return &relabelled
}

func takeColumnIDs(t, namesake *schema.Table) {
	for i := range t.Columns {
		t.Columns[i].ID = math.MaxUint16 - txfile.ColumnID(i)
		if at := namesake.Column(t.Columns[i].Name); at >= 0 {
			t.Columns[i].ID = namesake.Columns[at].ID
		}
	}
}

// relabel gives the node's tables other ids. Pending work keeps those that it was written
// with, and so stays out of the tables until its verdict.
func (p *postComms) relabel(to *schema.Node, cycle uint64) error {
	sameColumn := func(a, b schema.Column) bool { return a.ID == b.ID }
	sameTable := func(a, b *schema.Table) bool {
		return a.ID == b.ID && slices.EqualFunc(a.Columns, b.Columns, sameColumn)
	}
	if slices.EqualFunc(p.schema.Tables, to.Tables, sameTable) {
		return nil
	}
	if err := p.tables.unfence(); err != nil {
		return err
	}
	for at, t := range p.schema.Tables {
		if t.ID == to.Tables[at].ID {
			continue
		}
		delete(p.state.Keys, t.ID)
		if err := p.dropNumbered(t); err != nil {
			return err
		}
	}
	pending, err := p.pending()
	if err != nil {
		return err
	}
	p.state.Stranded = nil
	for _, tx := range pending {
		p.state.Stranded = append(p.state.Stranded, tx.Number)
	}
	if err := p.keepLostNames(cycle); err != nil {
		return err
	}
	p.schema = to
	return p.tables.open()
}

// dropNumbered drops Satchel's triggers and indexes on a table, whose names have its id.
func (p *postComms) dropNumbered(t *schema.Table) error {
	objects, err := p.conn.Rows(`SELECT type, name FROM sqlite_master
		WHERE type IN ('index', 'trigger') AND name GLOB 'satchel_*' AND tbl_name = ? COLLATE NOCASE`, t.Name)
	if err != nil {
		return err
	}
	for _, o := range objects {
		if err := p.conn.Script("DROP " + o[0].(string) + " main." + sqlite.Quote(o[1].(string))); err != nil {
			return err
		}
	}
	return nil
}

// survey sets a refresh against the node's rows, with no pending work on top.
type survey struct {
	*postComms
	// relabelled is the node's schema, table by table, with the ids of the refresh.
	relabelled *schema.Node
	sent       map[schema.Row]bool
	found      *spool.Changes
}

// reportSurvivors sends each row that the refresh lacks or changes as an Insert, and each that it
// adds as a Delete, all under the node's own ids.
func (p *postComms) reportSurvivors(d *download, relabelled *schema.Node) error {
	s := &survey{postComms: p, relabelled: relabelled, sent: map[schema.Row]bool{}, found: spool.NewChanges()}
	defer s.found.Close()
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
	case !slices.EqualFunc(mine.New, hubs.Old, value.Same):
		return s.add(t, mine)
	}
	return nil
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
