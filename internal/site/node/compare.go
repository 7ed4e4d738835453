package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

// sampleSize is how many differing rows a report names.
const sampleSize = 20

// comparison sets the rows of a cycle's reloads against the node's own.
type comparison struct {
	*postComms
	reloads map[txfile.TableID][]*reload
	// sent has the rows that the hub has sent within them.
	sent map[schema.Row]bool
	// asked is set if the hub waits for an answer, and repair if it gets the rows.
	asked, repair bool
	found         protocol.Compared
	// differences are the changes that would turn the hub's rows into the node's.
	differences *spool.Changes
	// adoption takes the differences instead, at the first fill of an adopted database.
	adoption *adoption
}

type reload struct {
	covers  func(value.Key) bool
	compare protocol.Compare
	// salvage is set if the hub only means to overwrite rows, which may hold
	// changes that were never logged. What the node has is kept; what it lacks is
	// most likely just new.
	salvage bool
	// asked is set if the hub means to compare.
	asked bool
}

func newComparison(p *postComms, reloads []protocol.Reload) *comparison {
	c := &comparison{postComms: p, reloads: map[txfile.TableID][]*reload{}, sent: map[schema.Row]bool{}, differences: spool.NewChanges()}
	if p.state.Adopt {
		c.adoption = newAdoption(p)
	}
	for _, r := range reloads {
		asked := r.Compare != protocol.Overwrite
		if p.state.Adopt || p.state.Lapsed {
			r.Compare = protocol.Repair
		}
		c.asked, c.repair = c.asked || asked, c.repair || asked && r.Compare == protocol.Repair
		c.reloads[r.Table] = append(c.reloads[r.Table], &reload{r.Covers(), r.Compare, !asked && p.state.Lapsed, asked})
	}
	return c
}

func (c *comparison) close() {
	c.differences.Close()
	if c.adoption != nil {
		c.adoption.stash.Close()
	}
}

// replaces reports whether the reloads leave a row as the hub has it.
func (c *comparison) replaces(row schema.Row) bool {
	if c.schema.Table(row.Table) == nil {
		return true
	}
	return slices.ContainsFunc(c.reloads[row.Table], func(r *reload) bool {
		return r.covers(row.Key) && r.compare != protocol.Count
	})
}

// reloadOf returns the first reload that covers a row, or nil.
func (c *comparison) reloadOf(t *table, key []any) *reload {
	for _, r := range c.reloads[t.ID] {
		if r.covers(t.Identify(t.Key, key)) {
			return r
		}
	}
	return nil
}

// take deals with a row that the hub has sent within a reload. It writes only
// what differs, so that the node's own triggers see only real changes.
func (c *comparison) take(t *table, r *reload, theirs txfile.Change) error {
	c.sent[t.Row(theirs.Key)] = true
	if aside, err := c.isAside(t, r, theirs.Key); aside && r.asked || err != nil {
		return err
	}
	mine, there, err := c.tables.whole(t, theirs.Key)
	if err != nil {
		return err
	}
	// An Insert is the cycle's own change, and only a Copy is for comparing. After
	// a lapse, though, any row that is overwritten may hold unlogged changes.
	compare := (theirs.Op == txfile.Copy || there && c.state.Lapsed) && r.compare != protocol.Overwrite
	if _, waits := c.tables.waiting[t.Row(theirs.Key)]; compare && !there && !waits && !c.state.Adopt && !r.salvage {
		err = c.differs(t, r, txfile.Change{Op: txfile.Delete, Table: t.ID, Key: theirs.Key, Columns: theirs.Columns, Old: theirs.New})
	} else if compare && there && c.adoption != nil {
		err = c.adoption.meet(t, theirs, mine)
	} else if compare && there {
		if update := t.difference(theirs, mine); len(update.Columns) > 0 {
			err = c.differs(t, r, update)
		}
	}
	switch {
	case err != nil, compare && r.compare == protocol.Count:
		return err
	case there:
		return c.tables.update(t, t.difference(mine, theirs))
	}
	return c.put(t, theirs)
}

