package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// refusal is a change of the hub's that the node's own schema refused.
type refusal struct {
	change txfile.Change
	detail string
}

// aside is the rows whose changes the node has set aside, and the tables all of whose rows are.
type aside struct {
	rows   map[schema.Row]bool
	tables map[txfile.TableID]bool
}

func (a aside) has(row schema.Row) bool { return a.rows[row] || a.tables[row.Table] }

func (p *postComms) loadAside() (aside, error) {
	rows, tables, err := p.db.AllSetAside()
	if err != nil {
		return aside{}, err
	}
	a := aside{map[schema.Row]bool{}, map[txfile.TableID]bool{}}
	for _, row := range rows {
		if p.schema.Table(row.Table) != nil {
			a.rows[row] = true
		}
	}
	for _, table := range tables {
		if p.schema.Table(table) != nil {
			a.tables[table] = true
		}
	}
	return a, nil
}

// setAside keeps a cycle's changes out of the tables, if the node has refused
// one of them, or if they touch or refer to rows that are set aside already.
func (p *postComms) setAside(d *download) (bool, error) {
	refused := p.lessons.refused[d.Position.Number]
	if refused == nil && p.state.Refused == nil {
		return false, nil
	}
	a, err := p.loadAside()
	if err != nil {
		return false, err
	}
	retried := d.control.Retry || d.control.Refresh
	if refused == nil && retried && a.coveredBy(d.control.Reloads) {
		return false, nil
	}
	touched, joins, err := p.touches(d, a)
	if err != nil || refused == nil && !joins && !retried {
		return false, err
	}
	if p.state.Refused == nil {
		p.state.Refused = &protocol.Refused{}
	}
	report := *p.state.Refused
	report.Retried, report.Outgrown = retried, retried && refused == nil
	var shown []txfile.Change
	if refused != nil {
		if t := p.schema.Table(refused.change.Table); t != nil {
			touched = append(touched, t.Row(refused.change.Key)) // it may be only a Copy
		}
		report.Table, report.Message, shown = refused.change.Table, refused.detail, []txfile.Change{upward(refused.change)}
		p.warnings = append(p.warnings, fmt.Errorf("the node refused cycle %d, whose changes are set aside until an operator retries them: %s",
			d.Position.Number, value.Printable(refused.detail)))
	}
	if err := p.addAside(a, touched, d); err != nil {
		return false, err
	}
	report.Rows, report.Scope = len(a.rows), a.scope()
	p.state.Refused, p.applied.Urgent = &protocol.Refused{Table: report.Table, Message: report.Message, Rows: report.Rows}, true
	return true, p.report(protocol.Report{Refused: &report}, shown...)
}

// upward gives a change from the hub the parts that one going up has.
func upward(c txfile.Change) txfile.Change {
	switch c.Op {
	case txfile.Copy:
		c.Op = txfile.Insert
	case txfile.Update:
		c.Old = make([]any, len(c.Columns))
	case txfile.Delete:
		c.Old, c.New = nil, nil
	}
	return c
}

// touches returns the rows that a cycle changes, and whether it involves any
// that are set aside.
func (p *postComms) touches(d *download, a aside) (rows []schema.Row, joins bool, err error) {
	// A row that moves here may hold part of a transaction whose rest is set aside.
	joins = d.control.Brings
	for _, reload := range d.control.Reloads {
		joins = joins || a.tables[reload.Table]
		if reload.Compare != protocol.Overwrite {
			continue // a comparison passes over those rows
		}
		for row := range a.rows {
			joins = joins || row.Table == reload.Table
		}
	}
	links := map[txfile.TableID][]schema.Link{}
	for _, l := range schema.Links(p.schema.Tables) {
		links[l.Child.ID] = append(links[l.Child.ID], l)
	}
	err = p.changes(d, func(c txfile.Change) error {
		t := p.schema.Table(c.Table)
		if t == nil || len(c.Key) != len(t.Key) {
			return errors.Join(ErrSchema, errors.New("the hub has sent rows of a table that the node lacks; ask for `satchel node refresh`"))
		}
		if c.Op != txfile.Copy {
			rows = append(rows, t.Row(c.Key))
		} else if !slices.ContainsFunc(d.control.Reloads, func(r protocol.Reload) bool { return r.Compare == protocol.Overwrite }) {
			return nil
		}
		joins = joins || a.has(t.Row(c.Key))
		for _, l := range links[t.ID] {
			if values, ok := t.After(c, l.Columns); ok && l.ToKey && t.Writes(c, l.Columns) {
				joins = joins || a.has(l.Parent.Row(values))
			}
		}
		return nil
	})
	return rows, joins, err
}

func (p *postComms) addAside(a aside, rows []schema.Row, d *download) error {
	for _, reload := range d.control.Reloads {
		// The reloads of a retry or a comparison only repeat what the node should have.
		if reload.Of == 0 {
			a.tables[reload.Table] = true
			if err := p.db.SetTableAside(reload.Table); err != nil {
				return err
			}
		}
	}
	for _, row := range rows {
		a.rows[row] = true
		if err := p.db.SetRowAside(row); err != nil {
			return err
		}
	}
	return nil
}

// scope returns the reloads that would make up for all that is set aside.
func (a aside) scope() (scope []protocol.Reload) {
	buckets := map[txfile.TableID]map[int]bool{}
	for row := range a.rows {
		if buckets[row.Table] == nil {
			buckets[row.Table] = map[int]bool{}
		}
		buckets[row.Table][protocol.Bucket(row.Key, protocol.MaxBuckets)] = true
	}
	for table := range a.tables {
		delete(buckets, table)
		scope = append(scope, protocol.Reload{Table: table})
	}
	for table, set := range buckets {
		scope = append(scope, protocol.Reload{Table: table, Of: protocol.MaxBuckets, Buckets: slices.Sorted(maps.Keys(set))})
	}
	return scope
}

func (a aside) coveredBy(reloads []protocol.Reload) bool {
	rows, tables := maps.Clone(a.rows), maps.Clone(a.tables)
	for _, reload := range reloads {
		if reload.Of == 0 {
			delete(tables, reload.Table)
		}
		covers := reload.Covers()
		maps.DeleteFunc(rows, func(row schema.Row, _ bool) bool { return row.Table == reload.Table && covers(row.Key) })
	}
	return len(rows)+len(tables) == 0
}

// madeUp records that a cycle, now applied, has made up for what was set aside.
func (p *postComms) madeUp(control *protocol.Down) error {
	if control.Refresh {
		p.state.Forsaken = 0
	}
	if !control.Retry && (!control.Refresh || p.state.Refused == nil) {
		return nil
	}
	p.applied.Urgent = true
	if p.state.Lapsed && !control.Refresh {
		// The rows that would have ended the lapse may have been set aside.
		if err := p.askComparison(); err != nil {
			return err
		}
	}
	return steps.Run(p.clearAside, func() error { return p.report(protocol.Report{Settled: true}) })
}

func (p *postComms) clearAside() error {
	p.state.Refused = nil
	return p.db.ClearSetAside()
}
