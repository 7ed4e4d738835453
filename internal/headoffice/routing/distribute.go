package routing

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Sink takes the outcome of a cycle's routing.
type Sink interface {
	// Send gives a change to the nodes. A node gets at most one for a row, or where
	// another row has taken its key, a Delete and then an Insert.
	Send(to *access.Audience, c txfile.Change) error
	// MarkArrival says that the row just sent to the nodes is not new: other nodes had it before.
	MarkArrival(to *access.Audience)
	// RecordLoss records that nodes no longer have these rights to a row, or to a
	// value of a list.
	RecordLoss(subject access.Subject, key value.Key, nodes *access.Audience, rights access.Rights)
	// RecordGain records what history does not, under an ArrivalSubject or a ReloadSubject.
	RecordGain(subject access.Subject, key value.Key, nodes *access.Audience)
	// RecordEdit records an edit of a row.
	RecordEdit(table txfile.TableID, key value.Key, e history.Edit)
}

// A chunk of rows shares its look-ups, and bounds the memory that they take.
const (
	chunkRows  = 4096
	chunkBytes = 4 << 20
)

// Distribute routes the net change since the last cycle, after the lists that
// may have changed are frozen. logged lists the tables with entries in the log.
// No work is spent on what only the nodes in apart gain or lose: they are filled
// anew. It costs what changed, plus what that moves.
func (r *Router) Distribute(logged []txfile.TableID, apart []engine.NodeID, sink Sink) error {
	for id, t := range r.tables {
		t.log = tableLog{current: !slices.Contains(logged, id) || t.plan.Reload}
		if err := r.loadLog(t, 0); err != nil {
			return err
		}
		if err := r.compareReloaded(t, t.log.changes, t.log.inOrder); err != nil {
			return err
		}
		if t.plan.Reload {
			sink.RecordGain(access.ReloadSubject(id), value.Key{}, r.sets.everyone())
		}
		if t.plan.Reload && slices.Contains(logged, id) {
			if err := r.recordAllEdits(t, sink); err != nil {
				return err
			}
		}
	}
	moved := map[*link]*tuples{}
	for _, t := range r.plan.Tables {
		p := &tablePass{router: r, table: r.tables[t.ID], sink: sink, refilled: r.sets.of(apart...), moved: moved}
		if err := p.run(); err != nil {
			return err
		}
	}
	return nil
}

// tablePass routes one table.
type tablePass struct {
	router   *Router
	table    *routedTable
	sink     Sink
	refilled *access.Audience
	// moved has the values by which a link finds rows whose audience changed.
	moved map[*link]*tuples

	reader *fullRowReader
	// seen has the rows outside the log that are routed, where one may come twice.
	seen map[value.Key]bool
	// The chunk. A row that is gone has no values.
	values      [][]any
	before, now []Row
	logged      []*loggedRow
	bytes       int
}

func (p *tablePass) run() error {
	t := p.table
	p.reader = newFullRowReader(t)
	for _, selection := range p.selections() {
		if err := p.router.source.Select(selection, p.take); err != nil {
			return err
		}
	}
	byKey := p.reader.selection
	byKey.By = t.plan.Key
	left := slices.DeleteFunc(slices.Clone(t.log.inOrder), func(c *loggedRow) bool { return c.done })
	for _, c := range left {
		byKey.Values = append(byKey.Values, c.key)
	}
	if len(left) > 0 {
		// In key order, the rows are read faster and compress better.
		first := t.plan.Columns[t.plan.Key[0]].Kind()
		slices.SortFunc(byKey.Values, func(a, b []any) int { return first.Compare(a[0], b[0]) })
		if err := p.router.source.Select(byKey, p.takeByKey); err != nil {
			return err
		}
	}
	for _, c := range left {
		if !c.done {
			if err := p.add(nil, c.before, nil, c); err != nil {
				return err
			}
		}
	}
	return p.flush()
}

// selections finds the rows whose audience may have changed though they did not.
func (p *tablePass) selections() []engine.Selection {
	t := p.table
	everything := []engine.Selection{p.reader.selection}
	resent := len(t.rules) > 0 && (t.plan.Reload || len(t.plan.Resend) > 0)
	rerouted := !t.plan.Reload && t.plan.RulesChanged()
	if resent || rerouted {
		return everything
	}
	var selections []engine.Selection
	for _, r := range t.rules {
		var values [][]any
		if moved := p.moved[r.viaLink]; moved != nil {
			values = moved.values
		}
		for key, now := range p.router.changedPairs[r.List] {
			if p.differ(p.router.frozen[r.List][key], now) {
				values = append(values, []any{key.Value()})
			}
		}
		if len(values) > 0 && len(r.By) == 0 {
			return everything
		}
		if len(values) > 0 {
			selections = append(selections, r.ownLink.choose(p.reader.selection, values))
		}
	}
	if len(selections) > 1 {
		p.seen = map[value.Key]bool{}
	}
	return selections
}

