package distribute

import (
	"errors"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// queueCalls turns the requests in the snapshot into notices, so that each
// travels with the changes that were committed with it.
func (d *Distribution) queueCalls() error {
	called := map[engine.NodeID]bool{}
	for _, request := range d.calls {
		name, _ := protocol.SplitPath(request.Node)
		node, err := d.ledger.Nodes().ByName(name)
		if err != nil {
			return err
		}
		queued, err := d.queueCall(request, node)
		if err != nil {
			return err
		}
		if queued {
			called[node.ID] = true
		}
	}
	for _, r := range d.recipients {
		if called[r.incarnation.Node] {
			r.incarnation.RequireFile()
		}
	}
	return nil
}

// queueCall adds a request to its node's notices, or else stores why the request has failed. node may be nil.
func (d *Distribution) queueCall(request ledger.Request, node *ledger.Node) (queued bool, err error) {
	id, err := d.ledger.Requests().MarkCalled(request)
	if err != nil {
		return false, err
	}
	if refusal := checkCall(d.plan.Node, request, node); refusal != nil {
		result := protocol.Result{ID: id, Result: refusal.Error()}
		return false, d.ledger.Requests().SaveResult(request.Node, result)
	}
	call := &protocol.Call{
		ID:      id,
		Name:    request.Name,
		Args:    request.Args,
		Receipt: d.state.Receipt(request, id, d.cycle()),
	}
	notice := protocol.Notice{Call: call}
	if _, below := protocol.SplitPath(request.Node); below != "" {
		notice.For = &txfile.Origin{Path: below}
	}
	if err := d.ledger.Notices().Add(node, ledger.Notice{Notice: notice}); err != nil {
		return false, err
	}
	return true, d.ledger.Nodes().Save(node)
}

// checkCall returns why a request cannot be sent to its node, or nil. node may be nil.
func checkCall(s *schema.NodeSchema, request ledger.Request, node *ledger.Node) error {
	declared, known := s.Requests[request.Name]
	if !known {
		return errors.New("the rules have no such request with `at: node`")
	}
	if node == nil || node.State == ledger.Revoked {
		return protocol.ErrNoSuchNode
	}
	if _, err := protocol.BindArgs(request.Args, declared.Args, request.Node); err != nil {
		return err
	}
	if len(request.Args) > engine.MaxRequestBytes {
		return errors.New("its arguments are over 8 MiB")
	}
	return nil
}
