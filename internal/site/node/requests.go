package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
)

// Request queues a request for the hub, as a transaction of its own, and returns
// its id in satchel_requests.
func (n *Node) Request(ctx context.Context, name string, args map[string]any) (id int64, err error) {
	text, err := protocol.EncodeArgs(args)
	if err != nil {
		return 0, err
	}
	err = n.update(ctx, "node request", func() (err error) {
		if err := n.cutUnlessAhead(); err != nil {
			return err
		}
		id, err = n.db.AddRequest(name, text)
		if err != nil {
			return err
		}
		return n.cutUnlessAhead()
	})
	return id, err
}

// runCalls runs the hub's requests, in order, and reports whether there were any.
// Each is captured like the application's own work, and commits with its result.
func (n *Node) runCalls(ctx context.Context) (ran bool, err error) {
	calls, err := n.db.WaitingCalls()
	if err != nil {
		return false, err
	}
	if len(calls) == 0 {
		return false, nil
	}
	if err := n.db.EnforceForeignKeys(true); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, n.db.EnforceForeignKeys(false)) }()
	for _, call := range calls {
		if err := n.runAndAnswer(ctx, call); err != nil {
			return true, fmt.Errorf("run the hub's request %s: %w", call.Name, err)
		}
	}
	return true, nil
}

// runAndAnswer commits a call with its result. If the call is refused, it commits only that answer.
func (n *Node) runAndAnswer(ctx context.Context, call protocol.Call) error {
	result := protocol.Result{ID: call.ID, State: protocol.Done}
	switch {
	case call.Receipt != nil:
		result.Call = &call
	case call.Hops > 0:
		result.Call = &protocol.Call{Hops: call.Hops}
	}
	err := n.update(ctx, "node call", func() (err error) {
		if err := n.cutAndRepairCapture(); err != nil {
			return err
		}
		if err := n.queueReport(protocol.Report{Running: &result.ID}); err != nil {
			return err
		}
		result.Result, err = n.runCall(call)
		if err != nil {
			return err
		}
		return n.answerCall(&result)
	})
	var refused *engine.Refusal
	if !errors.As(err, &refused) {
		return err
	}
	result.State = protocol.Rejected
	result.Result = refused.Detail
	return n.update(ctx, "node call", func() error { return n.answerCall(&result) })
}

// answerCall queues a call's result, after whatever the call has written.
func (n *Node) answerCall(result *protocol.Result) error {
	if err := n.cutAndRepairCapture(); err != nil {
		return err
	}
	if err := n.db.FinishCall(result.ID); err != nil {
		return err
	}
	return n.queueReport(protocol.Report{Result: result})
}

// runCall runs the SQL that the rules give for a call, and returns its result. The error is
// an *engine.Refusal if the call is unknown, has bad arguments, or is not allowed.
func (n *Node) runCall(call protocol.Call) (string, error) {
	request, known := n.schema.Requests[call.Name]
	if !known {
		return "", &engine.Refusal{Detail: "the node has no such request"}
	}
	args, err := protocol.BindArgs(call.Args, request.Args, n.Name())
	if err != nil {
		return "", &engine.Refusal{Detail: err.Error()}
	}
	allowed, err := engine.RequestAllowed(n.db, request.Allow, args)
	if err != nil {
		return "", err
	}
	if !allowed {
		return "", &engine.Refusal{Detail: "its `allow` gave no row at the node"}
	}
	return engine.RunRequest(n.db, request.SQL, args)
}
