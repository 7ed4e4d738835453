package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/steps"
)

// Request queues a request for the hub, as a transaction of its own, and returns
// its id in satchel_requests.
func (n *Node) Request(ctx context.Context, name string, args map[string]any) (id int64, err error) {
	text, err := protocol.EncodeArgs(args)
	if err != nil {
		return 0, err
	}
	queue := func() (err error) {
		id, err = n.conn.Int("INSERT INTO satchel_requests (name, args) VALUES (?, ?) RETURNING id", name, text)
		return err
	}
	err = n.update(ctx, "node request", func() error { return steps.Run(n.lookUnlessAhead, queue, n.lookUnlessAhead) })
	return id, err
}

// keepCall stores a request of the hub's until it runs, unless the node has had it.
func (n *Node) keepCall(c *protocol.Call) error {
	return n.exec("INSERT OR IGNORE INTO satchel_calls (id, name, args, receipt) VALUES (?, ?, ?, ?)",
		c.ID, c.Name, c.Args, string(protocol.Encode(c.Receipt)))
}

// withReceipt returns the call in a row of satchel_calls, or nil if it came without a receipt.
func withReceipt(row []any) *protocol.Call {
	c := &protocol.Call{ID: row[0].(int64), Name: row[1].(string)}
	c.Args, _ = row[2].(string)
	receipt, _ := row[3].(string)
	if json.Unmarshal([]byte(receipt), &c.Receipt) != nil || c.Receipt == nil {
		return nil
	}
	return c
}

// runCalls runs the hub's requests, in order, and reports whether there were any.
// Each is captured like the application's own work, and commits with its result.
func (n *Node) runCalls(ctx context.Context) (ran bool, err error) {
	calls, err := n.conn.Rows("SELECT id, name, args, receipt FROM satchel_calls WHERE name IS NOT NULL ORDER BY rowid")
	if err != nil || len(calls) == 0 {
		return false, err
	}
	if err := n.conn.Script("PRAGMA foreign_keys = ON"); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, n.conn.Script("PRAGMA foreign_keys = OFF")) }()
	for _, call := range calls {
		result := protocol.Result{ID: call[0].(int64), State: protocol.Done, Call: withReceipt(call)}
		announce := func() error { return n.report(protocol.Report{Running: &result.ID}) }
		run := func() (err error) {
			result.Result, err = n.runCall(call[1].(string), call[2])
			return err
		}
		answer := func() error {
			return steps.Run(
				func() error {
					return n.exec("UPDATE satchel_calls SET name = NULL, args = NULL, receipt = NULL WHERE id = ?", result.ID)
				},
				func() error { return n.report(protocol.Report{Result: &result}) },
			)
		}
		err := n.update(ctx, "node call", func() error { return steps.Run(n.look, announce, run, n.look, answer) })
		if refused := new(engine.Refusal); errors.As(err, &refused) {
			result.State, result.Result = protocol.Rejected, refused.Detail
			err = n.update(ctx, "node call", func() error { return steps.Run(n.look, answer) })
		}
		if err != nil {
			return true, fmt.Errorf("run the hub's request %s: %w", call[1], err)
		}
	}
	return true, nil
}

func (n *Node) runCall(name string, text any) (string, error) {
	request, known := n.schema.Requests[name]
	if !known {
		return "", &engine.Refusal{Detail: "the node has no such request"}
	}
	args, err := protocol.BindArgs(text, request.Args, n.Name())
	if err != nil {
		return "", &engine.Refusal{Detail: err.Error()}
	}
	allowed, err := protocol.Allowed(n.conn, request.Allow, args)
	if err == nil && !allowed {
		return "", &engine.Refusal{Detail: "its `allow` gave no row at the node"}
	}
	result := ""
	if err == nil {
		result, err = protocol.Perform(n.conn, request.SQL, args)
	}
	// SQL that names something that this node lacks must not stop its syncs.
	if failed := (sqlite3.Error{}); errors.As(err, &failed) && failed.Code == sqlite3.ErrError {
		return "", &engine.Refusal{Detail: err.Error()}
	}
	return result, err
}
