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

// sampleSize is how many differing rows a report names.
const sampleSize = 20

// sampleTexts says how a row differs, by the change that would turn the hub's row into the node's.
var sampleTexts = map[txfile.Op]string{
	txfile.Insert: "is only at the node",
	txfile.Update: "differs",
	txfile.Delete: "is missing at the node",
}

// comparison sets the rows of a cycle's reloads against the node's rows. A reload brings
// all the rows of a table, or of some of its buckets, so a row that it lacks is one that the hub lacks.
type comparison struct {
	node    *Node
	post    *postComms
	writer  *writer
	reloads map[txfile.TableID][]*reload
	// remainder is nil unless a survey has settled the cycle's other rows.
	remainder *remainder
	// sent has the rows that the hub has sent within the reloads, but for the settled ones.
	sent map[schema.Row]bool
	// kept describes the rows that count as sent, though the hub has left them out.
	kept map[txfile.TableID]protocol.Kept
	// asked is set if the hub waits for an answer, and repair if the hub gets the differing rows too.
	asked, repair bool
	found         protocol.Compared
	// differences are the changes that would turn the hub's rows into the node's.
	differences *spool.Changes
	// adoption takes the differences instead, at the first fill of an adopted database.
	adoption *adoption
}

// reload is a protocol.Reload as the node applies it.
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

// hasReload reports whether a cycle has a reload of that kind.
func hasReload(control *protocol.Down, compare protocol.Compare) bool {
	return slices.ContainsFunc(control.Reloads, func(r protocol.Reload) bool { return r.Compare == compare })
}

// newComparison returns a comparison that the caller closes.
func newComparison(p *postComms, control *protocol.Down) *comparison {
	s := p.node.state
	c := &comparison{
		node:        p.node,
		post:        p,
		writer:      p.writer,
		reloads:     map[txfile.TableID][]*reload{},
		sent:        map[schema.Row]bool{},
		kept:        control.Kept,
		differences: spool.NewChanges(),
	}
	if s.Adopt {
		c.adoption = newAdoption(p)
	}
	for _, sent := range control.Reloads {
		r := &reload{covers: sent.Covers(), compare: sent.Compare, asked: sent.Compare != protocol.Overwrite}
		r.salvage = !r.asked && s.Lapsed
		if s.Adopt || s.Lapsed {
			r.compare = protocol.Repair
		}
		if r.asked {
			c.asked = true
			c.repair = c.repair || r.compare == protocol.Repair
		}
		c.reloads[sent.Table] = append(c.reloads[sent.Table], r)
	}
	return c
}

func (c *comparison) close() {
	c.differences.Close()
	if c.adoption != nil {
		c.adoption.spool.Close()
	}
}

// replaces reports whether the reloads leave a row as the hub has it.
func (c *comparison) replaces(row schema.Row) bool {
	if c.node.schema.Table(row.Table) == nil {
		return true
	}
	return slices.ContainsFunc(c.reloads[row.Table], func(r *reload) bool {
		return r.covers(row.Key) && r.compare != protocol.Count
	})
}

// reloadOf returns the first reload that covers a row, or nil.
func (c *comparison) reloadOf(t *localTable, key []any) *reload {
	for _, r := range c.reloads[t.ID] {
		if r.covers(t.Identify(t.Key, key)) {
			return r
		}
	}
	return nil
}

// applyRow deals with a row that the hub has sent within a reload. It writes only
// what differs, so that the node's own triggers see only real changes.
func (c *comparison) applyRow(t *localTable, r *reload, theirs txfile.Change) error {
	c.sent[t.Row(theirs.Key)] = true
	aside, err := c.isAside(t, r, theirs.Key)
	if err != nil {
		return err
	}
	if aside && r.asked {
		return nil
	}
	mine, there, err := c.writer.readWhole(t, theirs.Key)
	if err != nil {
		return err
	}
	// An Insert is the cycle's own change, and only a Copy is for comparing. After
	// a lapse, though, any row that is overwritten may hold unlogged changes.
	mayDiffer := theirs.Op == txfile.Copy || there && c.node.state.Lapsed
	if mayDiffer && r.compare != protocol.Overwrite {
		if there {
			err = c.compareRow(t, r, theirs, mine)
		} else {
			err = c.noteMissing(t, r, theirs)
		}
		if err != nil {
			return err
		}
		if r.compare == protocol.Count {
			return nil
		}
	}
	if there {
		return c.writer.update(t, t.difference(mine, theirs))
	}
	return c.post.put(t, theirs)
}

// compareRow notes how a row that both sides have differs, if it does.
func (c *comparison) compareRow(t *localTable, r *reload, theirs, mine txfile.Change) error {
	if c.adoption != nil {
		return c.adoption.compareRow(t, theirs, mine)
	}
	update := t.difference(theirs, mine)
	if len(update.Columns) == 0 {
		return nil
	}
	return c.noteDifference(t, r, update)
}