// isAside reports whether a repair must pass over a row that is set aside. It
// differs by the hub's doing, and has its reject.
func (c *comparison) isAside(t *table, r *reload, key []any) (bool, error) {
	if r.compare != protocol.Repair || c.state.Refused == nil {
		return false, nil
	}
	return c.db.IsSetAside(t.Row(key))
}

func (c *comparison) differs(t *table, r *reload, change txfile.Change) error {
	if aside, err := c.isAside(t, r, change.Key); aside || err != nil {
		return err
	}
	if r.compare == protocol.Repair && c.tables.unlogged[t.Row(change.Key)] {
		return nil // it has its reject
	}
	c.found.Rows++
	if len(c.found.Sample) < sampleSize {
		how := map[txfile.Op]string{txfile.Insert: "is only at the node", txfile.Update: "differs", txfile.Delete: "is missing at the node"}
		c.found.Sample = append(c.found.Sample, t.Name+" "+value.ShowKey(change.Key)+" "+how[change.Op])
	}
	if r.compare != protocol.Repair {
		return nil
	}
	return c.differences.Write(change)
}

// sweep deals with the node's rows within the reloads that the hub has not sent.
// It goes parents first, the order in which the hub could insert them.
func (c *comparison) sweep(removing func(txfile.Change)) error {
	if len(c.reloads) == 0 {
		return nil
	}
	for _, sent := range parentsFirst(c.schema.Tables) {
		if c.reloads[sent.ID] == nil {
			continue
		}
		t, err := c.tables.table(sent.ID)
		if err != nil {
			return err
		}
		var extra [][]any
		err = c.tables.scan(t, false, func(key []any) error {
			if !c.sent[t.Row(key)] && c.reloadOf(t, key) != nil {
				extra = append(extra, key)
			}
			return nil
		})
		for i := 0; err == nil && i < len(extra); i++ {
			removing(txfile.Change{Op: txfile.Delete, Table: t.ID, Key: extra[i]})
			err = c.extra(t, extra[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) extra(t *table, key []any) error {
	r := c.reloadOf(t, key)
	if aside, err := c.isAside(t, r, key); aside && r.asked || err != nil {
		return err
	}
	if c.adoption != nil {
		return c.adoption.takeOut(t, key)
	}
	if r.compare != protocol.Overwrite {
		mine, there, err := c.tables.whole(t, key)
		if there {
			err = c.differs(t, r, mine)
		}
		if err != nil || r.compare == protocol.Count {
			return err
		}
	}
	return c.sweepOut(t, key)
}

// parentsFirst orders tables so that each follows those it refers to, but for circles.
func parentsFirst(tables []*schema.Table) (ordered []*schema.Table) {
	links := schema.Links(tables)
	visited := map[*schema.Table]bool{}
	var visit func(*schema.Table)
	visit = func(t *schema.Table) {
		if visited[t] {
			return
		}
		visited[t] = true
		for _, l := range links {
			if l.Child == t {
				visit(l.Parent)
			}
		}
		ordered = append(ordered, t)
	}
	for _, t := range tables {
		visit(t)
	}
	return slices.Clip(ordered)
}

// report sends the hub what was found.
func (c *comparison) report() error {
	if c.adoption != nil {
		return c.adoption.offer()
	}
	if !c.asked && c.differences.Len() == 0 {
		return nil
	}
	c.state.Lapsed, c.applied.Urgent = c.state.Lapsed && (!c.repair || !c.state.Surveyed), true
	if c.differences.Len() > 0 {
		err := c.reportDifferences(c.differences)
		if err != nil || !c.asked {
			return err
		}
	}
	return c.Node.report(protocol.Report{Compared: &c.found})
}

// reportDifferences sends the changes that would bring back what the node had.
func (n *Node) reportDifferences(differences *spool.Changes) error {
	return n.db.Append(n.schema, n.state.Cycle.Number, func(add func(txfile.Change) error) error {
		if err := add(protocol.Report{Differences: true}.Change()); err != nil {
			return err
		}
		return txfile.Each(differences.Read, add)
	})
}