// differ reports whether two audiences differ in any node that is not filled anew.
func (p *tablePass) differ(a, b *access.Audience) bool {
	return a != b && p.router.sets.combine(a, minus, p.refilled) != p.router.sets.combine(b, minus, p.refilled)
}

// take adds a row of the table as it is now, unless it has been routed.
func (p *tablePass) take(values []any) error {
	now := p.reader.routingRow(values)
	key := p.table.keyOf(now)
	c := p.table.log.changes[key]
	switch {
	case c != nil && c.done, p.seen[key]:
		return nil
	case c != nil:
		return p.add(values, c.before, now, c)
	case p.seen != nil:
		p.seen[key] = true
	}
	return p.add(values, now, now, nil)
}

// takeByKey is take for rows that were looked up once by each key, so that a key
// that comes again belongs to two rows.
func (p *tablePass) takeByKey(values []any) error {
	now := p.reader.routingRow(values)
	c := p.table.log.changes[p.table.keyOf(now)]
	if c == nil {
		return p.take(values)
	}
	if c.done {
		if p.table.plan.KeyUndeclared || slices.Contains(c.key, nil) {
			p.table.duplicateKey = c.key
		}
		return nil
	}
	return p.add(values, c.before, now, c)
}

// Warnings names the tables in which Distribute met rows that share a key. The
// database allows that where it does not know the key, or where a part is NULL.
func (r *Router) Warnings() (warnings []error) {
	for _, planned := range r.plan.Tables {
		if t := r.tables[planned.ID]; t.duplicateKey != nil {
			warnings = append(warnings, fmt.Errorf("several rows of %s have the key %s, and nodes hold at most one of them; "+
				"delete or change the duplicates, and then run `satchel hub verify --repair`",
				t.plan.Label, value.ShowKey(t.duplicateKey)))
		}
	}
	return warnings
}

func (p *tablePass) add(values []any, before, now Row, c *loggedRow) error {
	if c != nil {
		c.done = true
	}
	p.values = append(p.values, values)
	p.logged = append(p.logged, c)
	p.before = append(p.before, before)
	p.now = append(p.now, now)
	p.bytes += value.Size(values)
	if p.bytes > chunkBytes || len(p.values) == chunkRows {
		return p.flush()
	}
	return nil
}

func (p *tablePass) flush() error {
	had, err := p.router.then.audiences(p.table, p.before)
	if err != nil {
		return err
	}
	has, err := p.router.now.audiences(p.table, p.now)
	if err != nil {
		return err
	}
	for i := range p.values {
		err := p.send(i, had[i], has[i])
		if errors.Is(err, txfile.ErrTooLarge) && p.now[i] != nil {
			key := value.ShowKey(p.now[i][:len(p.table.plan.Key)])
			return fmt.Errorf("send %s %s: %w; make the row smaller, or `omit` the column", p.table.plan.Label, key, err)
		}
		if err != nil {
			return err
		}
		p.record(i, had[i], has[i])
		p.propagate(i, had[i], has[i])
	}
	if err := p.recordLosses(had, has); err != nil {
		return err
	}
	clear(p.values)
	p.values = p.values[:0]
	p.before = p.before[:0]
	p.now = p.now[:0]
	p.logged = p.logged[:0]
	p.bytes = 0
	return nil
}

// send gives newcomers the row, leavers a removal, and the rest what changed.
func (p *tablePass) send(i int, had, has *access.Audience) error {
	keys := len(p.table.plan.Key)
	var changed engine.Mask
	replaced := false
	if c := p.logged[i]; c != nil {
		changed = c.changed
		replaced = c.trail.WasReplaced()
	}
	sets := &p.router.sets
	newcomers, stayers := sets.combine(has, minus, had), sets.combine(has, intersect, had)
	// What a node keeps beside a row must not pass to another that has taken its key.
	if stayers != nil && replaced {
		for _, c := range []txfile.Change{p.removal(i), p.reader.whole(txfile.Insert, p.values[i])} {
			if err := p.sink.Send(stayers, c); err != nil {
				return err
			}
		}
		stayers = nil
	}
	// An Insert replaces a row, and so also sets a key that is spelled anew.
	if stayers != nil && !slices.EqualFunc(p.before[i][:keys], p.now[i][:keys], value.Same) {
		newcomers, stayers = has, nil
	}
	if newcomers != nil {
		if err := p.sink.Send(newcomers, p.reader.whole(txfile.Insert, p.values[i])); err != nil {
			return err
		}
	}
	if stayers != nil {
		if update, ok := p.reader.update(p.values[i], changed); ok {
			if err := p.sink.Send(stayers, update); err != nil {
				return err
			}
		}
	}
	if leavers := p.router.sets.combine(had, minus, has); leavers != nil {
		return p.sink.Send(leavers, p.removal(i))
	}
	return nil
}