// noteMissing notes that the node lacks a row of the hub's, unless that is to be expected.
func (c *comparison) noteMissing(t *localTable, r *reload, theirs txfile.Change) error {
	_, waits := c.writer.waiting[t.Row(theirs.Key)]
	if waits || c.node.state.Adopt || r.salvage {
		return nil
	}
	deletion := txfile.Change{Op: txfile.Delete, Table: t.ID, Key: theirs.Key, Columns: theirs.Columns, Old: theirs.New}
	return c.noteDifference(t, r, deletion)
}

// isAside reports whether a repair must pass over a row that is set aside. Such a row
// differs by the hub's doing, and has its reject.
func (c *comparison) isAside(t *localTable, r *reload, key []any) (bool, error) {
	if r.compare != protocol.Repair || c.node.state.Refused == nil {
		return false, nil
	}
	return c.node.db.IsSetAside(t.Row(key))
}

// noteDifference counts a row that differs. In a repair, it also keeps the change for the hub.
func (c *comparison) noteDifference(t *localTable, r *reload, change txfile.Change) error {
	aside, err := c.isAside(t, r, change.Key)
	if err != nil {
		return err
	}
	if aside || r.compare == protocol.Repair && c.writer.unlogged[t.Row(change.Key)] {
		return nil // the row has its reject
	}
	c.found.Rows++
	if len(c.found.Sample) < sampleSize {
		c.found.Sample = append(c.found.Sample, t.Name+" "+value.ShowKey(change.Key)+" "+sampleTexts[change.Op])
	}
	if r.compare != protocol.Repair {
		return nil
	}
	return c.differences.Write(change)
}

// removeUnsentRows deals with the node's rows within the reloads that the hub has not sent, and tells
// removing of each first. It goes parents first, the order in which the hub could insert the rows.
func (c *comparison) removeUnsentRows(removing func(txfile.Change)) error {
	if len(c.reloads) == 0 {
		return nil
	}
	for _, sent := range parentsFirst(c.node.schema.Tables) {
		if c.reloads[sent.ID] == nil {
			continue
		}
		t, err := c.writer.table(sent.ID)
		if err != nil {
			return err
		}
		keys, err := c.unsentKeys(t)
		if err != nil {
			return err
		}
		for _, key := range keys {
			removing(txfile.Change{Op: txfile.Delete, Table: t.ID, Key: key})
			if err := c.removeUnsentRow(t, key); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *comparison) unsentKeys(t *localTable) (keys [][]any, err error) {
	err = c.eachUnsettledKey(t, func(key []any) error {
		row := t.Row(key)
		if !c.sent[row] && !c.kept[t.ID].Covers(row.Key) && c.reloadOf(t, key) != nil {
			keys = append(keys, key)
		}
		return nil
	})
	return keys, err
}

// eachUnsettledKey gives the key of each of a table's rows that no survey has settled.
func (c *comparison) eachUnsettledKey(t *localTable, each engine.Each) error {
	if c.remainder == nil {
		return c.writer.scanKeys(t, each)
	}
	s := engine.Selection{Table: t.Table, Columns: t.Key, By: t.Key, Values: c.remainder.unsent.keys[t.ID]}
	return c.node.db.Select(s, each)
}

// removeUnsentRow notes a row that only the node has, and removes it unless the reload only counts.
func (c *comparison) removeUnsentRow(t *localTable, key []any) error {
	r := c.reloadOf(t, key)
	aside, err := c.isAside(t, r, key)
	if err != nil {
		return err
	}
	if aside && r.asked {
		return nil
	}
	if c.adoption != nil {
		return c.adoption.takeOut(t, key)
	}
	if r.compare != protocol.Overwrite {
		if err := c.noteUnsent(t, r, key); err != nil {
			return err
		}
	}
	if r.compare == protocol.Count {
		return nil
	}
	return c.post.removeUnsent(t, key)
}

func (c *comparison) noteUnsent(t *localTable, r *reload, key []any) error {
	mine, there, err := c.writer.readWhole(t, key)
	if err != nil {
		return err
	}
	if !there {
		return nil
	}
	return c.noteDifference(t, r, mine)
}

// queueFindings sends the hub what the comparison has found.
func (c *comparison) queueFindings() error {
	if c.adoption != nil {
		return c.adoption.queueAll()
	}
	if !c.asked && c.differences.Len() == 0 {
		return nil
	}
	if c.repair && c.node.state.DigestsCompared {
		c.node.state.Lapsed = false
	}
	c.post.applied.Urgent = true
	if c.differences.Len() > 0 {
		if err := c.node.reportDifferences(c.differences); err != nil {
			return err
		}
	}
	if !c.asked {
		return nil
	}
	return c.node.queueReport(protocol.Report{Compared: &c.found})
}
