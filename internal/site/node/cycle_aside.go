package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// refusal is a change of the hub's that the node's own schema refused, or whose patch the node cannot use.
type refusal struct {
	change txfile.Change
	detail string
	// lacksBase is set for the patch. The hub then sends the rows again unasked.
	lacksBase bool
}

func (r *refusal) warning(cycle txfile.Cycle) error {
	until := "an operator retries them"
	if r.lacksBase {
		until = "the hub has sent their rows again"
	}
	const format = "the node refused cycle %d, whose changes are set aside until %s: %s"
	return fmt.Errorf(format, cycle, until, value.Printable(r.detail))
}

// setAside keeps a cycle's changes out of the tables if the node has refused one of them, or if they
// touch or refer to rows that are set aside already. It reports whether it has.
func (p *postComms) setAside(d *download) (bool, error) {
	refused := p.exclusions.refusedCycles[d.cycle()]
	if refused == nil && p.node.state.Refused == nil {
		return false, nil
	}
	aside, err := p.loadAside()
	if err != nil {
		return false, err
	}
	retried := d.control.Retry || d.control.Refresh
	if refused == nil && retried && aside.isCoveredBy(d.control.Reloads) {
		return false, nil
	}
	changed, involved, err := p.changedRows(d, aside)
	if err != nil {
		return false, err
	}
	if refused == nil && !involved && !retried {
		return false, nil
	}
	if refused != nil {
		if t := p.node.schema.Table(refused.change.Table); t != nil {
			changed = append(changed, t.Row(refused.change.Key)) // the change may be only a Copy
		}
		p.warn(refused.warning(d.cycle()))
	}
	if err := p.addAside(aside, changed, d); err != nil {
		return false, err
	}
	return true, p.reportAside(d, aside, refused, retried)
}

// reportAside tells the hub of all that is set aside. refused is nil if the last cycle only builds on earlier ones.
func (p *postComms) reportAside(d *download, aside rowSet, refused *refusal, retried bool) error {
	s := p.node.state
	var report protocol.Refused
	if s.Refused != nil {
		report = *s.Refused
	}
	if d.control.Merged != nil {
		report.Since = d.follows + 1
	}
	report.Retried = retried
	report.RetryIncomplete = retried && refused == nil
	report.Rows = len(aside.rows)
	report.Scope = aside.scope()
	var shown []txfile.Change
	if refused != nil {
		report.Table = refused.change.Table
		report.Message = refused.detail
		report.LacksBase = refused.lacksBase
		shown = []txfile.Change{asUpload(refused.change)}
	}
	s.Refused = &protocol.Refused{Table: report.Table, Message: report.Message, Rows: report.Rows}
	p.applied.Urgent = true
	return p.node.queueReport(protocol.Report{Refused: &report}, shown...)
}

// asUpload gives a change from the hub the parts that a change going up has.
func asUpload(c txfile.Change) txfile.Change {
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

// loadAside reads what is set aside in the tables that the node still has.
func (p *postComms) loadAside() (rowSet, error) {
	rows, tables, err := p.db.AllSetAside()
	if err != nil {
		return rowSet{}, err
	}
	aside := newRowSet()
	for _, row := range rows {
		if p.node.schema.Table(row.Table) != nil {
			aside.rows[row] = true
		}
	}
	for _, table := range tables {
		if p.node.schema.Table(table) != nil {
			aside.tables[table] = true
		}
	}
	return aside, nil
}

// changedRows returns the rows that a cycle changes, and whether the cycle involves any that are set aside.
func (p *postComms) changedRows(d *download, aside rowSet) (rows []schema.Row, involved bool, err error) {
	// A row that moves here may hold part of a transaction whose rest is set aside.
	involved = d.control.BringsOldRows || slices.ContainsFunc(d.control.Reloads, aside.isReloadedBy)
	overwrites := hasReload(&d.control, protocol.Overwrite)
	links := map[txfile.TableID][]schema.Link{}
	for _, l := range schema.Links(p.node.schema.Tables) {
		links[l.Child.ID] = append(links[l.Child.ID], l)
	}
	err = p.node.inbox.eachChange(d, func(c txfile.Change) error {
		t := p.node.schema.Table(c.Table)
		if t == nil || len(c.Key) != len(t.Key) {
			return errors.Join(ErrSchema, errUnknownTable)
		}
		if c.Op != txfile.Copy {
			rows = append(rows, t.Row(c.Key))
		} else if !overwrites {
			return nil
		}
		if aside.has(t.Row(c.Key)) || aside.hasParentOf(c, links[t.ID]) {
			involved = true
		}
		return nil
	})
	return rows, involved, err
}

// addAside adds some rows, and the tables that a cycle reloads whole, to aside and to the stored list.
func (p *postComms) addAside(aside rowSet, rows []schema.Row, d *download) error {
	for _, reload := range d.control.Reloads {
		// The reloads of a retry or a comparison only repeat what the node should have.
		if reload.Of == 0 {
			aside.tables[reload.Table] = true
			if err := p.db.SetTableAside(reload.Table); err != nil {
				return err
			}
		}
	}
	for _, row := range rows {
		aside.rows[row] = true
		if err := p.db.SetRowAside(row); err != nil {
			return err
		}
	}
	return nil
}

// endRefusal follows a cycle that was applied. If that was a retry or a refresh, it has made up
// for what was set aside, and the hub is told so.
func (p *postComms) endRefusal(control *protocol.Down) error {
	s := p.node.state
	if control.Refresh {
		s.Discarded = 0
	}
	madeUp := control.Retry || control.Refresh && s.Refused != nil
	if !madeUp {
		return nil
	}
	p.applied.Urgent = true
	if s.Lapsed && !control.Refresh {
		// The rows that would have ended the lapse may have been set aside.
		if err := p.node.requestComparison(); err != nil {
			return err
		}
	}
	if err := p.clearAside(); err != nil {
		return err
	}
	return p.node.queueReport(protocol.Report{RefusedCleared: true})
}

func (p *postComms) clearAside() error {
	p.node.state.Refused = nil
	return p.db.ClearSetAside()
}