func (p *tablePass) removal(i int) txfile.Change {
	why := protocol.Left
	if c := p.logged[i]; c != nil {
		edits := c.trail.Edits(p.now[i] != nil)
		switch end := slices.IndexFunc(edits, history.Edit.Ends); {
		case end < 0:
		case edits[end].Kind == history.Moved:
			why = protocol.Rekeyed
		default:
			why = protocol.Deleted
		}
	}
	keys := len(p.table.plan.Key)
	return why.Change(p.table.plan.ID, p.before[i][:keys:keys])
}

func (p *tablePass) key(i int) value.Key {
	if c := p.logged[i]; c != nil {
		return p.table.keyOf(c.key)
	}
	return p.table.keyOf(p.now[i])
}

// record notes who changed the row, and that a node which inserted the row may change it until the node is told
// that the row is not its own.
func (p *tablePass) record(i int, had, has *access.Audience) {
	t, key := p.table, p.key(i)
	newcomers := p.router.sets.combine(has, minus, had)
	if !t.plan.Reload && p.before[i] != nil && newcomers != nil {
		p.sink.MarkArrival(newcomers)
		for _, e := range arrivals(newcomers) {
			p.sink.RecordEdit(t.plan.ID, key, e)
			if e.Writer.Node == 0 {
				p.sink.RecordGain(access.ArrivalSubject(t.plan.ID), key, newcomers)
			}
		}
	}
	c := p.logged[i]
	if c == nil {
		return
	}
	for _, edit := range c.trail.Edits(p.now[i] != nil) {
		p.sink.RecordEdit(t.plan.ID, key, edit)
	}
	for _, node := range c.inserters {
		if !has.Has(node) {
			p.sink.RecordLoss(access.TableSubject(t.plan.ID), key, p.router.sets.of(node), rules.All)
		}
	}
}

// propagate has the rows that go by row i routed again, if row i has moved.
func (p *tablePass) propagate(i int, had, has *access.Audience) {
	before, now := p.before[i], p.now[i]
	for _, l := range p.table.links {
		var old, current value.Key
		if before != nil {
			old, _ = l.key(before)
		}
		if now != nil {
			current, _ = l.key(now)
		}
		if l.isKey() && now != nil {
			inner(p.router.now.found, l)[current] = has
		}
		if p.table.plan.Reload {
			continue
		}
		if !p.differ(had, has) && old == current {
			continue
		}
		if p.moved[l] == nil {
			p.moved[l] = &tuples{}
		}
		for _, row := range []Row{before, now} {
			if row != nil {
				p.moved[l].addRow(l, row)
			}
		}
	}
}

// recordLosses keeps what nodes could do with the chunk's rows and no longer can.
func (p *tablePass) recordLosses(had, has []*access.Audience) error {
	t := p.table
	lose := func(had, has []*access.Audience, rights access.Rights) {
		for i := range had {
			if lost := p.router.sets.combine(had[i], minus, has[i]); lost != nil {
				p.sink.RecordLoss(access.TableSubject(t.plan.ID), p.key(i), lost, rights)
			}
		}
	}
	narrows := func(r rule) bool { return r.Accept != rules.All }
	if !slices.ContainsFunc(t.oldRules, narrows) && !slices.ContainsFunc(t.rules, narrows) {
		lose(had, has, rules.All)
		return nil
	}
	for i := range t.oldRules {
		r := &t.oldRules[i]
		had, err := p.router.then.byRule(t, r, p.before)
		if err != nil {
			return err
		}
		has := make([]*access.Audience, len(had))
		if !t.plan.RulesChanged() {
			has, err = p.router.now.byRule(t, &t.rules[i], p.now)
			if err != nil {
				return err
			}
		}
		lose(had, has, r.Accept)
	}
	return nil
}
