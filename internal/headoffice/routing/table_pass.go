package routing

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A chunk of rows shares its look-ups, and bounds the memory that they take.
const (
	chunkRows  = 4096
	chunkBytes = 4 << 20
)

// tablePass routes one table. It reads the rows that changed or may have moved, and routes them in chunks.
type tablePass struct {
	router *Router
	table  *routedTable
	sink   Sink
	// refilled are the nodes that get all their rows anew.
	refilled *access.Audience
	// moved has the values by which a link finds rows whose audience changed.
	moved map[*link]*tupleSet

	reader *fullRowReader
	// seen has the rows outside the log that are routed, where one may come twice.
	seen map[value.Key]bool

	// The other fields are the chunk, with an element for each row. values has the full rows, and before and now
	// the Rows as of the last cycle and now; each is nil where there is no row. logged is nil for a row that
	// the log lacks.
	values      [][]any
	before, now []Row
	logged      []*loggedRow
	bytes       int
}

// run routes the rows that may have moved, then the rest of the logged rows, and last the rows that are gone.
func (p *tablePass) run() error {
	t := p.table
	p.reader = newFullRowReader(t)
	for _, selection := range p.selections() {
		if err := p.router.source.Select(selection, p.addSelected); err != nil {
			return err
		}
	}
	byKey := p.reader.selection
	byKey.By = t.plan.Key
	left := slices.DeleteFunc(slices.Clone(t.log.inOrder), func(c *loggedRow) bool { return c.routed })
	for _, c := range left {
		byKey.Values = append(byKey.Values, c.key)
	}
	if len(left) > 0 {
		// In key order, the rows are read faster and compress better.
		first := t.plan.Columns[t.plan.Key[0]].Kind()
		slices.SortFunc(byKey.Values, func(a, b []any) int { return first.Compare(a[0], b[0]) })
		if err := p.router.source.Select(byKey, p.addSelectedByKey); err != nil {
			return err
		}
	}
	for _, c := range left {
		if !c.routed {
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
			selections = append(selections, r.ownLink.narrow(p.reader.selection, values))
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

// addSelected adds a row of the table as it is now, unless it has been routed.
func (p *tablePass) addSelected(values []any) error {
	now := p.reader.routingRow(values)
	key := p.table.keyOf(now)
	c := p.table.log.changes[key]
	switch {
	case c != nil && c.routed, p.seen[key]:
		return nil
	case c != nil:
		return p.add(values, c.before, now, c)
	case p.seen != nil:
		p.seen[key] = true
	}
	return p.add(values, now, now, nil)
}

// addSelectedByKey is addSelected for rows that were looked up once by each key, so that a key
// that comes again belongs to two rows.
func (p *tablePass) addSelectedByKey(values []any) error {
	now := p.reader.routingRow(values)
	c := p.table.log.changes[p.table.keyOf(now)]
	if c == nil {
		return p.addSelected(values)
	}
	if c.routed {
		if p.table.plan.KeyUndeclared || slices.Contains(c.key, nil) {
			p.table.duplicateKey = c.key
		}
		return nil
	}
	return p.add(values, c.before, now, c)
}

// add appends a row to the chunk, and routes the chunk once it is full.
func (p *tablePass) add(values []any, before, now Row, c *loggedRow) error {
	if c != nil {
		c.routed = true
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

// flush routes the chunk, and empties it.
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
			const format = "send %s %s: %w; make the row smaller, or `omit` the column"
			return fmt.Errorf(format, p.table.plan.Label, key, err)
		}
		if err != nil {
			return err
		}
		p.recordHistory(i, had[i], has[i])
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
