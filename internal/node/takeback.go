package node

import (
	"errors"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/internal/sqlite/nodedb"
	"github.com/satchel/satchel/internal/sqltext"
	"github.com/satchel/satchel/txfile"
)

// pending returns the application's transactions that have no verdict.
func (n *Node) pending() ([]nodedb.Tx, error) {
	txs, err := n.db.Txs(n.state.Verdicts)
	return slices.DeleteFunc(txs, func(tx nodedb.Tx) bool { return tx.State == nodedb.Word }), err
}

// takeBack returns the tables to the node's subset as of its last cycle. What
// the application has written since the last post-comms goes first, and then
// what that post-comms redid.
func (p *postComms) takeBack(pending []nodedb.Tx) error {
	for _, tx := range slices.Backward(pending) {
		if tx.State != nodedb.Live {
			continue
		}
		if err := p.db.Changes(tx, true, p.undo); err != nil && !errors.Is(err, nodedb.ErrLogDamaged) {
			return err
		}
	}
	if err := p.db.Undo(p.undo); err != nil {
		return err
	}
	_, err := p.tables.settle()
	return err
}

func (p *postComms) undo(c txfile.Change) error {
	t, err := p.tables.table(c.Table)
	if t == nil {
		return err // a request leaves nothing to take back
	}
	switch c.Op {
	case txfile.Insert:
		return p.tables.remove(t, c.Key)
	case txfile.Delete:
		c.New = c.Old
		return p.tables.put(t, c)
	}
	c.Key, _ = t.After(c, t.Key)
	c.New = c.Old
	return p.tables.update(t, c)
}

// unguarded runs work without the node's own triggers that do nothing but
// refuse. Taking back an insert is no delete of the application's, and work that
// has passed them once need not again.
func (p *postComms) unguarded(work func() error) error {
	if len(p.guards) == 0 {
		return work()
	}
	triggers, err := p.conn.Triggers()
	triggers = slices.DeleteFunc(triggers, func(t sqlite.Trigger) bool { return !slices.Contains(p.guards, t.Name) })
	for i := 0; err == nil && i < len(triggers); i++ {
		err = p.conn.Script("DROP TRIGGER " + sqlite.Quote(triggers[i].Name))
	}
	if err == nil {
		err = work()
	}
	for i := 0; err == nil && i < len(triggers); i++ {
		err = p.conn.Script(triggers[i].SQL)
	}
	return err
}

// findGuards names the triggers that unguarded lifts.
func (p *postComms) findGuards() error {
	triggers, err := p.conn.Triggers()
	for _, trigger := range triggers {
		if p.schema.Named(trigger.Table) == nil || strings.HasPrefix(trigger.Name, "satchel_") {
			continue
		}
		tokens := sqltext.SQLite.Tokens(trigger.SQL)
		body := tokens[max(slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("BEGIN") }), 0):]
		if !slices.ContainsFunc(body, func(t sqltext.Token) bool { return t.Is("INSERT", "UPDATE", "DELETE", "INTO") }) {
			p.guards = append(p.guards, trigger.Name)
		}
	}
	return err
}
